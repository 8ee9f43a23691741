"""One resumable training loop for every network."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from pipeline.common.memory import keep_freed_memory
from pipeline.imaging.arrays import Array
from pipeline.segmentation.device import best_device, cpu_has_bfloat16

# A sampler gives one input and its targets. A loss takes the outputs and those targets.
Sampler = Callable[[Generator], tuple[Array, ...]]
Loss = Callable[..., torch.Tensor]
CHECKPOINT_EVERY = 50


def fit(
    network: torch.nn.Module,
    sample: Sampler,
    loss_of: Loss,
    checkpoint: Path,
    steps: int,
    learning_rate: float,
    *,
    seed: int,
    batch_size: int = 6,
    announce: Callable[[str], None] = print,
) -> None:
    """Train in place. Each step seeds its own batch, so a resumed run sees the same data."""
    device = best_device()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    # Where bfloat16 is only emulated, it is far slower than float32.
    if device.type == "cuda":
        mixed = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        mixed = device.type == "cpu" and cpu_has_bfloat16()
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device, weights_only=True)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["step"]
        announce(f"{checkpoint.stem}: resuming after step {done}")
    network.train()
    # Gradients far from any mask underflow, and a CPU is very slow on denormal numbers.
    torch.set_flush_denormal(True)
    keep_freed_memory()
    losses = []
    for step in range(done + 1, steps + 1):
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            batch = pool.map(sample, np.random.default_rng([seed, step]).spawn(batch_size))
        inputs, *targets = (
            torch.from_numpy(np.stack(part)).to(device) for part in zip(*batch, strict=True)
        )
        warm_up, decay = step / (0.04 * steps), (1.005 - step / steps) / 0.7
        optimiser.param_groups[0]["lr"] = learning_rate * min(warm_up, 1, decay)
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
            outputs = network(inputs.contiguous(memory_format=torch.channels_last))
        loss = loss_of(outputs.float(), *targets)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step()
        losses.append(loss.item())
        if step % CHECKPOINT_EVERY == 0 or step == steps:
            _save(checkpoint, network, optimiser, step)
            announce(f"{checkpoint.stem}: step {step}/{steps}, loss {np.mean(losses):.4f}")
            losses.clear()
    torch.set_flush_denormal(False)
    network.cpu().eval()


def _save(
    checkpoint: Path, network: torch.nn.Module, optimiser: torch.optim.Optimizer, step: int
) -> None:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    partial = checkpoint.with_suffix(".partial")
    state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "step": step}
    torch.save(state, partial)
    partial.replace(checkpoint)

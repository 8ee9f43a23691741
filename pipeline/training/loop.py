"""One resumable training loop for every network."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from pipeline.imaging.arrays import Array
from pipeline.segmentation.device import best_device

Sampler = Callable[[Generator], tuple[Array, Array]]
Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
CHECKPOINT_EVERY = 100


def fit(
    network: torch.nn.Module,
    sample: Sampler,
    loss_of: Loss,
    checkpoint: Path,
    steps: int,
    learning_rate: float,
    *,
    seed: int,
    batch_size: int = 8,
) -> None:
    """Train in place. Each step seeds its own batch, so a resumed run sees the same data."""
    device = best_device()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device, weights_only=True)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["step"]
    network.train()
    # Gradients far from any mask underflow, and a CPU is very slow on denormal numbers.
    torch.set_flush_denormal(True)
    losses = []
    for step in range(done + 1, steps + 1):
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            batch = pool.map(sample, np.random.default_rng([seed, step]).spawn(batch_size))
        inputs, targets = (
            torch.from_numpy(np.stack(part)).to(device) for part in zip(*batch, strict=True)
        )
        warm_up, decay = step / (0.04 * steps), (1.005 - step / steps) / 0.7
        optimiser.param_groups[0]["lr"] = learning_rate * min(warm_up, 1, decay)
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type != "mps"):
            outputs = network(inputs.contiguous(memory_format=torch.channels_last))
        loss = loss_of(outputs.float(), targets)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        losses.append(loss.item())
        if step % CHECKPOINT_EVERY == 0 or step == steps:
            _save(checkpoint, network, optimiser, step)
            print(f"{checkpoint.stem}: step {step}/{steps}, loss {np.mean(losses):.4f}", flush=True)
            losses.clear()
    network.eval()


def _save(
    checkpoint: Path, network: torch.nn.Module, optimiser: torch.optim.Optimizer, step: int
) -> None:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    partial = checkpoint.with_suffix(".partial")
    state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "step": step}
    torch.save(state, partial)
    partial.replace(checkpoint)

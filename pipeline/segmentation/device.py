"""What this machine can run a network on."""

from pathlib import Path

import torch

# Without one of these, bfloat16 is emulated and slower than float32.
BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}
CPU_FACTS = Path("/proc/cpuinfo")


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    if torch.backends.mps.is_available():
        return torch.device("mps")
    return torch.device("cpu")


def visible_gpus() -> list[torch.device]:
    best = best_device()
    if best.type == "cuda":
        return [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    return [best] if best.type == "mps" else []


def cpu_has_bfloat16() -> bool:
    return CPU_FACTS.exists() and not BFLOAT16_FLAGS.isdisjoint(CPU_FACTS.read_text().split())

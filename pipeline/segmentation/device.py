"""What this machine can run a network on. PyTorch is imported only by what asks for a device."""

import importlib.util
import os
import platform
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.common.errors import CxrforgeError

if TYPE_CHECKING:
    import torch

# Without one of these, bfloat16 is emulated and slower than float32.
BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}
CPU_FACTS = Path("/proc/cpuinfo")
# What the drivers make: NVIDIA's, and then AMD's and that of Linux under Windows.
NVIDIA_DEVICE, OTHER_DEVICES = Path("/dev/nvidiactl"), (Path("/dev/kfd"), Path("/dev/dxg"))


def how_to_install(extra: str) -> str:
    return f'In cxrforge\'s folder, run `pip install ".[{extra}]"`.'


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


def require_torch(purpose: str, extra: str = "torch") -> None:
    for module in ("torch", "timm", "segmentation_models_pytorch"):
        if importlib.util.find_spec(module) is None:
            raise CxrforgeError(
                f"{purpose} needs PyTorch, and {module} is missing. {how_to_install(extra)}"
            )


def nvidia_gpu_in_sight() -> bool:
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not is_hidden and (NVIDIA_DEVICE.exists() or shutil.which("nvidia-smi") is not None)


def may_have_gpu() -> bool:
    """Whether it is worth the seconds that importing PyTorch takes, to ask it."""
    is_apple = sys.platform == "darwin" and platform.machine() == "arm64"
    in_sight = nvidia_gpu_in_sight() or is_apple or any(map(Path.exists, OTHER_DEVICES))
    return has_torch() and (in_sight or "torch" in sys.modules)


def best_device() -> "torch.device":
    import torch

    if torch.cuda.is_available():
        return torch.device("cuda")
    if torch.backends.mps.is_available():
        return torch.device("mps")
    return torch.device("cpu")


def visible_gpus() -> "list[torch.device]":
    import torch

    best = best_device()
    if best.type == "cuda":
        return [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    return [best] if best.type == "mps" else []


def use_true_float32() -> None:
    """Left to itself, a recent card rounds float32 to TF32's 10 bits. This is process-wide."""
    import torch

    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False


def cpu_has_bfloat16() -> bool:
    return CPU_FACTS.exists() and not BFLOAT16_FLAGS.isdisjoint(CPU_FACTS.read_text().split())

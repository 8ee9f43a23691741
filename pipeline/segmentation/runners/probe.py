"""Tries each GPU before any film is sent to it, and says what would mend one that fails."""

import warnings
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pipeline.segmentation import device

if TYPE_CHECKING:
    import torch

INSTRUCTIONS = "https://pytorch.org/get-started/locally/"
OLD_DRIVER = f"Update the NVIDIA driver, or install a PyTorch for an older CUDA: {INSTRUCTIONS}"
NO_KERNELS = f"Install a PyTorch built for this card, for a V100 with CUDA 12.6: {INSTRUCTIONS}"
NO_MEMORY = "Stop the other programs on it, or leave it out of CUDA_VISIBLE_DEVICES"
UNKNOWN = "Check it with `nvidia-smi`, or leave it out of CUDA_VISIBLE_DEVICES"
# By words in the error, the first that fits.
REMEDIES = {
    "no kernel image": NO_KERNELS,
    "unable to find an engine": NO_KERNELS,
    "arch_mismatch": NO_KERNELS,
    "not compatible": NO_KERNELS,
    "out of memory": NO_MEMORY,
    "alloc_failed": NO_MEMORY,
    "driver": OLD_DRIVER,
}


@dataclass(frozen=True)
class Gpus:
    """Those that work, and a note on each that does not."""

    devices: "list[torch.device]" = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_gpus() -> Gpus:
    if not device.has_torch() and device.nvidia_gpu_in_sight():
        remedy = device.how_to_install("torch")
        return Gpus(notes=[f"The GPU is not used, since PyTorch is missing. {remedy}"])
    if not device.may_have_gpu():
        return Gpus()
    found = Gpus()
    # PyTorch tells of an old driver or card only in a warning.
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        visible = device.visible_gpus()
        for gpu in visible:
            try:
                name = _name(gpu)
                _try_a_convolution(gpu)
            # A broken installation fails in many ways, and the CPU can still do the work.
            except Exception as error:
                found.notes.append(f"GPU {gpu} is not used. {_cause_and_remedy(error)}")
            else:
                found.devices.append(gpu)
                found.names.append(name)
    if not visible and device.nvidia_gpu_in_sight():
        found.notes.append(f"The GPU is not used. {_why_none_is_visible(warned)}")
    return found


def _name(gpu: "torch.device") -> str:
    import torch

    return torch.cuda.get_device_name(gpu) if gpu.type == "cuda" else gpu.type.upper()


def _try_a_convolution(gpu: "torch.device") -> None:
    import torch

    ones = torch.ones(1, 8, 3, 3).to(gpu)
    # Reading the result waits for the kernels, whose errors come late.
    if (total := torch.nn.functional.conv2d(ones, ones).relu().item()) != ones.numel():
        raise RuntimeError(f"the sum of {ones.numel()} ones came to {total}")


def _why_none_is_visible(warned: list[warnings.WarningMessage]) -> str:
    import torch

    for warning in warned:
        if "CUDA" in str(warning.message):
            return _cause_and_remedy(warning.message)
    if torch.version.cuda is None:
        return f"This PyTorch is for CPUs only. Install one for CUDA: {INSTRUCTIONS}"
    return "PyTorch sees none. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES."


def _cause_and_remedy(problem: object) -> str:
    cause = str(problem).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    remedies = (remedy for words, remedy in REMEDIES.items() if words in cause.lower())
    return f'PyTorch says "{cause}". {next(remedies, UNKNOWN)}'

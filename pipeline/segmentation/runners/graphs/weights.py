"""A network's safetensors as convolutions, each with its batch normalisation merged in."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from pipeline.imaging.arrays import Array

# Of a kernel that is stored as 8-bit integers: the factor for each filter.
SCALE_SUFFIX = ".scale"
NORM_EPSILON = 1e-5
# Smaller weights change nothing, and lead to denormal numbers, on which a CPU is very slow.
NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Convolution:
    # Filters, input channels, rows and columns.
    kernel: Array
    bias: Array
    stride: int = 1


@dataclass(frozen=True)
class NormalisedConvolution(Convolution):
    """With each output channel's mean and standard deviation over the films it was trained on."""

    _: KW_ONLY
    mean: Array
    deviation: Array


@dataclass(frozen=True)
class Block:
    """A ResNet's: relu(second(relu(first(x))) + shortcut(x))."""

    first: NormalisedConvolution
    second: NormalisedConvolution
    shortcut: NormalisedConvolution | None


class Weights:
    def __init__(self, path: Path) -> None:
        self._stored = load_file(path)

    def __getitem__(self, name: str) -> Array:
        scale = self._stored.get(name + SCALE_SUFFIX, 1)
        values: Array = self._stored[name].astype(np.float32) * scale
        return values

    def plain(self, name: str) -> Convolution:
        return Convolution(self[f"{name}.weight"], self[f"{name}.bias"])

    def normalised(self, name: str, norm: str, stride: int = 1) -> NormalisedConvolution:
        variance, mean = self[f"{norm}.running_var"], self[f"{norm}.bias"]
        gain = self[f"{norm}.weight"] / np.sqrt(variance + NORM_EPSILON)
        kernel = self[f"{name}.weight"] * gain[:, None, None, None]
        kernel[np.abs(kernel) < NEGLIGIBLE] = 0
        bias = mean - gain * self[f"{norm}.running_mean"]
        deviation = np.abs(gain) * np.sqrt(variance)
        return NormalisedConvolution(kernel, bias, stride, mean=mean, deviation=deviation)

    def sequence(self, name: str, stride: int = 1) -> NormalisedConvolution:
        """From a `Sequential` that starts with a convolution and its normalisation."""
        return self.normalised(f"{name}.0", f"{name}.1", stride)

    def block(self, name: str, stride: int) -> Block:
        return Block(
            self.normalised(f"{name}.conv1", f"{name}.bn1", stride),
            self.normalised(f"{name}.conv2", f"{name}.bn2"),
            self.sequence(f"{name}.downsample", stride) if stride > 1 else None,
        )

"""A small classifier that tells an upright frontal chest from what only claims to be one."""

from pathlib import Path

import timm
import torch
from safetensors.torch import load_file
from scipy.special import expit

from pipeline.imaging.arrays import Array
from pipeline.segmentation.device import Runner
from pipeline.segmentation.network_input import CHANNELS, network_input

FAULTS = ("not_frontal_chest", "upside_down", "sideways", "negative", "mirrored")
INPUT_SIZE = 128
SCALE_SUFFIX = ".scale"


class ScreenNetwork(torch.nn.Module):
    """The first three stages of a ResNet-18, with one logit per fault."""

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.features = timm.create_model(
            "resnet18.a1_in1k", pretrained, in_chans=CHANNELS, features_only=True, out_indices=(3,)
        )
        # Pooling to a grid, not a point, keeps the layout that orientation is read from.
        self.head = torch.nn.Sequential(
            torch.nn.AvgPool2d(4), torch.nn.Flatten(), torch.nn.Linear(256 * 4, len(FAULTS))
        )

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.head(self.features(inputs)[0])
        return logits


class Screen:
    def __init__(self, weights: Path) -> None:
        network = ScreenNetwork()
        stored = load_file(weights)
        # Kernels are stored as 8-bit integers with a scale for each filter.
        network.load_state_dict(
            {
                name: stored[name] * stored.get(f"{name}{SCALE_SUFFIX}", 1)
                for name in network.state_dict()
            }
        )
        self._run = Runner(network)

    def faults(self, field_pixels: Array) -> dict[str, float]:
        """The probability of each fault."""
        probabilities = expit(self._run(network_input(field_pixels, INPUT_SIZE)))
        return dict(zip(FAULTS, probabilities.tolist(), strict=True))

"""A small classifier that tells an upright frontal chest from what only claims to be one."""

from pathlib import Path

import timm
import torch

from pipeline.segmentation.film_masks import FAULTS
from pipeline.segmentation.network_input import CHANNELS
from pipeline.segmentation.runners.graphs.weights import Weights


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


def load_screen(path: Path) -> ScreenNetwork:
    network, weights = ScreenNetwork(), Weights(path)
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    return network

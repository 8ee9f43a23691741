"""The network behind both bundled models: a ResNet-18 under a light feature pyramid."""

from pathlib import Path

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from pipeline.common.errors import CxrforgeError
from pipeline.segmentation.marks import Layout
from pipeline.segmentation.network_input import CHANNELS

ENCODER = "resnet18.a1_in1k"
DEEP, SHALLOW = 96, 64


def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class LandmarkNetwork(nn.Module):
    """Its output is a quarter of the input's size, with the channels of its `Layout`."""

    def __init__(self, layout: Layout, pretrained: bool = False) -> None:
        super().__init__()
        # A close-up needs less context, so a small block stands in for the ResNet's last stage.
        stages = (1, 2, 3, 4) if layout.masks else (1, 2, 3)
        self.encoder = timm.create_model(
            ENCODER, pretrained, in_chans=CHANNELS, features_only=True, out_indices=stages
        )
        self.context = (
            nn.Conv2d(512, DEEP, 1)
            if layout.masks
            else nn.Sequential(_block(256, 128, stride=2), _block(128, 128), _block(128, DEEP))
        )
        self.laterals = nn.ModuleList(
            nn.Conv2d(*widths, 1) for widths in ((256, DEEP), (128, DEEP), (64, SHALLOW))
        )
        self.merges = nn.ModuleList(
            _block(*widths) for widths in ((DEEP, DEEP), (DEEP, SHALLOW), (SHALLOW, SHALLOW))
        )
        self.head = nn.Conv2d(SHALLOW, layout.channels, 1)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        features = self.encoder(inputs)
        merged = self.context(features[-1])
        for feature, lateral, merge in zip(
            features[2::-1], self.laterals, self.merges, strict=True
        ):
            enlarged = functional.interpolate(merged, feature.shape[2:], mode="bilinear")
            merged = merge(enlarged + lateral(feature))
        scores: torch.Tensor = self.head(merged)
        return scores


def load_network(layout: Layout, weights: Path) -> LandmarkNetwork:
    network = LandmarkNetwork(layout)
    try:
        network.load_state_dict(load_file(weights))
    except (RuntimeError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:300]
        raise CxrforgeError(
            f"{weights} does not load ({cause}). Make it again with `cxrforge train`."
        ) from None
    return network

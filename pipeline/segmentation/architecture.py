"""Builds a segmentation-models-pytorch network from a checkpoint's `config.json`."""

from typing import Any

import segmentation_models_pytorch as smp
import torch


def build_network(arguments: dict[str, Any], model_class: str, half_size: bool) -> torch.nn.Module:
    network: torch.nn.Module = smp.create_model(model_class, **arguments)
    if half_size:
        # A U-Net's last block costs a third of its time and adds nothing to smooth outlines.
        blocks = network.get_submodule("decoder.blocks")
        assert isinstance(blocks, torch.nn.ModuleList)
        del blocks[-1]
    return network

"""Writes trained networks as the files that ship in `data/weights`."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import save

from pipeline.segmentation.backends.checkpoint import CONFIG, DESCRIPTION, WEIGHTS, Description
from pipeline.segmentation.screen import SCALE_SUFFIX
from pipeline.training.masks import architecture


def export_screen(network: torch.nn.Module, path: Path) -> None:
    """Kernels in 8 bits, which keeps the two networks together under 30 MB."""
    state: dict[str, torch.Tensor] = {}
    for name, value in network.state_dict().items():
        if value.ndim == 4:
            scale = value.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12) / 127
            state |= {name: (value / scale).round().to(torch.int8), name + SCALE_SUFFIX: scale}
        else:
            state[name] = value
    _save(state, path)


def export_segmenter(
    network: torch.nn.Module,
    structures: Sequence[str],
    input_size: int,
    half_size: bool,
    folder: Path,
) -> None:
    state = network.state_dict()
    _save({name: v.half() if v.ndim == 4 else v for name, v in state.items()}, folder / WEIGHTS)
    config = {"_model_class": "Unet"} | architecture(len(structures), half_size)
    description = Description(
        structures=tuple(structures),
        input_size=input_size,
        input="ranks",
        half_size_output=half_size,
    )
    (folder / CONFIG).write_text(json.dumps(config, indent=2) + "\n")
    (folder / DESCRIPTION).write_text(description.model_dump_json(indent=2) + "\n")


def _save(state: dict[str, torch.Tensor], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(save({name: value.cpu().contiguous() for name, value in state.items()}))

"""A segmentation-models-pytorch checkpoint of the user's own."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import digest, file_digest
from pipeline.common.text_files import read_text
from pipeline.common.toml_files import Section, suggestion, validated
from pipeline.imaging.arrays import Array, resize
from pipeline.imaging.radiograph import SQUARE_SIZE, Radiograph
from pipeline.segmentation.network_input import imagenet_input, input_from_ranks, network_input
from pipeline.segmentation.protocol import SEGMENTER, Draw, Drawn, Grid, Networks
from pipeline.segmentation.regions import region_from_logits
from pipeline.segmentation.structures import AIRWAYS, STRUCTURES

if TYPE_CHECKING:
    import torch

CONFIG, WEIGHTS, DESCRIPTION = "config.json", "model.safetensors", "cxrforge.json"
UNUSED_CHANNELS = ("", "background")


class Description(Section):
    """What `config.json` does not say: how to feed the network and read its channels."""

    structures: tuple[str, ...] = ()
    input_size: int = Field(default=512, ge=32, multiple_of=32)
    input: Literal["imagenet", "unit", "ranks"] = "imagenet"
    output: Literal["sigmoid", "softmax"] = "sigmoid"
    half_size_output: bool = False


@dataclass(frozen=True)
class CheckpointDrawing:
    channels: tuple[str, ...]
    input: str
    input_size: int
    input_channels: int
    output: str

    def __call__(self, film: Radiograph, grid: Grid, networks: Networks) -> Drawn:
        logits = networks(SEGMENTER, self.prepared(film))
        if self.output == "softmax":
            # Against the best rival, so that the winning class alone is above zero.
            second, best = np.sort(logits, axis=0)[-2:]
            logits = logits - np.where(logits == best, second, best)
        regions = {
            name: region_from_logits(channel, grid, grid.field)
            for name, channel in zip(self.channels, logits, strict=True)
            if name not in UNUSED_CHANNELS
        }
        return Drawn(regions)

    def prepared(self, film: Radiograph) -> Array:
        size = self.input_size
        if self.input == "ranks" and size == SQUARE_SIZE:
            return input_from_ranks(film.field_ranks)
        if self.input == "ranks":
            return network_input(film.field_pixels, size)
        square = resize(film.field_pixels, size, size)
        if self.input == "imagenet":
            return imagenet_input(square, self.input_channels)
        return np.stack([square] * self.input_channels)


class Checkpoint:
    def __init__(self, folder: Path, structures: tuple[str, ...] = ()) -> None:
        self._folder = folder
        if (folder / "chest.safetensors").is_file():
            raise CxrforgeError(f'`cxrforge train` wrote {folder}. Set segmenter.kind = "trained".')
        if not ((folder / CONFIG).is_file() and (folder / WEIGHTS).is_file()):
            raise CxrforgeError(
                f"{folder} needs {CONFIG} and {WEIGHTS}. Write them with the model's "
                "`save_pretrained`; pickled checkpoints are not read."
            )
        self._config = _read_json(folder / CONFIG)
        described = _read_json(folder / DESCRIPTION) if (folder / DESCRIPTION).exists() else {}
        self._description = validated(Description, described, folder / DESCRIPTION)
        self._channels = structures or self._description.structures
        self._check_channels()
        self.structures = tuple(name for name in self._channels if name not in UNUSED_CHANNELS)
        weights = file_digest(folder / WEIGHTS)
        self.fingerprint = digest(weights, self._config, described, self._channels)

    def stored_version(self, image_id: str) -> str:
        return ""

    def drawing(self, image_id: str) -> Draw:
        described, inputs = self._description, self._config.get("in_channels", 3)
        return CheckpointDrawing(
            self._channels, described.input, described.input_size, inputs, described.output
        )

    def _check_channels(self) -> None:
        classes = self._config.get("classes", 1)
        if len(self._channels) != classes:
            raise CxrforgeError(
                f"{self._folder / CONFIG} has {classes} output channels, and {len(self._channels)} "
                'are named. List each in order in segmenter.structures, with "" for unused ones.'
            )
        known = (*STRUCTURES, AIRWAYS)
        for name in set(self._channels) - set(UNUSED_CHANNELS):
            if name not in known:
                raise CxrforgeError(
                    f"{self._folder}: '{name}' is no structure. {suggestion(name, known)}"
                )
            if self._channels.count(name) > 1:
                raise CxrforgeError(f"{self._folder}: two channels are named '{name}'. Keep one.")

    def networks(self) -> "dict[str, torch.nn.Module]":
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        from pipeline.segmentation.architecture import build_network

        arguments = self._config | {"encoder_weights": None, "activation": None, "aux_params": None}
        try:
            model_class = str(arguments.pop("_model_class"))
            network = build_network(arguments, model_class, self._description.half_size_output)
            state = load_file(self._folder / WEIGHTS)
            network.load_state_dict(
                {name: value for name, value in state.items() if "classification_head" not in name}
            )
        except (KeyError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
            cause = " ".join(str(error).split())[:300]
            raise CxrforgeError(
                f"{self._folder / WEIGHTS} does not load into the network that {CONFIG} describes "
                f"({cause}). Save both again with `save_pretrained`."
            ) from None
        return {SEGMENTER: network}


def hub_folder(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=[CONFIG, WEIGHTS, DESCRIPTION]))
    # The hub client's failures share no base class.
    except Exception as error:
        raise CxrforgeError(
            f"'{name}' cannot be fetched from the Hugging Face hub ({type(error).__name__}). "
            "Check segmenter.hub_name and your access, or download it and set segmenter.path."
        ) from None


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path)))
    except (ValueError, TypeError) as error:
        raise CxrforgeError(f"{path} is not a JSON object ({error}). Correct it.") from None

"""CXAS, the network that CheXStruct uses, through torchxrayvision (the `cxas` extra)."""

import argparse
import importlib.util
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import file_digest
from pipeline.imaging.arrays import Box
from pipeline.imaging.radiograph import Radiograph
from pipeline.segmentation.backends.cxas_classes import CLASSES, our_names, with_midline
from pipeline.segmentation.device import how_to_install
from pipeline.segmentation.network_input import imagenet_input
from pipeline.segmentation.protocol import SEGMENTER, Draw, Drawn, Grid, Networks
from pipeline.segmentation.regions import region_from_logits

if TYPE_CHECKING:
    import torch

INPUT_SIZE = 512


@dataclass(frozen=True)
class CxasDrawing:
    size: int

    def __call__(self, film: Radiograph, grid: Grid, networks: Networks) -> Drawn:
        # The whole image, squashed: that is how CXAS was trained and how CheXStruct runs it.
        square = cv2.resize(film.pixels, (self.size, self.size), interpolation=cv2.INTER_NEAREST)
        channels = zip(CLASSES, networks(SEGMENTER, imagenet_input(square)), strict=True)
        whole = Box(0, 0, grid.width, grid.height)
        regions = {name: region_from_logits(one, grid, whole) for name, one in channels}
        return Drawn(with_midline(regions))


class Cxas:
    structures = our_names(tuple(CLASSES))

    def __init__(self, weights: Path | None) -> None:
        if importlib.util.find_spec("torchxrayvision") is None:
            raise CxrforgeError(f"CXAS needs torchxrayvision. {how_to_install('cxas')}")
        if weights is not None and not weights.is_file():
            raise CxrforgeError(f"{weights} is a folder. Set segmenter.path to the .pth file.")
        self._weights = weights or _usual_download()
        self.fingerprint = file_digest(self._weights)

    def stored_version(self, image_id: str) -> str:
        return ""

    def drawing(self, image_id: str) -> Draw:
        return CxasDrawing(INPUT_SIZE)

    def networks(self) -> "dict[str, torch.nn.Module]":
        import torch

        from pipeline.segmentation.backends.cxas_network import CxasNetwork

        network = CxasNetwork([channel for channel, _ in CLASSES.values()])
        try:
            # The authors' file keeps its training arguments beside the weights, as plain data.
            with torch.serialization.safe_globals([argparse.Namespace]):
                saved = torch.load(self._weights, map_location="cpu", weights_only=True)
            network.load_published(saved.get("model", saved))
        except (
            pickle.UnpicklingError,
            EOFError,
            RuntimeError,
            AttributeError,
            KeyError,
            IndexError,
        ) as error:
            unsafe = isinstance(error, pickle.UnpicklingError)
            cause = "it holds more than weights" if unsafe else " ".join(str(error).split())[:300]
            raise CxrforgeError(
                f"{self._weights} is not a CXAS UNet-ResNet50 checkpoint that can be loaded safely "
                f"({cause}). Download it again, or name another file in segmenter.path."
            ) from None
        return {SEGMENTER: network}


def _usual_download() -> Path:
    import torch
    from torchxrayvision import utils

    from pipeline.segmentation.backends.cxas_network import WEIGHTS_URL

    path: Path = Path(utils.get_cache_dir()).expanduser() / WEIGHTS_URL.rsplit("/", 1)[1]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            torch.hub.download_url_to_file(WEIGHTS_URL, str(path))
        except OSError as error:
            raise CxrforgeError(
                f"{WEIGHTS_URL} cannot be downloaded ({error}). Fetch it another way, and name "
                "the file in segmenter.path."
            ) from None
    return path

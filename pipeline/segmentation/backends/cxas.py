"""CXAS, the network that CheXStruct uses, through torchxrayvision (the `cxas` extra)."""

import argparse
import importlib.util
import pickle
from collections.abc import Callable
from pathlib import Path

import cv2

from pipeline.errors import CxrforgeError
from pipeline.fingerprint import file_digest
from pipeline.imaging.arrays import Array, Box
from pipeline.imaging.radiograph import Radiograph
from pipeline.segmentation.backends.cxas_classes import CLASSES, our_names, with_midline
from pipeline.segmentation.network_input import imagenet_input
from pipeline.segmentation.protocol import Grid, Lazy, Region
from pipeline.segmentation.regions import region_from_logits

INPUT_SIZE = 512


class Cxas:
    structures = our_names(tuple(CLASSES))

    def __init__(self, weights: Path | None) -> None:
        if importlib.util.find_spec("torchxrayvision") is None:
            raise CxrforgeError("CXAS needs torchxrayvision. Run `pip install torchxrayvision`.")
        if weights is not None and not weights.is_file():
            raise CxrforgeError(f"{weights} is a folder. Set segmenter.path to the .pth file.")
        self._weights = weights or _usual_download()
        self.fingerprint = file_digest(self._weights)
        self._runner = Lazy(self._load)

    def stored_version(self, image_id: str) -> str:
        return ""

    def segment(self, image_id: str, film: Radiograph, grid: Grid) -> dict[str, Region]:
        # The whole image, squashed: that is how CXAS was trained and how CheXStruct runs it.
        square = cv2.resize(film.pixels, (INPUT_SIZE, INPUT_SIZE), interpolation=cv2.INTER_NEAREST)
        logits = self._runner()(imagenet_input(square))
        whole = Box(0, 0, grid.width, grid.height)
        channels = zip(CLASSES, logits, strict=True)
        return with_midline({name: region_from_logits(one, grid, whole) for name, one in channels})

    def _load(self) -> Callable[[Array], Array]:
        import torch

        from pipeline.segmentation.backends.cxas_network import CxasNetwork
        from pipeline.segmentation.device import Runner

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
        return Runner(network)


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

"""Masks that CXAS has already written: `<id>/<class name>.png`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pipeline.common.errors import CxrforgeError, ImageError
from pipeline.common.fingerprint import digest
from pipeline.imaging.radiograph import Radiograph
from pipeline.segmentation.backends.cxas_classes import CLASSES, our_names, with_midline
from pipeline.segmentation.backends.stored import MaskIndex, stored_region
from pipeline.segmentation.protocol import Draw, Drawn, Grid, Networks

# Our own names are accepted too, so that masks from any tool can be used.
BY_FILE_NAME = {
    name.lower().replace("_", " "): name for name in (*CLASSES, "airways", "spinal_midline")
} | {cxas_name.lower(): name for name, (_, cxas_name) in CLASSES.items()}
# CXAS's own size: it squashes every film to this square.
NETWORK_SHAPE = (512, 512)


@dataclass(frozen=True)
class PngDrawing:
    files: dict[str, str]

    def __call__(self, film: Radiograph, grid: Grid, networks: Networks) -> Drawn:
        regions = {}
        for name, path in self.files.items():
            try:
                with Image.open(path, formats=["PNG"]) as image:
                    mask = np.asarray(image.convert("L")) > 0
            except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
                raise ImageError("bad_mask", f"{path} does not decode. Export it again.") from None
            regions[name] = stored_region(
                mask, film, grid, path, any_aspect=mask.shape == NETWORK_SHAPE
            )
        return Drawn(with_midline(regions))


class CxasPngFolder:
    fingerprint = "cxas_png"

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: MaskIndex[Path] = MaskIndex()
        classes: set[str] = set()
        for folder, _, names in os.walk(root):
            if found := _mask_files(names):
                self._folders.add(Path(folder).relative_to(root).as_posix(), Path(folder))
                classes.update(found)
        if not classes:
            raise CxrforgeError(
                f"{root} holds no masks such as '<id>/heart.png'. Set segmenter.path to the "
                "folder that CXAS wrote."
            )
        self.structures = our_names(tuple(sorted(classes)))

    def has(self, image_id: str) -> bool:
        return self._folders.find(image_id) is not None

    def stored_version(self, image_id: str) -> str:
        states = {name: path.stat() for name, path in self._files(image_id).items()}
        return digest(
            {name: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in states.items()}
        )

    def drawing(self, image_id: str) -> Draw:
        files = self._files(image_id)
        if not files:
            raise ImageError(
                "no_masks", f"{self._root} has no mask folder for it. Segment it first."
            )
        return PngDrawing({name: str(path) for name, path in files.items()})

    def networks(self) -> dict[str, Any]:
        return {}

    def _files(self, image_id: str) -> dict[str, Path]:
        folder = self._folders.find(image_id)
        if folder is None:
            return {}
        return {name: folder / file for name, file in _mask_files(os.listdir(folder)).items()}


def _mask_files(names: list[str]) -> dict[str, str]:
    stems = {name.lower().removesuffix(".png").replace("_", " "): name for name in sorted(names)}
    return {BY_FILE_NAME[stem]: name for stem, name in stems.items() if stem in BY_FILE_NAME}

"""One film, measured by the code that a build runs."""

import tempfile
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from cxrforge._paths import AnyPath, as_path, optional_path
from pipeline.audit.annotated import film_overlay
from pipeline.common.errors import CxrforgeError, ImageError
from pipeline.imaging.arrays import resize
from pipeline.imaging.drawing.picture import Canvas
from pipeline.imaging.radiograph import Radiograph, read_radiograph
from pipeline.imaging.rle import decode_mask
from pipeline.qc.one_film import FilmMeasurer
from pipeline.qc.rules import load_rules
from pipeline.segmentation.stage import MaskStage
from pipeline.settings import SegmenterSettings, load_settings
from pipeline.tables.schema import Row
from pipeline.tasks import all_tasks

VIEWS = ("PA", "AP")


@dataclass(frozen=True, repr=False)
class Measured:
    """One film's rows of the tables of the same names. In Jupyter it draws itself."""

    findings: pd.DataFrame
    landmarks: pd.DataFrame
    measurements: pd.DataFrame
    qc: pd.DataFrame
    _rows: dict[str, list[Row]] = field(repr=False)
    _film: Radiograph = field(repr=False)

    @property
    def masks(self) -> dict[str, NDArray[np.bool_]]:
        """By structure, each of the film's own size."""
        size = self._film.width, self._film.height
        return {
            row["structure"]: resize(decode_mask(row) * np.uint8(255), *size) > 127
            for row in self._rows["masks"]
        }

    def draw(self, task: str | None = None) -> Image.Image:
        """The film with its masks, or with one task's landmarks and finding."""
        if task is not None and task not in all_tasks():
            raise CxrforgeError(f"'{task}' is no task. Choose from {', '.join(all_tasks())}.")
        tasks = [task] if task else list(all_tasks())
        overlay = film_overlay(self._rows, tasks, with_landmarks=bool(task))
        picture = Canvas(self._film).draw(overlay if task else replace(overlay, captions=()))
        return Image.fromarray(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))

    def _repr_png_(self) -> bytes | None:
        return self.draw()._repr_png_()

    def __repr__(self) -> str:
        shown = ["task", "value", "uncertainty", "abnormal", "borderline", "qc_passed"]
        return str(self.findings[shown].to_string(index=False))


def measure(
    image: AnyPath | NDArray[Any] | Image.Image,
    *,
    view: str | None = None,
    config: AnyPath | None = None,
) -> Measured:
    """Measures one frontal film: a DICOM, JPEG or PNG file, or an array or image with bone bright.

    `view` is PA or AP, and wins over a DICOM's own. `config` is a settings file.
    """
    if view is not None and view.upper() not in VIEWS:
        raise CxrforgeError(f"view is '{view}'. Give PA or AP, or leave it out.")
    if isinstance(image, Image.Image):
        image = np.asarray(image.convert("RGB") if image.mode in ("P", "LA", "CMYK") else image)
    if not isinstance(image, np.ndarray):
        return _measure_file(as_path(image), view, optional_path(config))
    with tempfile.TemporaryDirectory() as folder:
        cv2.imwrite(str(path := Path(folder) / "array.png"), _as_grey(image))
        return _measure_file(path, view, optional_path(config))


def _as_grey(array: NDArray[Any]) -> NDArray[Any]:
    is_colour = array.ndim == 3 and array.shape[2] in (1, 3, 4)
    grey = array[..., :3].mean(axis=2) if is_colour else array
    if grey.ndim != 2 or not grey.size or not np.isfinite(grey).all():
        raise CxrforgeError(
            f"The array has the shape {array.shape}, or holds NaN. Give one film's rows and "
            "columns, with any colours last."
        )
    if grey.dtype == np.uint8:
        return grey
    stretched = (grey - float(grey.min())) / (float(grey.max()) - float(grey.min()) or 1)
    return np.asarray(65535 * stretched).round().astype(np.uint16)


def _measure_file(path: Path, view: str | None, config: Path | None) -> Measured:
    settings = load_settings(config)
    rules, stage = load_rules(settings, config), _mask_stage(settings.segmenter)
    measurer = FilmMeasurer(stage, settings.segmenter.kind, settings.images.max_pixels)
    try:
        rows = measurer.rows(path, view)
        film = read_radiograph(path, settings.images.max_pixels)
    except ImageError as error:
        raise CxrforgeError(f"{path}: {error}") from None
    tables = measurer.judged(rows, rules)
    rows["findings"] = tables["findings"].to_pylist()
    frames = {name: table.to_pandas() for name, table in tables.items()}
    return Measured(**frames, _rows=rows, _film=film)


@lru_cache(maxsize=2)
def _mask_stage(settings: SegmenterSettings) -> MaskStage:
    """Loading the networks takes a while, so they are kept."""
    return MaskStage(settings, one_film_at_a_time=True)

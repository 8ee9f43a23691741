"""What every source of masks provides, and the grid that masks are drawn on."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from pipeline.imaging.arrays import Array, Box, Mask
from pipeline.imaging.radiograph import Radiograph
from pipeline.segmentation.marks import Mark

if TYPE_CHECKING:
    import torch

SEGMENTER, CLOSE_UP, SCREEN = "segmenter", "close-up", "screen"
# Cells along the exposed field's longer side, so that precision is free of resolution and borders.
FIELD_CELLS = 512
MAX_GRID_CELLS = 2048


@dataclass(frozen=True)
class Grid:
    """Spans the whole image, with square cells."""

    width: int
    height: int
    field: Box

    @classmethod
    def over(cls, film: Radiograph) -> "Grid":
        rows, columns = film.pixels.shape
        box = film.field_box
        scale = min(FIELD_CELLS / max(box.width, box.height), MAX_GRID_CELLS / max(rows, columns))
        width, height = max(1, round(columns * scale)), max(1, round(rows * scale))
        x, y = int(box.x_min * width / columns), int(box.y_min * height / rows)
        x_max, y_max = round(box.x_max * width / columns), round(box.y_max * height / rows)
        return cls(width, height, Box(x, y, max(x_max, x + 1), max(y_max, y + 1)))


@dataclass(frozen=True)
class Region:
    """A mask on the grid. Only networks fill the other fields."""

    mask: Mask
    # Nothing lies outside it. Knowing that spares many passes over an almost empty grid.
    within: Box | None = None
    # These are columns of `masks`.
    confidence: float | None = None
    edge_blur: float | None = None
    right_blur: float | None = None
    left_blur: float | None = None


@dataclass(frozen=True)
class Drawn:
    regions: dict[str, Region]
    # In the file's pixels. Only landmark networks place them.
    marks: dict[str, Mark] = field(default_factory=dict)


# From a network's name and one film's input to its output.
Networks = Callable[[str, Array], Array]
# It is sent to a worker for each film, so it is a small dataclass, named `...Drawing`.
Draw = Callable[[Radiograph, Grid, Networks], Drawn]


@dataclass(frozen=True)
class OwnNetwork:
    """One of our networks, not yet loaded. A CPU can run these without PyTorch."""

    # A key of `LAYOUTS`, or `SCREEN`.
    name: str
    weights: Path


class Runner(Protocol):
    """Runs a network on one input at a time, from any thread."""

    @property
    def arithmetic(self) -> str: ...

    def __call__(self, inputs: Array) -> Array: ...


class Segmenter(Protocol):
    """Creating one is cheap: nothing heavy is loaded until the first film."""

    @property
    def structures(self) -> tuple[str, ...]:
        """What its drawings return, by the names in `structures.py`."""

    @property
    def fingerprint(self) -> str:
        """Changes when the weights do."""

    def stored_version(self, image_id: str) -> str:
        """Changes when the masks kept on disk for this image do. Empty for a network."""

    def drawing(self, image_id: str) -> Draw: ...

    def networks(self) -> "Mapping[str, OwnNetwork | torch.nn.Module]":
        """By the names that its drawing asks for."""


Loaded = TypeVar("Loaded")


class Lazy(Generic[Loaded]):
    """Loads once, on first use, however many threads ask."""

    def __init__(self, load: Callable[[], Loaded]) -> None:
        self._load = load
        self._lock = threading.Lock()
        self._loaded: Loaded | None = None

    @property
    def is_loaded(self) -> bool:
        return self._loaded is not None

    def __call__(self) -> Loaded:
        with self._lock:
            if self._loaded is None:
                self._loaded = self._load()
            return self._loaded

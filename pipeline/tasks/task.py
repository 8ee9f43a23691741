"""What a task is, and what it reads from a film.

A task first places its landmarks, on masks or on marks. Then it computes its index from those
landmarks alone, so the same code serves a network, a mask and a reader.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, SupportsFloat, TypeVar, cast

from pipeline.tasks.anatomy import Anatomy, Point
from pipeline.tasks.criteria import Criterion

Found = TypeVar("Found")
# Measurements that every task has, beside its own `checks`.
COMMON_CHECKS = ("confidence", "visibility", "spread")


class Measurement(NamedTuple):
    value: float
    unit: str


class Landmark(NamedTuple):
    x: float
    y: float
    # How far off it may be, in the direction that the index depends on.
    uncertainty: float = 0
    # The probability that it can be seen. Masks do not say.
    visibility: float | None = None


@dataclass
class Reading:
    """Filled in as a task goes, so that a film which defeats it keeps what was found.

    Landmarks are placed in grid cells, and are in the file's pixels when the index is computed.
    """

    landmarks: dict[str, Landmark] = field(default_factory=dict)
    measurements: dict[str, Measurement] = field(default_factory=dict)
    # A pixel's height over its width in the patient. Angles and curvatures need it.
    stretch: float = 1
    # The segmenter's own landmarks, where a reader's have taken their place.
    placed: dict[str, Landmark] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Landmark:
        return self.landmarks[name]

    def mark(
        self, name: str, x: float, y: float, uncertainty: float = 0, visibility: float | None = None
    ) -> Landmark:
        self.landmarks[name] = Landmark(float(x), float(y), float(uncertainty), visibility)
        return self.landmarks[name]

    def numbered(self, prefix: str) -> list[Landmark]:
        """`prefix_1`, `prefix_2` and so on, for as long as they run."""
        found: list[Landmark] = []
        while landmark := self.landmarks.get(f"{prefix}_{len(found) + 1}"):
            found.append(landmark)
        return found

    def record(self, name: str, value: SupportsFloat, unit: str = "ratio") -> float:
        self.measurements[name] = Measurement(float(value), unit)
        return float(value)

    def width(self, name: str, first: Landmark | Point, last: Landmark | Point) -> float:
        """Records the level distance from one landmark to another, at larger x."""
        return self.record(name, last.x - first.x, "px")

    def share(self, anatomy: Anatomy, place: "Callable[[Anatomy, Reading], Found]") -> Found:
        """Takes in landmarks that several tasks place, which are worked out once a film."""
        if place not in anatomy.shared:
            own = Reading()
            try:
                anatomy.shared[place] = own, place(anatomy, own)
            finally:
                self._take(own)
        own, found = anatomy.shared[place]
        self._take(own)
        return cast(Found, found)

    def _take(self, other: "Reading") -> None:
        self.landmarks |= other.landmarks
        self.measurements |= other.measurements

    def spread(self, amount: float) -> None:
        """How far the index would move across its landmarks' uncertainties."""
        self.record("spread", amount)


Placing = Callable[[Anatomy, Reading], None]


@dataclass(frozen=True)
class Task:
    name: str
    # The measurement that is the finding's `value`.
    index: str
    structures: tuple[str, ...]
    # Those that a reader looks at; the others only give a scale or a level.
    marked: tuple[str, ...]
    # The measurements that its rule file may set limits on.
    checks: tuple[str, ...]
    place_on_masks: Placing
    compute: Callable[[Reading], None]
    criterion: Criterion
    # For a film that has marks. Without it, the masks that are sketched from them serve.
    place_on_marks: Placing | None = None
    # The two landmarks of a line that the reader also needs.
    marked_line: tuple[str, ...] = ()
    # No threshold above this can be meant: it catches a percentage typed for a ratio.
    highest_threshold: float = 1
    # The structures whose lowest confidence is the task's, if not all of them.
    judged_on: tuple[str, ...] = ()
    # For a user's own task: where its rule file and its template lie. Set on loading.
    folder: Path | None = None

"""What a task is, and what it reads from a film."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, SupportsFloat, TypeVar, cast

from pipeline.tasks.anatomy import Anatomy, Point
from pipeline.tasks.criteria import Criterion

Found = TypeVar("Found")


class Measurement(NamedTuple):
    value: float
    unit: str


@dataclass
class Reading:
    """Filled in as a task goes, so that a film which defeats it keeps what was found."""

    landmarks: dict[str, Point] = field(default_factory=dict)
    measurements: dict[str, Measurement] = field(default_factory=dict)

    def mark(self, name: str, x: float, y: float) -> Point:
        """In grid cells: column and row numbers."""
        self.landmarks[name] = Point(float(x), float(y))
        return self.landmarks[name]

    def record(self, name: str, value: SupportsFloat, unit: str = "ratio") -> float:
        self.measurements[name] = Measurement(float(value), unit)
        return float(value)

    def width(self, name: str, cells: float) -> float:
        """A horizontal length. It is stored in the file's pixels."""
        return self.record(name, cells, "px")

    def share(self, anatomy: Anatomy, measure: "Callable[[Anatomy, Reading], Found]") -> Found:
        """Takes in a measurement that several tasks make, which is worked out once a film."""
        if measure not in anatomy.shared:
            own = Reading()
            try:
                anatomy.shared[measure] = own, measure(anatomy, own)
            finally:
                self._take(own)
        own, found = anatomy.shared[measure]
        self._take(own)
        return cast(Found, found)

    def _take(self, other: "Reading") -> None:
        self.landmarks |= other.landmarks
        self.measurements |= other.measurements

    def spread(self, amount: float) -> None:
        """How far the index would move across the masks' undecided edges."""
        self.record("spread", amount)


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
    measure: Callable[[Anatomy, Reading], None]
    criterion: Criterion
    # The two landmarks of a line that the reader also needs.
    marked_line: tuple[str, ...] = ()
    # No threshold above this can be meant: it catches a percentage typed for a ratio.
    highest_threshold: float = 1
    # The structures whose lowest confidence is the task's, if not all of them.
    judged_on: tuple[str, ...] = ()

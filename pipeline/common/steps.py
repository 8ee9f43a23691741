"""Named steps, which whoever runs a build can time and show. A flow makes a task of each."""

from collections.abc import Callable
from typing import Protocol, TypeVar

T = TypeVar("T")


class RunStep(Protocol):
    def __call__(self, name: str, work: Callable[[], T]) -> T:
        """Calls `work`, and returns its result or raises its exception."""


def run_directly(name: str, work: Callable[[], T]) -> T:
    return work()

"""cxrforge from Python. docs/python.md describes it; every other module is internal."""

from cxrforge import _clash  # noqa: F401
from cxrforge._builds import Build, build, explain, open_build
from cxrforge._measure import Measured, measure
from cxrforge._releases import Release, evaluate, load_release
from pipeline import __version__
from pipeline.common.errors import CxrforgeError
from pipeline.evaluation.models.function import Turn

__all__ = [
    "Build",
    "CxrforgeError",
    "Measured",
    "Release",
    "Turn",
    "__version__",
    "build",
    "evaluate",
    "explain",
    "load_release",
    "measure",
    "open_build",
]

"""Runs the stages over a source, shard by shard, doing only the work that is out of date."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.engine.job import Build, run_build
    from pipeline.engine.summary import Summary

__all__ = ["Build", "Summary", "run_build"]


def __getattr__(name: str) -> Any:
    """Imported on first use: every worker process imports this package, and needs none of them."""
    if name not in __all__:
        raise AttributeError(name)
    module = "summary" if name == "Summary" else "job"
    return getattr(import_module(f"{__name__}.{module}"), name)

"""Releases: reading one, and scoring a model on it."""

import io
from collections.abc import Callable, Sequence
from functools import cached_property
from types import CodeType
from typing import Any

import pandas as pd
import pyarrow as pa
from PIL import Image

from cxrforge._paths import AnyPath, as_path, optional_path
from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import digest
from pipeline.evaluation.models.function import Turn
from pipeline.evaluation.options import parse_options
from pipeline.evaluation.run import evaluate as run_evaluation
from pipeline.release.rendering import shown_image
from pipeline.release.stored import StoredRelease
from pipeline.tables.release_schema import RELEASE_SCHEMAS


class Release:
    """One version of a benchmark."""

    def __init__(self, path: AnyPath, source: AnyPath | None = None) -> None:
        self.path, self._source = as_path(path), optional_path(source)
        self._stored = StoredRelease(self.path, self._source)
        self.version: str = self._stored.version
        self.manifest: dict[str, Any] = self._stored.manifest

    @cached_property
    def items(self) -> pd.DataFrame:
        """One row for each question turn."""
        return pa.Table.from_pylist(self._stored.items, RELEASE_SCHEMAS["items"]).to_pandas()

    def images(self, item_id: str) -> list[Image.Image]:
        """The item's images as a model is shown them, in order."""
        if item_id not in self._image_paths:
            raise CxrforgeError(f"{self.path} has no item '{item_id}'. Take one from `items`.")
        shown = (shown_image(self._stored, path) for path in self._image_paths[item_id])
        return [Image.open(io.BytesIO(jpeg)).convert("RGB") for jpeg in shown]

    @cached_property
    def _image_paths(self) -> dict[str, list[str]]:
        return {item["item_id"]: item["images"] for item in self._stored.items}

    def __repr__(self) -> str:
        return f"Release({str(self.path)!r})"


def load_release(path: AnyPath, *, source: AnyPath | None = None) -> Release:
    """`path` is a folder such as `DIR/releases/1.0.0`. Give `source` if the films have moved."""
    return Release(path, source)


def evaluate(
    release: Release | AnyPath,
    model: Callable[[Turn], str] | str,
    out: AnyPath,
    *,
    name: str | None = None,
    url: str | None = None,
    suites: Sequence[str] = (),
    split: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    audit: bool = False,
    carry_over: AnyPath | None = None,
) -> pd.DataFrame:
    """Asks a model and returns its metrics. A second call with the same `out` resumes the first.

    `model` is a function from a `Turn` to the reply's text, which is called for one turn at a
    time, or a name as `cxrforge evaluate --model` takes it. `name` labels a function's run.
    The other arguments are the command's flags.
    """
    opened = release if isinstance(release, Release) else Release(release)
    function = None if isinstance(model, str) else model
    options = parse_options(
        suites if isinstance(suites, str) else ",".join(suites),
        model=model if isinstance(model, str) else name or _name_of(model),
        url=url,
        source=opened._source,
        split=split,
        limit=limit,
        seed=seed,
        audit=audit,
        carry_over=optional_path(carry_over),
    )
    return pd.DataFrame(run_evaluation(opened.path, as_path(out), options, function=function).rows)


def _name_of(function: Callable[[Turn], str]) -> str:
    """A lambda is named for its code, so that it never takes over another lambda's replies."""
    name = getattr(function, "__name__", "function")
    if name != "<lambda>":
        return name
    code = function.__code__
    constants = [repr(each) for each in code.co_consts if not isinstance(each, CodeType)]
    return f"lambda-{digest(code.co_code.hex(), constants, code.co_names)[:6]}"

"""A shard's measurements as a matrix: a row for each film, a column for each task and name."""

import math
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.imaging.arrays import Array


class Measured:
    """A task sees its own measurements, and behind them those of the whole image."""

    def __init__(self, ids: list[str], measurements: pa.Table) -> None:
        films = pc.index_in(measurements["image_id"], pa.array(ids, pa.string())).to_numpy()
        keys = pc.binary_join_element_wise(
            measurements["task"].fill_null(""), measurements["name"], "/"
        )
        distinct = pc.unique(keys)
        # The last column stays empty, for whatever was measured on none of these films.
        self._values = np.full((len(ids), len(distinct) + 1), np.nan)
        self._values[films, pc.index_in(keys, distinct).to_numpy()] = measurements["value"]
        self._rows: list[list[float]] = self._values.tolist()
        self._columns: dict[str | None, dict[str, int]] = defaultdict(dict)
        for at, key in enumerate(distinct.to_pylist()):
            task, _, name = key.partition("/")
            self._columns[task or None][name] = at
        self.segmented = np.bincount(films, minlength=len(ids)) > 0

    def column(self, task: str | None, name: str) -> Array:
        """NaN where it was not measured."""
        own, whole = (self._values[:, self._columns[key].get(name, -1)] for key in (task, None))
        return np.where(np.isnan(own), whole, own)

    def of(self, film: int, task: str) -> dict[str, float]:
        row = self._rows[film]
        return {
            name: row[at]
            for key in (None, task)
            for name, at in self._columns[key].items()
            if not math.isnan(row[at])
        }

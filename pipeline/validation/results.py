"""Builds a collection as a user would, and gives its tables in the shape that checks need."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.engine import Build, run_build
from pipeline.imaging.arrays import Mask, resize
from pipeline.imaging.rle import decode_mask
from pipeline.segmentation.film_masks import mask_row
from pipeline.segmentation.protocol import Region
from pipeline.segmentation.structures import standardise
from pipeline.settings import ImageSettings, Settings
from pipeline.sources.recognise import list_source
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row
from pipeline.tasks.anatomy import Anatomy


class Results:
    def __init__(self, source: Path, out: Path) -> None:
        self.source, self.tables = source, Tables(out)
        self.images = self.table("images").set_index("image_id")

    @classmethod
    def build(
        cls, source: Path, out: Path, settings: Settings, only: Collection[str] | None = None
    ) -> "Results":
        listed = {record.image_id for record in list_source(source, ImageSettings()).records}
        images = ImageSettings(exclude=() if only is None else tuple(listed - set(only)))
        run_build(
            Build(source, out, settings.model_copy(update={"images": images}), until="findings")
        )
        return cls(source, out)

    def table(self, name: str) -> pd.DataFrame:
        return self.tables.read(name).to_pandas()

    def findings(self, task: str, passed_only: bool = True) -> pd.DataFrame:
        """Indexed by image, with the image's columns and the task's measurements beside each."""
        rows = self._findings[self._findings["task"] == task].set_index("image_id")
        measured = self._measurements[self._measurements["task"] == task]
        wide = measured.pivot(index="image_id", columns="name", values="value")
        rows = rows.join(self.images).join(wide)
        return rows[rows["qc_passed"]] if passed_only else rows

    def labelled(self, finding: str) -> set[str]:
        labels = self.table("labels")
        return set(labels.loc[labels["finding"] == finding, "image_id"])

    def landmarks(self, image_id: str, task: str) -> dict[str, tuple[float, float]]:
        rows = self._landmarks.get(image_id, [])
        return {row["name"]: (row["x"], row["y"]) for row in rows if row["task"] == task}

    def mask(self, image_id: str, *structures: str) -> Mask:
        """Their union, at the file's size."""
        rows = [row for row in self.mask_rows[image_id] if row["structure"] in structures]
        union = np.logical_or.reduce([decode_mask(row) for row in rows])
        image = self.images.loc[image_id]
        return resize(union * np.uint8(255), int(image["width"]), int(image["height"])) > 127

    @cached_property
    def image_rows(self) -> dict[str, Row]:
        return {row["image_id"]: row for row in self.tables.rows("images")}

    @cached_property
    def mask_rows(self) -> dict[str, list[Row]]:
        return self.tables.by_image("masks", self.images.index)

    @cached_property
    def _landmarks(self) -> dict[str, list[Row]]:
        return self.tables.by_image("landmarks", self.images.index)

    @cached_property
    def _findings(self) -> pd.DataFrame:
        return self.table("findings")

    @cached_property
    def _measurements(self) -> pd.DataFrame:
        return self.table("measurements")


def anatomy_of(masks: dict[str, Mask]) -> Anatomy:
    """Masks that are known to be right, as the tasks would receive them from a segmenter."""
    field = np.ones_like(next(iter(masks.values())))
    regions = standardise({name: Region(mask) for name, mask in masks.items()}, field)
    regions["exposed_field"] = Region(field)
    return Anatomy([mask_row("known", name, region) for name, region in regions.items()])

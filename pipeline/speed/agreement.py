"""How far the fast arithmetic moves masks, indices and labels from float32's."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.engine import Build, run_build
from pipeline.imaging.rle import decode_mask
from pipeline.settings import Settings
from pipeline.sources.listing import Record
from pipeline.speed.collection import write_collection
from pipeline.speed.figure import Figure
from pipeline.tables.published import Tables


def agreement(films: list[Record], scratch: Path, count: int) -> Iterator[Figure]:
    source = write_collection(scratch / "source", films, min(count, len(films)))
    for precision in ("fast", "float32"):
        settings = Settings.model_validate({"segmenter": {"precision": precision}})
        run_build(Build(source, scratch / precision, settings, until="findings"))
    fast, exact = Tables(scratch / "fast"), Tables(scratch / "float32")
    arithmetic = fast.read("masks", ["arithmetic"])["arithmetic"][0]
    yield Figure("Compared with float32", f"{arithmetic}, on {len(fast.read('images')):,} films")

    dice = []
    for pair in zip(*(each.read("masks").to_pylist() for each in (fast, exact)), strict=True):
        first, second = map(decode_mask, pair)
        if area := np.count_nonzero(first) + np.count_nonzero(second):
            dice.append(2 * np.count_nonzero(first & second) / area)
    yield Figure(
        "Dice of all masks",
        f"mean {np.mean(dice):.4f}, 1st percentile {np.percentile(dice, 1):.3f}",
    )

    both = pd.merge(
        *(each.read("findings").to_pandas() for each in (fast, exact)), on=["image_id", "task"]
    )
    yield Figure("Same QC outcome", _share(both["qc_passed_x"] == both["qc_passed_y"]))
    passed = both[both["qc_passed_x"] & both["qc_passed_y"]]
    moved = (passed["value_x"] - passed["value_y"]).abs()
    ratio = moved[passed["task"] == "cardiomegaly"]
    yield Figure(
        "Cardiothoracic ratio's change", f"mean {ratio.mean():.4f}, most {ratio.max():.4f}"
    )
    yield Figure("Index within its uncertainty", _share(moved <= passed["uncertainty_y"]))
    labelled = passed.dropna(subset=["label_x", "label_y"])
    same = labelled["label_x"] == labelled["label_y"]
    yield Figure("Same label", _share(same))
    is_borderline = labelled["borderline_x"] & labelled["borderline_y"]
    yield Figure(
        "Same label, unless both call it borderline",
        _share(same[~is_borderline]),
        "all",
        bool(same[~is_borderline].all()),
    )


def _share(agrees: "pd.Series[bool]") -> str:
    return f"{agrees.sum():,} of {len(agrees):,} ({agrees.mean():.2%})"

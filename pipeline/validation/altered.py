"""Evidence from altered copies of real films: harmless changes, faults, and crops."""

import csv
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from pipeline.common.fingerprint import stable_fraction
from pipeline.imaging.arrays import Array, bounding_box, resize
from pipeline.segmentation.marks import SIDES
from pipeline.tasks.lungs import LUNGS
from pipeline.training.films import read_grey
from pipeline.validation.check import Check, mean
from pipeline.validation.results import Results

Change = Callable[[Array], Array]
FILMS_PER_CHANGE, FILMS_PER_FAULT = 40, 20
CROP_DEPTH = 0.06


def _shifted(film: Array) -> Array:
    """By 1.5% each way; the strip that comes into view repeats the edge."""
    move = np.array([[1, 0, 0.015 * film.shape[1]], [0, 1, -0.015 * film.shape[0]]])
    return cv2.warpAffine(film, move, film.shape[::-1], borderMode=cv2.BORDER_REPLICATE)


HARMLESS: dict[str, Change] = {
    "shifted": _shifted,
    "rescaled": lambda film: resize(film, round(film.shape[1] * 0.7), round(film.shape[0] * 0.7)),
    "regraded": lambda film: (255 * (film / 255) ** 1.3).round().astype(np.uint8),
}
FAULTS: dict[str, Change] = {
    "upside_down": lambda film: film[::-1, ::-1],
    "sideways": lambda film: np.rot90(film),
    "negative": lambda film: 255 - film,
    "mirrored": lambda film: film[:, ::-1],
}
CROPS = tuple(f"{side} {part}" for part in ("apex", "side", "costophrenic angle") for side in SIDES)
# A quarter of the film's width, cut from this side.
QUARTERS = tuple(f"{side} quarter" for side in SIDES)


def write_altered(nih: Results, folder: Path) -> None:
    """Each copy is `<kind>/<image id>.png`, listed in a manifest with its view and age."""
    films = sorted(nih.images.index, key=stable_fraction)
    complete = {film for film, label in nih.findings("inclusion")["label"].items() if label == 1}
    good = [film for film in films if film in complete]
    plan = [
        (kind, film) for at, kind in enumerate(HARMLESS) for film in films[at::3][:FILMS_PER_CHANGE]
    ]
    plan += [
        (kind, film)
        for at, kind in enumerate([*FAULTS, *CROPS, *QUARTERS])
        for film in good[at % 8 :: 8][:FILMS_PER_FAULT]
    ]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "manifest.csv").open("w", newline="", encoding="utf-8") as file:
        manifest = csv.writer(file)
        manifest.writerow(["path", "view", "age"])
        for kind, film in plan:
            image, path = nih.images.loc[film], f"{kind}/{film}.png"
            pixels = read_grey(nih.source / image["path"])
            altered = (
                _cropped(pixels, kind, nih, film)
                if kind in (*CROPS, *QUARTERS)
                else (HARMLESS | FAULTS)[kind](pixels)
            )
            (folder / kind).mkdir(exist_ok=True)
            cv2.imwrite(str(folder / path), np.ascontiguousarray(altered))
            manifest.writerow([path, image["view"], image["age_years"]])


def _cropped(pixels: Array, region: str, nih: Results, film: str) -> Array:
    side, part = region.split(maxsplit=1)
    if part == "quarter":
        quarter = pixels.shape[1] // 4
        return pixels[:, quarter:] if side == "right" else pixels[:, :-quarter]
    lung, chest = bounding_box(nih.mask(film, f"{side}_lung")), bounding_box(nih.mask(film, *LUNGS))
    depth = round(CROP_DEPTH * chest.width)
    if part == "side":
        return (
            pixels[:, lung.x_min + depth :] if side == "right" else pixels[:, : lung.x_max - depth]
        )
    return pixels[lung.y_min + depth :] if part == "apex" else pixels[: lung.y_max - depth]


def harmless_pairs(task: str, nih: Results, altered: Results) -> pd.DataFrame:
    """Each original's finding, with its copy's in columns that end in `_copy`."""
    copies = _by_kind(altered.findings(task, passed_only=False))
    copies = copies[copies["kind"].isin(list(HARMLESS))].set_index("film")
    pairs = nih.findings(task, passed_only=False).join(copies, how="inner", rsuffix="_copy")
    return pairs.assign(change=(pairs["value"] - pairs["value_copy"]).abs()).dropna(subset="change")


def stability_checks(task: str, nih: Results, altered: Results) -> Iterator[Check]:
    pairs = harmless_pairs(task, nih, altered)
    clear = pairs[~pairs["borderline"]].dropna(subset=["label", "label_copy"])
    same = mean(clear["label"] == clear["label_copy"])
    yield Check(task, "Same label when shifted, rescaled or regraded", *same, at_least=0.95)
    passed, failed = pairs[pairs["qc_passed"]], pairs[~pairs["qc_passed"]]
    covered = mean(passed["change"] <= passed["uncertainty"])
    yield Check(task, "Those copies within the uncertainty", *covered)
    ratio = failed["change"].mean() / (passed["change"].mean() or np.nan)
    yield Check(task, "Their mean change, failing over passing films", ratio, len(pairs))


def fault_checks(nih: Results, altered: Results) -> Iterator[Check]:
    tried = altered.table("qc")
    failed = tried["image_id"][tried["task"].isna() & ~tried["passed"]]
    copies = _by_kind(altered.images)
    for kind in FAULTS:
        rejected = copies.index[copies["kind"] == kind].isin(failed)
        yield Check(
            "image",
            f"Share of {kind.replace('_', '-')} copies rejected",
            *mean(rejected),
            at_least=0.95,
        )
    qc = nih.table("qc")
    false_alarms = qc[~qc["passed"] & qc["rule"].isin([*FAULTS, "not_frontal_chest"])]
    yield Check(
        "image",
        "Share of unaltered NIH films rejected by the screen",
        *mean(nih.images.index.isin(false_alarms["image_id"])),
    )


def crop_checks(altered: Results) -> Iterator[Check]:
    copies = _by_kind(altered.findings("inclusion", passed_only=False))
    quarters = copies[copies["kind"].isin(QUARTERS)]
    found = [
        kind.replace("quarter", "side") in str(detail)
        for kind, detail in zip(quarters["kind"], quarters["detail"], strict=True)
    ]
    yield Check("inclusion", "A quarter cut from one side: found", *mean(found), at_least=0.95)
    crops = copies[copies["kind"].isin(CROPS)]
    passed = crops[crops["qc_passed"]]
    named = [
        kind in str(detail) for kind, detail in zip(passed["kind"], passed["detail"], strict=True)
    ]
    yield Check("inclusion", "Cropped copies: the cut region is named", *mean(named), at_least=0.95)
    yield Check("inclusion", "Cropped copies: share passing QC", *mean(crops["qc_passed"]))


def _by_kind(rows: pd.DataFrame) -> pd.DataFrame:
    parts = [name.split("/") for name in rows.index]
    return rows.assign(kind=[kind for kind, _ in parts], film=[film for _, film in parts])

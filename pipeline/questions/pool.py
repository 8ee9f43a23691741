"""The films that any suite may ask about, and the split that each patient belongs to."""

import re
from collections import defaultdict
from collections.abc import Iterable

from pipeline.errors import CxrforgeError
from pipeline.fingerprint import stable_fraction
from pipeline.resources import WEIGHTS
from pipeline.settings import ReleaseSettings
from pipeline.sources.csv_table import read_rows
from pipeline.sources.files import ending
from pipeline.tables.schema import Row

# A patient whom the source puts in two splits takes the first, which keeps the later ones clean.
OFFICIAL_SPLITS = {
    "train": ("train", "train_val", "training"),
    "validation": ("validation", "validate", "valid", "val", "dev"),
    "test": ("test", "testing"),
}
NIH_FILM = re.compile(r"(\d{8})_\d{3}")


def film_pool(images: list[Row], settings: ReleaseSettings) -> tuple[dict[str, Row], list[str]]:
    """By image id, with notes on what was left out."""
    splits = _official_splits(images) if settings.official_splits else _hashed(images, settings)
    seen = training_patients(images) if settings.exclude_training_patients else set()
    wanted = settings.only_splits or OFFICIAL_SPLITS
    distinct: dict[str, Row] = {}
    for image in sorted(images, key=lambda image: image["image_id"]):
        distinct.setdefault(image["pixel_digest"], image)
    films = {
        image["image_id"]: image | {"split": splits[image["patient_id"]]}
        for image in distinct.values()
        if image["patient_id"] not in seen and splits.get(image["patient_id"]) in wanted
    }
    left_out = {
        "images that duplicate another": len(images) - len(distinct),
        "patients whom the bundled networks have seen": len(seen),
        "patients with no official split": len({i["patient_id"] for i in images} - splits.keys()),
    }
    return films, [f"Not sampled: {count:,} {what}." for what, count in left_out.items() if count]


def training_patients(images: Iterable[Row]) -> set[str]:
    """Patients used in training or tuning. Films are known by name, wherever they now lie."""
    rows = read_rows(WEIGHTS / "seen_films.csv", "image_id")
    seen = {_owner(row["image_id"]) for row in rows}
    return {image["patient_id"] for image in images if _owner(ending(image["path"], 1)) in seen}


def _owner(name: str) -> str:
    """An NIH film's name gives its patient, and so finds that patient's other films."""
    match = NIH_FILM.fullmatch(name)
    return f"NIH patient {match[1]}" if match else name


def _hashed(images: list[Row], settings: ReleaseSettings) -> dict[str, str]:
    share = settings.validation_share
    return {
        patient: "validation" if stable_fraction("split", patient) < share else "test"
        for patient in {image["patient_id"] for image in images}
    }


def _official_splits(images: list[Row]) -> dict[str, str]:
    stated = defaultdict(set)
    for image in images:
        stated[image["patient_id"]].add((image["source_split"] or "").lower())
    splits = {
        patient: split
        for split, spellings in reversed(OFFICIAL_SPLITS.items())
        for patient, names in stated.items()
        if names.intersection(spellings)
    }
    if not splits:
        raise CxrforgeError(
            "release.official_splits is set, and the source gives no image a train, validation or "
            "test split. Add its split table (or a manifest's `split` column), or unset it."
        )
    return splits

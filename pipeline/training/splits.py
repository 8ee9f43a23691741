"""Which patients of the public collections the bundled networks may learn from."""

import hashlib
from pathlib import Path
from typing import Literal

from pipeline.common.errors import UsageError
from pipeline.sources.csv_table import read_rows

Split = Literal["train", "tune", "test"]
# Percent of patients for training, then for tuning. The rest are only ever reported on.
SHARES = {"wingspan": (65, 15), "nih": (87, 13), "hannover": (100, 0), "covid": (65, 0)}
SHARES["nih_fresh"] = (0, 0)
# These two were drawn from one collection and share patients, so they share one split.
COVID_COLLECTIONS = ("lungs", "airways")


def split_of(collection: str, patient_id: str) -> Split:
    collection = "covid" if collection in COVID_COLLECTIONS else collection
    digest = hashlib.sha256(f"{collection}/{patient_id}".encode()).digest()
    percent = int.from_bytes(digest[:4]) % 100
    train, tune = SHARES[collection]
    return "train" if percent < train else "tune" if percent < train + tune else "test"


def patients(data: Path, collection: str) -> dict[str, str]:
    """Image id to patient id. Wingspan has no patient ids, so each film stands for one."""
    if not (data / collection / "images").is_dir():
        raise UsageError(
            f"{data / collection / 'images'} is missing. docs/validation.md lists the collections "
            "and their layout."
        )
    if collection in COVID_COLLECTIONS:
        rows = read_rows(data / collection / "credits.csv", "image_id", "patient_id")
        return {row["image_id"]: row["patient_id"] for row in rows}
    if collection == "hannover":
        rows = read_rows(data / collection / "manifest.csv", "path", "patient_id")
        return {Path(row["path"]).stem: row["patient_id"] for row in rows}
    names = sorted(path.stem for path in (data / collection / "images").glob("[!.]*"))
    return {name: str(int(name[:8])) if "nih" in collection else name for name in names}


def image_ids(data: Path, collection: str, split: Split) -> list[str]:
    return [
        name
        for name, patient in patients(data, collection).items()
        if split_of(collection, patient) == split
    ]

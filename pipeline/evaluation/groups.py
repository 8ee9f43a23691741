"""The view, sex and age band of a release's films, by which scores are broken down."""

import math
from bisect import bisect_right

import pyarrow.compute as pc

from pipeline.release.stored import StoredRelease
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row

FILM_GROUPS = ("view", "sex", "age")
# A release of several collections names each item's in this column.
SOURCE = "source"
UNKNOWN = "unknown"
AGE_STARTS, AGE_BANDS = (18, 40, 60, 80), ("0-17", "18-39", "40-59", "60-79", "80+")


def described_films(release: StoredRelease) -> dict[str, Row]:
    """By image id. An older release lacks sex and age, so its build's tables are read."""
    films, tables = list(release.films.values()), Tables(release.folder.resolve().parent.parent)
    facts: dict[str, Row] = {}
    if films and tables.fingerprint("images"):
        # By checksum, since the tables may have changed since the release was made.
        wanted = pc.field("sha256").isin([film["sha256"] for film in films])
        rows = tables.rows("images", ["sha256", "sex", "age_years"], wanted)
        facts = {row["sha256"]: row for row in rows}
    joined: list[Row] = [
        f | {key: value for key, value in facts.get(f["sha256"], {}).items() if f[key] is None}
        for f in films
    ]
    return {film["image_id"]: film | {"age": age_band(film["age_years"])} for film in joined}


def age_band(years: float | None) -> str | None:
    if years is None or math.isnan(years):
        return None
    return AGE_BANDS[bisect_right(AGE_STARTS, years)]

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
    """By image id. Sex and age come from the tables of the build that holds the release."""
    films, tables = list(release.films.values()), Tables(release.folder.resolve().parent.parent)
    facts: dict[str, Row] = {}
    if films and tables.fingerprint("images"):
        # By checksum, since the tables may have changed since the release was made.
        wanted = pc.field("sha256").isin([film["sha256"] for film in films])
        rows = tables.rows("images", ["sha256", "sex", "age_years"], wanted)
        facts = {row["sha256"]: row for row in rows}
    joined: list[Row] = [
        {"sex": None, "age_years": None} | facts.get(f["sha256"], {}) | f for f in films
    ]
    return {film["image_id"]: film | {"age": age_band(film["age_years"])} for film in joined}


def age_band(years: float | None) -> str | None:
    if years is None or math.isnan(years):
        return None
    return AGE_BANDS[bisect_right(AGE_STARTS, years)]

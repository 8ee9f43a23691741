"""Ids that cannot be trusted to name one person."""

import re
from collections import defaultdict
from itertools import combinations

from pipeline.common.errors import CxrforgeError
from pipeline.sources.listing import Listing
from pipeline.tables.schema import Row

SCIENTIFIC = re.compile(r"\d([.,]\d+)?E\+\d+|\d[.,]\d+E\d\d", re.IGNORECASE)
SPREADSHEET_DIGITS = 15
# So many zeros where a spreadsheet would put them, and no other digit there, are no accident.
TELLING_ZEROS = 3
# Ages are whole years, and some sources work them out from the year of birth alone.
AGE_SLACK_YEARS = 2
# De-identification gives everyone from this age up the same one.
CAPPED_AGE = 89


def check_ids(listing: Listing) -> None:
    """Refuses ids that a spreadsheet rounded, and notes those that it may have split."""
    alike = _spelt_alike(listing)
    for column in ("patient_id", "study_id"):
        ids = {name for record in listing.records if (name := getattr(record, column))}
        if rounded := _rounded(ids):
            message = (
                f"The tables in {listing.homes[0]} have {column} values that a spreadsheet "
                f"rounded, such as {', '.join(rounded[:3])}, so different people may share one. "
                "Export the ids again from where they came, into a column formatted as text."
            )
            raise CxrforgeError(" ".join([message, *alike]))
    listing.notes += alike


def _spelt_alike(listing: Listing) -> list[str]:
    spellings = defaultdict(set)
    for record in listing.records:
        if record.patient_id:
            plain = record.patient_id.casefold().removesuffix(".0").lstrip("0")
            spellings[plain].add(record.patient_id)
    if not (alike := sorted(sorted(own) for own in spellings.values() if len(own) > 1)):
        return []
    return [
        "Patient ids that differ only in zeros or letter case count as different people, such as "
        f"{' and '.join(alike[0])} ({len(alike):,} in all). If they are one, spell them alike."
    ]


def _rounded(ids: set[str]) -> list[str]:
    long = [name for name in ids if name.isdigit() and len(name.lstrip("0")) > SPREADSHEET_DIGITS]
    tails = "".join(name.lstrip("0")[SPREADSHEET_DIGITS:] for name in long)
    zeroed = long if len(tails) >= TELLING_ZEROS and not tails.strip("0") else []
    return sorted([*filter(SCIENTIFIC.fullmatch, ids), *zeroed])


def shared_ids(images: list[Row]) -> dict[str, str]:
    """The patient ids whose films cannot all be of one person, each with the reason."""
    patients = defaultdict(list)
    for image in images:
        patients[image["patient_id"]].append(image)
    reasons = {patient: _contradiction(films) for patient, films in sorted(patients.items())}
    return {patient: reason for patient, reason in reasons.items() if reason}


def _contradiction(films: list[Row]) -> str | None:
    if len({film["sex"] for film in films} - {None}) > 1:
        return "both sexes"
    aged = [film for film in films if film["age_years"] and film["age_years"] < CAPPED_AGE]
    births = [f["day"] / 365.25 - f["age_years"] for f in aged if f["day"] is not None]
    if births and max(births) - min(births) > AGE_SLACK_YEARS:
        return "ages that do not fit the dates"
    visits = {(f["visit_order"], f["age_years"]) for f in aged if f["visit_order"] is not None}
    undated = sorted(visits) if len(births) < len(aged) else []
    for (visit, age), (later, later_age) in combinations(undated, 2):
        if (abs(age - later_age) if visit == later else age - later_age) > AGE_SLACK_YEARS:
            return "ages that do not fit the order of the visits"
    return None

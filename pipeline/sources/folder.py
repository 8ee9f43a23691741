"""Any folder of DICOM, JPEG or PNG files, and what the shape of their paths gives away."""

import re
from dataclasses import replace
from pathlib import Path

from pipeline.sources import chexpert, mimic
from pipeline.sources.files import ids_from_paths
from pipeline.sources.listing import Listing, Record

OWN_TERMS = "Unknown to cxrforge. Check the collection's terms before sharing anything."
# Copies often flatten the folders into the file's name.
SHAPES = (
    (
        "MIMIC-CXR",
        mimic.TERMS,
        re.compile(r"[/_]p(1\d{7})[/_]s(5\d{7})[/_]|[/_](?:[0-9a-f]{8}-){4}[0-9a-f]{8}\b"),
    ),
    (
        "CheXpert",
        chexpert.TERMS,
        re.compile(r"[/_-](patient\d+)[/_-](study\d+)[/_-]view\d+_(?:frontal|lateral)"),
    ),
)


def read_folder(files: list[str], prefix: str) -> Listing:
    """`prefix` is the start of each path that is no part of its id."""
    ids = ids_from_paths(files)
    records = [Record(image_id.removeprefix(prefix), path) for path, image_id in ids.items()]
    return Listing("folder", OWN_TERMS, records)


def restrict_by_paths(listing: Listing, root: Path) -> None:
    """A credentialed film stays so without its tables, and its path still names its patient."""
    if listing.restricted:
        return
    for name, terms, shape in SHAPES:
        matches = [shape.search(f"{root.absolute()}/{record.path}") for record in listing.records]
        if not any(matches):
            continue
        listing.restricted = True
        listing.terms = terms if listing.terms == OWN_TERMS else f"{listing.terms} {terms}"
        listing.notes.append(
            f"{sum(map(bool, matches)):,} paths are shaped like {name}'s, so the source counts as "
            "restricted. Its own tables would give views, dates and labels."
        )
        listing.records = [
            replace(record, patient_id=m[1], study_id=record.study_id or f"{m[1]}/{m[2]}")
            if m and m[1] and not record.patient_id
            else record
            for record, m in zip(listing.records, matches, strict=True)
        ]

"""CANDID-PTX: pneumothoraces, chest tubes and rib fractures."""

import re
from collections import defaultdict

from pipeline.sources.download import Download
from pipeline.sources.files import by_ending, find_tables
from pipeline.sources.listing import Layout, Listing, Record
from pipeline.sources.run_lengths import SIDE, mask_boxes

REPORTS = "pneumothorax_reports.csv"
# Each finding's tables, and their columns for the film and the mask.
MASKS = {
    "Pneumothorax": ((REPORTS,), "sopinstance_uid", "encoded_pixels"),
    "Chest Tube": (("chest_tube.csv",), "anon_sopuid", "mask_rle"),
    "Rib Fracture": (
        ("rib_fracture_mask_rle.csv", "acute_rib_fracture.csv"),
        "anon_sopuid",
        "mask_rle",
    ),
}
PATIENT = re.compile(r"P\d+(?=_)")
TERMS = "CANDID-PTX (Feng et al., 2021). Its data use agreement forbids passing the images on."


def _read(download: Download) -> Listing:
    listing, present = Listing("CANDID-PTX", TERMS, restricted=True), by_ending(download.files, 1)
    positive: dict[str, set[str]] = defaultdict(set)
    for finding, (patterns, id_column, mask_column) in MASKS.items():
        for table in download.tables(*patterns)[:1]:
            films = positive[finding]
            for row in download.rows(table, id_column, mask_column):
                for box in mask_boxes(row, mask_column) if row[id_column] in present else ():
                    films.add(row[id_column])
                    listing.add_box(row[id_column], finding, box, SIDE, SIDE)
    rows = download.rows(download.tables(REPORTS)[0], "sopinstance_uid")
    for image_id, row in {row["sopinstance_uid"]: row for row in rows}.items():
        patient = PATIENT.match(row["filename"])
        record = Record(
            image_id,
            present.get(image_id, ""),
            patient_id=patient[0] if patient else None,
            study_id=row["study_instance_uid"] or None,
            labels=tuple(
                (name, "present" if image_id in films else "absent")
                for name, films in positive.items()
            ),
            labelled_by="person",
            report=row["report"] or None,
        )
        listing.add(record, image_id)
    return listing


CANDID = Layout(46, lambda root: bool(find_tables(root, REPORTS)), _read, "candid")

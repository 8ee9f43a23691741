"""PadChest."""

import re

from pipeline.imaging.dicom_header import OLDEST_AGE, day_number
from pipeline.sources.csv_table import CsvRow
from pipeline.sources.download import Download
from pipeline.sources.files import by_ending, ending, find_tables
from pipeline.sources.listing import Layout, Listing, Record

TABLE = "padchest_chest_x_ray_images_labels*.csv"
TERMS = "PadChest, BIMCV (Bustos et al., 2020). Its terms forbid passing the images on."
BLANKS = ("", "nan", "None")


def _read(download: Download) -> Listing:
    listing, present = Listing("PadChest", TERMS, restricted=True), by_ending(download.files, 1)
    for row in download.rows(download.tables(TABLE)[0], "image_id", "patient_id", "study_id"):
        row.update({column: "" for column, cell in row.items() if cell in BLANKS})
        image_id = ending(row["image_id"], 1)
        names = dict.fromkeys(name.strip() for name in re.findall(r"'([^']*)'", row["labels"]))
        record = Record(
            image_id,
            present.get(image_id, ""),
            patient_id=row["patient_id"],
            study_id=row["study_id"],
            stated_view=row["projection"] or None,
            view_is_guessed="resnet" in row["method_projection"],
            age_years=_age(row),
            sex=row["patient_sex_dicom"] or None,
            day=day_number(row["study_date_dicom"]),
            labels=tuple((name, "present") for name in names if name),
            labelled_by="person" if row["method_label"] == "Physician" else "mined",
        )
        listing.add(record, row["image_id"])
    return listing


def _age(row: CsvRow) -> float | None:
    """Only years are known, so this may be one too high."""
    born, day = row.number("patient_birth"), row["study_date_dicom"]
    age = int(day[:4]) - born if born and day[:4].isdigit() else -1
    return age if 0 <= age <= OLDEST_AGE else None


PADCHEST = Layout(40, lambda root: bool(find_tables(root, TABLE)), _read, "padchest")

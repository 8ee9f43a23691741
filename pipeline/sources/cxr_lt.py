"""CXR-LT: long-tailed labels for MIMIC-CXR-JPG's films."""

from dataclasses import replace
from pathlib import Path

from pipeline.common.text_files import first_line
from pipeline.sources import mimic
from pipeline.sources.download import Download
from pipeline.sources.files import by_ending, find_tables
from pipeline.sources.listing import Layout, Listing, Record

PATTERNS = ("train*.csv", "development*.csv", "test*.csv", "labels.csv")
SPLITS = {"train": "train", "development": "validation", "test": "test"}
NOT_LABELS = (
    "dicom_id",
    "subject_id",
    "study_id",
    "view_position",
    "view_code_sequence_code_meaning",
    "path",
    "fpath",
    "",
)
# The columns' names lose their brackets when they are normalised.
SPELLINGS = {"round_ed_atelectasis": "round(ed) atelectasis"}


def _tables(folders: list[Path]) -> list[Path]:
    return [
        table
        for folder in folders
        for table in find_tables(folder, *PATTERNS)
        if "dicom_id" in (header := first_line(table)) and "Pneumoperitoneum" in header
    ]


def _read(download: Download) -> Listing:
    """With MIMIC's own metadata beside it, the visits get their dates too."""
    listing, present = Listing("CXR-LT", mimic.TERMS, restricted=True), by_ending(download.files, 1)
    dated = mimic.MIMIC.read(download) if download.tables(mimic.METADATA) else listing
    known = {record.image_id: record for record in dated.records + dated.unread}
    seen = set()
    for table in _tables(download.folders):
        split = next((v for word, v in SPLITS.items() if table.name.lower().startswith(word)), None)
        for row in download.rows(table, "dicom_id", "subject_id", "study_id"):
            if (image_id := row["dicom_id"]) in seen:
                continue
            seen.add(image_id)
            plain = Record(
                image_id,
                present.get(image_id, ""),
                patient_id=row["subject_id"].removeprefix("p"),
                study_id=row["study_id"].removeprefix("s"),
                stated_view=row["view_position"] or None,
            )
            labels = tuple(
                (SPELLINGS.get(column, column.replace("_", " ")).title(), "present")
                for column in row
                if column not in NOT_LABELS
                and not column.startswith("unnamed")
                and row[column] in ("1", "1.0")
            )
            listing.add(
                replace(known.get(image_id, plain), labels=labels, source_split=split), image_id
            )
    listing.unread += [record for name, record in known.items() if name not in seen]
    return listing


CXR_LT = Layout(5, lambda root: bool(_tables([root])), _read, "mimic")

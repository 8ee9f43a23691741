"""The RSNA Pneumonia Detection Challenge. Its `patientId` names a film, not a person."""

from collections import defaultdict

from pipeline.sources.download import Download
from pipeline.sources.files import by_ending, find_tables
from pipeline.sources.listing import Layout, Listing, Record

TABLES = ("stage_2_train_labels.csv", "stage_1_train_labels.csv")
CLASSES = "stage_?_detailed_class_info.csv"
BOX = ("x", "y", "width", "height")
FINDING, BOX_FRAME = "Lung Opacity", 1024
TERMS = (
    "RSNA Pneumonia Detection Challenge (Shih et al., 2019), on films of the NIH Clinical Center. "
    "The challenge's terms of use and attribution apply."
)


def _read(download: Download) -> Listing:
    listing, present = Listing("RSNA Pneumonia", TERMS), by_ending(download.files, 1)
    # A target of 0 means no opacity. Only this table says whether the film is normal.
    normal = {
        row["patient_id"]
        for table in download.tables(CLASSES)[:1]
        for row in download.rows(table, "patient_id", "class")
        if row["class"].lower() == "normal"
    }
    positive: dict[str, bool] = defaultdict(bool)
    for row in download.rows(download.tables(*TABLES)[0], "patient_id", *BOX, "target"):
        positive[row["patient_id"]] |= row.number("target") == 1
        if row["x"]:
            x, y, width, height = (row.number(column) or 0 for column in BOX)
            box = [x, y, x + width, y + height]
            listing.add_box(row["patient_id"], FINDING, box, BOX_FRAME, BOX_FRAME)
    for image_id, found in positive.items():
        labels = [(FINDING, "present" if found else "absent")]
        labels += [("No Finding", "present")] if image_id in normal else []
        path = present.get(image_id, "")
        listing.add(Record(image_id, path, labels=tuple(labels), labelled_by="person"), image_id)
    listing.notes.append(
        "RSNA Pneumonia does not say which films are of one person, so a person may be in both "
        "splits."
    )
    return listing


RSNA = Layout(44, lambda folder: bool(find_tables(folder, *TABLES)), _read, "rsna")

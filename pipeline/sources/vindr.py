"""VinDr-CXR, as Kaggle and as PhysioNet publish it. A finding needs most of its film's readers."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pipeline.common.errors import CxrforgeError
from pipeline.common.text_files import first_line
from pipeline.sources.csv_table import CsvRow
from pipeline.sources.download import Download
from pipeline.sources.files import by_ending, find_tables
from pipeline.sources.listing import Layout, Listing, Record
from pipeline.sources.reader_boxes import merge_boxes
from pipeline.tables.schema import EDGES

TERMS = "VinDr-CXR (Nguyen et al., 2022). Its terms forbid passing the images on."
BOX_TABLES = ("annotations_train.csv", "annotations_test.csv", "*train.csv")
SIZE_TABLES = ("*meta*.csv", "*size*.csv")
SIZE_COLUMNS = (("width", "height"), ("dim1", "dim0"), ("columns", "rows"))
# By image, finding and reader.
Votes = dict[str, dict[str, dict[str, list[CsvRow]]]]


def _with_boxes(tables: list[Path]) -> list[Path]:
    return [t for t in tables if all(c in first_line(t) for c in ("class_name", "x_min"))]


def _read(download: Download) -> Listing:
    listing, present = Listing("VinDr-CXR", TERMS, restricted=True), by_ending(download.files, 1)
    votes: Votes = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    readers, splits, sizes = defaultdict(set), {}, _sizes(download)
    for table in _with_boxes(download.tables(*BOX_TABLES)) + download.tables("image_labels_*.csv"):
        for row in download.rows(table, "image_id"):
            image_id, reader = row["image_id"], row["rad_id"]
            readers[image_id].add(reader)
            splits[image_id] = "test" if "test" in table.name.lower() else "train"
            for finding in _findings(row):
                votes[image_id][finding][reader] += [row] if row["x_min"] else []
    for image_id, everyone in readers.items():
        needed, labels = len(everyone) // 2 + 1, []
        for finding, by_reader in sorted(votes[image_id].items()):
            labels.append((finding, "present" if len(by_reader) >= needed else "uncertain"))
            if image_id in present and len(by_reader) >= needed:
                drawn = [
                    [[row.number(edge) or 0 for edge in EDGES] for row in rows]
                    for rows in by_reader.values()
                ]
                for box in merge_boxes(drawn, needed):
                    frame = sizes.get(image_id) or _own_frame(download, present[image_id])
                    listing.add_box(image_id, finding, box, *frame)
        record = Record(
            image_id,
            present.get(image_id, ""),
            source_split=splits[image_id],
            labels=tuple(labels),
            labelled_by="person",
        )
        listing.add(record, image_id)
    return listing


def _findings(row: CsvRow) -> Iterator[str]:
    """A box's class, or the flags of a row of `image_labels`. One of those has two spellings."""
    flagged = [
        name for name, cell in row.items() if name not in ("image_id", "rad_id") and cell == "1"
    ]
    for name in [row["class_name"]] if row["class_name"] else flagged:
        plain = name.lower().replace("_", " ").replace("nodule mass", "nodule/mass")
        yield plain.replace("other diseases", "other disease").capitalize()


def _sizes(download: Download) -> dict[str, tuple[int, int]]:
    """Of the DICOM files, which the boxes were drawn on."""
    return {
        row["image_id"]: (int(row.number(width) or 0), int(row.number(height) or 0))
        for table in download.tables(*SIZE_TABLES, *BOX_TABLES)
        if "image_id" in first_line(table)
        for row in download.rows(table, "image_id")
        for width, height in SIZE_COLUMNS
        if row[width] and row[height]
    }


def _own_frame(download: Download, path: str) -> tuple[None, None]:
    if path.lower().endswith((".png", ".jpg", ".jpeg")):
        raise CxrforgeError(
            f"{download.root / path} may have been resized, and VinDr's boxes are in the DICOM "
            f"file's pixels. Add {download.home / 'sizes.csv'} with image_id, width and height of "
            "the DICOM files."
        )
    return None, None


VINDR = Layout(15, lambda root: bool(_with_boxes(find_tables(root, *BOX_TABLES))), _read, "vindr")

"""NIH ChestX-ray14, and Kaggle's sample of it."""

from collections.abc import Iterator
from pathlib import Path

from pipeline.common.text_files import first_line, read_text
from pipeline.imaging.dicom_header import age_in_years
from pipeline.sources.csv_table import CsvRow, column_name
from pipeline.sources.download import Download
from pipeline.sources.files import by_ending, ending, find_tables
from pipeline.sources.listing import Layout, Listing, Record

TABLES = ("data_entry_2017_v2020.csv", "data_entry_2017.csv", "sample_labels.csv")
SPLIT_LISTS = {"train_val_list.txt": "train_val", "test_list.txt": "test"}
BOX_FRAME = 1024
TERMS = "ChestX-ray14, NIH Clinical Center (Wang et al., CVPR 2017). Free use with attribution."


def _read(download: Download) -> Listing:
    listing = Listing("NIH ChestX-ray14", TERMS)
    _add_boxes(download, listing)
    unordered = set()
    present = by_ending(download.files, 1)
    splits = {
        ending(name, 1): split
        for pattern, split in SPLIT_LISTS.items()
        for path in download.tables(pattern)
        for name in read_text(path).split()
    }
    for row in _rows(download, TABLES, "patient_id", "follow_up"):
        image_id = ending(row["image_index"], 1)
        if image_id not in present:
            listing.absent.append(row["image_index"])
            continue
        visit = row.number("follow_up")
        if "v2020" not in row.path.name.lower():
            unordered.add(row.path.name)
            visit = None
        listing.records.append(
            Record(
                image_id,
                present[image_id],
                patient_id=row["patient_id"],
                stated_view=row["view_position"] or None,
                age_years=age_in_years(row["patient_age"]),
                sex=row["patient_gender"] or row["patient_sex"] or None,
                visit_order=None if visit is None else int(visit),
                source_split=splits.get(image_id),
                # The heading `OriginalImage[Width,Height]` is unquoted, so it splits in two.
                original_width=int(row.number("original_image_width") or 0) or None,
                original_height=int(
                    row.number("height") or row.number("original_image_height") or 0
                )
                or None,
                labels=tuple(
                    (name, "present") for name in row["finding_labels"].split("|") if name
                ),
            )
        )
    listing.notes += [
        f"{name} does not number visits in time order, so visit_order is left empty. "
        "Add Data_Entry_2017_v2020.csv to get it."
        for name in sorted(unordered)
    ]
    return listing


def _add_boxes(download: Download, listing: Listing) -> None:
    # The heading `Bbox [x,y,w,h]` is unquoted, so it splits into these four.
    columns = ("bbox_x", "y", "w", "h")
    for row in _rows(download, ("bbox_list_2017.csv",), *columns):
        x, y, width, height = (row.number(column) or 0 for column in columns)
        finding = row["finding_label"].replace("Infiltrate", "Infiltration")
        box = [x, y, x + width, y + height]
        listing.add_box(ending(row["image_index"], 1), finding, box, BOX_FRAME, BOX_FRAME)


def _rows(download: Download, names: tuple[str, ...], *required: str) -> Iterator[CsvRow]:
    """From one table in each folder, since batches of films come with their own part of it.

    A film that is in several takes its rows from the first, in the order of `names`.
    """
    tables: dict[Path, Path] = {}
    for table in download.tables(*names):
        tables.setdefault(table.parent, table)
    earlier: set[str] = set()
    for table in tables.values():
        own = set()
        for row in download.rows(table, "image_index", *required):
            own.add(image_id := ending(row["image_index"], 1))
            if image_id not in earlier:
                yield row
        earlier |= own


def _recognises(folder: Path) -> bool:
    """Anyone might name a table `sample_labels.csv`."""
    return any(
        table.name.lower().startswith("data_entry")
        or "image_index" in column_name(first_line(table))
        for table in find_tables(folder, *TABLES)
    )


NIH = Layout(30, _recognises, _read, "nih")

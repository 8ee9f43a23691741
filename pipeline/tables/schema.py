"""Each table's columns, with their type and meaning. Both are stored in the Parquet files."""

from typing import Any

import pyarrow as pa

FORMAT_VERSION = 1
Row = dict[str, Any]
TEXT, WHOLE, REAL, FLAG = pa.string(), pa.int32(), pa.float64(), pa.bool_()


def _column(name: str, kind: pa.DataType, meaning: str) -> pa.Field:
    return pa.field(name, kind, metadata={"meaning": meaning})


def _table(*columns: pa.Field) -> pa.Schema:
    return pa.schema(columns, metadata={"cxrforge.format": str(FORMAT_VERSION)})


IMAGE_ID = _column("image_id", TEXT, "The source's id; in a folder, the path without extension")
PATIENT_ID = _column("patient_id", TEXT, "The source's id; the image's own if there is none")
PATH = _column("path", TEXT, "The file, relative to the source")
TASK = _column("task", TEXT, "Task name; null for the whole image")

SCHEMAS: dict[str, pa.Schema] = {
    "images": _table(
        IMAGE_ID,
        PATIENT_ID,
        _column("study_id", TEXT, "The source's id; the image's own if there is none"),
        _column(
            "visit_order", WHOLE, "Rises with time within a patient; equal if tied; null if unknown"
        ),
        PATH,
        _column("view", TEXT, "PA, AP, LATERAL, or null if unknown or another view"),
        _column("stated_view", TEXT, "The view as the source or the settings spell it"),
        _column("width", WHOLE, "Pixels, after any EXIF rotation"),
        _column("height", WHOLE, "Pixels, after any EXIF rotation"),
        _column("age_years", REAL, "Age at the time of the film"),
        _column("day", WHOLE, "Day number; only differences within a patient mean anything"),
        _column("seconds", REAL, "Time of day, in seconds from midnight"),
        _column("source_split", TEXT, "The source's official split"),
        _column("spacing_x_mm", REAL, "Pixel width, if this very file states it"),
        _column("spacing_y_mm", REAL, "Pixel height, if this very file states it"),
        _column("grey_transform", TEXT, "The steps from stored values to grey, in order"),
        _column("sha256", TEXT, "Checksum of the file"),
    ),
    "labels": _table(
        IMAGE_ID,
        _column("finding", TEXT, "The source's name for it"),
        _column("status", TEXT, "present, absent or uncertain; no row if not mentioned"),
    ),
    "boxes": _table(
        IMAGE_ID,
        _column("finding", TEXT, "The source's name for it"),
        *(
            _column(edge, REAL, "Pixels of the file")
            for edge in ("x_min", "y_min", "x_max", "y_max")
        ),
        _column("frame_width", WHOLE, "Width of the image that the source drew the box on"),
        _column("frame_height", WHOLE, "Height of the image that the source drew the box on"),
        _column("clipped", FLAG, "The source's box ran past the edge"),
    ),
    "masks": _table(
        IMAGE_ID,
        _column("structure", TEXT, "Structure name; sides are the patient's"),
        _column("height", WHOLE, "Rows of the mask's grid, which spans the whole image"),
        _column("width", WHOLE, "Columns of the mask's grid"),
        _column("counts", TEXT, "Compressed COCO run-length encoding"),
        _column("confidence", REAL, "The Dice that the network expects; null without a network"),
        _column(
            "edge_blur", REAL, "Mean width of the undecided band at the outline, in grid cells"
        ),
        _column("right_blur", REAL, "That width at the mask's extreme on the patient's right"),
        _column("left_blur", REAL, "That width at the mask's extreme on the patient's left"),
    ),
    "landmarks": _table(
        IMAGE_ID,
        TASK,
        _column("name", TEXT, "Landmark name"),
        _column("x", REAL, "Pixels from the file's left edge"),
        _column("y", REAL, "Pixels from the file's top edge"),
    ),
    "measurements": _table(
        IMAGE_ID,
        TASK,
        _column("name", TEXT, "Measurement name; a QC rule tests the one that it is named for"),
        _column("value", REAL, "In `unit`"),
        _column("unit", TEXT, "px, ratio, degrees, count or probability"),
        _column("millimetres", REAL, "A width at the detector, if the file states its spacing"),
    ),
    "qc": _table(
        IMAGE_ID,
        TASK,
        _column("rule", TEXT, "Rule name in qc_rules/"),
        _column("observed", REAL, "Null if it could not be measured"),
        _column("minimum", REAL, "Lower limit, inclusive"),
        _column("maximum", REAL, "Upper limit, inclusive"),
        _column("passed", FLAG, "Whether the rule held"),
        _column("reason", TEXT, "Why the film is rejected; null if the rule held"),
    ),
    "findings": _table(
        IMAGE_ID,
        TASK,
        _column("value", REAL, "The task's index, unrounded"),
        _column("uncertainty", REAL, "Half-width of the interval around `value`"),
        _column("label", WHOLE, "CheXStruct's label; null if QC failed or the rule cannot decide"),
        _column("abnormal", FLAG, "The label as abnormal or not; null with it"),
        _column("borderline", FLAG, "The interval spans a threshold; no question rests on it"),
        _column("qc_passed", FLAG, "Every rule for the image and for the task held"),
        _column("detail", TEXT, "What the label leaves out, such as which regions are cut off"),
        _column("status", TEXT, "validated, unvalidated, experimental or unavailable"),
    ),
    "errors": _table(
        IMAGE_ID,
        PATH,
        _column("stage", TEXT, "Where the work failed"),
        _column("code", TEXT, "The kind of failure"),
        _column("message", TEXT, "File, cause and remedy"),
    ),
}

ITEMS = _table(
    _column("item_id", TEXT, "One question turn; stable across rebuilds"),
    _column("case_id", TEXT, "One conversation; stable across rebuilds"),
    PATIENT_ID,
    IMAGE_ID,
    _column("split", TEXT, "validation or test, by patient"),
    _column("suite", TEXT, "Benchmark suite"),
    TASK,
    _column("path", TEXT, "path1"),
    _column("stage", TEXT, "init, 1, 1.5, 2, 3 or 4"),
    _column("turn", WHOLE, "Position in the conversation, from 0"),
    _column("question", TEXT, "Without the options"),
    _column("options", pa.list_(TEXT), "Option texts, lettered from A"),
    _column("answer", pa.list_(TEXT), "Every correct letter"),
    _column("answer_boxes", pa.list_(pa.list_(REAL)), "For grounding: x_min, y_min, x_max, y_max"),
    _column(
        "images", pa.list_(TEXT), "Rendered ones relative to the release, others to the source"
    ),
    _column("evidence", TEXT, "JSON list of the table rows that the answer rests on"),
)

# What the `images` stage learns from a file, before the source's tables are joined to it.
FILE_FACTS = pa.schema(
    column
    for column in SCHEMAS["images"]
    if column.name not in ("visit_order", "path", "view", "source_split")
)

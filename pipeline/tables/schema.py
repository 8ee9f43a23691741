"""Each table's columns, with their type and meaning. Both are stored in the Parquet files."""

from typing import Any

import pyarrow as pa

FORMAT_VERSION = 1
Row = dict[str, Any]
TEXT, WHOLE, REAL, FLAG = pa.string(), pa.int32(), pa.float64(), pa.bool_()


def column(name: str, kind: pa.DataType, meaning: str) -> pa.Field:
    return pa.field(name, kind, metadata={"meaning": meaning})


def table(*columns: pa.Field) -> pa.Schema:
    return pa.schema(columns, metadata={"cxrforge.format": str(FORMAT_VERSION)})


IMAGE_ID = column("image_id", TEXT, "The source's id; in a folder, the path without extension")
PATIENT_ID = column("patient_id", TEXT, "The source's id; the image's own if there is none")
PATH = column("path", TEXT, "The file, relative to the source")
SOURCE = column("source", TEXT, "Of several collections, its own, which starts its ids; else null")
TASK = column("task", TEXT, "Task name; null for the whole image")
REGION = column("region", TEXT, "As Chest ImaGenome names it, or both lungs")
EDGES = ("x_min", "y_min", "x_max", "y_max")

SCHEMAS: dict[str, pa.Schema] = {
    "images": table(
        IMAGE_ID,
        PATIENT_ID,
        column("study_id", TEXT, "The source's id; the image's own if there is none"),
        column(
            "visit_order", WHOLE, "Rises with time within a patient; equal if tied; null if unknown"
        ),
        column("previous_study_id", TEXT, "The study just before, even if absent; null if unsure"),
        PATH,
        column("view", TEXT, "PA, AP, LATERAL, or null if unknown or another view"),
        column("stated_view", TEXT, "The view as the source or the settings spell it"),
        column("view_is_guessed", FLAG, "The source had a network guess the view"),
        column("width", WHOLE, "Pixels, after any turn by EXIF or `orientation`"),
        column("height", WHOLE, "Pixels, after any turn by EXIF or `orientation`"),
        column("original_width", WHOLE, "Pixels before the source resized it, if the source says"),
        column("original_height", WHOLE, "Pixels before the source resized it, if the source says"),
        column("modality", TEXT, "Null for a chest radiograph; others are never segmented"),
        column("age_years", REAL, "Age at the time of the film"),
        column("sex", TEXT, "F or M; null if other or unknown"),
        column("day", WHOLE, "Day number; only differences within a patient mean anything"),
        column("seconds", REAL, "Time of day, in seconds from midnight"),
        column("source_split", TEXT, "The source's official split"),
        column("spacing_x_mm", REAL, "Pixel width, if this very file states it"),
        column("spacing_y_mm", REAL, "Pixel height, if this very file states it"),
        column("grey_transform", TEXT, "The steps from stored values to grey, in order"),
        column("pixel_aspect", REAL, "A pixel's height over its width; null if square or unknown"),
        column(
            "orientation", TEXT, "Patient Orientation, such as RF, if the film was turned by it"
        ),
        column("stated_modality", TEXT, "The DICOM header's Modality"),
        column("for_processing", FLAG, "The header says that these are a detector's raw values"),
        column("burnt_in_identification", FLAG, "The header says that the pixels name the patient"),
        column("sha256", TEXT, "Checksum of the file"),
        column("pixel_digest", TEXT, "Equal for duplicates, whatever their names and headers"),
        SOURCE,
    ),
    "labels": table(
        IMAGE_ID,
        column("finding", TEXT, "The source's name for it"),
        column("status", TEXT, "present, absent or uncertain; no row if not mentioned"),
        column("origin", TEXT, "person, or mined from text"),
    ),
    "boxes": table(
        IMAGE_ID,
        column("finding", TEXT, "The source's name for it"),
        *(column(edge, REAL, "Pixels of the file") for edge in EDGES),
        column("frame_width", WHOLE, "Width of the image that the source drew the box on"),
        column("frame_height", WHOLE, "Height of the image that the source drew the box on"),
        column("clipped", FLAG, "The source's box ran past the edge"),
    ),
    "attributes": table(
        IMAGE_ID,
        column("name", TEXT, "A manifest's column that cxrforge has no meaning of its own for"),
        column("value", TEXT, "As typed"),
    ),
    "source_questions": table(
        IMAGE_ID,
        column("question", TEXT, "A closed question that the source asks about the film"),
        column("answer", TEXT, "The source's answer"),
    ),
    "reports": table(IMAGE_ID, column("text", TEXT, "The study's report, or the film's prompt")),
    "mentions": table(
        IMAGE_ID,
        column("finding", TEXT, "As pipeline/reports/lexicon.toml names it"),
        column("status", TEXT, "present, absent, or unsure for any other way of naming it"),
        column("side", TEXT, "right, left or both, if the report says"),
        column("size", TEXT, "small, moderate or large, if the report says"),
    ),
    "region_boxes": table(
        IMAGE_ID,
        REGION,
        *(column(edge, REAL, "Pixels of the file") for edge in EDGES),
    ),
    "statements": table(
        IMAGE_ID,
        column("basis", TEXT, "imagenome or report"),
        column("prior_image_id", TEXT, "The film that a scene graph compares with"),
        REGION,
        column("finding", TEXT, "What changed"),
        column("change", TEXT, "improved, worsened or unchanged"),
        column("sentence", TEXT, "The words that it was read from"),
        column("discard", TEXT, "Why the reader abstained; null if it did not"),
    ),
    "masks": table(
        IMAGE_ID,
        column("structure", TEXT, "Structure name; sides are the patient's"),
        column("height", WHOLE, "Rows of the mask's grid, which spans the whole image"),
        column("width", WHOLE, "Columns of the mask's grid"),
        column("counts", TEXT, "Compressed COCO run-length encoding"),
        column("confidence", REAL, "The Dice that the network expects; null without a network"),
        column("edge_blur", REAL, "Mean width of the undecided band at the outline, in grid cells"),
        column("right_blur", REAL, "That width at the mask's extreme on the patient's right"),
        column("left_blur", REAL, "That width at the mask's extreme on the patient's left"),
        column("arithmetic", TEXT, "int8, float32, bfloat16 or float16; null without a network"),
    ),
    "landmarks": table(
        IMAGE_ID,
        TASK,
        column("name", TEXT, "Landmark name. With no task, a mark that a network placed"),
        column("x", REAL, "Pixels from the file's left edge"),
        column("y", REAL, "Pixels from the file's top edge"),
        column("uncertainty", REAL, "Pixels that it may be off by; 0 where that plays no part"),
        column("visibility", REAL, "The probability that it can be seen; null if from a mask"),
        column("basis", TEXT, "reader if a person moved it; else null"),
        column("segmenter_x", REAL, "Where the segmenter put it, if the task was corrected"),
        column("segmenter_y", REAL, "Where the segmenter put it, if the task was corrected"),
    ),
    "measurements": table(
        IMAGE_ID,
        TASK,
        column("name", TEXT, "Measurement name; a QC rule tests the one that it is named for"),
        column("value", REAL, "In `unit`"),
        column("unit", TEXT, "px, ratio, degrees, count or probability"),
        column("millimetres", REAL, "A width at the detector, if the file states its spacing"),
    ),
    "qc": table(
        IMAGE_ID,
        TASK,
        column("rule", TEXT, "Rule name in qc_rules/"),
        column("observed", REAL, "Null if it could not be measured"),
        column("minimum", REAL, "Lower limit, inclusive"),
        column("maximum", REAL, "Upper limit, inclusive"),
        column("passed", FLAG, "Whether the rule held"),
        column("reason", TEXT, "Why the film is rejected; null if the rule held"),
    ),
    "findings": table(
        IMAGE_ID,
        TASK,
        column("value", REAL, "The task's index, unrounded"),
        column("uncertainty", REAL, "Half-width of the interval around `value`"),
        column(
            "label",
            WHOLE,
            "CheXStruct's: 1 is abnormal, but complete in inclusion; null if undecided",
        ),
        column("abnormal", FLAG, "The label as abnormal or not; null with it"),
        column("borderline", FLAG, "The interval spans a threshold; no question rests on it"),
        column("qc_passed", FLAG, "Every rule for the image and for the task held"),
        column("detail", TEXT, "What the label leaves out, such as which regions are cut off"),
        column("status", TEXT, "validated, unvalidated, experimental or unavailable"),
        column("basis", TEXT, "measurement, or reader if a person corrected the landmarks"),
        column("verified", FLAG, "People accepted this very key, so it has one even if QC failed"),
    ),
    "comparisons": table(
        IMAGE_ID,
        column("prior_image_id", TEXT, "The earlier film; null if there is none to compare with"),
        column("basis", TEXT, "imagenome, report, labels or measurement"),
        REGION,
        column("finding", TEXT, "What changed, or the measure's name in qc_rules/change.toml"),
        column("change", TEXT, "unchanged, or which way; null if that cannot be said"),
        column("prior_value", REAL, "The measurement on the earlier film"),
        column("value", REAL, "The measurement on this film"),
        column("discard", TEXT, "Why no question was made of it; null if one was"),
    ),
    "sampling": table(
        IMAGE_ID,
        column(
            "task", TEXT, "A task of cxreasonbench; null if the film is left out of every suite"
        ),
        column("discard", TEXT, "Why a clear finding did not become a case; null if it did"),
    ),
    "reviews": table(
        column("image_id", TEXT, "Null if the film is no longer in the source"),
        column("task", TEXT, "The task of the case that was reviewed"),
        column("verdict", TEXT, "accept or reject"),
        column("note", TEXT, "The reviewer's"),
        column("file", TEXT, "Its file in the reviews folder; null if from the reading room"),
        column("lapsed", FLAG, "What was measured has changed since, so it no longer counts"),
        column("case_id", TEXT, "As in a release's items; null if that cannot be told"),
        column("reader", TEXT, "The reader's name, or unnamed"),
        column("kind", TEXT, "person or model. A model's verdict changes no release"),
        column("time", TEXT, "ISO 8601 in UTC; null if the file gives none"),
        column("answer", FLAG, "She called it abnormal before seeing the key; null if not asked"),
        column("key", FLAG, "The key that she judged, after her corrections, was abnormal"),
        column("pipeline_key", FLAG, "The key from the segmenter's landmarks was abnormal"),
        column("queue", TEXT, "The reading room's queue; random is the unbiased sample"),
        column("adjudicates", FLAG, "It settles a disagreement"),
        column("outcome", TEXT, "Of the case: verified, rejected or disputed; null if none stands"),
    ),
    "errors": table(
        IMAGE_ID,
        PATH,
        column("stage", TEXT, "Where the work failed"),
        column("code", TEXT, "The kind of failure"),
        column("message", TEXT, "File, cause and remedy"),
    ),
}

# What the `images` stage learns from a file, before the source's tables are joined to it.
FILE_FACTS = pa.schema(
    field
    for field in SCHEMAS["images"]
    if field.name
    not in (
        "visit_order",
        "previous_study_id",
        "path",
        "view",
        "view_is_guessed",
        "source_split",
        "original_width",
        "original_height",
        "modality",
        "source",
    )
)

"""The columns of the tables inside a release."""

import pyarrow as pa

from pipeline.tables.schema import (
    IMAGE_ID,
    PATIENT_ID,
    REAL,
    SCHEMAS,
    SOURCE,
    TEXT,
    WHOLE,
    column,
    table,
)

ITEMS = table(
    column("item_id", TEXT, "One question turn; stable across rebuilds"),
    column("case_id", TEXT, "One conversation; stable across rebuilds"),
    PATIENT_ID,
    column("image_id", TEXT, "The film asked about; of two, the later"),
    column("split", TEXT, "validation, test or train, by patient"),
    column("suite", TEXT, "Benchmark suite"),
    column("task", TEXT, "Task within the suite"),
    column("path", TEXT, "cxreasonbench: path1, path2 or re-path1. mmxu: plain or staged"),
    column("stage", TEXT, "cxreasonbench: init, 1, 1.5, 2, 3 or 4. Other chains count from 1"),
    column("turn", WHOLE, "Position within the case's path, from 0"),
    column("round", WHOLE, "Position within the stage, from 0"),
    column(
        "variant", TEXT, "basic or the kind of two-round question; or the axis of a twin phrase"
    ),
    column("question", TEXT, "Without the options"),
    column("options", pa.list_(TEXT), "Option texts, lettered from A"),
    column("answer", pa.list_(TEXT), "Every correct letter"),
    column("answer_boxes", pa.list_(pa.list_(REAL)), "For grounding: x_min, y_min, x_max, y_max"),
    column("images", pa.list_(TEXT), "Rendered ones relative to the release, others to the source"),
    column("tests", TEXT, "What answering takes: image, knowledge, or only consent"),
    column("chance", REAL, "The accuracy that the design allows a guesser; null without options"),
    column(
        "chance_with_history",
        REAL,
        "The same for a guesser who knows the earlier keys, if the design lets them help; "
        "1 for a conclusion that is meant to follow from them",
    ),
    column("reply", TEXT, "What reply is wanted: choice (one letter), choices (several) or boxes"),
    column(
        "reply_values",
        pa.list_(TEXT),
        "The numbers that the reply must also give, in order: value, or right and left",
    ),
    column(
        "basis", TEXT, "measurement, reader, imagenome, report, labels, person, mined or record"
    ),
    column("region", TEXT, "mmxu: the region asked about"),
    column("finding", TEXT, "The finding or measure asked about"),
    column("change", TEXT, "mmxu: unchanged, or which way it changed"),
    column("slice", TEXT, "cxrbench: head, medium or tail, by the answer's frequency"),
    column("tier", TEXT, "xpcr: resident, attending or specialist"),
    column("details", TEXT, "JSON object of what only some tasks have, such as boxes"),
    column("evidence", TEXT, "JSON list of the table rows that the answer rests on"),
    SOURCE,
)

FILMS = table(
    *(
        SCHEMAS["images"].field(name)
        for name in (
            "image_id",
            "patient_id",
            "study_id",
            "path",
            "view",
            "modality",
            "width",
            "height",
            "sha256",
            "sex",
            "age_years",
        )
    )
)

PICTURES = table(
    column("path", TEXT, "The rendered image, relative to the release"),
    IMAGE_ID,
    column("name", TEXT, "What it shows, such as heart or landmarks"),
    column("overlay", TEXT, "JSON: the masks, lines and labels that are drawn on the film"),
)

INVENTORY = table(
    IMAGE_ID,
    column("file", TEXT, "The start of the file's checksum"),
    column("facts", TEXT, "A digest of its patient, study, view, age, visit, split and labels"),
)

RELEASE_SCHEMAS = {"items": ITEMS, "films": FILMS, "pictures": PICTURES, "inventory": INVENTORY}

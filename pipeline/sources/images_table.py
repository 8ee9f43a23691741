"""Joins what the source says with what each file says, and orders each patient's visits."""

from collections import defaultdict

from pipeline.sources.listing import Record
from pipeline.sources.views import standard_view
from pipeline.tables.schema import Row

FROM_THE_SOURCE = (
    "patient_id",
    "study_id",
    "stated_view",
    "age_years",
    "visit_order",
    "source_split",
)


def image_row(record: Record, file_facts: Row) -> Row:
    """The source's tables win over the file's header."""
    row = file_facts | {"path": record.path}
    for column in FROM_THE_SOURCE:
        value = getattr(record, column)
        row[column] = row.get(column) if value is None else value
    if record.day is not None:
        row["day"], row["seconds"] = record.day, record.seconds
    row["view"] = standard_view(row["stated_view"])
    row["patient_id"] = row["patient_id"] or record.image_id
    row["study_id"] = row["study_id"] or record.image_id
    return row


def number_visits(rows: list[Row]) -> None:
    """Sets `visit_order` from dates, never from ids. Studies that tie share a number."""
    patients: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row["visit_order"] is None:
            patients[row["patient_id"]][row["study_id"]].append(row)
    for studies in patients.values():
        times = {
            study: min(dated, key=lambda time: (time[0], time[1] or 0))
            for study, films in studies.items()
            if (dated := [(f["day"], f["seconds"]) for f in films if f["day"] is not None])
        }
        # A study without a time could lie anywhere in its day, so that whole day ties.
        untimed = {day for day, seconds in times.values() if seconds is None}
        moments = {study: (day, 0 if day in untimed else at) for study, (day, at) in times.items()}
        order = sorted(set(moments.values()))
        for study, moment in moments.items():
            for film in studies[study]:
                film["visit_order"] = order.index(moment)


def fit_boxes(boxes: list[Row], images: dict[str, Row]) -> tuple[list[Row], int]:
    """Boxes in each file's own pixels, clipped to it; and how many had nothing left."""
    fitted, dropped = [], 0
    for box in boxes:
        if (image := images.get(box["image_id"])) is None:
            continue
        row = box | {"clipped": False}
        for edge in ("x_min", "y_min", "x_max", "y_max"):
            size = "width" if edge.startswith("x") else "height"
            scaled = box[edge] * image[size] / box[f"frame_{size}"]
            row[edge] = min(max(scaled, 0), image[size])
            row["clipped"] |= row[edge] != scaled
        if row["x_min"] < row["x_max"] and row["y_min"] < row["y_max"]:
            fitted.append(row)
        else:
            dropped += 1
    return fitted, dropped

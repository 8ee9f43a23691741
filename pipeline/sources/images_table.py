"""Joins what the source says with what each file says, and orders each patient's visits."""

from collections import defaultdict

from pipeline.imaging.orientation import TURNS
from pipeline.sources.listing import Record
from pipeline.sources.views import standard_view
from pipeline.tables.schema import Row

FROM_THE_SOURCE = (
    "patient_id",
    "study_id",
    "stated_view",
    "age_years",
    "sex",
    "visit_order",
    "source_split",
    "original_width",
    "original_height",
    "view_is_guessed",
    "modality",
)
SEXES = {"f": "F", "female": "F", "m": "M", "male": "M"}


def image_row(record: Record, file_facts: Row) -> Row:
    """The source's tables win over the file's header."""
    row = file_facts | {"path": record.path}
    for column in FROM_THE_SOURCE:
        value = getattr(record, column)
        row[column] = row.get(column) if value is None else value
    if record.day is not None:
        row["day"], row["seconds"] = record.day, record.seconds
    row["sex"] = SEXES.get((row["sex"] or "").lower())
    row["view"] = standard_view(row["stated_view"])
    row["source"], prefix = record.source, f"{record.source}/" if record.source else ""
    for column in ("patient_id", "study_id"):
        row[column] = prefix + row[column] if row[column] else record.image_id
    return row


def order_visits(rows: list[Row], unread: list[Record]) -> None:
    """Sets `visit_order` and `previous_study_id`. A study that was not read still came between."""
    numbered_by_source = {row["patient_id"] for row in rows if row["visit_order"] is not None}
    everything = [dict(row) for row in rows]
    everything += [image_row(record, {"day": None, "seconds": None}) for record in unread]
    number_visits(everything)
    studies: dict[str, dict[int | None, set[str]]] = defaultdict(lambda: defaultdict(set))
    for row in everything:
        studies[row["patient_id"]][row["visit_order"]].add(row["study_id"])
    for row, copy in zip(rows, everything, strict=False):
        visits, order = studies[row["patient_id"]], copy["visit_order"]
        undated = None in visits and row["patient_id"] not in numbered_by_source
        before = () if order is None or undated else visits.get(order - 1, ())
        is_sure = len(before) == 1 and len(visits[order]) == 1
        row["previous_study_id"] = min(before) if is_sure else None
    number_visits(rows)


def number_visits(rows: list[Row]) -> None:
    """From dates, never from ids. Studies that tie share a number."""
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


def _upright(box: Row, image: Row) -> Row:
    """A source draws on the pixels as stored, which the header may have turned since."""
    if (turn := TURNS.get(image.get("orientation") or "")) is None:
        return box
    box = dict(box)
    if turn.transposed:
        for one, other in (("x_min", "y_min"), ("x_max", "y_max"), ("frame_width", "frame_height")):
            box[one], box[other] = box[other], box[one]
    for axis, size, flipped in (("x", "width", turn.mirrored), ("y", "height", turn.upended)):
        if flipped:
            end, low, high = box[f"frame_{size}"] or image[size], f"{axis}_min", f"{axis}_max"
            box[low], box[high] = end - box[high], end - box[low]
    return box


def fit_boxes(boxes: list[Row], images: dict[str, Row]) -> tuple[list[Row], int]:
    """Boxes in each file's own pixels, clipped to it; and how many had nothing left."""
    fitted, dropped = [], 0
    for box in boxes:
        if (image := images.get(box["image_id"])) is None:
            continue
        box = _upright(box, image)
        row = box | {"clipped": False}
        for edge in ("x_min", "y_min", "x_max", "y_max"):
            size = "width" if edge.startswith("x") else "height"
            row[f"frame_{size}"] = box[f"frame_{size}"] or image[size]
            scaled = box[edge] * image[size] / row[f"frame_{size}"]
            row[edge] = min(max(scaled, 0), image[size])
            row["clipped"] |= row[edge] != scaled
        if row["x_min"] < row["x_max"] and row["y_min"] < row["y_max"]:
            fitted.append(row)
        else:
            dropped += 1
    return fitted, dropped

"""What the page knows of each film: its findings in words, and the geometry for the viewer."""

from concurrent.futures import ThreadPoolExecutor

from pipeline.audit import reasons, words
from pipeline.audit.built import Built
from pipeline.audit.grounds import finding_ground
from pipeline.audit.report.pictures import THREADS, Pictures
from pipeline.audit.sketches import sketch
from pipeline.audit.viewer.geometry import film_geometry, landmark_label, outline
from pipeline.tables.schema import Row
from pipeline.tasks import built_in_tasks
from pipeline.tasks.lungs import LUNGS

TABLES = ("images", "masks", "landmarks", "measurements", "findings", "qc", "labels", "sampling")
MOST_LISTED_ERRORS = 1000


def pictured_films(built: Built, pictures: Pictures, ids: set[str], large: set[str]) -> list[Row]:
    drawn = {name for names in structures_by_task(built).values() for name in names}

    def describe(rows: dict[str, list[Row]]) -> Row:
        (image,) = rows["images"]
        outlines = {
            r["structure"]: outline(r, image) for r in rows["masks"] if r["structure"] in drawn
        }
        return {
            "id": image["image_id"],
            "picture": pictures.film(image, image["image_id"] in large),
            "facts": _facts(image, rows["labels"]),
            "geometry": film_geometry(image) | {"outlines": outlines},
            "failed": _failures(rows["qc"], None),
            "left_out": next((r["discard"] for r in rows["sampling"] if r["task"] is None), None),
            "tasks": {
                row["task"]: _reading(built.described, row, rows) for row in rows["findings"]
            },
        }

    films = ({name: built.rows(name, image_id) for name in TABLES} for image_id in sorted(ids))
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(describe, (rows for rows in films if rows["images"])))


def films_in_brief(built: Built, ids: list[str]) -> list[Row]:
    """For the look-up: films that have no picture in the report, and files that failed."""
    briefs = {
        image["image_id"]: {
            "id": image["image_id"],
            "facts": _facts(image, built.rows("labels", image_id)),
            "lines": [
                f"{words.title(row['task'])}: {reasons.verdict(row)}; "
                f"{words.index_text(built.described, row)}."
                for row in built.rows("findings", image_id)
            ],
        }
        for image_id in ids
        for image in built.rows("images", image_id)
    }
    for row in built.tables.read("errors")[:MOST_LISTED_ERRORS].to_pylist():
        if name := row["image_id"]:
            brief = briefs.setdefault(name, {"id": name, "facts": "", "lines": []})
            brief["lines"].append(row["message"])
    return list(briefs.values())


def structures_by_task(built: Built) -> dict[str, list[str]]:
    rules = built.described
    return {name: sorted({*sketch(rules, name)["marked"], *LUNGS}) for name in rules["tasks"]}


def _facts(image: Row, labels: list[Row]) -> str:
    age = image["age_years"]
    facts = [image["modality"], image["view"], image["sex"], age and f"{age:.0f} years"]
    present = [words.plain(row["finding"]) for row in labels if row["status"] == "present"]
    labelled = f"source's labels: {', '.join(present)}" if present else None
    return "; ".join(filter(None, [", ".join(filter(None, facts)), labelled]))


def _failures(qc: list[Row], task: str | None) -> list[str]:
    return [reasons.plain_failure(row) for row in qc if row["task"] == task and not row["passed"]]


def _reading(rules: Row, finding: Row, rows: dict[str, list[Row]]) -> Row:
    task, (image,) = finding["task"], rows["images"]
    ground = finding_ground(rules, image["view"], finding, rows["measurements"])
    fates = [row["discard"] for row in rows["sampling"] if row["task"] == task and row["discard"]]
    return {
        "title": ground.title,
        "lines": ground.lines,
        "failed": _failures(rows["qc"], task),
        "left_out": next(iter(fates), None),
        "marks": _marks(rules, image, rows["landmarks"], task),
    }


def _marks(rules: Row, image: Row, landmarks: list[Row], task: str) -> Row:
    """The task's points and measuring lines, without those that the viewer would not draw."""
    own = [
        row | {"x": round(row["x"], 1), "y": round(row["y"], 1)}
        for row in landmarks
        if row["task"] == task
    ]
    if task not in built_in_tasks():
        return _own_task_marks(task, own, sketch(rules, task).get("guide", {}))
    geometry = film_geometry(image, (), own, [task])
    points = {name: point for name, point in geometry["points"].items() if "minor" not in point}
    lines = [line for line in geometry["lines"] if points.keys() >= set(line["through"])]
    return {"points": points, "lines": lines}


def _own_task_marks(task: str, landmarks: list[Row], guide: Row) -> Row:
    """Every point, and the lines of the recorded guide image."""
    points = {
        f"{task}.{r['name']}": {"label": landmark_label(r["name"]), "x": r["x"], "y": r["y"]}
        for r in landmarks
    }
    lines = [
        {"kind": kind, "through": ends, "reference": colour == "blue"}
        for colour in ("blue", "red")
        for kind in ("line", "width")
        for ends in guide.get(colour, {}).get(f"{kind}s", [])
        if points.keys() >= set(ends)
    ]
    return {"points": points, "lines": lines}

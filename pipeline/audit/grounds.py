"""What a case's key rests on: its measurements, thresholds, labels and films, in plain words."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pipeline.audit import reasons, words
from pipeline.audit.built import Built
from pipeline.questions.regions import region_box
from pipeline.tables.schema import EDGES, Row
from pipeline.tasks.task import COMMON_CHECKS

# Rows of these tables only say what was drawn, or repeat what another ground says.
UNSPOKEN_TABLES = ("findings", "comparisons", "measurements", "landmarks", "masks", "qc_rules")
UNSPOKEN_COLUMNS = ("table", "image_id", "sha256", "visit_order", "frame_width", "frame_height")


@dataclass(frozen=True)
class ShownFilm:
    image_id: str
    # "Earlier" or "Later" in a two-visit case.
    role: str = ""
    # x_min, y_min, x_max, y_max in the file's pixels.
    boxes: list[list[float]] = field(default_factory=list)


@dataclass(frozen=True)
class Ground:
    """One thing that a key rests on. A reasoning chain has several."""

    title: str
    lines: list[str]
    films: list[ShownFilm]
    # The task whose landmarks and measuring lines show it; None if no task's do.
    task: str | None = None
    # A report's words. They are apart from `lines`, since most sources forbid passing them on.
    quote: str | None = None


def grounds(
    built: Built, task: str, image_id: str, items: Sequence[Row] = (), rules: Row | None = None
) -> list[Ground]:
    """What a key rests on, with abnormal findings first.

    `items` are one case's, of any suite. Without them, the tables say what a case of this task
    and film would rest on. `rules` are the release's, if it is older than the tables.
    """
    rules = built.described | (rules or {})
    evidence = _evidence(items) if items else _table_rows(built, task, image_id)
    details = {key: value for item in items for key, value in _details(item).items()}
    findings = {(row["image_id"], row["task"]): row for row in evidence["findings"]}
    found = [comparison_ground(built, row, details, rules) for row in evidence["comparisons"]]
    if not found:
        found = [
            _cited_finding(built, rules, row, evidence["measurements"])
            for row in sorted(findings.values(), key=lambda row: not row.get("abnormal"))
        ]
    if items and (stated := _stated_ground(items, evidence, details, measured=bool(found))):
        # A box says where the disease is, so it comes before findings that are only normal.
        found.insert(0 if stated.films[0].boxes else len(found), stated)
    if found and not evidence["comparisons"] and details.get("explanation"):
        found[0].lines.append(details["explanation"])
    nothing = Ground(words.title(task), ["The tables hold nothing on it."], [ShownFilm(image_id)])
    return found or [nothing]


def finding_ground(rules: Row, view: str | None, finding: Row, measurements: list[Row]) -> Ground:
    """From rows of `findings` and `measurements`, which need not be stored anywhere."""
    task = finding["task"]
    own = words.task_words(rules, task)
    lines = [f"{words.capitalised(own['index'])}: {words.index_text(rules, finding)}."]
    if parts := list(_parts(own, [row for row in measurements if row["task"] == task])):
        lines.append(f"Measured: {'; '.join(parts)}.")
    if task in rules["tasks"]:
        lines.append(f"Threshold: {words.threshold_text(rules, task, view)}.")
    if finding.get("basis") == "reader":
        lines.append("A reader corrected the landmarks.")
    heading = f"{words.title(task)}: {reasons.verdict(finding)}"
    return Ground(heading, lines, [ShownFilm(finding["image_id"])], task)


def comparison_ground(
    built: Built, row: Row, details: Row | None = None, rules: Row | None = None
) -> Ground:
    """From a row of `comparisons`, whether or not a question was made of it."""
    details, rules = details or {}, rules or built.described
    measure = rules["change"]["measures"].get(row["finding"])
    if row["basis"] != "measurement":
        measure = None
    # A measure with a measurement of its own borrows only the QC of its task.
    task = measure["task"] if measure and not measure["measurement"] else None
    films = [
        ShownFilm(name, role, [] if task else _region(built, name, row["region"], details, box))
        for name, role, box in (
            (row["prior_image_id"], "Earlier", "prior_box"),
            (row["image_id"], "Later", "current_box"),
        )
        if name
    ]
    if measure:
        lines = list(_measured_change(built, rules, row, measure))
    else:
        basis = words.wording()["bases"].get(row["basis"], words.plain(row["basis"]))
        lines = [details.get("explanation") or f"It rests on {basis}."]
        lines += [f"Region: {row['region']}."] if row["region"] else []
        lines += [f"The report says: {details['sentence']}"] if details.get("sentence") else []
    heading = f"{words.title(row['finding'] or row['basis'])}: {row['change'] or 'undecided'}"
    quote = None if measure or details.get("sentence") else _quote(built, row)
    return Ground(heading, lines, films, task, quote)


def _region(
    built: Built, image_id: str, region: str | None, details: Row, key: str
) -> list[list[float]]:
    """The box that the item's details give, or else the region's on the film's masks."""
    given = details.get(key)
    if key not in details and region:
        for film in built.rows("images", image_id):
            given = region_box(region, film, built.rows("masks", image_id))
    return [given] if given else []


def _details(item: Row) -> Row:
    return dict(json.loads(item["details"] or "{}"))


def _evidence(items: Sequence[Row]) -> dict[str, list[Row]]:
    """By table, with each row once."""
    by_table: dict[str, list[Row]] = defaultdict(list)
    for text in dict.fromkeys(item["evidence"] for item in items):
        for row in json.loads(text or "[]"):
            if row not in by_table[row["table"]]:
                by_table[row["table"]].append(row)
    return by_table


def _table_rows(built: Built, task: str, image_id: str) -> dict[str, list[Row]]:
    findings = [row for row in built.rows("findings", image_id) if row["task"] == task]
    comparisons = [
        row
        for row in ([] if findings else built.rows("comparisons", image_id))
        if task == (row["finding"] if row["basis"] == "measurement" else row["basis"])
    ]
    return defaultdict(list, findings=findings, comparisons=comparisons)


def _cited_finding(built: Built, rules: Row, cited: Row, cited_measurements: list[Row]) -> Ground:
    """The tables fill in what the item leaves out, unless they have changed since."""
    image_id = cited["image_id"]
    view = next((row["view"] for row in built.rows("images", image_id)), None)
    for stored in built.rows("findings", image_id):
        if all(stored[key] == cited.get(key, stored[key]) for key in ("task", "value", "abnormal")):
            return finding_ground(rules, view, stored | cited, built.rows("measurements", image_id))
    ground = finding_ground(rules, view, cited, cited_measurements)
    ground.lines.append("These are the release's numbers. The tables have changed since.")
    return ground


def _parts(own: Row, measurements: list[Row]) -> Iterator[str]:
    rows = {row["name"]: row for row in measurements if row["value"] is not None}
    for prefix, label in own["series"].items():
        series = sorted(
            (name for name in rows if re.fullmatch(rf"{prefix}_\d+", name)),
            key=lambda name: (len(name), name),
        )
        if series:
            values = (words.fixed(rows[name]["value"], own["decimals"]) for name in series)
            yield f"{label} {', '.join(values)}"
    labels = own.get("parts")
    if labels is None:
        others = (*own["not_parts"], *COMMON_CHECKS)
        labels = {name: words.plain(name) for name in rows if name not in others}
    for name, label in labels.items():
        if name in rows:
            yield f"{label} {_amount(rows[name], own['decimals'])}"


def _amount(row: Row, decimals: int) -> str:
    unit = row.get("unit")
    if unit == "px":
        millimetres = row.get("millimetres")
        return f"{row['value']:,.0f} px" + (f" ({millimetres:.0f} mm)" if millimetres else "")
    if unit == "degrees":
        return f"{row['value']:.0f}°"
    return words.fixed(row["value"], decimals) if unit else words.number(row["value"])


def _measured_change(built: Built, rules: Row, row: Row, measure: Row) -> Iterator[str]:
    own = words.task_words(rules, measure["task"])
    index = own["index"]
    if name := measure["measurement"]:
        index = words.wording()["measurements"].get(name, words.plain(name))
    before, after = row.get("prior_value"), row.get("value")
    if before is None or after is None:
        yield f"It would rest on the {index}, which was not compared."
        return
    yield f"{words.capitalised(index)}:"
    doubts = []
    for role, film, value in (
        ("Earlier", row["prior_image_id"], before),
        ("Later", row["image_id"], after),
    ):
        doubt, parts = measure["uncertainty"], []
        for stored in [] if name else built.rows("findings", film):
            if (stored["task"], stored["value"]) == (measure["task"], value):
                rows = [r for r in built.rows("measurements", film) if r["task"] == stored["task"]]
                doubt = stored["uncertainty"]
                parts = list(_parts(own | {"series": {}}, rows))
        doubts.append(doubt or 0)
        text = f"{role} film: {value:.3f}" + (f" ± {doubt:.2g}" if doubt else "")
        yield text + (f" ({'; '.join(parts)})." if parts else ".")
    yield f"Difference: {after - before:+.3f}."
    margin = f"{measure['margin']:g}"
    if row["change"] in (measure["rises"], measure["falls"]):
        yield (
            f"Threshold: a change must clearly exceed {margin}, and both uncertainties together"
            + (f" ({sum(doubts):.2g})." if all(doubts) else ".")
        )
    else:
        yield (
            "Threshold: it is unchanged if the difference plus its uncertainty"
            + (f" ({math.hypot(*doubts):.2g})" if all(doubts) else "")
            + f" stays under {margin}."
        )


def _quote(built: Built, comparison: Row) -> str | None:
    keys = ("basis", "region", "finding", "change")
    rows = built.rows("statements", comparison["image_id"])
    return next((r["sentence"] for r in rows if all(r[k] == comparison[k] for k in keys)), None)


def _stated_ground(
    items: Sequence[Row], evidence: dict[str, list[Row]], details: Row, measured: bool
) -> Ground | None:
    """Whatever the source says: labels, boxes, records, and tables that this code does not know."""
    unspoken = (*UNSPOKEN_TABLES, "images") if measured else UNSPOKEN_TABLES
    rows = [row for table, own in evidence.items() if table not in unspoken for row in own]
    if not rows:
        return None
    first = items[0]
    roles = {}
    for pair in evidence["comparisons"]:
        roles = {pair["prior_image_id"]: "Earlier", pair["image_id"]: "Later"}
    names = list(dict.fromkeys([*roles, *(row.get("image_id", first["image_id"]) for row in rows)]))
    if len(names) > 1 and not roles:
        roles = {name: f"Film {at}" for at, name in enumerate(names, 1)}
    boxes = defaultdict(list)
    for row in rows:
        if box := _box(row):
            boxes[row.get("image_id", first["image_id"])].append(box)
    if not boxes:
        boxes[first["image_id"]] = [details["box"]] if details.get("box") else first["answer_boxes"]
    lines = [
        f"{roles[row['image_id']]}. {line}" if row.get("image_id") in roles else line
        for row in rows
        for line in _statement(row)
    ]
    if not measured and (basis := words.wording()["bases"].get(first["basis"])):
        lines.append(f"The key rests on {basis}; nothing was measured.")
    films = [ShownFilm(name, roles.get(name, ""), boxes[name]) for name in names if name]
    return Ground("What the source says", list(dict.fromkeys(lines)), films)


def _box(row: Row) -> list[float] | None:
    if row.get("box"):
        return list(row["box"])
    return [row[edge] for edge in EDGES] if row.keys() >= set(EDGES) else None


def _statement(row: Row) -> Iterator[str]:
    table = row["table"]
    if box := _box(row):
        about = row.get("finding") or row.get("region") or "it"
        yield f"A box marks {words.plain(about)}, {words.box_text(box)}."
    elif table == "labels" and "present" in row:
        yield f"Labelled present: {', '.join(row['present']) or 'nothing'}."
        for status in ("absent", "uncertain"):
            if row.get(status):
                yield f"Labelled {status}: {', '.join(row[status])}."
    elif row.keys() >= {"finding", "status"}:
        about = " ".join(filter(None, [row.get("size"), row.get("side"), row["finding"]]))
        who = "The report has" if table == "mentions" else "The source labels"
        yield f"{who} {words.plain(about)} as {row['status']}."
    elif row.keys() >= {"name", "value"}:
        yield f"{words.title(row['name'])}: {_cell(row['value'])}."
    elif cells := [
        f"{words.plain(column)}: {_cell(value)}"
        for column, value in row.items()
        if column not in UNSPOKEN_COLUMNS and value is not None
    ]:
        yield words.capitalised("; ".join(cells)) + "."


def _cell(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return words.number(value) if isinstance(value, float) else str(value)

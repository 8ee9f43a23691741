"""The plain form: both films, and one question."""

import json
from itertools import groupby

from pipeline.common.errors import CxrforgeError
from pipeline.common.fingerprint import digest
from pipeline.questions.item import Turn, cited, item_row
from pipeline.questions.mmxu.candidate import LABELS, UNCHANGED, Comparison
from pipeline.questions.mmxu.labelled import CHANGES
from pipeline.questions.mmxu.wording import PATH, wording
from pipeline.questions.regions import region_box
from pipeline.questions.sampling import level_positions
from pipeline.questions.suite import Material
from pipeline.questions.templating import fill
from pipeline.tables.schema import EDGES, Row

SUITE_NAME = "mmxu"
OPTION_COUNT = 4


def plain_items(chosen: list[Comparison], material: Material) -> list[Row]:
    ids = {film["image_id"] for each in chosen for film in each.films}
    names = ("masks", "region_boxes", *(["reports"] if material.settings.include_reports else []))
    tables = {name: material.tables.by_image(name, ids) for name in names}
    items = []
    for _, group in groupby(chosen, key=lambda each: each.task):
        cases = sorted(group, key=lambda each: material.rank("letter", each.identity))
        wishes = [material.chance(each.identity).randrange(OPTION_COUNT) for each in cases]
        for case, position in zip(cases, level_positions(wishes, OPTION_COUNT), strict=True):
            details = json.dumps(_details(case, tables, material))
            turn = _question(case, position, material)
            items.append(mmxu_row(turn, case, "plain", details=details))
    return items


def mmxu_row(turn: Turn, case: Comparison, path: str, number: int = 0, **columns: object) -> Row:
    case_id = digest(SUITE_NAME, path, case.identity)
    about = {name: getattr(case, name) for name in ("task", "basis", "region", "finding", "change")}
    place = {"path": path, "turn": number, "stage": None if path == "plain" else str(number + 1)}
    ids = {"suite": SUITE_NAME, "case_id": case_id, "item_id": f"{case_id}-{number}"}
    return item_row(turn, case.film, **ids, **about, **place, **columns)


def words_for(case: Comparison, material: Material) -> dict[str, object]:
    """What the templates may name. The change is not among them."""
    words = wording()
    pair = {"pair": fill(words.pair, days=case.interval_days)}
    if case.basis == LABELS:
        return pair | {"finding": case.finding}
    if case.basis != "measurement":
        place = fill(words.places.get(str(case.finding), "in the {{ region }}"), region=case.region)
        return pair | {"finding": case.finding, "place": place.replace("the both", "both")}
    if case.task not in words.measures:
        raise CxrforgeError(f"{PATH} has no wording for the measure '{case.task}'. Add it there.")
    margin = material.rules.change.measures[case.task].margin
    return pair | {"margin": f"{margin:g}"} | words.measures[case.task].model_dump()


def change_options(case: Comparison, material: Material) -> dict[str | None, str]:
    """By change, with any that is never right under None."""
    words = wording()
    if case.basis == LABELS:
        return dict(words.labelled_options.items())
    if case.basis != "measurement":
        return dict([*words.stated_options.items(), (None, words.never_stated)])
    measure, own = material.rules.change.measures[case.task], words.measures[case.task].options
    moved = {
        change: own.get(change, f"It is {change}") for change in (measure.rises, measure.falls)
    }
    return dict([*moved.items(), (UNCHANGED, words.unchanged), (None, words.never_measured)])


def evidence(case: Comparison) -> list[Row]:
    films = [
        cited("images", film, "image_id", "study_id", "visit_order", "sha256")
        for film in case.films
    ]
    return [cited("comparisons", case.row()), *films, *_labels(case)]


def _labels(case: Comparison) -> list[Row]:
    if case.basis != LABELS:
        return []
    statuses = next(both for both, change in CHANGES.items() if change == case.change)
    return [
        {"table": "labels", "image_id": film["image_id"], "finding": case.finding, "status": status}
        for film, status in zip(case.films, statuses, strict=True)
    ]


def _question(case: Comparison, position: int, material: Material) -> Turn:
    chance, by_change = material.chance("plain", case.identity), change_options(case, material)
    words = wording()
    phrasings = {"measurement": words.measured, LABELS: words.labelled}.get(
        case.basis, words.stated
    )
    question = fill(chance.choice(phrasings), **words_for(case, material))
    right = by_change.pop(case.change)
    options = chance.sample(list(by_change.values()), len(by_change))
    options.insert(position, right)
    images = [film["path"] for film in case.films]
    return Turn(question, options, [right], evidence(case), images, chance=case.chance)


def _details(case: Comparison, tables: dict[str, dict[str, list[Row]]], material: Material) -> Row:
    """What MMXU's dev shape adds. Report text is there only on request."""
    details: Row = {"explanation": _explanation(case, material)}
    for name, film in zip(("prior", "current"), case.films, strict=True):
        rows = {table: found.get(film["image_id"], []) for table, found in tables.items()}
        given = [
            [row[e] for e in EDGES] for row in rows["region_boxes"] if row["region"] == case.region
        ]
        details[f"{name}_box"] = (
            given[0] if given else region_box(str(case.region), film, rows["masks"])
        )
        details |= {f"{name}_report": row["text"] for row in rows.get("reports", [])}
    if case.readings:
        details["values"] = [value for value, _ in case.readings]
    if material.settings.include_reports and case.sentence:
        details["sentence"] = case.sentence
    return details


def _explanation(case: Comparison, material: Material) -> str:
    values = words_for(case, material) | {"change": case.change}
    if case.basis == LABELS:
        before, after = (row["status"] for row in _labels(case))
        return fill(wording().explanations[LABELS], before=before, after=after, **values)
    if not case.readings:
        basis = "report" if case.basis == "report" else "scene graph"
        return fill(wording().explanations["stated"], basis=basis, **values)
    before, after = (f"{value:.2f} ± {uncertainty:.2f}" for value, uncertainty in case.readings)
    return fill(wording().explanations["measured"], before=before, after=after, **values)

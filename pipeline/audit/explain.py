"""Everything behind one item, or one film, as sections of text and one picture."""

import difflib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from os.path import splitext
from pathlib import Path
from string import ascii_uppercase

from pipeline.audit import reasons, words
from pipeline.audit.annotated import write_annotated
from pipeline.audit.built import Built
from pipeline.audit.grounds import Ground, ShownFilm, grounds
from pipeline.audit.sketches import sketch
from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.readings.verdict import UNNAMED
from pipeline.release.exports.images import plain_name
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row


@dataclass(frozen=True)
class Section:
    title: str
    lines: list[str] = field(default_factory=list)
    # The first row holds the headings.
    table: list[list[str]] = field(default_factory=list)


def explain(built: Built, name: str, picture: Path | None = None) -> list[Section]:
    if picture and picture.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise UsageError(f"{picture} must end in .png or .jpg.")
    release, items = _find_items(built, name)
    image_id = items[0]["image_id"] if items else _find_image(built, name)
    sections = [*_fate(built, release, items[0])] if release else []
    sections += [_question(item, release) for item in items if release]
    errors = [
        Section("Error", [f"{row['code']}: {row['message']}"])
        for row in built.rows("errors", image_id)
    ]
    if not built.rows("images", image_id):
        gone = (
            "It is in no release, because it could not be read."
            if errors
            else "Its film is no longer in the tables."
        )
        return [*sections, *errors, Section("Film", [gone])]

    behind = _grounds(built, release, items[0]) if release else []
    tasks = list(dict.fromkeys(g.task for g in behind if g.task) if items else built.rules["tasks"])
    shown = [film for ground in behind for film in ground.films] or [ShownFilm(image_id)]
    names = list(dict.fromkeys(film.image_id for film in shown))
    built = built.expecting(names)
    films = [film for each in names for film in built.rows("images", each)]
    if items:
        sections += [Section(f"The key rests on: {g.title}", g.lines) for g in behind]
        evidence = [row for item in items for row in json.loads(item["evidence"])]
        sections.append(
            Section(
                "Evidence, as the release stored it", list(dict.fromkeys(map(_cited, evidence)))
            )
        )
        sections += _staleness(built, release)
    else:
        sections += [*errors, *_standing(built, image_id)]
    for film in films:
        sections += _film(built, film, tasks)
    fingerprints = release.manifest["fingerprints"] if release else built.record["fingerprints"]
    sections.append(
        Section("Fingerprints", [f"{key}: {value}" for key, value in fingerprints.items()])
    )
    path = picture or built.folder / "explained" / f"{plain_name(name if items else image_id)}.png"
    try:
        write_annotated(built, films, tasks, shown if items else [], path)
    except CxrforgeError as error:
        return [*sections, Section("Picture", [f"None was drawn. {error}"])]
    return [*sections, Section("Picture", [str(path)])]


def _find_items(built: Built, name: str) -> tuple[StoredRelease | None, list[Row]]:
    """By item id, case id or overlay, in the current release or else the newest that has it."""
    for release in filter(None, [built.release, *reversed(built.releases)]):
        if items := [item for item in release.items if name in (item["item_id"], item["case_id"])]:
            return release, items
        _, within, path = name.rpartition(f"releases/{release.version}/")
        if within and (items := [item for item in release.items if path in item["images"]]):
            return release, items[:1]
    return None, []


def _find_image(built: Built, name: str) -> str:
    """By id or path, or else by the longest end of the path, whatever its extension."""
    rows = [
        row
        for table in ("images", "errors")
        for row in built.tables.read(table, ["image_id", "path"]).to_pylist()
        if row["image_id"]
    ]
    parts = Path(name).parts
    ends = ["/".join(parts[at:]) for at in range(len(parts))]
    exact = {row[key]: row["image_id"] for row in reversed(rows) for key in ("path", "image_id")}
    for end in (name, *ends):
        if end in exact:
            return str(exact[end])
        if why := built.record["left_out"].get(end):
            raise UsageError(f"{name} is in no table and no release, because {why}.")
    for stem in (splitext(end)[0] for end in ends):
        found = sorted(
            {r["image_id"] for r in rows if f"/{splitext(r['path'] or '')[0]}".endswith(f"/{stem}")}
        )
        if len(found) > 1:
            raise UsageError(f"{name} fits several images, such as {found[0]} and {found[1]}.")
        if found:
            return str(found[0])
    known = built.tables.read("images", ["image_id"])["image_id"].to_pylist()
    close = difflib.get_close_matches(name, known[:20_000], 1) or known[:1]
    raise UsageError(
        f"{built.folder} has no item, case or image '{name}'. An image's id looks like "
        f"'{next(iter(close), '')}'. A file that the source lists but lacks has no rows."
    )


def _fate(built: Built, release: StoredRelease, item: Row) -> Iterator[Section]:
    """What has become of the item since its release."""
    lines = []
    if (current := built.release) and current.version != release.version:
        kept = any(each["case_id"] == item["case_id"] for each in current.items)
        lines.append(
            f"Release {current.version}, the current one, does not have this "
            f"{'item' if kept else 'case'}. It is shown as it was in {release.version}."
        )
        lines += [
            f"Why: {row['discard']}."
            for row in ([] if kept else built.rows("sampling", item["image_id"]))
            if row["task"] in (None, item["task"]) and row["discard"]
        ]
    reviews = built.rows("reviews", item["image_id"])
    lines += [_verdict(row) for row in reviews if row["task"] == item["task"]]
    if lines:
        yield Section("Status", lines)


def _verdict(review: Row) -> str:
    lapsed = " (lapsed)" if review["lapsed"] else ""
    reader = review.get("reader") or UNNAMED
    who = "a reader" if reader == UNNAMED else reader
    text = f"{review['task']}: {who}'s verdict is {review['verdict']}{lapsed}."
    return f"{text} {review['note'] or ''}".rstrip()


def _grounds(built: Built, release: StoredRelease, item: Row) -> list[Ground]:
    """Of the item's whole case, since one turn may cite only a rule or a mask."""
    case = [each for each in release.items if each["case_id"] == item["case_id"]]
    return grounds(built, item["task"], item["image_id"], case, release.manifest["rules"])


def _question(item: Row, release: StoredRelease) -> Section:
    place = [item["suite"], item["task"], item["path"], item["stage"] and f"stage {item['stage']}"]
    options = [f"({a}) {text}" for a, text in zip(ascii_uppercase, item["options"], strict=False)]
    key = ", ".join(item["answer"] or map(words.box_text, item["answer_boxes"])) or "no box"
    images = [f"Shows: {release.locate(path)}" for path in item["images"]]
    title = (
        f"Item {item['item_id']} of release {release.version} ({', '.join(filter(None, place))})"
    )
    return Section(
        title, [item["question"], *options, f"Key: {key} (basis: {item['basis']})", *images]
    )


def _cited(row: Row) -> str:
    return f"{row['table']}: " + ", ".join(
        f"{k} {v}" for k, v in row.items() if k != "table" and v is not None
    )


def _staleness(built: Built, release: StoredRelease | None) -> list[Section]:
    keys = ("masks", "measurements", "findings")
    if release and any(
        release.manifest["fingerprints"][key] != built.record["fingerprints"][key] for key in keys
    ):
        return [
            Section(
                "Warning",
                ["The tables below were made with other rules or code than that release."],
            )
        ]
    return []


def _film(built: Built, film: Row, tasks: list[str]) -> Iterator[Section]:
    name = film["image_id"]
    facts = (
        "path",
        "patient_id",
        "study_id",
        "visit_order",
        "view",
        "age_years",
        "width",
        "height",
        "sha256",
    )
    lines = [f"{fact}: {film[fact]}" for fact in facts if film[fact] is not None]
    lines += [
        f"label: {row['finding']} {row['status']} ({row['origin']})"
        for row in built.rows("labels", name)
    ]
    lines += [
        f"statement: {row['sentence']} ({row['discard'] or row['change']})"
        for row in built.rows("statements", name)
    ]
    yield Section(f"Film {name}", lines)
    qc, measurements, landmarks = (
        built.rows(table, name) for table in ("qc", "measurements", "landmarks")
    )
    if qc:
        yield Section("QC of the whole film", table=_qc_table(qc, None))
    for finding in (row for row in built.rows("findings", name) if row["task"] in tasks):
        task, threshold = finding["task"], built.rules["tasks"][finding["task"]]["threshold"]
        values = [
            f"{r['name']} {r['value']:g} {r['unit']}".removesuffix(" ratio")
            for r in measurements
            if r["task"] == task
        ]
        points = [
            f"{r['name']} ({r['x']:.0f}, {r['y']:.0f})" for r in landmarks if r["task"] == task
        ]
        lines = [
            f"Index: {sketch(built.described, task)['index']} "
            f"{reasons.interval(finding) or 'not measured'}: "
            f"{reasons.verdict(finding)}",
            f"Threshold: {words.threshold_text(built.described, task, film['view'])}. "
            f"{threshold['reason']} Source: {threshold['source']}",
            f"Measurements: {', '.join(values) or 'none'}",
            f"Landmarks: {', '.join(points) or 'none'}",
        ]
        yield Section(f"{task} ({finding['status']})", lines, _qc_table(qc, task))


def _qc_table(qc: list[Row], task: str | None) -> list[list[str]]:
    return [["Rule", "Observed", "Limits", "Result"]] + [
        [
            row["rule"],
            "" if row["observed"] is None else f"{row['observed']:g}",
            reasons.limits(row),
            "passed" if row["passed"] else f"failed: {row['reason']}",
        ]
        for row in qc
        if row["task"] == task
    ]


def _standing(built: Built, image_id: str) -> Iterator[Section]:
    release, qc, sampling = (
        built.release,
        built.rows("qc", image_id),
        built.rows("sampling", image_id),
    )
    (film,) = built.rows("images", image_id)
    items = (
        [i for i in release.items if i["image_id"] == image_id or film["path"] in i["images"]]
        if release
        else []
    )
    cases = dict.fromkeys(
        f"{item['suite']} {item['task']}: case {item['case_id']}" for item in items
    )
    yield Section(
        f"In release {release.version}" if release else "There is no release",
        list(cases) or ["It is in no item."],
    )
    lines = [
        f"cxreasonbench {f['task']}: {reasons.reason(built, f, qc, sampling)}"
        for f in built.rows("findings", image_id)
    ]
    lines += [f"every suite: {row['discard']}" for row in sampling if row["task"] is None]
    lines += dict.fromkeys(
        f"mmxu {row['finding'] or row['basis']}: {row['discard'] or reasons.CHOSEN}"
        for row in built.rows("comparisons", image_id)
    )
    lines += map(_verdict, built.rows("reviews", image_id))
    lines += [
        f"{suite}: no balanced group of cases drew it, or it lacks the labels or findings for one"
        for suite in ("cxrbench", "xpcr")
        if release
        and suite in release.manifest["counts"]["suites"]
        and all(item["suite"] != suite for item in items)
    ]
    yield Section("Why", lines)

"""Runs every check on a segmenter, and writes the table that the docs quote."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

from pipeline.common.resources import MARKS
from pipeline.qc.rules import load_rules
from pipeline.segmentation.backends import open_segmenter
from pipeline.settings import Settings
from pipeline.tasks import built_in_tasks
from pipeline.training.splits import Split, image_ids
from pipeline.validation import against_readers, altered, public_masks, sheets
from pipeline.validation.check import Check
from pipeline.validation.known_geometry import geometry_checks
from pipeline.validation.population import population_checks
from pipeline.validation.readers import Readers
from pipeline.validation.results import Results

AGAINST_READERS = {
    "cardiomegaly": against_readers.hidden_border_checks,
    "descending_aorta_tortuous": against_readers.tortuosity_checks,
    "inspiration": against_readers.rib_checks,
    "mediastinal_widening": against_readers.mediastinum_checks,
}


def validate(
    data: Path,
    out: Path,
    settings: Settings,
    split: Split,
    verdicts: Path | None,
    announce: Callable[[str], None],
) -> str:
    """Returns the table as Markdown."""
    if split == "test" and not (data / "nih_fresh").is_dir():
        announce(f"{data} has no nih_fresh, the test set. Using the tuning patients instead.")
        split = "tune"
    folders = {"wingspan": "wingspan", "airways": "airways"}
    folders["nih"] = "nih_fresh" if split == "test" else "nih"
    weights, rules = open_segmenter(settings.segmenter).fingerprint, load_rules(settings)
    built, readers = {}, {}
    for name, folder in folders.items():
        source = data / folder if name == "nih" else data / folder / "images"
        if ids := image_ids(data, folder, split):
            announce(f"Measuring {len(ids):,} films of {folder}")
            built[name] = Results.build(source, out / name, settings, ids)
            readers[name] = Readers(MARKS / f"{folder}.jsonl", built[name], rules)
    announce("Measuring altered copies of the NIH films")
    altered.write_altered(built["nih"], out / "altered-films")
    built["altered"] = Results.build(out / "altered-films", out / "altered", settings)

    checks = list(altered.fault_checks(built["nih"], built["altered"]))
    for name, task in built_in_tasks().items():
        checks += geometry_checks(name)
        if (built["nih"].findings(name, passed_only=False)["status"] == "unavailable").all():
            announce(f"{name} is unavailable with this segmenter")
            checks.append(Check(name, "The segmenter has its structures", 0, 0, 1, decides=True))
            continue
        checks += _task_checks(name, data, built, readers)
        sheets.write_sheets(task, built["nih"], out / "sheets")
        if verdicts:
            checks += sheets.reader_checks(task, built["nih"], verdicts, weights)
    return _write_report(
        out, checks, {"segmenter": settings.segmenter.kind, "weights": weights, "split": split}
    )


def _task_checks(
    task: str, data: Path, built: dict[str, Results], readers: dict[str, Readers]
) -> Iterator[Check]:
    yield from against_readers.key_checks(task, built["nih"], readers["nih"])
    yield from against_readers.index_checks(task, built["nih"], readers["nih"])
    if task in AGAINST_READERS:
        yield from AGAINST_READERS[task](built["nih"], readers["nih"])
    if task == "cardiomegaly":
        yield from public_masks.wingspan_checks(data / "wingspan", built["wingspan"])
        yield from public_masks.wingspan_reader_checks(data / "wingspan", readers["wingspan"])
    if task == "mediastinal_widening":
        yield from public_masks.mediastinum_checks(data / "wingspan", built["wingspan"])
    if task == "inclusion":
        yield from altered.crop_checks(built["altered"])
    if airways := built.get("airways"):
        if task == "carina_angle":
            yield from public_masks.carina_checks(data / "airways", airways, readers["airways"])
        if task == "trachea_deviation":
            yield from public_masks.trachea_checks(data / "airways", airways)
        if task == "mediastinal_widening":
            yield from public_masks.arch_checks(data / "airways", airways)
    yield from population_checks(task, built["nih"])
    yield from altered.stability_checks(task, built["nih"], built["altered"])


def _write_report(out: Path, checks: list[Check], subject: dict[str, str]) -> str:
    missed = {check.task for check in checks if check.decides and not check.met}
    validated = [name for name in built_in_tasks() if name not in missed]
    lines = [
        ", ".join(f"{key}: `{value}`" for key, value in subject.items()),
        "",
        "| Task | Evidence | Figure | Films | Target | Met |",
        "|---|---|---|---|---|---|",
        *map(_table_row, checks),
        "",
        f"Met the rows in bold, which decide a task's status: {', '.join(validated) or 'none'}.",
    ]
    rows = [
        asdict(check)
        | {"figure": None if math.isnan(check.figure) else round(check.figure, 4), "met": check.met}
        for check in checks
    ]
    report = subject | {"validated": validated, "checks": rows}
    (out / "validation.json").write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    (out / "validation.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return "\n".join(lines)


def _table_row(check: Check) -> str:
    figure = "none" if math.isnan(check.figure) else f"{check.figure:.3g}"
    limits = (("at least", check.at_least), ("at most", check.at_most))
    target = ", ".join(f"{word} {limit:g}" for word, limit in limits if limit is not None)
    met = {True: "yes", False: "**no**", None: ""}[check.met]
    evidence = f"**{check.evidence}**" if check.decides else check.evidence
    return f"| {check.task} | {evidence} | {figure} | {check.films} | {target} | {met} |"

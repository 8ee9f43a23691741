"""Runs every check on a segmenter, and writes the table that the docs quote."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

from pipeline.segmentation.backends import open_segmenter
from pipeline.settings import Settings
from pipeline.tasks import all_tasks
from pipeline.validation import altered, public_masks, sheets
from pipeline.validation.check import Check
from pipeline.validation.known_geometry import geometry_checks
from pipeline.validation.population import population_checks
from pipeline.validation.results import Results
from pipeline.validation.splits import Split, image_ids


def validate(
    data: Path,
    out: Path,
    settings: Settings,
    split: Split,
    verdicts: Path | None,
    announce: Callable[[str], None],
) -> str:
    """Returns the table as Markdown."""
    weights = open_segmenter(settings.segmenter).fingerprint
    chosen = {name: image_ids(data, name, split) for name in ("wingspan", "airways", "nih")}
    built = {}
    for name, ids in chosen.items():
        source = data / name if name == "nih" else data / name / "images"
        if ids:
            announce(f"Measuring {len(ids):,} films of {name}")
            built[name] = Results.build(source, out / name, settings, ids)
    announce("Measuring altered copies of the NIH films")
    altered.write_altered(built["nih"], out / "altered-films")
    built["altered"] = Results.build(out / "altered-films", out / "altered", settings)

    checks = list(altered.fault_checks(built["nih"], built["altered"]))
    for name, task in all_tasks().items():
        checks += geometry_checks(name)
        if (built["nih"].findings(name, passed_only=False)["status"] == "unavailable").all():
            announce(f"{name} is unavailable with this segmenter")
            checks.append(Check(name, "The segmenter has the task's structures", 0, 0, at_least=1))
            continue
        checks += _task_checks(name, data, built)
        sheets.write_sheets(task, built["nih"], out / "sheets")
        checks += sheets.reader_checks(task, built["nih"], verdicts, weights)
    return _write_report(
        out, checks, {"segmenter": settings.segmenter.kind, "weights": weights, "split": split}
    )


def _task_checks(task: str, data: Path, built: dict[str, Results]) -> Iterator[Check]:
    against_airways = {
        "carina_angle": public_masks.carina_checks,
        "trachea_deviation": public_masks.trachea_checks,
        "mediastinal_widening": public_masks.mediastinum_checks,
    }
    if task == "cardiomegaly":
        yield from public_masks.wingspan_checks(data / "wingspan", built["wingspan"])
        yield from public_masks.box_checks(built["nih"])
    if task == "inclusion":
        yield from altered.crop_checks(built["altered"])
    if task in against_airways and "airways" in built:
        yield from against_airways[task](data / "airways", built["airways"])
    yield from population_checks(task, built["nih"])
    yield from altered.stability_checks(task, built["nih"], built["altered"])


def _write_report(out: Path, checks: list[Check], subject: dict[str, str]) -> str:
    missed = {check.task for check in checks if check.met is False}
    met = [name for name in all_tasks() if name not in missed]
    lines = [
        ", ".join(f"{key}: `{value}`" for key, value in subject.items()),
        "",
        "| Task | Evidence | Figure | Films | Target | Met |",
        "|---|---|---|---|---|---|",
        *map(_table_row, checks),
        "",
        f"Met all their evidence: {', '.join(met) or 'none'}.",
    ]
    rows = [
        asdict(check)
        | {"figure": None if math.isnan(check.figure) else check.figure, "met": check.met}
        for check in checks
    ]
    (out / "validation.json").write_text(
        json.dumps(subject | {"checks": rows}, indent=2) + "\n", encoding="utf-8"
    )
    (out / "validation.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return "\n".join(lines)


def _table_row(check: Check) -> str:
    figure = "none" if math.isnan(check.figure) else f"{check.figure:.3g}"
    limits = (("at least", check.at_least), ("at most", check.at_most))
    target = "".join(f"{word} {limit:g}" for word, limit in limits if limit is not None)
    met = {True: "yes", False: "**no**", None: ""}[check.met]
    return f"| {check.task} | {check.evidence} | {figure} | {check.films} | {target} | {met} |"

"""The `qc` and `findings` stage. Every rule is tried, and a rejected film keeps its rows."""

from collections.abc import Mapping

from pipeline.qc.rules import Limit, RuleBook, TaskRules
from pipeline.sources.views import may_be_frontal
from pipeline.tables.schema import Row
from pipeline.tasks import all_tasks
from pipeline.tasks.criteria import Observation
from pipeline.tasks.task import Task


def judge_image(
    image: Row,
    measurements: list[Row],
    obstacles: list[Row],
    rules: RuleBook,
    unavailable: Mapping[str, str],
) -> dict[str, list[Row]]:
    """`unavailable` gives, for tasks that the segmenter cannot serve, the reason."""
    values: dict[str | None, dict[str, float]] = {None: {}}
    for row in measurements:
        values.setdefault(row["task"], {})[row["name"]] = row["value"]
    reasons = {row["task"]: row["reason"] for row in obstacles} | dict(unavailable)
    segmented = bool(measurements)

    stated = {
        "frontal_view": float(may_be_frontal(image["stated_view"])),
        "age_years": image["age_years"],
    }
    limits = {name: limit for name, limit in rules.image.qc.items() if segmented or name in stated}
    qc = _try_rules(None, limits, values[None] | stated)
    image_passed = all(row["passed"] for row in qc)
    findings = []
    for name, task in all_tasks().items():
        reason = reasons.get(name) or (None if segmented else "the film was not segmented")
        rule = "available" if name in unavailable else "measurable"
        tried = [_row(name, rule, float(reason is None), Limit(min=1.0, reason=reason or ""))]
        finding: Row = {"task": name, "qc_passed": False, "borderline": False}
        finding["status"] = "unavailable" if name in unavailable else rules.tasks[name].status
        if reason is None:
            measured = values[None] | values[name]
            tried += _try_rules(name, rules.tasks[name].qc, measured)
            finding["qc_passed"] = image_passed and all(row["passed"] for row in tried)
            finding |= _decide(
                task, rules.tasks[name], measured, image["view"], finding["qc_passed"]
            )
        qc += tried
        findings.append(finding)
    owner = {"image_id": image["image_id"]}
    return {"qc": [owner | row for row in qc], "findings": [owner | row for row in findings]}


def _try_rules(
    task: str | None, limits: dict[str, Limit], values: Mapping[str, float | None]
) -> list[Row]:
    return [
        _row(task, name, values.get(name), limit) for name, limit in limits.items() if limit.enabled
    ]


def _row(task: str | None, rule: str, observed: float | None, limit: Limit) -> Row:
    if observed is None:
        passed = limit.if_unknown == "pass"
    else:
        passed = (limit.min is None or observed >= limit.min) and (
            limit.max is None or observed <= limit.max
        )
    return {
        "task": task,
        "rule": rule,
        "observed": observed,
        "minimum": limit.min,
        "maximum": limit.max,
        "passed": passed,
        "reason": None if passed else limit.reason,
    }


def _decide(
    task: Task, rules: TaskRules, measured: dict[str, float], view: str | None, passed: bool
) -> Row:
    value = measured[task.index]
    uncertainty = round(rules.uncertainty.floor + rules.uncertainty.scale * measured["spread"], 5)
    verdict = task.criterion.decide(
        Observation(value, uncertainty, view, measured), rules.threshold.values
    )
    row: Row = {"value": value, "uncertainty": uncertainty, "borderline": verdict.borderline}
    if passed:
        row |= {"label": verdict.label, "detail": verdict.detail}
        if verdict.label is not None:
            row["abnormal"] = verdict.label == task.criterion.abnormal_label
    return row

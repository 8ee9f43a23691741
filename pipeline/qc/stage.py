"""The `qc` and `findings` stage. Every rule is tried, and a rejected film keeps its rows.

A whole shard is judged at once, column by column, so that a changed rule costs seconds.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from pipeline.imaging.arrays import Array, Mask
from pipeline.qc.header import HEADER_RULES, header_says
from pipeline.qc.measured import Measured
from pipeline.qc.rules import Limit, RuleBook, TaskRules
from pipeline.qc.tokens import finding_token
from pipeline.sources.views import may_be_frontal
from pipeline.tables.schema import SCHEMAS, Row
from pipeline.tasks import all_tasks
from pipeline.tasks.criteria import Observation
from pipeline.tasks.stage import CORRECTED, FAILED
from pipeline.tasks.task import Task

NOT_SEGMENTED = "the film was not segmented"
NO_KEY = dict.fromkeys(("label", "abnormal", "detail"))
# Of each finding of a film that people accepted: its token, and whether it was abnormal.
VerifiedKeys = Sequence[tuple[str, bool | None]]


def judge_images(
    images: list[Row],
    measurements: pa.Table,
    obstacles: pa.Table,
    rules: RuleBook,
    unavailable: Mapping[str, str],
    verified: Mapping[str, VerifiedKeys] | None = None,
    tasks: Iterable[str] = (),
) -> dict[str, pa.Table]:
    """`unavailable` gives, for tasks that the segmenter cannot serve, the reason.

    `verified` is by image id. Without `tasks`, all are judged.
    """
    ids = [image["image_id"] for image in images]
    measured, trials = Measured(ids, measurements), _Trials(ids)
    stated = {
        "frontal_view": np.array([may_be_frontal(i["stated_view"]) for i in images], float),
        "age_years": np.array([image["age_years"] for image in images], float),
    }
    stated |= {r: np.array([header_says(i, r) for i in images], float) for r in HEADER_RULES}
    everyone = np.ones(len(ids), bool)
    image_passed = everyone.copy()
    for rule, limit in rules.image.qc.items():
        tried = everyone if rule in stated else measured.segmented
        observed = stated[rule] if rule in stated else measured.column(None, rule)
        image_passed &= trials.add(None, rule, limit, observed, tried)

    stated_reasons = {(r["image_id"], r["task"]): r["reason"] for r in obstacles.to_pylist()}
    findings: list[list[Row]] = [[] for _ in ids]
    for name in tasks or all_tasks():
        task, own = all_tasks()[name], rules.tasks[name]
        reasons = [
            unavailable.get(name)
            or stated_reasons.get((image_id, name), None if segmented else NOT_SEGMENTED)
            for image_id, segmented in zip(ids, measured.segmented.tolist(), strict=True)
        ]
        measurable = np.array([reason is None for reason in reasons], bool)
        rule = "available" if name in unavailable else "measurable"
        ran = np.array([reason != FAILED for reason in reasons], bool)
        passed = image_passed & ran
        passed &= trials.add(name, rule, Limit(min=1.0), measurable, ran, reasons)
        for rule, limit in own.qc.items():
            passed &= trials.add(name, rule, limit, measured.column(name, rule), measurable)
        blank = {"task": name, "qc_passed": False, "borderline": False, "verified": False}
        corrected = (measured.column(name, CORRECTED) > 0).tolist()
        blank["status"] = "unavailable" if name in unavailable else own.status
        for at, (image, is_passed) in enumerate(zip(images, passed.tolist(), strict=True)):
            basis = "reader" if corrected[at] else "measurement"
            finding = blank | {"image_id": image["image_id"], "basis": basis}
            if reasons[at] is None:
                finding |= decide(task, own, measured.of(at, name), image["view"])
                finding["qc_passed"] = is_passed
                # A reader can vouch for a task's landmarks, but not make a lateral film frontal.
                if verified and image_passed[at]:
                    keys = verified.get(image["image_id"], ())
                    finding["verified"] = _is_verified(image, finding, keys)
                if not (is_passed or finding["verified"]):
                    finding |= NO_KEY
            findings[at].append(finding)
    rows = [finding for own_findings in findings for finding in own_findings]
    return {"qc": trials.table(), "findings": pa.Table.from_pylist(rows, SCHEMAS["findings"])}


class _Trials:
    """Each rule's outcome on every film of a shard."""

    def __init__(self, ids: list[str]) -> None:
        self._ids = ids
        self._rules: list[Row] = []
        self._outcomes: list[tuple[Array, ...]] = []
        self._reasons: list[str | None] = []

    def add(
        self,
        task: str | None,
        rule: str,
        limit: Limit,
        observed: Array,
        tried: Mask,
        reasons: list[str | None] | None = None,
    ) -> Mask:
        """Returns the films that it does not reject. NaN is a value that is not known."""
        if not limit.enabled:
            return np.ones_like(tried)
        low = -np.inf if limit.min is None else limit.min
        high = np.inf if limit.max is None else limit.max
        passed: Mask = (observed >= low) & (observed <= high)
        passed |= np.isnan(observed) & (limit.if_unknown == "pass")
        reason_at = len(self._reasons) + np.arange(len(tried)) * (reasons is not None)
        self._reasons += [limit.reason] if reasons is None else reasons
        self._rules.append({"task": task, "rule": rule, "minimum": limit.min, "maximum": limit.max})
        self._outcomes.append((tried, observed.astype(float), passed, reason_at))
        return passed | ~tried

    def table(self) -> pa.Table:
        """Film by film, and each film's rules in the order that they were added."""
        tried, *outcomes = (np.stack(part, axis=1) for part in zip(*self._outcomes, strict=True))
        films, rules = np.nonzero(tried)
        observed, passed, reason_at = (outcome[tried] for outcome in outcomes)
        described = pa.Table.from_pylist(self._rules, SCHEMAS["qc"])
        columns = {name: described[name].take(rules) for name in self._rules[0]} | {
            "image_id": pa.array(self._ids, pa.string()).take(films),
            "observed": pa.array(observed, mask=np.isnan(observed)),
            "passed": passed,
            "reason": pa.array(self._reasons, pa.string()).take(pa.array(reason_at, mask=passed)),
        }
        return pa.table(columns, SCHEMAS["qc"])


def decide(task: Task, rules: TaskRules, measured: Mapping[str, float], view: str | None) -> Row:
    """The columns of `findings` that follow from the measurements, whatever QC says."""
    value = measured[task.index]
    uncertainty = round(rules.uncertainty.floor + rules.uncertainty.scale * measured["spread"], 5)
    verdict = task.criterion.decide(
        Observation(value, uncertainty, view, measured), rules.threshold.values
    )
    abnormal = None if verdict.label is None else verdict.label == task.criterion.abnormal_label
    return {"value": value, "uncertainty": uncertainty, "abnormal": abnormal} | vars(verdict)


def _is_verified(image: Row, finding: Row, keys: VerifiedKeys) -> bool:
    """The token of a finding that failed QC leaves out the label, so the key must match too."""
    if not keys or finding["label"] is None:
        return False
    token = finding_token(image, finding)
    return (token, finding["abnormal"]) in keys or (finding["qc_passed"] and (token, None) in keys)

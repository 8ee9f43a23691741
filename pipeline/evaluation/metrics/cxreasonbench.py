"""Completion, depth, consistency and alignment for each path."""

from functools import partial
from itertools import cycle

import numpy as np

from pipeline.evaluation.conversation import Conversation
from pipeline.evaluation.judge.numbers import in_range
from pipeline.evaluation.judge.verdict import values_wanted
from pipeline.evaluation.metrics.sample import (
    OVERALL,
    Figures,
    Sample,
    SuiteMetrics,
    Table,
    mean_over_tasks,
)
from pipeline.evaluation.protocol import declined, passed

# Each path's stages that count towards depth. The last two are the measurement and the decision.
STAGES = {"path1": "1234", "path2": "123", "re-path1": "1234"}


def _compute(cases: Sample[Conversation]) -> Table:
    tasks = {
        name: _task(group) for name, group in cases.by(lambda case: case.first["task"]).items()
    }
    names = dict.fromkeys(name for figures in tasks.values() for name in figures)
    overall = {
        name: mean_over_tasks([f[name] for f in tasks.values() if name in f]) for name in names
    }
    by_task = {("task", name): figures for name, figures in tasks.items()}
    return {OVERALL: overall} | by_task | _by_stage(cases)


def _by_stage(cases: Sample[Conversation]) -> Table:
    """Of the cases that reached a stage, pooled over tasks, the share that passed it."""
    finished, table = cases.where(lambda case: not case.is_waiting), {}
    stages = {(v.item["path"], v.item["stage"]) for c in finished.results for v in c.verdicts}
    for path, stage in sorted(stages, key=lambda pair: (pair[0], pair[1] != "init", pair[1])):
        reached = finished.where(partial(_reached, path=path, stage=stage))
        share = reached.percent(partial(passed, path=path, stage=stage))
        table["stage", f"{path} {stage}"] = {"accuracy": share}
    return table


def _reached(case: Conversation, path: str, stage: str) -> bool:
    return any(verdict.item["stage"] == stage for verdict in case.of_path(path))


def _task(cases: Sample[Conversation]) -> Figures:
    is_measured = any(map(values_wanted, cases.results[0].items))
    whole = cases.where(lambda case: case.waiting_in != "path1")
    guided = whole.where(lambda case: declined(case) and case.waiting_in != "path2")
    renewed = guided.where(lambda case: case.of_path("re-path1") and not case.is_waiting)
    entrants = {
        "path1": whole.where(lambda case: not declined(case)),
        "path2": guided,
        "re-path1": renewed.where(lambda case: passed(case, "re-path1", "init")),
    }
    figures = {
        "path1.initial_accuracy": whole.percent(lambda case: passed(case, "path1", "init")),
        "path1.declined": whole.percent(declined),
        "re-path1.initial_accuracy": renewed.percent(lambda case: passed(case, "re-path1", "init")),
    }
    for path, group in entrants.items():
        figures |= {
            f"{path}.{name}": each for name, each in _path(group, path, is_measured).items()
        }
    return figures


def _path(cases: Sample[Conversation], path: str, is_measured: bool) -> Figures:
    *_, measurement, decision = list(STAGES[path])
    measured = cases.where(lambda case: passed(case, path, measurement))
    rates = {"completion": (cases, lambda case: passed(case, path, decision))}
    if path != "path2":
        rates["alignment"] = (
            measured,
            lambda case: passed(case, path, "init") and passed(case, path, decision),
        )
    consistent = partial(_is_consistent, path=path)
    # With no value to check, a task keeps its unrefined figures.
    share = measured.mean(consistent).values if is_measured else None
    figures = {"depth": cases.mean(partial(depth, path=path))}
    for name, (group, success) in rates.items():
        adjusted = group.adjusted(success)
        refined = adjusted if share is None else adjusted.scaled(np.nan_to_num(share))
        figures |= {
            name: group.percent(success),
            f"{name}_adjusted": adjusted,
            f"{name}_refined": refined,
        }
    if is_measured:
        figures |= {
            "consistency": measured.percent(consistent),
            "consistency_adjusted": measured.adjusted(consistent),
        }

    def refined_depth(case: Conversation) -> int:
        inconsistent = is_measured and passed(case, path, measurement) and not consistent(case)
        return int(measurement) - 1 if inconsistent else depth(case, path)

    return figures | {"depth_refined": cases.mean(refined_depth)}


def depth(case: Conversation, path: str) -> int:
    return sum(passed(case, path, stage) for stage in STAGES[path])


def _is_consistent(case: Conversation, path: str) -> bool:
    """Each value given with the decision lies in its right range of the stage before."""
    *_, measurement, decision = case.of_path(path)
    item, values = measurement.item, decision.values or []
    ranges = [item["options"][ord(letter) - ord("A")] for letter in item["answer"]]
    # In an older release, one range holds both scapulae.
    return bool(values) and all(map(in_range, values, cycle(ranges)))


CXREASONBENCH = SuiteMetrics(
    "cxreasonbench",
    _compute,
    (
        "path1.completion",
        "path1.completion_adjusted",
        "path1.depth",
        "path1.consistency_adjusted",
        "path1.alignment_adjusted",
        "path1.initial_accuracy",
        "path1.declined",
        "path2.completion",
        "re-path1.completion",
    ),
)

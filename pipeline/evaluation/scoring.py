"""Judges a run's stored replies, and writes its metrics. No model is asked."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import pyarrow as pa

from pipeline.common.discovery import discover
from pipeline.evaluation.audit.figures import AUDIT, audit_table
from pipeline.evaluation.audit.probes import probes_to_ask
from pipeline.evaluation.conversation import Conversation, MissingReplyError
from pipeline.evaluation.groups import SOURCE, UNKNOWN
from pipeline.evaluation.metrics.cxreasonbench import STAGES
from pipeline.evaluation.metrics.sample import OVERALL, Patients, Sample, SuiteMetrics, Table
from pipeline.evaluation.protocol import ask_every_turn, converse
from pipeline.evaluation.reply import BLOCKED, CUT_OFF, Reply
from pipeline.evaluation.store import RunFolder
from pipeline.evaluation.usage import usage
from pipeline.tables.files import replacing, write_parquet
from pipeline.tables.schema import FLAG, FORMAT_VERSION, REAL, TEXT, WHOLE, Row, column, table

METRICS = table(
    column("suite", TEXT, "Benchmark suite"),
    column("by", TEXT, "overall, or the column of items that the group is a value of"),
    column("group", TEXT, "That value"),
    column("metric", TEXT, "Its name; for cxreasonbench, after its path"),
    column("value", REAL, "From 0 to 100, except depth and ece; null with no case"),
    column("low", REAL, "Start of the 95% interval, from resampling patients"),
    column("high", REAL, "Its end"),
    column("n", WHOLE, "Cases or turns behind it"),
)
VERDICTS = table(
    column("conversation", TEXT, "The case that the conversation began with"),
    *(column(name, TEXT, "As in items") for name in ("item_id", "suite", "task", "path", "stage")),
    column("reply", TEXT, "With several samples, one that the majority agrees with"),
    column("finish_reason", TEXT, "As the server gave it: length if cut off, or content_filter"),
    column("readable", FLAG, "Whether the judge could read an answer in it"),
    column("read_by_judge", FLAG, "The rules could not, and the language-model judge did"),
    column("chosen", pa.list_(TEXT), "The letters that it read"),
    column("values", pa.list_(REAL), "The measured values that it read"),
    column("confidence", REAL, "The confidence that it read"),
    column("boxes", pa.list_(pa.list_(REAL)), "The boxes that it read, in the file's pixels"),
    column("score", WHOLE, "1 right, 0 wrong, -1 did not know or refused the criterion"),
)


@dataclass
class Scores:
    folder: Path
    # What `metrics.json` says before its figures.
    summary: Row
    rows: list[Row]
    conversations: list[Conversation]
    notes: list[str] = field(default_factory=list)


@cache
def suite_metrics() -> dict[str, SuiteMetrics]:
    return {each.suite: each for each in discover("pipeline.evaluation.metrics", SuiteMetrics)}


def read_scores(folder: Path, with_figures: bool = True) -> Scores:
    run = RunFolder(folder)
    settings = run.description

    def stored(conversation: Conversation, item: Row) -> list[Reply]:
        keys = [
            (conversation.first["case_id"], item["item_id"], n) for n in range(settings["samples"])
        ]
        if any(key not in run.replies for key in keys):
            raise MissingReplyError
        return [run.with_reading(item, run.replies[key]) for key in keys]

    conversations = converse(run.items(), stored, settings["seed"])
    probes = ask_every_turn(probes_to_ask(conversations, run.probes()), stored)
    verdicts = [verdict for each in conversations for verdict in each.verdicts]
    summary = {
        key: settings[key] for key in ("model", "release", "questions", "blind", "samples")
    } | {
        "format_version": FORMAT_VERSION,
        "cases": len(conversations),
        "replies": len(verdicts),
        "unreadable": sum(
            not v.readable and v.finish_reason not in (CUT_OFF, BLOCKED) for v in verdicts
        ),
        "missing": sum(each.is_waiting for each in conversations),
        "missing_midway": sum(each.is_waiting and bool(each.verdicts) for each in conversations),
        "audit_missing": sum(each.is_waiting for each in probes),
        "judge": settings.get("judge"),
        "read_by_judge": sum(verdict.read_by_judge for verdict in verdicts),
        "max_images": settings.get("max_images"),
    }
    summary |= usage(conversations + probes, run.received)
    audit = audit_table(conversations, probes)
    rows = figures(conversations) + _as_rows(AUDIT, audit) if with_figures else []
    return Scores(folder, summary, rows, conversations)


def score(folder: Path) -> Scores:
    scores = read_scores(folder)
    nested: Row = {}
    for row in scores.rows:
        group = nested.setdefault(row["suite"], {}).setdefault(row["by"], {})
        group = group if row["by"] == "overall" else group.setdefault(row["group"], {})
        group[row["metric"]] = {key: row[key] for key in ("value", "low", "high", "n")}
    with replacing(folder / "metrics.json") as path:
        path.write_bytes(json.dumps(scores.summary | {"suites": nested}, indent=2).encode() + b"\n")
    verdicts = [
        {"conversation": each.first["case_id"]}
        | verdict.item
        | vars(verdict)
        | {"reply": verdict.reply.encode(errors="replace").decode()}
        for each in scores.conversations
        for verdict in each.verdicts
    ]
    for name, schema, rows in (("metrics", METRICS, scores.rows), ("verdicts", VERDICTS, verdicts)):
        write_parquet(folder / f"{name}.parquet", schema, [pa.Table.from_pylist(rows, schema)])
    return scores


def figures(conversations: list[Conversation], groupings: Sequence[str] = (SOURCE,)) -> list[Row]:
    """Each suite's own table, and its overall figures again for each group of each grouping."""
    rows = []
    for suite, metrics in suite_metrics().items():
        if own := [each for each in conversations if each.first["suite"] == suite]:
            cases = _sample(own)
            table = metrics.compute(cases)
            for by in (by for by in groupings if any(each.first.get(by) for each in own)):
                for name, group in cases.by(partial(_group, by)).items():
                    table[by, name] = metrics.compute(group).get(OVERALL, {})
            rows += _as_rows(suite, table)
    return rows


def _sample(cases: list[Conversation]) -> Sample[Conversation]:
    patients = Patients(each.first["patient_id"] for each in cases)
    return Sample(patients, cases, lambda case: case.first["patient_id"])


def _group(by: str, case: Conversation) -> str:
    return case.first.get(by) or UNKNOWN


def _as_rows(suite: str, table: Table) -> list[Row]:
    return [
        {"suite": suite, "by": by, "group": group, "metric": name}
        | estimate.as_row(4 if name == "ece" else 2, _top(name))
        for (by, group), estimates in table.items()
        for name, estimate in estimates.items()
    ]


def _top(metric: str) -> int:
    """The highest value that it can take."""
    path, _, name = metric.rpartition(".")
    return len(STAGES[path]) if name.startswith("depth") else 1 if name == "ece" else 100

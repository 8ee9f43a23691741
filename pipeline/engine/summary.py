"""What a build did, counted from the tables that it wrote."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pyarrow.compute as pc

from pipeline.common.errors import CxrforgeError
from pipeline.engine.plan import Plan
from pipeline.engine.releasing import Outcome
from pipeline.engine.shard import ShardReport
from pipeline.release.writer import Release
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row


@dataclass(frozen=True)
class TaskSummary:
    status: str
    passed: int
    # These three add up to `passed`.
    normal: int
    abnormal: int
    borderline: int
    # The task's own rules, among films that passed the rules for the whole image.
    rejections: Counter[str]


@dataclass
class Summary:
    out: Path
    source_name: str
    read: int
    segmented: int
    absent: list[str]
    errors: Counter[str]
    notes: list[str]
    release: Release | None
    drift: list[str]
    withheld: bool
    report: Path | None
    last_stage: str
    # DICOM objects that are no films, by kind.
    other_objects: Counter[str] = field(default_factory=Counter)
    # Empty for a single collection.
    collections: list[Row] = field(default_factory=list)
    # Each device and arithmetic that segmented films in this run, and why another was left out.
    segmented_on: list[str] = field(default_factory=list)
    device_notes: list[str] = field(default_factory=list)
    # The films that came as far as QC.
    judged: int = 0
    rejected: int = 0
    rejections: Counter[str] = field(default_factory=Counter)
    tasks: dict[str, TaskSummary] = field(default_factory=dict)

    def unless_withheld(self) -> Self:
        if self.withheld:
            raise WithheldError(self)
        return self


class WithheldError(CxrforgeError):
    def __init__(self, summary: Summary) -> None:
        super().__init__(summary)
        self.summary = summary

    def __str__(self) -> str:
        return (
            f"The release was withheld for drift: {'; '.join(self.summary.drift)}. "
            f"See {self.summary.report}. If the change is meant, build with --accept-drift."
        )


def summarise(
    plan: Plan, reports: list[ShardReport], outcome: Outcome, report: Path | None = None
) -> Summary:
    summary = Summary(
        out=plan.out,
        source_name=plan.listing.name,
        read=sum(len(report.images) for report in reports),
        segmented=sum(report.segmented for report in reports),
        absent=plan.listing.absent,
        errors=Counter(
            row["code"] for report in reports for row in report.errors + report.annotation_errors
        )
        + Counter(broken_report=len(plan.listing.broken)),
        notes=outcome.notes
        + [f"{task} is unavailable: {why}." for task, why in plan.unavailable.items()],
        release=outcome.release,
        drift=outcome.drift,
        withheld=outcome.withheld,
        report=report,
        last_stage=plan.stages[-1],
        other_objects=Counter(kind for report in reports for kind in report.other_objects),
        collections=plan.listing.collections(),
        segmented_on=sorted({report.segmented_on for report in reports if report.segmented_on}),
        device_notes=sorted({note for report in reports for note in report.device_notes}),
        judged=sum(len(report.to_judge) for report in reports),
    )
    if not plan.findings:
        return summary
    tables = Tables(plan.out)
    failed = tables.read(
        "qc", columns=["image_id", "task", "rule"], where=~pc.field("passed")
    ).to_pandas()
    whole_image = failed[failed["task"].isna()]
    summary.rejected = whole_image["image_id"].nunique()
    summary.rejections = Counter(whole_image["rule"])
    failed = failed[~failed["image_id"].isin(whole_image["image_id"])]
    columns = ["task", "abnormal", "borderline"]
    passed = tables.read("findings", columns=columns, where=pc.field("qc_passed")).to_pandas()
    for task in plan.tasks:
        rows = passed[passed["task"] == task.name]
        clear = rows["abnormal"][~rows["borderline"]]
        summary.tasks[task.name] = TaskSummary(
            plan.rules.tasks[task.name].status,
            passed=len(rows),
            normal=len(clear) - int(clear.sum()),
            abnormal=int(clear.sum()),
            borderline=int(rows["borderline"].sum()),
            rejections=Counter(failed.loc[failed["task"] == task.name, "rule"]),
        )
    return summary

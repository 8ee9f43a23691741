"""One shard's way through the stages. A stage runs for an image only if its key has changed."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow as pa

from pipeline.common.errors import NOT_A_FILM, TASK_FAILED, ImageError
from pipeline.engine.stage import Film, FilmStage
from pipeline.engine.stages import Files, Findings, Images, Measurements, Stages
from pipeline.engine.workers.pool import Worker
from pipeline.sources.listing import Record
from pipeline.tables.schema import SCHEMAS, Row
from pipeline.tables.shards import DamagedShardError, Result


@dataclass
class ShardReport:
    shard: str
    # By stage: of the rows that were saved.
    fingerprints: dict[str, str] = field(default_factory=dict)
    images: pa.Table = field(default_factory=SCHEMAS["images"].empty_table)
    errors: list[Row] = field(default_factory=list)
    # These do not count against the error budget.
    annotation_errors: list[Row] = field(default_factory=list)
    segmented: int = 0
    # The device and arithmetic that segmented them, and why another device was left out.
    segmented_on: str | None = None
    device_notes: list[str] = field(default_factory=list)
    # The kind of each DICOM object that is no film.
    other_objects: list[str] = field(default_factory=list)
    # Films that failed for a cause that may lie outside the file. The next run tries them again.
    to_retry: set[str] = field(default_factory=set)
    # For the films that come as far as QC: the key of their findings.
    to_judge: dict[str, str] = field(default_factory=dict)


def run_shard(
    stages: Stages, shard: str, records: list[Record], on_image: Callable[[], None] = lambda: None
) -> ShardReport:
    """Brings the shard up to date as far as its measurements."""
    worker = Worker(stages.mask_stage.runner, stages.settings.images.max_seconds)
    try:
        # Each damaged file is removed as it is found, and there is one for each stage.
        for _ in stages.film_stages:
            with contextlib.suppress(DamagedShardError):
                return ShardRun(stages, shard, worker).run(records, on_image)
        return ShardRun(stages, shard, worker).run(records, on_image)
    finally:
        worker.release()


def reuse_shard(stages: Stages, shard: str, records: list[Record]) -> ShardReport | None:
    """The report of a shard whose stored results all stand. None if it has files to read."""
    try:
        return ShardRun(stages, shard, None).run(records)
    except (_FilesToRead, DamagedShardError):
        return None


def judge_shard(stages: Stages, findings: Findings, report: ShardReport) -> str:
    """Brings the shard's QC and findings up to date. Returns their fingerprint."""
    stored = stages.stores[findings.name].open(report.shard)
    with contextlib.suppress(DamagedShardError):
        if all(stored.reuse(image_id, key) for image_id, key in report.to_judge.items()):
            return stored.save()
    measured, fingerprint = stages.stores[Measurements.name], report.fingerprints[Measurements.name]
    tables = findings.run(
        [image for image in report.images.to_pylist() if image["image_id"] in report.to_judge],
        measured.rows(report.shard, "measurements", fingerprint),
        measured.rows(report.shard, "obstacles", fingerprint),
    )
    return stored.replace(report.to_judge, tables)


class _FilesToRead(Exception):  # noqa: N818
    """This run has no worker."""


class ShardRun:
    def __init__(self, stages: Stages, shard: str, worker: Worker | None) -> None:
        self._stages, self._worker = stages, worker
        self._stored = {
            stage.name: stages.stores[stage.name].open(shard) for stage in stages.film_stages
        }
        self._report = ShardReport(shard)

    def run(
        self, records: list[Record], after_each_image: Callable[[], None] = lambda: None
    ) -> ShardReport:
        report, images = self._report, []
        for record in records:
            film = Film(self._stages.source, record, self._stored)
            self._run_film(film)
            if Images.name in film.versions:
                images.append(film.image)
            report.segmented += film.was_segmented
            after_each_image()
        if report.segmented:
            masks = self._stages.mask_stage
            report.segmented_on, report.device_notes = masks.description, masks.notes
        report.images = pa.Table.from_pylist(images, SCHEMAS["images"])
        for stage, stored in self._stored.items():
            report.fingerprints[stage] = stored.save(report.to_retry)
        return report

    def _run_film(self, film: Film) -> None:
        stages = self._stages
        for stage in stages.film_stages:
            if not stage.applies_to(film):
                continue
            stored, key = self._stored[stage.name], stages.key(stage, film)
            if not stored.reuse(film.image_id, key):
                stored.add(film.image_id, self._run_stage(stage, film, key))
            if stage.errors_fail_the_film and self._has_failed(stage, film):
                return
            film.versions[stage.name] = stored.version(film.image_id)
        if stages.findings and stages.findings.applies_to(film):
            self._report.to_judge[film.image_id] = stages.key(stages.findings, film)

    def _run_stage(self, stage: FilmStage, film: Film, key: str) -> Result:
        if self._worker is None:
            raise _FilesToRead
        try:
            rows = stage.run(film, self._worker)
        except ImageError as error:
            if error.retry:
                self._report.to_retry.add(film.image_id)
            row = {"image_id": film.image_id, "code": error.code, "message": str(error)}
            return Result("" if error.retry else key, {"errors": [row]})
        if not stage.errors_fail_the_film and rows["errors"]:
            self._report.annotation_errors += rows["errors"]
            return Result("", rows)
        return Result(key, rows, stage.varies)

    def _has_failed(self, stage: FilmStage, film: Film) -> bool:
        """Also puts the stage's errors for the film into the report."""
        path = film.record.path
        for row in film.rows(stage.name, "errors"):
            if row["code"] == NOT_A_FILM:
                self._report.other_objects.append(row["message"])
                return True
            # Users know no `files` stage.
            name = Images.name if stage.name == Files.name else stage.name
            where = {"path": path, "stage": name, "message": f"{path}: {row['message']}"}
            self._report.errors.append(row | where)
            if row["code"] != TASK_FAILED:
                return True
        return False

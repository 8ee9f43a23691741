"""One shard's way through the stages. A stage runs for an image only if its key has changed."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow as pa

from pipeline.common.errors import NOT_A_FILM, TASK_FAILED, ImageError
from pipeline.common.fingerprint import digest
from pipeline.engine.stages import Stages
from pipeline.engine.workers.pool import Worker
from pipeline.qc.header import rejected_by_header
from pipeline.qc.stage import judge_images
from pipeline.sources.images_table import image_row
from pipeline.sources.listing import Record
from pipeline.sources.views import may_be_frontal
from pipeline.tables.schema import SCHEMAS, Row
from pipeline.tables.shards import DamagedShardError, Result

Rows = dict[str, list[Row]]


@dataclass(frozen=True)
class ShardReport:
    shard: str
    fingerprints: dict[str, str]
    images: pa.Table
    errors: list[Row]
    # These do not count against the error budget.
    annotation_errors: list[Row]
    segmented: int
    # The kind of each DICOM object that is no film.
    other_objects: list[str] = field(default_factory=list)


def run_shard(
    stages: Stages, shard: str, records: list[Record], on_image: Callable[[], None] = lambda: None
) -> ShardReport:
    worker = Worker(stages.mask_stage.runner, stages.settings.images.max_seconds)
    try:
        # Each damaged file is removed as it is found, and there is one for each stage.
        for _ in stages.stores:
            with contextlib.suppress(DamagedShardError):
                return ShardRun(stages, shard, worker).run(records, on_image)
        return ShardRun(stages, shard, worker).run(records, on_image)
    finally:
        worker.release()


def refresh_shard(stages: Stages, shard: str, records: list[Record]) -> ShardReport | None:
    """Finishes a shard that at most needs judging again. None if it has files to read."""
    try:
        return ShardRun(stages, shard, None).run(records)
    except (_FilesToRead, DamagedShardError):
        return None


class _FilesToRead(Exception):  # noqa: N818
    """This run has no worker."""


class _ImageFailed(Exception):  # noqa: N818
    """The later stages have nothing to work on."""


class ShardRun:
    def __init__(self, stages: Stages, shard: str, worker: Worker | None) -> None:
        self._stages, self._shard, self._worker = stages, shard, worker
        self._stored = {stage: store.open(shard) for stage, store in stages.stores.items()}
        self._images: list[Row] = []
        self._errors: list[Row] = []
        self._annotation_errors: list[Row] = []
        self._other_objects: list[str] = []
        self._to_retry: set[str] = set()
        # For the films that come as far as QC: the key of their findings.
        self._to_judge: dict[str, str] = {}
        self._segmented = 0

    def run(
        self, records: list[Record], after_each_image: Callable[[], None] = lambda: None
    ) -> ShardReport:
        for record in records:
            with contextlib.suppress(_ImageFailed):
                self._run_image(record)
            after_each_image()
        fingerprints = {
            stage: self._judge() if stage == "findings" else stored.save(self._to_retry)
            for stage, stored in self._stored.items()
        }
        return ShardReport(
            self._shard,
            fingerprints,
            pa.Table.from_pylist(self._images, SCHEMAS["images"]),
            self._errors,
            self._annotation_errors,
            self._segmented,
            self._other_objects,
        )

    def _run_image(self, record: Record) -> None:
        stages, name = self._stages, record.image_id
        segmenter, path = stages.mask_stage.segmenter, os.path.join(stages.source, record.path)

        def rows(stage: str, table: str) -> list[Row]:
            return self._stored[stage].rows(name, table)

        def segment(worker: Worker) -> Rows:
            if not wanted:
                return {}
            found: Rows = worker.do("segment", name, file, segmenter.drawing(name))
            self._segmented += 1
            arithmetic = {"arithmetic": worker.arithmetic}
            return found | {"masks": [row | arithmetic for row in found["masks"]]}

        def measure(worker: Worker) -> Rows:
            if not wanted:
                return {}
            tasks = [task.name for task in stages.tasks]
            marks = rows("masks", "landmarks")
            found: Rows = worker.do("measure", image, rows("masks", "masks"), marks, tasks)
            return found | {
                table: rows("masks", table) + found[table]
                for table in ("landmarks", "measurements")
            }

        state = [record.path, *_file_state(path)]
        self._ensure("files", record, state, lambda worker: worker.do("checksum", path))
        checksum = rows("files", "files")[0]["sha256"]
        file = path, checksum, stages.settings.images.max_pixels
        read = self._ensure("images", record, [checksum], lambda w: w.do("describe", name, file))
        image = image_row(record, rows("images", "images")[0])
        self._images.append(image)
        if "annotations" in stages.stages:
            self._annotate(record, image)
        if image["modality"]:
            return
        wanted = may_be_frontal(image["stated_view"]) and not rejected_by_header(
            image, stages.rules
        )
        inputs = [read, wanted, segmenter.stored_version(name)]
        drawn = self._ensure("masks", record, inputs, segment)
        shape = image["original_width"], image["original_height"]
        measured = self._ensure("measurements", record, [read, drawn, shape], measure)
        self._to_judge[name] = digest(
            stages.fingerprints["findings"], measured, image["stated_view"], image["age_years"]
        )

    def _annotate(self, record: Record, image: Row) -> None:
        """A broken report or scene graph is an error of its own: the film goes on."""
        annotations, stored = self._stages.annotations, self._stored["annotations"]
        frame = [image[name] for name in ("width", "height", "original_width", "original_height")]
        key = digest(
            self._stages.fingerprints["annotations"], annotations.state(record, image), frame
        )
        if not stored.reuse(record.image_id, key):
            if self._worker is None:
                raise _FilesToRead
            rows = annotations.run(record, image)
            stored.add(record.image_id, Result("" if rows["errors"] else key, rows))
            self._annotation_errors += rows["errors"]

    def _judge(self) -> str:
        stages, stored = self._stages, self._stored["findings"]
        if all(stored.reuse(name, key) for name, key in self._to_judge.items()):
            return stored.save()
        measured, obstacles = map(self._stored["measurements"].table, ("measurements", "obstacles"))
        images = [image for image in self._images if image["image_id"] in self._to_judge]
        tables = judge_images(images, measured, obstacles, stages.rules, stages.unavailable)
        return stored.replace(self._to_judge, tables)

    def _ensure(
        self, stage: str, record: Record, inputs: list[object], run: Callable[[Worker], Rows]
    ) -> str:
        """Returns the version of the image's rows, which the next stage's key rests on."""
        name, stored = record.image_id, self._stored.get(stage)
        if stored is None:
            return ""
        key = digest(self._stages.fingerprints.get(stage), inputs)
        if not stored.reuse(name, key):
            if self._worker is None:
                raise _FilesToRead
            try:
                result = Result(key, run(self._worker), varies=stage == "masks")
            except ImageError as error:
                row = {"image_id": name, "code": error.code, "message": str(error)}
                result = Result("" if error.retry else key, {"errors": [row]})
                self._to_retry |= {name} if error.retry else set()
            stored.add(name, result)
        for row in stored.rows(name, "errors"):
            if row["code"] == NOT_A_FILM:
                self._other_objects.append(row["message"])
                raise _ImageFailed
            where = {"path": record.path, "stage": "images" if stage == "files" else stage}
            self._errors.append(row | where | {"message": f"{record.path}: {row['message']}"})
            if row["code"] != TASK_FAILED:
                raise _ImageFailed
        return stored.version(name)


def _file_state(path: str) -> list[int]:
    """A file is read again only if it was touched. `ctime` shows that even after `cp -p`."""
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]

"""One shard's way through the stages. A stage runs for an image only if its key has changed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from pipeline.build.plan import Plan
from pipeline.errors import ImageError
from pipeline.fingerprint import digest, file_digest
from pipeline.imaging.radiograph import read_radiograph, unreadable
from pipeline.qc.stage import judge_image
from pipeline.sources.images_table import image_row
from pipeline.sources.listing import Record
from pipeline.sources.views import may_be_frontal
from pipeline.tables.schema import Row
from pipeline.tables.shards import Result
from pipeline.tasks.stage import measure_image

Rows = dict[str, list[Row]]


@dataclass(frozen=True)
class ShardReport:
    shard: str
    fingerprints: dict[str, str]
    images: list[Row]
    errors: list[Row]
    # These do not count against the error budget.
    annotation_errors: list[Row]
    segmented: int


class _ImageFailed(Exception):  # noqa: N818
    """The later stages have nothing to work on."""


class ShardRun:
    def __init__(self, plan: Plan, shard: str) -> None:
        self._plan, self._shard = plan, shard
        self._stored = {stage: store.open(shard) for stage, store in plan.stores.items()}
        self._images: list[Row] = []
        self._errors: list[Row] = []
        self._annotation_errors: list[Row] = []
        self._segmented = 0

    def run(self, after_each_image: Callable[[], None]) -> ShardReport:
        for record in self._plan.shards[self._shard]:
            try:
                self._run_image(record)
            except _ImageFailed:
                continue
            finally:
                after_each_image()
        fingerprints = {stage: stored.save() for stage, stored in self._stored.items()}
        return ShardReport(
            self._shard,
            fingerprints,
            self._images,
            self._errors,
            self._annotation_errors,
            self._segmented,
        )

    def _run_image(self, record: Record) -> None:
        plan, name = self._plan, record.image_id
        path = plan.source / record.path
        film = cache(partial(read_radiograph, path, plan.settings.images.max_pixels))

        def rows(stage: str, table: str) -> list[Row]:
            return self._stored[stage].rows(name, table)

        def describe() -> Rows:
            facts = {"image_id": name, "width": film().width, "height": film().height}
            digests = {"sha256": checksum, "pixel_digest": film().pixel_digest}
            return {"images": [facts | vars(film().header) | digests]}

        def segment() -> Rows:
            if not frontal:
                return {}
            found = plan.mask_stage.run(name, film())
            self._segmented += 1
            return found

        def measure() -> Rows:
            found = measure_image(image, rows("masks", "masks"), plan.tasks)
            return found | {"measurements": rows("masks", "measurements") + found["measurements"]}

        def judge() -> Rows:
            measured = rows("measurements", "measurements"), rows("measurements", "obstacles")
            return judge_image(image, *measured, plan.rules, plan.unavailable)

        self._checksum(record)
        checksum = rows("files", "files")[0]["sha256"]
        key = self._ensure("images", record, [checksum], describe)
        image = image_row(record, rows("images", "images")[0])
        self._images.append(image)
        if "annotations" in plan.stages:
            self._annotate(record, image)
        if image["modality"]:
            return
        frontal = may_be_frontal(image["stated_view"])
        stored_masks = plan.mask_stage.segmenter.stored_version(name)
        key = self._ensure("masks", record, [key, frontal, stored_masks], segment)
        key = self._ensure("measurements", record, [key], measure)
        self._ensure("findings", record, [key, image["stated_view"], image["age_years"]], judge)

    def _annotate(self, record: Record, image: Row) -> None:
        """A broken report or scene graph is an error of its own: the film goes on."""
        annotations, stored = self._plan.annotations, self._stored["annotations"]
        frame = [image[name] for name in ("width", "height", "original_width", "original_height")]
        key = digest(
            self._plan.fingerprints["annotations"], annotations.state(record, image), frame
        )
        if not stored.reuse(record.image_id, key):
            rows = annotations.run(record, image)
            stored.add(record.image_id, Result("" if rows["errors"] else key, rows))
        self._annotation_errors += stored.rows(record.image_id, "errors")

    def _checksum(self, record: Record) -> None:
        """A file is read again only if it was touched. `ctime` shows that even after `cp -p`."""
        path = self._plan.source / record.path

        def read() -> Rows:
            try:
                return {"files": [{"sha256": file_digest(path)}]}
            except OSError as error:
                raise unreadable(error) from None

        try:
            status = path.stat()
            state = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        except OSError:
            state = []
        self._ensure("files", record, [record.path, *state], read)

    def _ensure(
        self, stage: str, record: Record, inputs: list[object], run: Callable[[], Rows]
    ) -> str:
        key = digest(self._plan.fingerprints.get(stage), inputs)
        stored = self._stored.get(stage)
        if stored is None:
            return key
        if not stored.reuse(record.image_id, key):
            try:
                result = Result(key, run())
            except ImageError as error:
                row = {"image_id": record.image_id, "code": error.code, "message": str(error)}
                result = Result("" if error.retry else key, {"errors": [row]})
            stored.add(record.image_id, result)
        if "errors" in self._plan.stores[stage].tables:
            for row in stored.rows(record.image_id, "errors"):
                where = {"path": record.path, "stage": "images" if stage == "files" else stage}
                self._errors.append(row | where | {"message": f"{record.path}: {row['message']}"})
                raise _ImageFailed
        return key

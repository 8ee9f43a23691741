"""The stages of a build, in order. Each has its name, tables, fingerprint and function here."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from pipeline.common.fingerprint import code_digest, digest
from pipeline.common.steps import RunStep
from pipeline.engine.stage import Film, FilmStage, Rows, Setup, Stage, StoredStage
from pipeline.engine.workers.films import FilmFile, FilmJobs
from pipeline.engine.workers.pool import Worker
from pipeline.qc.header import rejected_by_header
from pipeline.qc.rules import RuleBook
from pipeline.qc.stage import judge_images
from pipeline.readings.readers import Readers
from pipeline.reports.stage import ReportFolders
from pipeline.settings import Settings
from pipeline.sources.views import may_be_frontal
from pipeline.tables.schema import FILE_FACTS, SCHEMAS, TEXT, Row
from pipeline.tables.shards import StageStore
from pipeline.tasks.stage import OBSTACLES, geometry_fingerprint

if TYPE_CHECKING:
    from pipeline.engine.plan import Plan
    from pipeline.engine.releasing import Outcome


def _schemas(*names: str) -> dict[str, pa.Schema]:
    return {name: SCHEMAS[name] for name in names}


def _file(film: Film, settings: Settings) -> FilmFile:
    return film.path, film.checksum, settings.images.max_pixels


class Files(FilmStage):
    name = "files"
    stored = {"files": pa.schema([("sha256", TEXT)])} | _schemas("errors")

    def fingerprint(self) -> None:
        """No code or setting changes a checksum."""

    def inputs(self, film: Film) -> list[object]:
        """A file is read again only if it was touched. `ctime` shows that even after `cp -p`."""
        try:
            status = os.stat(film.path)
        except OSError:
            return [film.record.path]
        return [film.record.path, status.st_size, status.st_mtime_ns, status.st_ctime_ns]

    def run(self, film: Film, worker: Worker) -> Rows:
        rows: Rows = worker.do(FilmJobs.checksum, film.path)
        return rows


class Images(FilmStage):
    name = "images"
    tables = ("images", "labels", "boxes", "attributes", "source_questions")
    stored = {"images": FILE_FACTS} | _schemas("errors")

    def fingerprint(self) -> str:
        code = code_digest("imaging/*.py", "engine/workers/films.py")
        return digest(code, self.setup.settings.images.max_pixels)

    def inputs(self, film: Film) -> list[object]:
        return [film.checksum]

    def run(self, film: Film, worker: Worker) -> Rows:
        rows: Rows = worker.do(FilmJobs.describe, film.image_id, _file(film, self.setup.settings))
        return rows


class Annotations(FilmStage):
    name = "annotations"
    tables = ("reports", "mentions", "region_boxes", "statements")
    stored = _schemas(*tables, "errors")
    errors_fail_the_film = False

    def fingerprint(self) -> str:
        return code_digest("reports/*.py", "reports/*.toml")

    def inputs(self, film: Film) -> list[object]:
        frame = ("width", "height", "original_width", "original_height")
        files = self.setup.annotations.state(film.record, film.image)
        return [files, [film.image[column] for column in frame]]

    def run(self, film: Film, worker: Worker) -> Rows:
        return self.setup.annotations.run(film.record, film.image)


class Masks(FilmStage):
    name = "masks"
    tables = ("masks",)
    # A landmark network also places marks, and the screen gives measurements.
    stored = _schemas("masks", "landmarks", "measurements", "errors")
    varies = True

    def fingerprint(self) -> str:
        return self.setup.mask_stage.fingerprint

    def applies_to(self, film: Film) -> bool:
        return not film.image["modality"]

    def inputs(self, film: Film) -> list[object]:
        stored_masks = self.setup.mask_stage.segmenter.stored_version(film.image_id)
        return [film.versions[Images.name], self._is_wanted(film), stored_masks]

    def run(self, film: Film, worker: Worker) -> Rows:
        if not self._is_wanted(film):
            return {}
        drawing = self.setup.mask_stage.segmenter.drawing(film.image_id)
        file = _file(film, self.setup.settings)
        rows: Rows = worker.do(FilmJobs.segment, film.image_id, file, drawing)
        film.was_segmented = True
        return rows | {"masks": [row | {"arithmetic": worker.arithmetic} for row in rows["masks"]]}

    def _is_wanted(self, film: Film) -> bool:
        is_frontal = may_be_frontal(film.image["stated_view"])
        return is_frontal and not rejected_by_header(film.image, self.setup.rules)


class Measurements(FilmStage):
    name = "measurements"
    tables = ("landmarks", "measurements")
    stored = _schemas(*tables) | {"obstacles": OBSTACLES} | _schemas("errors")

    def fingerprint(self) -> str:
        return digest(geometry_fingerprint(), self.setup.unavailable)

    def applies_to(self, film: Film) -> bool:
        return Masks.name in film.versions

    def inputs(self, film: Film) -> list[object]:
        shape = film.image["original_width"], film.image["original_height"]
        corrections = self.setup.readers.corrected_points(film.image)
        return [film.versions[Images.name], film.versions[Masks.name], shape, corrections]

    def run(self, film: Film, worker: Worker) -> Rows:
        masks, marks = film.rows(Masks.name, "masks"), film.rows(Masks.name, "landmarks")
        rows: Rows = {"landmarks": [], "measurements": []}
        if masks:
            setup, image = self.setup, film.image
            tasks, corrections = (
                [t.name for t in setup.tasks],
                setup.readers.corrected_points(image),
            )
            own = setup.settings.tasks_dir and str(setup.settings.tasks_dir.absolute())
            rows = worker.do(FilmJobs.measure, image, masks, marks, tasks, own, corrections)
        return rows | {table: film.rows(Masks.name, table) + rows[table] for table in self.tables}


class Findings(StoredStage):
    """Runs on a whole shard at once, so that a changed rule costs seconds."""

    name = "findings"
    tables = ("qc", "findings")
    stored = _schemas(*tables)

    def fingerprint(self) -> str:
        code = code_digest("qc/*.py", "tasks/*.py", "sources/views.py")
        return digest(code, self.setup.rules.model_dump(include={"image", "tasks"}))

    def applies_to(self, film: Film) -> bool:
        return Measurements.name in film.versions

    def inputs(self, film: Film) -> list[object]:
        stated = film.image["stated_view"], film.image["age_years"]
        verified = self.setup.readers.verified_keys(film.image_id)
        return [film.versions[Measurements.name], *stated, verified]

    def run(
        self, images: list[Row], measurements: pa.Table, obstacles: pa.Table
    ) -> dict[str, pa.Table]:
        setup, ids = self.setup, (image["image_id"] for image in images)
        verified = {name: keys for name in ids if (keys := setup.readers.verified_keys(name))}
        rules, unavailable = setup.rules, setup.unavailable
        return judge_images(images, measurements, obstacles, rules, unavailable, verified)


class Items(Stage):
    """Runs on the published tables. What it keeps is the release, with its own fingerprints."""

    name = "items"
    tables = ("comparisons", "sampling", "reviews", "items")

    @staticmethod
    def run(plan: "Plan", step: RunStep) -> "Outcome":
        # It imports this module, and much that a machine of a cluster never needs.
        from pipeline.engine.releasing import release_stage

        return release_stage(plan, step)


STAGES: tuple[type[Stage], ...] = (Files, Images, Annotations, Masks, Measurements, Findings, Items)
STAGE_OF_TABLE = {table: stage.name for stage in STAGES for table in stage.tables}


class Stages(Setup):
    """Those up to `last_stage`. It knows no list of films, so any machine can make its own."""

    def __init__(
        self,
        source: Path,
        out: Path,
        settings: Settings,
        rules: RuleBook,
        last_stage: str,
        report_folders: ReportFolders,
        readers: Readers | None = None,
    ) -> None:
        super().__init__(source, out, settings, rules, report_folders, readers)
        names = [stage.name for stage in STAGES]
        self.stages = names[: names.index(last_stage) + 1]
        stored = [stage(self) for stage in STAGES if issubclass(stage, StoredStage)]
        self.fingerprints = {each.name: own for each in stored if (own := each.fingerprint())}
        to_run = [stage for stage in stored if stage.name in self.stages]
        self.stores = {each.name: StageStore(self.work / each.name, each.stored) for each in to_run}
        self.film_stages = [stage for stage in to_run if isinstance(stage, FilmStage)]
        self.findings = next((stage for stage in to_run if isinstance(stage, Findings)), None)

    def key(self, stage: StoredStage, film: Film) -> str:
        """Under which the stage's rows for the film are kept."""
        return digest(self.fingerprints.get(stage.name), stage.inputs(film))

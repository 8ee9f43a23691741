"""What a stage is made of. The stages themselves are declared in `stages.py`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import pyarrow as pa

from pipeline.engine.workers.pool import Worker
from pipeline.qc.rules import RuleBook
from pipeline.readings.readers import Readers
from pipeline.reports.stage import AnnotationStage, ReportFolders
from pipeline.segmentation.stage import MaskStage
from pipeline.settings import Settings
from pipeline.sources.files import BUILD_MARKER
from pipeline.sources.images_table import image_row
from pipeline.sources.listing import Record
from pipeline.tables.schema import Row
from pipeline.tables.shards import StoredShard
from pipeline.tasks import all_tasks
from pipeline.tasks.own import use_own_tasks
from pipeline.tasks.stage import unavailable_tasks

# By table.
Rows = dict[str, list[Row]]


class Setup:
    """What the stages of one build share."""

    def __init__(
        self,
        source: Path,
        out: Path,
        settings: Settings,
        rules: RuleBook,
        report_folders: ReportFolders,
        readers: Readers | None = None,
    ) -> None:
        """A machine of a cluster is given `readers`, so that all work from the same verdicts."""
        use_own_tasks(settings.tasks_dir)
        self.readers = readers or Readers(out)
        self.source, self.out, self.settings, self.rules = source, out, settings, rules
        self.work = out / BUILD_MARKER
        self.report_folders = report_folders
        self.annotations = AnnotationStage(source, report_folders, settings.annotations)
        self.mask_stage = MaskStage(settings.segmenter)
        drawn = self.mask_stage.segmenter.structures
        self.unavailable = unavailable_tasks(drawn, settings.segmenter.kind)
        self.tasks = [task for name, task in all_tasks().items() if name not in self.unavailable]


class Film:
    """One image, and what the stages that it has passed found."""

    def __init__(self, source: Path, record: Record, stored: Mapping[str, StoredShard]) -> None:
        self.record, self.image_id = record, record.image_id
        self.path = os.path.join(source, record.path)
        # By stage. A version changes whenever the stage's rows for this film do.
        self.versions: dict[str, str] = {}
        self.was_segmented = False
        self._stored = stored

    def rows(self, stage: str, table: str) -> list[Row]:
        return self._stored[stage].rows(self.image_id, table)

    @cached_property
    def checksum(self) -> str:
        return str(self.rows("files", "files")[0]["sha256"])

    @cached_property
    def image(self) -> Row:
        """Its row of `images`."""
        return image_row(self.record, self.rows("images", "images")[0])


class Stage(ABC):
    name: ClassVar[str]
    # The tables that users open, and `--until` names.
    tables: ClassVar[tuple[str, ...]] = ()

    def __init__(self, setup: Setup) -> None:
        self.setup = setup


class StoredStage(Stage):
    """Its rows for a film are kept, until its fingerprint or its inputs for that film change."""

    stored: ClassVar[dict[str, pa.Schema]]

    @abstractmethod
    def fingerprint(self) -> str | None:
        """Of the code and the settings that shape its rows."""

    @abstractmethod
    def inputs(self, film: Film) -> list[object]:
        """Whatever else this film's rows depend on."""

    def applies_to(self, film: Film) -> bool:
        return True


class FilmStage(StoredStage):
    """Runs on one film at a time."""

    # Another processor may round its rows differently, so later stages rest on the rows themselves.
    varies: ClassVar[bool] = False
    # If not, a film with errors goes on, and does not count against the error budget.
    errors_fail_the_film: ClassVar[bool] = True

    @abstractmethod
    def run(self, film: Film, worker: Worker) -> Rows:
        """Raises `ImageError` if the film is at fault."""

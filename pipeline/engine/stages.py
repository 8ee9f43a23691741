"""The stages that run image by image: what they need, their fingerprints and their stores."""

from pathlib import Path

import pyarrow as pa

from pipeline.common.fingerprint import code_digest, digest
from pipeline.qc.rules import RuleBook
from pipeline.reports.stage import AnnotationStage, ReportFolders
from pipeline.segmentation.stage import MaskStage
from pipeline.settings import Settings
from pipeline.sources.files import BUILD_MARKER
from pipeline.tables.schema import FILE_FACTS, SCHEMAS, TEXT
from pipeline.tables.shards import StageStore
from pipeline.tasks import all_tasks
from pipeline.tasks.stage import OBSTACLES, geometry_fingerprint, unavailable_tasks

STAGES = ("files", "images", "annotations", "masks", "measurements", "findings", "items")
STAGE_OF_TABLE = {
    "images": "images",
    "labels": "images",
    "boxes": "images",
    "attributes": "images",
    "source_questions": "images",
    "reports": "annotations",
    "mentions": "annotations",
    "region_boxes": "annotations",
    "statements": "annotations",
    "masks": "masks",
    "landmarks": "measurements",
    "measurements": "measurements",
    "qc": "findings",
    "findings": "findings",
    "comparisons": "items",
    "sampling": "items",
    "reviews": "items",
    "items": "items",
}
STORED_TABLES = {
    "files": {"files": pa.schema([("sha256", TEXT)]), "errors": SCHEMAS["errors"]},
    "images": {"images": FILE_FACTS, "errors": SCHEMAS["errors"]},
    "annotations": {
        name: SCHEMAS[name]
        for name in ("reports", "mentions", "region_boxes", "statements", "errors")
    },
    "masks": {name: SCHEMAS[name] for name in ("masks", "landmarks", "measurements", "errors")},
    "measurements": {name: SCHEMAS[name] for name in ("landmarks", "measurements")}
    | {"obstacles": OBSTACLES, "errors": SCHEMAS["errors"]},
    "findings": {name: SCHEMAS[name] for name in ("qc", "findings")},
}


class Stages:
    """It knows no list of films, so a machine of a cluster can make its own."""

    def __init__(
        self,
        source: Path,
        out: Path,
        settings: Settings,
        rules: RuleBook,
        last_stage: str,
        report_folders: ReportFolders,
    ) -> None:
        self.source, self.out, self.settings, self.rules = source, out, settings, rules
        self.stages = STAGES[: STAGES.index(last_stage) + 1]
        self.report_folders = report_folders
        self.annotations = AnnotationStage(source, report_folders, settings.annotations)
        self.mask_stage = MaskStage(settings.segmenter)

        drawn = self.mask_stage.segmenter.structures
        self.unavailable = unavailable_tasks(drawn, settings.segmenter.kind)
        self.tasks = [task for name, task in all_tasks().items() if name not in self.unavailable]
        judging_code = code_digest("qc/*.py", "tasks/*.py", "sources/views.py")
        self.fingerprints = {
            "images": digest(
                code_digest("imaging/*.py", "engine/workers/films.py"), settings.images.max_pixels
            ),
            "annotations": code_digest("reports/*.py", "reports/*.toml"),
            "masks": self.mask_stage.fingerprint,
            "measurements": digest(geometry_fingerprint(), self.unavailable),
            "findings": digest(judging_code, self.rules.model_dump(include={"image", "tasks"})),
        }

        self.work = self.out / BUILD_MARKER
        self.stores = {
            stage: StageStore(self.work / stage, tables)
            for stage, tables in STORED_TABLES.items()
            if stage in self.stages
        }

"""The stages that run image by image: what they need, their fingerprints and their stores."""

from pathlib import Path

import pyarrow as pa

from pipeline.fingerprint import code_digest, digest
from pipeline.qc.rules import RuleBook
from pipeline.reports.stage import AnnotationStage, ReportFolders
from pipeline.segmentation.stage import MaskStage
from pipeline.segmentation.structures import available_structures
from pipeline.settings import Settings
from pipeline.sources.files import BUILD_MARKER
from pipeline.tables.schema import FILE_FACTS, IMAGE_ID, SCHEMAS, TASK, TEXT
from pipeline.tables.shards import StageStore
from pipeline.tasks import all_tasks
from pipeline.tasks.stage import geometry_fingerprint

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
    | {"obstacles": pa.schema([IMAGE_ID, TASK, ("reason", TEXT)]), "errors": SCHEMAS["errors"]},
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

        available = available_structures(self.mask_stage.segmenter.structures)
        self.unavailable = {
            name: f"the {settings.segmenter.kind} segmenter has no {_listed(missing)}"
            for name, task in all_tasks().items()
            if (missing := [needed for needed in task.structures if needed not in available])
        }
        self.tasks = [task for name, task in all_tasks().items() if name not in self.unavailable]
        judging_code = code_digest("qc/*.py", "tasks/*.py", "sources/views.py")
        self.fingerprints = {
            "images": digest(
                code_digest("imaging/*.py", "workers/films.py"), settings.images.max_pixels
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


def _listed(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")

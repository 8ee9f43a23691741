"""Everything that a build settles before it opens an image."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from pipeline.errors import UsageError
from pipeline.fingerprint import code_digest, digest
from pipeline.qc.rules import load_rules
from pipeline.questions import all_suites
from pipeline.reports.stage import AnnotationStage
from pipeline.segmentation.backends import open_segmenter
from pipeline.segmentation.stage import MaskStage
from pipeline.segmentation.structures import available_structures
from pipeline.settings import Settings
from pipeline.sources.files import BUILD_MARKER
from pipeline.sources.listing import Record
from pipeline.sources.recognise import list_source
from pipeline.tables.schema import FILE_FACTS, IMAGE_ID, SCHEMAS, TASK, TEXT
from pipeline.tables.shards import StageStore, assign_shards
from pipeline.tasks import all_tasks
from pipeline.tasks.stage import geometry_fingerprint
from pipeline.toml_files import suggestion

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
    "masks": {name: SCHEMAS[name] for name in ("masks", "measurements", "errors")},
    "measurements": {name: SCHEMAS[name] for name in ("landmarks", "measurements")}
    | {"obstacles": pa.schema([IMAGE_ID, TASK, ("reason", TEXT)])},
    "findings": {name: SCHEMAS[name] for name in ("qc", "findings")},
}


class Plan:
    def __init__(
        self,
        source: Path,
        out: Path,
        settings: Settings,
        config: Path | None,
        until: str | None,
        suites: Sequence[str],
    ) -> None:
        self.source, self.out, self.settings = source.resolve(), out.resolve(), settings
        _check_arguments(self.source, self.out, until, suites)
        last_stage = STAGE_OF_TABLE[until or "items"]
        self.stages = STAGES[: STAGES.index(last_stage) + 1]
        self.suites = [
            suite for name, suite in all_suites().items() if not suites or name in suites
        ]
        self.rules = load_rules(settings, config)
        self.listing = list_source(self.source, settings.images, settings.segmenter.path)
        self.annotations = AnnotationStage(self.source, settings.annotations)
        self.mask_stage = MaskStage(open_segmenter(settings.segmenter))

        available = available_structures(self.mask_stage.segmenter.structures)
        self.unavailable = {
            name: f"the {settings.segmenter.kind} segmenter has no {_listed(missing)}"
            for name, task in all_tasks().items()
            if (missing := [needed for needed in task.structures if needed not in available])
        }
        self.tasks = [task for name, task in all_tasks().items() if name not in self.unavailable]
        judging_code = code_digest("qc/*.py", "tasks/*.py", "sources/views.py")
        self.fingerprints = {
            "images": digest(code_digest("imaging/*.py"), settings.images.max_pixels),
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
        shards: dict[str, list[Record]] = defaultdict(list)
        records = self.listing.records
        for record, shard in zip(
            records, assign_shards([r.image_id for r in records]), strict=True
        ):
            shards[shard].append(record)
        self.shards = dict(sorted(shards.items()))


def _check_arguments(source: Path, out: Path, until: str | None, suites: Sequence[str]) -> None:
    if until is not None and until not in STAGE_OF_TABLE:
        raise UsageError(f"'{until}' is not a stage. {suggestion(until, STAGE_OF_TABLE)}")
    for name in sorted(set(suites) - set(all_suites())):
        raise UsageError(f"'{name}' is not a suite. {suggestion(name, all_suites())}")
    if out == source:
        raise UsageError(f"{out} is the source itself. Give --out a folder of its own.")
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. Give --out a folder.")


def _listed(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")

"""Everything that a build settles before it opens an image."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pipeline.common.errors import UsageError
from pipeline.common.toml_files import suggestion
from pipeline.engine.stages import STAGE_OF_TABLE, Stages
from pipeline.qc.rules import load_rules
from pipeline.questions import all_suites
from pipeline.reports.stage import ReportFolders
from pipeline.segmentation.backends.stored import refuse_shared_masks
from pipeline.settings import Settings
from pipeline.sources.listing import Record
from pipeline.sources.recognise import common_folder, list_source
from pipeline.tables.shards import assign_shards


class Plan(Stages):
    def __init__(
        self,
        source: Path | Sequence[Path],
        out: Path,
        settings: Settings,
        config: Path | None,
        until: str | None,
        suites: Sequence[str],
    ) -> None:
        given = [source] if isinstance(source, Path) else source
        sources, out = sorted({folder.resolve() for folder in given}), out.resolve()
        _check_arguments(sources, out, until, suites)
        self.suites = [
            suite for name, suite in all_suites().items() if not suites or name in suites
        ]
        rules = load_rules(settings, config)
        self.listing = list_source(sources, settings.images, settings.segmenter.path)
        folders: ReportFolders = {
            name: part.report_folders for name, part in self.listing.parts.items()
        } or {None: self.listing.report_folders}
        last_stage = STAGE_OF_TABLE[until or "items"]
        super().__init__(common_folder(sources), out, settings, rules, last_stage, folders)
        shards: dict[str, list[Record]] = defaultdict(list)
        records = self.listing.records
        ids = [record.image_id for record in records]
        refuse_shared_masks(self.mask_stage.segmenter, ids)
        for record, shard in zip(records, assign_shards(ids), strict=True):
            shards[shard].append(record)
        self.shards = dict(sorted(shards.items()))


def _check_arguments(
    sources: list[Path], out: Path, until: str | None, suites: Sequence[str]
) -> None:
    if until is not None and until not in STAGE_OF_TABLE:
        raise UsageError(f"'{until}' is not a stage. {suggestion(until, STAGE_OF_TABLE)}")
    for name in sorted(set(suites) - set(all_suites())):
        raise UsageError(f"'{name}' is not a suite. {suggestion(name, all_suites())}")
    if out in sources:
        raise UsageError(f"{out} is the source itself. Give --out a folder of its own.")
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. Give --out a folder.")

"""The stage that reads each film's report and scene graph."""

import json
from collections import ChainMap
from itertools import chain
from pathlib import Path

from pipeline.common.errors import CxrforgeError
from pipeline.common.text_files import decoded
from pipeline.reports.archive import StoredFile, find_files
from pipeline.reports.comparisons import read_comparisons
from pipeline.reports.mentions import read_mentions
from pipeline.reports.scene_graph import box_rows, read_relations, region_boxes
from pipeline.settings import AnnotationSettings
from pipeline.sources.files import ending
from pipeline.sources.listing import Record
from pipeline.tables.schema import Row

GRAPH_ENDING = "_SceneGraph.json"
KINDS = {
    "imagenome": (GRAPH_ENDING, "scene graphs"),
    "reports": (".txt", "reports like s50000001.txt"),
}
# By collection, so that one's `s1.txt` is not taken for another's. None for a single one.
ReportFolders = dict[str | None, list[Path]]
Rows = dict[str, list[Row]]


class AnnotationStage:
    def __init__(self, source: Path, folders: ReportFolders, settings: AnnotationSettings) -> None:
        self._source = source
        inside = {folder: find_files(folder) for folder in set(chain(*folders.values()))}
        named: dict[str, StoredFile] = {}
        for key, (name_ending, what) in KINDS.items():
            if place := getattr(settings, key):
                found = find_files(place)
                if not any(name.endswith(name_ending) for name in found):
                    raise CxrforgeError(
                        f"{place} holds no {what}. Set annotations.{key} to their folder or zip "
                        "file, and check that its disk is mounted."
                    )
                named |= found
        self._files = {
            name: ChainMap(named, *(inside[folder] for folder in own))
            for name, own in folders.items()
        }
        self._gold_set = {
            word
            for files in self._files.values()
            if (avoid := files.get("images_to_avoid.csv"))
            for word in decoded(avoid.read()).replace(",", " ").split()
        }

    def describes(self, record: Record) -> bool:
        """Whether the film has a report or a scene graph, as far as its tables tell."""
        report = record.report or self._report_file(record, {"study_id": ""})
        return bool(report or self._graph_file(record))

    def state(self, record: Record, image: Row) -> list[object]:
        """Changes whenever `run` could give other rows."""
        files = self._report_file(record, image), self._graph_file(record)
        return [record.report, self._is_gold(record), *(f and f.state() for f in files)]

    def run(self, record: Record, image: Row) -> Rows:
        rows: Rows = {
            "reports": [],
            "mentions": [],
            "region_boxes": [],
            "statements": [],
            "errors": [],
        }
        text = record.report
        if text is None and (file := self._report_file(record, image)):
            try:
                text = _report_text(file.read())
            except (OSError, ValueError) as error:
                rows["errors"].append(self._error(file, "broken_report", error))
        if text:
            rows["reports"].append({"text": text})
            rows["mentions"] = [mention._asdict() for mention in read_mentions(text)]
            rows["statements"] += [row | {"basis": "report"} for row in read_comparisons(text)]
        if file := self._graph_file(record):
            try:
                graph = json.loads(decoded(file.read()))
                boxes = region_boxes(graph, image)
                relations = read_relations(graph, boxes)
            except (
                OSError,
                ValueError,
                KeyError,
                TypeError,
                AttributeError,
                RecursionError,
            ) as error:
                rows["errors"].append(self._error(file, "broken_scene_graph", error))
            else:
                gold = {"discard": "the film is in ImaGenome's gold set"}
                extra = {"basis": "imagenome"} | (gold if self._is_gold(record) else {})
                rows["region_boxes"] = box_rows(boxes)
                rows["statements"] += [row | extra for row in relations]
        owner = {"image_id": record.image_id}
        return {table: [owner | row for row in found] for table, found in rows.items()}

    def _is_gold(self, record: Record) -> bool:
        return record.image_id.removeprefix(f"{record.source}/") in self._gold_set

    def _report_file(self, record: Record, image: Row) -> StoredFile | None:
        if record.report_file:
            return StoredFile(str(self._source / record.report_file))
        study = record.study_id or image["study_id"].removeprefix(f"{record.source}/")
        return self._files[record.source].get(f"s{study.removeprefix('s')}.txt")

    def _graph_file(self, record: Record) -> StoredFile | None:
        return self._files[record.source].get(ending(record.path, 1) + GRAPH_ENDING)

    def _error(self, file: StoredFile, code: str, error: Exception) -> Row:
        path = str(file).removeprefix(f"{self._source}/")
        cause = (
            f"it lacks {error}"
            if isinstance(error, KeyError)
            else getattr(error, "strerror", error)
        )
        message = f"{path} cannot be read ({cause}). Fetch it again; the film is used without it."
        return {"path": path, "stage": "annotations", "code": code, "message": message}


def _report_text(content: bytes) -> str:
    text = decoded(content)
    if not text.strip():
        raise ValueError("it is empty")
    if (
        sum(not (letter.isprintable() or letter.isspace()) or letter == "\ufffd" for letter in text)
        > len(text) / 100
    ):
        raise ValueError("it is not text")
    return text

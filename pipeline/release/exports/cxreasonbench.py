"""CXReasonBench's own folder layout, for its published evaluation scripts."""

import itertools
import json
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from string import ascii_lowercase

import cv2
import numpy as np

from pipeline.common.errors import UsageError
from pipeline.release.exports import Format, Request
from pipeline.release.exports.images import ExportedImages, plain_name
from pipeline.tables.schema import Row
from pipeline.tasks import built_in_tasks

MIMIC_PATH = re.compile(r"(?:^|/)(p\d\d/p\d+/s\d+/[^/.]+)[^/]*$")
RANGE = re.compile(
    r"(?P<side>\w+: |)(?P<first>[\d.]+) (?:to (?P<last>[\d.]+)|or (?P<open>less|more))"
)
PATH_1_STAGES = ("init", "stage1", "stage2", "stage3", "stage4")
# The original's folder names, where they differ from our overlays'.
PARTS = {
    "thoracic_width": "thoracic_width_heart",
    "upper_mediastinum": "mediastinum",
    "upper_chest_width": "thoracic_width_mw",
    "spinal_midline": "midline",
    "heart_to_trachea": "borderline",
    "both_lungs": "lung_both",
    "right_hemidiaphragm": "diaphragm_right",
    "right_ribs": "right_posterior_rib",
    "midclavicular_line": "midclavicularline",
    "both_clavicles": "clavicle_both",
    "both_scapulae": "scapular_both",
}


def _write(request: Request, folder: Path) -> list[str]:
    release, files = request.release, _Files(request, folder)
    stages, ids = defaultdict(list), defaultdict(set)
    others = set()
    for item in release.items:
        if item["suite"] == "cxreasonbench" and item["task"] not in built_in_tasks():
            others.add(item["task"])
        elif item["suite"] == "cxreasonbench":
            stages[item["case_id"], item["path"], item["stage"]].append(item)
            ids[item["task"]].add(plain_name(item["image_id"]))
    if not stages:
        raise UsageError(
            f"{release.folder} has no cxreasonbench items of the original's twelve tasks. "
            "Use another format."
        )
    for rounds in stages.values():
        rounds.sort(key=lambda item: item["turn"])
        first = rounds[0]
        stage = "init" if first["stage"] == "init" else f"stage{float(first['stage']):g}"
        place = (
            "qa",
            first["task"],
            plain_name(first["path"]),
            stage,
            plain_name(first["variant"] or "basic"),
        )
        _write_json(
            folder.joinpath(*place, f"{plain_name(first['image_id'])}.json"), _entry(rounds, files)
        )
    files.write_pictures()
    # The scripts stop with a KeyError unless every task is listed and has its folders.
    _write_json(folder / "dx_by_dicoms.json", {t: sorted(ids.get(t, ())) for t in built_in_tasks()})
    for task, stage in itertools.product(built_in_tasks().keys() - ids.keys(), PATH_1_STAGES):
        (folder / "qa" / task / "path1" / stage).mkdir(parents=True, exist_ok=True)
    request.write_card(folder)
    return [
        f"{request.out}: {sum(map(len, ids.values())):,} cases of {len(ids)} tasks",
        f"The scripts' folder of MIMIC-CXR images is {files.film_folder}",
        *(
            f"{name} is left out: the scripts know only their twelve tasks."
            for name in sorted(others)
        ),
        *files.images.notes(),
    ]


def _entry(rounds: list[Row], files: "_Files") -> Row:
    first = rounds[0]
    guided, stage = first["path"] == "path2", first["stage"]
    questions = [f"{item['question']} Options: {_lettered(item)}" for item in rounds]
    answers = [_lettered(item, item["answer"]) for item in rounds]
    if stage == "1" or (stage == "2" and not guided):
        entry: Row = {"question": questions, "answer": answers}
    else:
        entry = {"question": questions[0], "answer": answers[0]}
    match guided, stage:
        case False, "init":
            entry["img_path"] = [files.film(first)]
        case False, "2":
            entry["img_path"] = [files.markings(item) for item in rounds]
        case False, "3":
            entry["option"] = _lettered(first)
        case True, "1":
            entry["img_path"] = files.markings(first)
        case True, "2":
            entry["img_path"] = [files.landmarks(first)]
    return entry


def _lettered(item: Row, only: list[str] | None = None) -> str:
    options = [
        (_bracketed(text, item["task"]), only is None or letter.upper() in only)
        for letter, text in zip(ascii_lowercase, item["options"], strict=False)
    ]
    # Older releases have one series of ranges for both scapulae.
    if item["task"] == "projection" and options[0][0].startswith("["):
        options = [
            (f"{side}: {text}", kept) for side in ("Right", "Left") for text, kept in options
        ]
    return ", ".join(
        f"({letter}) {text}"
        for letter, (text, kept) in zip(ascii_lowercase, options, strict=False)
        if kept
    )


def _bracketed(option: str, task: str) -> str:
    """The original's metric reads two bounds from `[low - high]`, so open ends are closed."""
    match = RANGE.fullmatch(option)
    if match is None:
        return option
    first, last = match["first"], match["last"]
    decimals = len(first.partition(".")[2])
    if match["open"] == "less":
        first, last = f"{0:.{decimals}f}", first
    last = last or f"{built_in_tasks()[task].highest_threshold:.{decimals}f}"
    return f"{match['side']}[{first} - {last}]"


class _Files:
    def __init__(self, request: Request, folder: Path) -> None:
        self.images, self._request, self._folder = ExportedImages(request), request, folder
        self.film_folder = request.out / "files"
        self._pictures: dict[Path, str] = {}
        # The scripts take one folder of films, and those without their text are not in the source.
        self._gathers_films = any(
            item["stage"] == "init" and item["images"][0] in request.release.pictures
            for item in request.release.items
        )

    def film(self, item: Row) -> str:
        (path,) = item["images"]
        release = self._request.release
        mimic = MIMIC_PATH.search(release.film_of(path)["path"])
        name = f"{mimic[1]}.jpg" if mimic else self.images.name(path)
        if path in release.pictures:
            # Other tasks show the same film with its text.
            name = f"without_text/{name}"
        if self.images.is_copied(path):
            self.images.copy(path, self._folder / "files" / name)
            return name
        film = self.images.in_place(path)
        if self._gathers_films:
            link = (self._folder / "files" / name).with_suffix(film.suffix.lower())
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.is_symlink():
                link.symlink_to(film)
            return link.relative_to(self._folder / "files").as_posix()
        if mimic and path.endswith(".jpg"):
            self.film_folder = release.source / path[: mimic.start(1)]
            return name
        self.film_folder = release.source
        return film.relative_to(release.source).as_posix()

    def markings(self, item: Row) -> list[str]:
        names = [
            f"/{item['task']}/{self._part(path)}/{plain_name(item['image_id'])}.png"
            for path in item["images"]
        ]
        for path, name in zip(item["images"], names, strict=True):
            self._pictures[self._folder / f"segmask_bodypart{name}"] = path
        return names

    def landmarks(self, item: Row) -> str:
        name = f"/{item['task']}/{plain_name(item['image_id'])}.png"
        self._pictures[self._folder / f"pnt_on_cxr{name}"] = item["images"][0]
        return name

    def _part(self, path: str) -> str:
        name = self._request.release.pictures[path]["name"]
        return PARTS.get(name) or plain_name(name)

    def write_pictures(self) -> None:
        def convert(target: Path) -> None:
            content = np.frombuffer(self.images.content(self._pictures[target]), np.uint8)
            picture = np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR))
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(cv2.imencode(".png", picture)[1].tobytes())

        with ThreadPoolExecutor() as pool:
            list(pool.map(convert, self._pictures))


def _write_json(path: Path, value: Row) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


CXREASONBENCH = Format("cxreasonbench", _write)

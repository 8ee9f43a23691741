"""The release's cases on the page: the queue for review, and the list for the look-up."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import chain, zip_longest

from pipeline.audit import words
from pipeline.audit.built import Built
from pipeline.audit.grounds import Ground, grounds
from pipeline.audit.report.pictures import THREADS, Pictures
from pipeline.common.fingerprint import stable_fraction
from pipeline.evaluation.exam import shown_size
from pipeline.evaluation.prompts import prompt
from pipeline.qc.tokens import tokens
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row

QUEUED_CASES, MOST_LISTED_CASES = 120, 3000
# A verdict is on a task and a film, which two forms of one question may share.
Key = tuple[str, str]


class Cases:
    def __init__(self, built: Built, reviews: list[Row]) -> None:
        self._release = release = built.release
        self._items: dict[str, list[Row]] = defaultdict(list)
        for item in release.items if release else []:
            self._items[item["case_id"]].append(item)
        is_current = release is not None and release.version == built.record["release"]
        self._queue = self._sample(reviews) if is_current else {}
        queued = list(chain.from_iterable(self._queue.values()))
        rest = sorted(self._items, key=lambda name: self._items[name][0]["split"] == "train")
        self._listed = list(dict.fromkeys([*queued, *rest]))[:MOST_LISTED_CASES]
        self.unlisted = len(self._items) - len(self._listed)
        self.queued_films = set(self._films(queued))
        self.listed_films = self._films(self._listed)

    def queue(self, built: Built, pictures: Pictures) -> list[Row]:
        """The cases for review, each with its whole conversation."""
        if not (release := self._release):
            return []
        named = tokens(built.tables, self._queue)
        asked = [item for case_id in chain(*self._queue.values()) for item in self._items[case_id]]
        with ThreadPoolExecutor(THREADS) as pool:
            shown = pool.map(lambda item: _turn(release, item, pictures), asked)
            turns = {turn["item_id"]: turn for turn in shown}
        queue = []
        for key, case_ids in self._queue.items():
            cases = [self._case(built, release, case_id) for case_id in case_ids]
            items = [item for case_id in case_ids for item in self._items[case_id]]
            behind = {(g["title"], *g["lines"]): g for case in cases for g in case["grounds"]}
            queue.append(
                cases[0]
                | {
                    "token": named[key],
                    "claims": [claim for case in cases for claim in case["claims"]],
                    "grounds": list(behind.values()),
                    "turns": [turns[item["item_id"]] for item in items],
                }
            )
        return queue

    def listing(self, built: Built) -> list[Row]:
        release = self._release
        return [self._case(built, release, case_id) for case_id in self._listed] if release else []

    def _sample(self, reviews: list[Row]) -> dict[Key, list[str]]:
        """At random and evenly across tasks, from the cases with no person's standing verdict."""
        judged = {(r["task"], r["image_id"]) for r in reviews if r["outcome"]}
        cases: dict[Key, list[str]] = defaultdict(list)
        for case_id, (first, *_) in self._items.items():
            if first["split"] != "train":
                cases[first["task"], first["image_id"]].append(case_id)
        by_task = defaultdict(list)
        for key in sorted(cases.keys() - judged, key=lambda key: stable_fraction("review", key)):
            by_task[self._items[cases[key][0]][0]["suite"] != "cxreasonbench", key[0]].append(key)
        turns = zip_longest(*(by_task[task] for task in sorted(by_task)))
        chosen = list(filter(None, chain.from_iterable(turns)))[:QUEUED_CASES]
        return {key: cases[key] for key in chosen}

    def _films(self, case_ids: Iterable[str]) -> list[str]:
        names = []
        for item in chain.from_iterable(self._items[case_id] for case_id in case_ids):
            assert self._release
            names.append(item["image_id"])
            names += [self._release.film_of(path)["image_id"] for path in item["images"]]
        return list(dict.fromkeys(names))

    def _case(self, built: Built, release: StoredRelease, case_id: str) -> Row:
        items = self._items[case_id]
        first = items[0]
        behind = grounds(built, first["task"], first["image_id"], items, release.manifest["rules"])
        # The later turns of the other suites only lead up to the first one's key, or repeat it.
        claimed = items if first["suite"] == "xpcr" or first["path"] == "staged" else items[:1]
        return {column: first[column] for column in ("case_id", "task", "image_id")} | {
            "name": f"{words.title(first['suite'])}, {words.title(first['task'])}",
            "claims": [{"question": item["question"], "key": _key(item)} for item in claimed],
            "grounds": list(map(ground_data, behind)),
        }


def ground_data(ground: Ground) -> Row:
    """Without the report's own words, which may not be passed on."""
    return {name: value for name, value in asdict(ground).items() if name != "quote"}


def _key(item: Row) -> str:
    keyed = [f"({letter}) {item['options'][ord(letter) - ord('A')]}" for letter in item["answer"]]
    boxes = [f"A box {words.box_text(box)}" for box in item["answer_boxes"]]
    return "; ".join(keyed or boxes) or "No box"


def _turn(release: StoredRelease, item: Row, pictures: Pictures) -> Row:
    stage = "diagnosis" if item["stage"] == "init" else item["stage"] and f"stage {item['stage']}"
    return {
        "item_id": item["item_id"],
        "place": words.capitalised(
            ", ".join(filter(None, [words.title(item["path"] or ""), stage]))
        ),
        "prompt": prompt(item | shown_size(item, release)),
        "key": _key(item),
        "images": [
            {"film": release.films[path]["image_id"]}
            if path in release.films
            else {"picture": pictures.overlay(release, path)}
            for path in item["images"]
        ],
    }

"""The cases that the page offers for review, each with its whole conversation."""

import json
from collections import defaultdict
from itertools import chain, zip_longest

from pipeline.audit import reasons
from pipeline.audit.built import Built
from pipeline.audit.report.films import Gallery
from pipeline.common.fingerprint import stable_fraction
from pipeline.evaluation.exam import shown_size
from pipeline.evaluation.prompts import prompt
from pipeline.release.reviews import tokens
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row

CASES = 120


def review_cases(built: Built, gallery: Gallery) -> list[Row]:
    """A random sample that is even across tasks, of the cases with no standing verdict."""
    release = built.release
    if release is None or release.version != built.record["release"]:
        return []
    cases: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for item in release.items:
        cases[item["task"], item["image_id"]].append(item)
    judged = {
        (r["task"], r["image_id"])
        for r in built.tables.read("reviews").to_pylist()
        if not r["lapsed"]
    }
    by_task = defaultdict(list)
    for key in sorted(cases.keys() - judged, key=lambda key: stable_fraction("review", key)):
        by_task[cases[key][0]["suite"] != "cxreasonbench", key[0]].append(key)
    turns = zip_longest(*(by_task[task] for task in sorted(by_task)))
    chosen = list(filter(None, chain.from_iterable(turns)))[:CASES]
    named = tokens(built.tables, chosen)
    return [_case(built, release, cases[key], gallery) | {"token": named[key]} for key in chosen]


def _case(built: Built, release: StoredRelease, items: list[Row], gallery: Gallery) -> Row:
    first = items[0]
    measured = built.rules["change"]["measures"].get(first["task"], first)["task"]
    if first["suite"] == "xpcr" and first["basis"] == "measurement":
        measured = next(
            (
                r["task"]
                for r in json.loads(first["evidence"])
                if r["abnormal"] and r["task"] != "inclusion"
            ),
            "cardiomegaly",
        )
    is_measured = measured in built.rules["tasks"]
    shown = [
        release.films[p]["image_id"] for item in items for p in item["images"] if p in release.films
    ]
    box = json.loads(first["details"] or "{}").get("box")
    return {
        **{column: first[column] for column in ("case_id", "suite", "task", "image_id")},
        "measured": measured if is_measured else None,
        "thresholds": reasons.thresholds(built.rules, measured) if is_measured else "",
        "films": list(dict.fromkeys(shown)) or [first["image_id"]],
        "boxes": first["answer_boxes"] or [box] * bool(box),
        "turns": [_turn(release, item, gallery) for item in items],
    }


def _turn(release: StoredRelease, item: Row, gallery: Gallery) -> Row:
    keyed = [f"({letter}) {item['options'][ord(letter) - ord('A')]}" for letter in item["answer"]]
    return {
        "path": item["path"] or "",
        "stage": item["stage"] or "",
        "question": item["question"],
        "prompt": prompt(item | shown_size(item, release)),
        "key": ", ".join(keyed) or str(item["answer_boxes"] or "none"),
        "images": [
            {"film": release.films[path]["image_id"]}
            if path in release.films
            else {
                "picture": gallery.overlay(release, path),
                "full": f"../releases/{release.version}/{path}",
            }
            for path in item["images"]
        ],
    }

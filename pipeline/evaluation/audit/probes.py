"""Each case's opening question again, with its film blanked, swapped or partly hidden."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pipeline.common.errors import UsageError
from pipeline.common.fingerprint import stable_fraction
from pipeline.evaluation.audit.regions import GRID, equal_region_elsewhere, hidden, key_region
from pipeline.evaluation.exam import Exam
from pipeline.evaluation.protocol import BRANCHING_SUITE
from pipeline.imaging.arrays import Mask
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row

# In the other tasks the question or the threshold goes with the view, so a swap must keep it.
ASKS_THE_VIEW = "projection"


def with_probes(exam: Exam, release: StoredRelease, seed: int) -> tuple[Exam, list[Row]]:
    """A probe is an item with a case of its own, and the exam gains the images that it names."""
    openings = list(filter(is_opening, exam.items))
    if not openings:
        raise UsageError(f"--audit needs {BRANCHING_SUITE} cases, and this run has none.")
    cases, donors = defaultdict(list), defaultdict(list)
    for item in exam.items:
        cases[item["case_id"]].append(item)
    splits = {item["split"] for item in openings}
    for item in release.items:
        if is_opening(item) and item["split"] in splits:
            donors[_donor_group(item, release)].append(item)
    probes, covered = [], {}
    for item in openings:
        path = item["images"][0]
        for condition, donor in _swaps(item, donors[_donor_group(item, release)], seed):
            expected = [chr(65 + item["options"].index(_key(donor)))]
            probes.append(_probe(item, condition, donor["images"][0], expected))
        for condition, region in _regions(release, cases[item["case_id"]], item, seed):
            name = f"audit:{item['case_id']}/{condition}"
            covered[name] = (path, region)
            probes.append(_probe(item, condition, name, []))

    def image(name: str) -> bytes:
        if name not in covered:
            return exam.image(name)
        path, region = covered[name]
        return hidden(exam.image(path), region)

    return replace(exam, image=image), probes


def is_opening(item: Row) -> bool:
    return (item["suite"], item["path"], item["stage"]) == (BRANCHING_SUITE, "path1", "init")


def _probe(item: Row, condition: str, image: str, expected: list[str]) -> Row:
    return item | {
        "case_id": f"{item['case_id']}/{condition}",
        "images": [image],
        "condition": condition,
        "expected": expected,
    }


def _key(item: Row) -> str:
    return str(item["options"][ord(item["answer"][0]) - ord("A")])


def _donor_group(item: Row, release: StoredRelease) -> tuple[str, str | None]:
    view = release.films[item["images"][0]]["view"]
    return item["task"], None if item["task"] == ASKS_THE_VIEW else view


def _swaps(item: Row, donors: list[Row], seed: int) -> Iterator[tuple[str, Row]]:
    others = [
        each
        for each in donors
        if each["patient_id"] != item["patient_id"] and _key(each) in item["options"]
    ]
    for condition, agrees in (("opposite", False), ("same", True)):
        if fitting := [each for each in others if (_key(each) == _key(item)) == agrees]:
            draw = stable_fraction(seed, item["case_id"], condition)
            yield condition, fitting[int(draw * len(fitting))]


def _regions(
    release: StoredRelease, case: list[Row], item: Row, seed: int
) -> Iterator[tuple[str, Mask]]:
    yield "blank", np.ones((GRID, GRID), bool)
    region = key_region(release, case, release.films[item["images"][0]])
    elsewhere = equal_region_elsewhere(region, seed, item["case_id"])
    # Neither tells anything without the other.
    if region.any() and elsewhere is not None:
        yield "anatomy_hidden", region
        yield "elsewhere_hidden", elsewhere

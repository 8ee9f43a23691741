"""The staged form of a measured change: find the region, measure each film, conclude.

Each film's value is asked as below or above one edge. Cases are taken so that every stage stays
balanced: one that rose across the edge, one that fell across it, and one that stayed on a side.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, zip_longest

from pipeline.questions.cxreasonbench.overlays import FilmOverlays, wrong_overlays
from pipeline.questions.cxreasonbench.ranges import Range
from pipeline.questions.cxreasonbench.rounds import SHOWN
from pipeline.questions.cxreasonbench.wording import common_wording
from pipeline.questions.item import Turn
from pipeline.questions.mmxu.candidate import UNCHANGED, Comparison
from pipeline.questions.mmxu.items import change_options, evidence, mmxu_row, words_for
from pipeline.questions.mmxu.wording import wording
from pipeline.questions.suite import Draft, Material
from pipeline.questions.templating import fill
from pipeline.tables.schema import Row

DECIMALS = 2


def staged_items(chosen: list[Comparison], material: Material, draft: Draft) -> list[Row]:
    measured = [case for case in chosen if case.readings]
    masks = material.tables.by_image("masks", [case.film["image_id"] for case in measured])
    by_task, markings = defaultdict(list), {}
    for case in sorted(measured, key=lambda each: material.rank("staged", each.identity)):
        overlays = FilmOverlays(case.film, masks[case.film["image_id"]], [], [])
        if len(names := _markings(case, overlays, material)) == SHOWN:
            by_task[case.task].append(case)
            markings[case.identity] = {name: overlays.get(name) for name in names}
    items = []
    for _, cases in sorted(by_task.items()):
        edges = sorted(
            {
                round(value, DECIMALS) + step
                for c in cases
                for value, _ in c.readings
                for step in (-0.02, 0, 0.02)
            }
        )
        edge = round(max(edges, key=lambda edge: len(_balanced(cases, edge))), DECIMALS)
        for case in _balanced(cases, edge):
            pictures = {
                n: draft.picture(case.film, n, o) for n, o in markings[case.identity].items()
            }
            turns = _turns(case, edge, pictures, material)
            items += [mmxu_row(turn, case, "staged", number) for number, turn in enumerate(turns)]
    return items


def _markings(case: Comparison, overlays: FilmOverlays, material: Material) -> list[str]:
    right = wording().measures[case.task].overlay
    offered = wrong_overlays(material.rules.change.measures[case.task].task)
    wrong = [name for name in offered if name != right and overlays.is_presentable(name)]
    chance = material.chance("markings", case.identity)
    names = [right, *chance.sample(wrong, min(len(wrong), SHOWN - 1))]
    return chance.sample(names, len(names))


def _balanced(cases: list[Comparison], edge: float) -> list[Comparison]:
    kinds = defaultdict(list)
    for case in cases:
        # The edge between two options lies half a step below the upper one's first value.
        distances = [
            (value - edge + 0.5 * 10**-DECIMALS, spread) for value, spread in case.readings
        ]
        if all(abs(distance) >= spread / 2 for distance, spread in distances):
            kinds[case.change == UNCHANGED, *(distance > 0 for distance, _ in distances)].append(
                case
            )
    steady: list[Comparison] = []
    for pair in zip_longest(kinds[True, False, False], kinds[True, True, True]):
        steady += filter(None, pair)
        if None in pair:
            break
    return list(
        chain(*zip(kinds[False, False, True], kinds[False, True, False], steady, strict=False))
    )


def _turns(
    case: Comparison, edge: float, pictures: dict[str, str], material: Material
) -> Iterator[Turn]:
    words, chance, rows = wording(), material.chance("staged", case.identity), evidence(case)

    def ask(phrasings: tuple[str, ...], **values: str) -> str:
        return fill(chance.choice(phrasings), **words_for(case, material), **values)

    options = common_wording().image_options
    right = options[list(pictures).index(words.measures[case.task].overlay)]
    yield Turn(ask(words.region), options, [right], rows, list(pictures.values()))
    ranges = Range(-math.inf, edge, DECIMALS), Range(edge, math.inf, DECIMALS)
    for which, film, (value, _) in zip(
        ("earlier", "current"), case.films, case.readings, strict=True
    ):
        own = [str(each) for each in ranges if each.holds(value)]
        yield Turn(
            ask(words.reading, which=which), list(map(str, ranges)), own, rows, [film["path"]]
        )
    by_change = change_options(case, material)
    del by_change[None]
    conclusions = chance.sample(list(by_change.values()), len(by_change))
    yield Turn(ask(words.conclusion), conclusions, [by_change[case.change]], rows)

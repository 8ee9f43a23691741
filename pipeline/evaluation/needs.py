"""The most that a run can ask of a server, worked out before it starts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from pipeline.evaluation.judge.choices import DONT_KNOW
from pipeline.evaluation.messages import showings
from pipeline.evaluation.options import Options
from pipeline.evaluation.prompts import prompt
from pipeline.evaluation.protocol import BRANCHING_SUITE
from pipeline.tables.schema import Row

CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Needs:
    cases: int
    requests: int
    # In the longest conversation.
    turns: int
    images: int
    question_tokens: int


def needs_of(items: list[Row], options: Options, probes: int = 0) -> Needs:
    routes = list(_routes(items))
    images = max(sum(map(len, showings(route).values())) for case in routes for route in case)
    characters = max(sum(len(prompt(t)) for t in route) for case in routes for route in case)
    return Needs(
        cases=len(routes),
        requests=options.samples * (probes + sum(max(map(len, case)) for case in routes)),
        turns=max(len(route) for case in routes for route in case),
        images=0 if options.blind else min(images, options.max_images or images),
        question_tokens=characters // CHARACTERS_PER_TOKEN,
    )


def needs_text(needs: Needs, options: Options) -> str:
    return (
        f"This run has {needs.cases:,} cases, and takes up to {needs.requests:,} requests. One "
        f"request holds up to {needs.images} images of {options.image_size:,} pixels and "
        f"{needs.turns} questions (about {needs.question_tokens:,} tokens). The model's context "
        f"must hold those, its earlier replies, and a reply of {options.token_limit:,} tokens."
    )


def _routes(items: list[Row]) -> Iterator[list[list[Row]]]:
    """For each case, the longest ways through it."""
    tasks: dict[tuple[str, str], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for item in sorted(items, key=lambda item: item["turn"]):
        tasks[item["suite"], item["task"]][item["case_id"]].append(item)
    for (suite, _), cases in tasks.items():
        if suite != BRANCHING_SUITE:
            yield from ([turns] for turns in cases.values())
            continue
        renewals = [_path(turns, "re-path1") for turns in cases.values()]
        longest = max(renewals, key=len)
        most_images = max(renewals, key=lambda turns: sum(len(t["images"]) for t in turns))
        for turns in cases.values():
            first = _path(turns, "path1")
            exits = [
                at
                for at, turn in enumerate(first, start=1)
                if turn["tests"] == "consent" or DONT_KNOW in turn["options"]
            ]
            guided = first[: max(exits, default=0)] + _path(turns, "path2")
            yield [first, guided + longest, guided + most_images]


def _path(turns: list[Row], path: str) -> list[Row]:
    return [turn for turn in turns if turn["path"] == path]

"""Sorts a release's questions into cells, has them tried, and decides which results are leaks."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from pipeline.common.fingerprint import code_digest, digest, stable_fraction
from pipeline.release.gate.clues import Clues
from pipeline.release.gate.trials import EVERY_STAGE, MARGIN, try_conversations, try_positions
from pipeline.release.gate.verdicts import judged
from pipeline.tables.schema import Row

FALSE_ALARM_RATE = 0.05
# Enough to find a leak of three points beyond the margin; more would only cost time.
MAX_CASES = 5000
# All that a guesser or the score reads of an item.
SEEN = (
    *("patient_id", "stage", "round", "tests", "question", "options", "answer", "chance"),
    *("chance_with_history", "source", "sizes", "areas", "outlines"),
)
EVERY_TASK = "all tasks"
# A suite, a task and a path.
Group = tuple[str, str, str | None]


@dataclass(frozen=True)
class Gate:
    """`results` has a row for each cell and guesser."""

    results: list[Row]

    @property
    def leaks(self) -> list[Row]:
        return [result for result in self.results if result["leak"]]

    def as_manifest(self) -> Row:
        limits = {"margin": MARGIN, "false_alarm_rate": FALSE_ALARM_RATE}
        verdicts = dict(Counter(result["verdict"] for result in self.results))
        return {"passed": not self.leaks, **limits, "verdicts": verdicts, "results": self.results}


def run_gate(
    items: list[Row],
    earlier: Iterable[Row] = (),
    films: Iterable[Row] = (),
    pictures: Iterable[Row] = (),
) -> Gate:
    """`films` and `pictures` are rows of a release's tables.

    An `earlier` result is used again if its questions and this code are the same.
    """
    known, code = defaultdict(list), code_digest("release/gate/*.py")
    for row in earlier:
        known[row.get("sheet")].append(row)
    results: list[Row] = []
    for (suite, task, path), asked, trials in _work(items, Clues(films, pictures)):
        content = digest(suite, task, path, code, [[i.get(key) for key in SEEN] for i in asked])
        place = {"suite": suite, "task": task, "path": path, "sheet": content}
        results += known.get(content) or [place | trial for trial in trials()]
    # Each guesser gets an equal part of the rate, so that one with few trials keeps its power.
    tried = Counter(result["guesser"] for result in results if result["chance"] < 1)
    levels = {name: FALSE_ALARM_RATE / len(tried) / count for name, count in tried.items()}
    return Gate([judged(result, MARGIN, levels.get(result["guesser"], 0)) for result in results])


def describe_result(result: Row) -> str:
    stage = result["stage"]
    is_whole = stage == EVERY_STAGE
    place = [result[key] for key in ("suite", "task", "path")]
    where = ", ".join(filter(None, [*place, f"stage {stage}" if stage and not is_whole else stage]))
    return (
        f"{where}: guessing by {result['guesser']} gets {result['accuracy']:.1%} of "
        f"{result['questions']:,} {'conversations' if is_whole else 'questions'} right, against a "
        f"chance of {result['chance']:.1%}"
    )


def _work(
    items: list[Row], clues: Clues
) -> Iterator[tuple[Group, list[Row], Callable[[], Iterator[Row]]]]:
    """Letters are also tested across a suite's tasks, where a small release has more evidence."""
    pooled = defaultdict(list)
    for (suite, task, path), cases in _conversations(items).items():
        conversations = [clues.added_to(list(map(_as_choice, turns))) for turns in cases]
        asked = [item for turns in conversations for item in turns]
        yield (suite, task, path), asked, partial(try_conversations, conversations)
        for item in (item for item in asked if item["chance"] < 1):
            pooled[suite, path, item["stage"]].append(item)
    for (suite, path, _), own in pooled.items():
        asked = sorted(own, key=_draw)[:MAX_CASES]
        yield (suite, EVERY_TASK, path), asked, partial(try_positions, asked)


def _conversations(items: list[Row]) -> dict[Group, list[list[Row]]]:
    groups: dict[Group, dict[object, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for number, item in enumerate(items):
        if item["tests"] != "consent":
            cases = groups[item["suite"], item["task"], item["path"]]
            cases[item.get("case_id") or number].append(item)
    return {
        group: [
            sorted(turns, key=lambda item: item.get("turn") or 0)
            for turns in sorted(groups[group].values(), key=lambda own: _draw(own[0]))[:MAX_CASES]
        ]
        for group in sorted(groups, key=str)
    }


def _draw(item: Row) -> float:
    return stable_fraction("gate", item["patient_id"])


def _as_choice(item: Row) -> Row:
    """Of a question that asks for boxes, a guesser could only tell whether there are any."""
    if item["options"]:
        return item
    answer = "A" if item["answer_boxes"] else "B"
    return item | {"options": ["present", "absent"], "answer": [answer], "chance": 0.5}

"""A case's questions with another patient's film, and what their answers then are."""

from collections import defaultdict
from collections.abc import Iterator
from string import ascii_uppercase

from pipeline.common.fingerprint import stable_fraction
from pipeline.evaluation.exam import shown_size
from pipeline.evaluation.options import Options
from pipeline.evaluation.protocol import BRANCHING_SUITE
from pipeline.release.stored import StoredRelease
from pipeline.tables.schema import Row

# In these suites a stage asks one thing in several phrasings. In others, the words must match.
REPHRASED = (BRANCHING_SUITE, "mmxu")
# In the other tasks the question or the threshold goes with the view, so a swap must keep it.
ASKS_THE_VIEW = "projection"
# A turn with more images than this chooses among markings, which fit only their own film.
MOST_FILMS = 2
CANDIDATES = 40


class Donors:
    def __init__(
        self, cases: dict[str, list[Row]], release: StoredRelease, options: Options
    ) -> None:
        self._release, self._options = release, options
        self._groups: dict[object, list[list[Row]]] = defaultdict(list)
        for _, turns in sorted(cases.items()):
            self._groups[self._group(turns)].append(turns)

    def swaps(self, turns: list[Row]) -> Iterator[tuple[str, list[Row]]]:
        """`opposite` differs in as many keys as can be found, and `same` in as few."""
        first, group = turns[0], self._groups[self._group(turns)]
        start = int(stable_fraction(self._options.seed, first["case_id"]) * len(group))
        nearest = (group[(start + at) % len(group)] for at in range(min(len(group), CANDIDATES)))
        swapped = [
            altered
            for donor in nearest
            if donor[0]["patient_id"] != first["patient_id"]
            and (altered := self._swapped(turns, donor))
        ]
        if differing := [each for each in swapped if any(map(is_opposite, each))]:
            yield "opposite", max(differing, key=lambda each: sum(map(is_opposite, each)))
        if agreeing := [each for each in swapped if is_same(each[0])]:
            yield "same", max(agreeing, key=lambda each: sum(map(is_same, each)))

    def _group(self, turns: list[Row]) -> object:
        first = turns[0]
        kind = first["suite"], first["task"], first["path"]
        if first["suite"] not in REPHRASED:
            return kind, first["question"], frozenset(first["options"])
        keeps_view = first["suite"] == BRANCHING_SUITE and first["task"] != ASKS_THE_VIEW
        view = self._release.film_of(first["images"][0])["view"] if keeps_view else None
        return kind, first["region"], first["finding"], view

    def _swapped(self, turns: list[Row], donor: list[Row]) -> list[Row]:
        """Empty if the donor lacks an image that is needed."""
        counterparts = {(turn["path"], turn["stage"]): turn for turn in donor}
        altered = []
        for turn in (turn for turn in turns if len(turn["images"]) <= MOST_FILMS):
            other = counterparts.get((turn["path"], turn["stage"]))
            if other is None or len(other["images"]) != len(turn["images"]):
                return []
            altered.append(
                turn
                | shown_size(other, self._release, self._options.image_size)
                | {"images": other["images"], "expected": _expected(turn, other)}
            )
        return altered


def _expected(turn: Row, other: Row) -> list[str]:
    """The donor's key in this turn's letters. Empty if it does not answer this question."""
    asks_alike = turn["suite"] in REPHRASED or (
        turn["question"] == other["question"] and set(turn["options"]) == set(other["options"])
    )
    if turn["tests"] != "image" or not asks_alike:
        return []
    if not turn["options"]:
        return key_of(other)
    keyed = [other["options"][ascii_uppercase.index(letter)] for letter in other["answer"]]
    if not set(keyed) <= set(turn["options"]):
        return []
    return sorted(ascii_uppercase[turn["options"].index(text)] for text in keyed)


def key_of(item: Row) -> list[str]:
    return sorted(item["answer"]) if item["options"] else presence(item["answer_boxes"])


def presence(boxes: list[list[float]]) -> list[str]:
    """Boxes on two patients cannot be compared, so the audit goes by whether there are any."""
    return ["present" if boxes else "absent"]


def is_same(probe: Row) -> bool:
    return bool(probe["expected"] == key_of(probe))


def is_opposite(probe: Row) -> bool:
    return bool(probe["expected"]) and not is_same(probe)

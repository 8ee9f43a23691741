"""One reader's verdict on one case, and what the verdicts on a case come to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

Decision = Literal["accept", "reject", "withdrawn"]
Outcome = Literal["verified", "rejected", "disputed"]
# Of one reader's verdicts at one time, or with no time, the later in this list stands.
DECISIONS: tuple[Decision, ...] = ("accept", "reject", "withdrawn")
MODEL_PREFIX = "model:"
UNNAMED = "unnamed"


def is_person(reader: str) -> bool:
    return not reader.casefold().startswith(MODEL_PREFIX)


@dataclass(frozen=True)
class Verdict:
    token: str
    reader: str
    verdict: Decision
    # ISO 8601 in UTC; empty if a file gives none.
    time: str = ""
    note: str = ""
    # Each is True for abnormal: her own answer before she saw the key, the key that she judged,
    # and the key that the segmenter's landmarks gave.
    answer: bool | None = None
    key: bool | None = None
    pipeline_key: bool | None = None
    # "random" if the case came from the random sample, which alone gives an unbiased rate.
    queue: str = ""
    adjudicates: bool = False
    file: str | None = None

    @property
    def case(self) -> tuple[str, str]:
        """The task, and the digest of the image's id."""
        film, task, _ = self.token.split("-")
        return task, film.removeprefix("film")


def is_ruling(verdict: Verdict) -> bool:
    return verdict.adjudicates and is_person(verdict.reader)


def rulings(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """On one case, with the one that stands last. A party to the dispute yields to anyone else."""
    parties = {verdict.reader for verdict in verdicts if not verdict.adjudicates}
    return sorted(filter(is_ruling, verdicts), key=lambda ruling: ruling.reader not in parties)


def standing(verdicts: Iterable[Verdict]) -> dict[tuple[str, str], list[Verdict]]:
    """By case: each reader's last verdict and last ruling, oldest first, unless taken back."""
    ordered = sorted(verdicts, key=lambda v: (v.time, DECISIONS.index(v.verdict), v.reader))
    # Files with no reader may come from several people, so one state's cannot replace another's.
    last = {(v.case, v.reader, v.adjudicates, v.reader == UNNAMED and v.token): v for v in ordered}
    by_case: dict[tuple[str, str], list[Verdict]] = {}
    for verdict in sorted(last.values(), key=lambda v: (v.time, v.reader, v.token)):
        if verdict.verdict != "withdrawn":
            by_case.setdefault(verdict.case, []).append(verdict)
    return by_case


def outcome(verdicts: Sequence[Verdict], token: str) -> Outcome | None:
    """What people's standing verdicts on a case say of it in that state. Models have no say."""
    people = [verdict for verdict in verdicts if is_person(verdict.reader)]
    on_this = [verdict for verdict in people if verdict.token == token]
    if ruled := [ruling for ruling in rulings(people) if ruling.token == token]:
        return "verified" if ruled[-1].verdict == "accept" else "rejected"
    decisions = {verdict.verdict for verdict in on_this}
    # Readers who moved the landmarks judged other states, but can still disagree on the key.
    accepted, rejected = (
        {verdict.key for verdict in people if verdict.verdict == decision} - {None}
        for decision in ("accept", "reject")
    )
    # In the room, a verdict on no key is that of a reader who cannot see a landmark.
    unseen = any(verdict.key is None and verdict.file is None for verdict in people)
    if len(decisions) > 1 or len(accepted) > 1 or accepted & rejected or (accepted and unseen):
        return "disputed"
    if not decisions:
        return None
    return "verified" if decisions == {"accept"} else "rejected"

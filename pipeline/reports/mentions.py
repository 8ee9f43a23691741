"""What a report, or the prompt of a synthetic film, says plainly is there or is not."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from pipeline.reports.sections import observed_sentences
from pipeline.reports.tokens import Phrase, lexicon, phrases, tokenise

PLAIN_DENIAL = ("evidence", "signs", "sign", "visible", "evident", "for", "any")


class Mention(NamedTuple):
    finding: str
    # `present`, `absent`, or `unsure` for any other way of naming it.
    status: str
    side: str | None = None
    size: str | None = None


def read_mentions(report: str) -> Iterator[Mention]:
    for sentence in observed_sentences(report):
        tokens = tokenise(sentence)
        spoilt = any(token.kind == "spoilers" for token in tokens)
        unread = [token.value for token in tokens if token.kind == "finding"]
        parts = phrases(tokens)
        for at, phrase in enumerate(parts):
            for name in phrase.values("finding"):
                unread.remove(name)
                mention = Mention(name, "unsure") if spoilt else _mention(name, parts, at)
                yield from () if lexicon().findings[name].is_normal else [mention]
        yield from (Mention(name, "unsure") for name in unread)


def _mention(name: str, parts: list[Phrase], at: int) -> Mention:
    phrase = parts[at]
    sides, sizes, cues = (phrase.values(kind) for kind in ("side", "size", "cue"))
    if phrase.negated:
        # "No large effusion" and "no new effusion" leave room for one.
        qualified = any(
            part.values(kind)
            for part in parts[: at + 1]
            if part.negated
            for kind in ("side", "size", "cue", "zone")
        )
        plain = all(
            token.text in PLAIN_DENIAL or token.kind != "unknown" for token in phrase.tokens
        )
        only_or = {token.text for token in phrase.tokens if token.kind == "hedges"} <= {"or"}
        is_clause = not phrase.values("negations") and any(t.text == "there" for t in phrase.tokens)
        denied = plain and only_or and not qualified and not is_clause and not _says_not(phrase)
        return Mention(name, "absent" if denied and phrase.opener != "with" else "unsure")
    later_doubt = any(
        not part.values("finding") and (part.negated or part.hedged or "gone" in part.values("cue"))
        for part in parts[at + 1 : at + 2]
    )
    if phrase.hedged or later_doubt or "gone" in cues or len(phrase.values("finding")) > 1:
        return Mention(name, "unsure")
    # "Small right and large left effusions" and "small to moderate" name more than one value.
    shared = at > 0 and not parts[at - 1].values("finding") and parts[at - 1].values("side")
    side = "both" if shared or len(sides) > 1 else next(iter(sides), None)
    size = sizes[0] if len(sizes) == 1 and not shared else None
    return Mention(name, "present", side, size if _describes_finding(phrase) else None)


def _says_not(phrase: Phrase) -> bool:
    """As in "not well seen", which denies less than "no"."""
    return any(token.text == "not" for token in phrase.tokens)


def _describes_finding(phrase: Phrase) -> bool:
    """In "mild increase in the effusion", it is the increase that is mild."""
    kinds = [token.kind for token in phrase.tokens if token.kind in ("size", "cue", "finding")]
    return ("size", "cue") not in pairwise(kinds)

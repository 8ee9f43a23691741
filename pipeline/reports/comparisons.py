"""Reads from a report which finding changed, where and which way. In doubt, it abstains."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from pipeline.reports.sections import doubt_about_prior, observed_sentences
from pipeline.reports.tokens import Finding, Phrase, Token, lexicon, phrases, tokenise
from pipeline.tables.schema import Row

DIRECTIONS = {
    "unchanged": "unchanged",
    "persistent": "unchanged",
    "better": "improved",
    "gone": "improved",
    "worse": "worsened",
    "more_severe": "worsened",
    "new": "worsened",
}
GROWTH = {"more": True, "growing": True, "less": False, "shrinking": False}
NEEDS_ANCHOR = {"more", "less", "more_severe"}
COMPARATIVES = ("larger", "smaller", "bigger", "grown", "worse")
# Wherever in the chest these are said to be, they belong to one side as a whole.
PLEURAL = ("pleural effusion", "pneumothorax")


class _UnsureError(Exception):
    """Its text is the reason that the `comparisons` table gives."""


def read_comparisons(report: str) -> list[Row]:
    """A row for each comparison, and one with a `discard` for each that could not be read."""
    sentences = list(observed_sentences(report))
    rows = [row for pair in pairwise([*sentences, ""]) for row in read_sentence(*pair)]
    changes, doubt = defaultdict(set), doubt_about_prior(report)
    for row in rows:
        changes[row.get("finding"), row.get("region")].add(row.get("change"))
    for row in rows:
        conflict = len(changes[row.get("finding"), row.get("region")]) > 1
        row["discard"] = row["discard"] or doubt or ("the report conflicts" if conflict else None)
    return rows


def read_sentence(sentence: str, following: str = "") -> Iterator[Row]:
    tokens = _without_overruled_persistence(tokenise(sentence), following)
    parts = phrases(tokens)
    for at, phrase in enumerate(parts):
        if not phrase.values("cue"):
            continue
        try:
            if any(token.kind == "spoilers" for token in tokens):
                raise _UnsureError("it is not plainly about the last radiograph")
            found = [_comparison(subject, phrase, tokens) for subject in _subjects(parts, at)]
            _check_no_afterthought(phrase, parts[at + 1 :])
        except _UnsureError as reason:
            yield {"sentence": sentence, "discard": str(reason)}
        else:
            yield from (row | {"sentence": sentence, "discard": None} for row in found)


def _without_overruled_persistence(tokens: list[Token], following: str) -> list[Token]:
    """As in "persistent but smaller", or "Persistent effusion. This has grown"."""
    if all(token.value != "persistent" for token in tokens):
        return tokens
    after = tokenise(following)
    near = tokens if any(token.kind == "finding" for token in after) else tokens + after
    cues = {token.value for token in near if token.kind == "cue"}
    is_overruled = cues - {"persistent"} or any(t.text in ("more", "less") for t in near)
    return [
        token._replace(kind="fillers") if is_overruled and token.value == "persistent" else token
        for token in tokens
    ]


def _subjects(parts: list[Phrase], at: int) -> list[Phrase]:
    """The phrases whose findings this one's cue is about."""
    phrase, first = parts[at], parts[0]
    _check_plain(phrase)
    open_subject = at == 1 and len(first.values("finding")) == 1 and not first.values("cue")
    if not phrase.values("finding"):
        # As in "Small left effusion, unchanged".
        names_its_own = phrase.values("side") or phrase.zones or _has_noun_after_cue(phrase)
        if not open_subject or names_its_own or phrase.opener == "with":
            raise _UnsureError("it names no known finding")
        _check_plain(first, whole=True)
        return [first]
    # As in "The left effusion and left basilar atelectasis are unchanged".
    shared = open_subject and phrase.opener == "and" and phrase.values("plurals")
    is_clause = any(token.text in ("is", "are", "there") for token in first.tokens)
    if shared and not is_clause and _is_plain(first) and _can_be_placed(first):
        return [first, phrase]
    return [phrase]


def _check_plain(phrase: Phrase, whole: bool = False) -> None:
    """Up to the word after the finding or the cue, every word must be a known one."""
    if phrase.negated:
        raise _UnsureError("it is negated")
    if phrase.hedged:
        raise _UnsureError("it is hedged")
    tokens = phrase.tokens
    last = max((at for at, t in enumerate(tokens) if t.kind in ("finding", "cue")), default=0)
    reach = len(tokens) if whole else last + 1 + (tokens[last].kind == "finding")
    if any(token.kind == "unknown" for token in tokens[:reach]):
        raise _UnsureError("it has words that the reader does not know")
    if len(phrase.values("finding")) > 1:
        raise _UnsureError("the change could belong to either of two findings")


def _is_plain(phrase: Phrase) -> bool:
    return not phrase.negated and not phrase.hedged and not phrase.values("unknown")


def _can_be_placed(phrase: Phrase) -> bool:
    finding = lexicon().findings[phrase.values("finding")[0]]
    return bool(finding.region or finding.diffuse or phrase.values("side"))


def _has_noun_after_cue(phrase: Phrase) -> bool:
    """As in "stable pacemaker", but not "stable since admission"."""
    for token in phrase.tokens:
        if token.kind == "anchors" or token.text == "from":
            return token.text in ("interval", "has", "have") and bool(phrase.values("unknown"))
        if token.kind == "unknown":
            return True
    return False


def _check_no_afterthought(phrase: Phrase, later: list[Phrase]) -> None:
    """As in "unchanged since yesterday, but larger than last week"."""
    for other in later[:1]:
        if not other.values("finding") and set(other.values("cue")) - set(phrase.values("cue")):
            raise _UnsureError("it gives two directions")


def _comparison(subject: Phrase, cue_phrase: Phrase, sentence: list[Token]) -> Row:
    (name,) = subject.values("finding")
    finding, cues = lexicon().findings[name], set(cue_phrase.values("cue"))
    if cues <= NEEDS_ANCHOR and not _is_anchored(cue_phrase, sentence):
        raise _UnsureError("it may describe the present, and not a change")
    if (finding.is_normal or finding.more_is_better) and cues & {"new", "gone"}:
        raise _UnsureError("it has words that the reader does not know")
    directions = {
        DIRECTIONS.get(cue) or ("improved" if GROWTH[cue] == finding.more_is_better else "worsened")
        for cue in cues
    }
    if len(directions) > 1:
        raise _UnsureError("it gives two directions")
    return {"finding": name, "region": _region(name, finding, subject), "change": directions.pop()}


def _is_anchored(phrase: Phrase, sentence: list[Token]) -> bool:
    """An anchor of its own, an opening "Since ...", or a comparative that needs none."""
    opening = any(
        token.text in ("since", "compared", "comparison", "interval") for token in sentence[:4]
    )
    # "The effusion is larger" compares with before; "larger on the right" does not.
    last = phrase.tokens[-1].text
    comparative = last in COMPARATIVES or last.startswith(("less", "more "))
    # "Less edema" cannot describe the present, unless a side follows.
    comparative |= phrase.tokens[-1].kind == "finding" and "less" in (t.text for t in phrase.tokens)
    against_other_side = any(token.text == "than" for token in sentence) and not phrase.values(
        "anchors"
    )
    return not against_other_side and bool(opening or comparative or phrase.values("anchors"))


def _region(name: str, finding: Finding, phrase: Phrase) -> str:
    sides, zones = phrase.values("side"), phrase.zones
    if finding.region:
        if sides or zones:
            raise _UnsureError("its place is unclear")
        return finding.region
    if len(sides) > 1 or not (sides or (finding.diffuse and not zones)):
        raise _UnsureError("its place is unclear")
    if sides in ([], ["both"]):
        return "both lungs"
    whole_side = name in PLEURAL or len(zones) != 1
    return f"{sides[0]} {'lung' if whole_side else zones[0]}"

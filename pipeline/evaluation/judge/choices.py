"""Which options a reply chooses."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from pipeline.evaluation.judge.numbers import NUMBER, in_range
from pipeline.evaluation.judge.text import plain

DONT_KNOW = "I don't know"
ANSWER_FOLLOWS = re.compile(
    r"(?P<final>final (?:answers?|choice|selection|decision))\"?(?: is| are| would be)?\s*[:=-]?"
    r"|(?:answers?|choices?|selection|conclusion|(?:correct|best|right) (?:options?|images?))\"?"
    r"(?:\s*[:=]|(?: to (?:this|the) question)? "
    r"(?:is|are|would be|should be)\b:?)"
    r"|\bI(?: would| will|'d|'ll)? (?:choose|select|pick|go with|say)\b:?"
    r"|(?P<change>\b(?:actually|on second thoughts?|on reflection|correction|I meant?|"
    r"chang(?:e|ing) (?:my answer|that|it) to|so it(?: is|'s))"
    r"\b[,:]?(?: it(?: is|'s| should be))?)",
    re.IGNORECASE,
)
ASIDES = re.compile(
    r"\b(?:values?|confidence|explanation|reason(?:ing)?|rationale)\"?\s*[:=]", re.IGNORECASE
)
UNSURE = re.compile(
    r"\bI(?: really)? (?:do not|don't) know\b|\bI(?: am|'m) "
    r"(?:not sure|unsure|unable to (?:tell|determine))"
    r"|\b(?:cannot|can't) (?:tell|determine|be determined)\b",
    re.IGNORECASE,
)
LEAD_IN = re.compile(r"(?:[\s\"'\[•:-]+|(?i:both|only|options?|choices?|letters?|the)\s+)*")
LETTER = re.compile(
    r"\(([A-Za-z])\)|\[([A-Za-z])\]|([A-Za-z])\)|([A-Z])(?![\w'/-])|([a-z])(?=\s*(?:[.,]|$))"
)
AFTER_LETTER = re.compile(r"[ \t.:)\]\"'(-]*")
SEPARATOR = re.compile(r"[\s.)\]\"']*(?:[,;&+]\s*(?:and\b)?|\band\b|\n)?\s*", re.IGNORECASE)
ALTERNATIVE = re.compile(r"[\s,]*(?:or\b|/)", re.IGNORECASE)
DISMISSED = re.compile(
    r"\s*(?:(?:is|are|seems?|would be) (?:not|incorrect|wrong|unlikely|less likely)"
    r"|(?:is|are|does|do|can|would)(?:n't| ?not)|can't|(?:is|are|can be) (?:ruled out|excluded))\b",
    re.IGNORECASE,
)
DENIAL = re.compile(
    r"\b(?:not|no|nothing|neither|nor|hardly|without|never|unlikely|wrong|incorrect|rather than"
    r"|or|if|whether)\b|n't|\?",
    re.IGNORECASE,
)
# A bare letter counts in prose only where it ends a conclusion, so it cannot be the article.
NAMED = re.compile(
    r"(?:\(|\b[Oo]ption |\b(?:suggests?|indicates?|favou?rs?|supports?|points? to) "
    r"(?=[A-Z](?:[.!](?!\w)|[ \t]*$|,? (?:because|since)\b)))([A-Z])\b",
    re.MULTILINE,
)
PROSE = re.compile(r" (?!(?:is|because|and|or|since)\b)\w")
CLAUSE_END = re.compile(r"[,.;\n]|\b(?:because|since|as|with)\b")
ORDINALS = {
    "First": ("1", "1st"),
    "Second": ("2", "2nd"),
    "Third": ("3", "3rd"),
    "Fourth": ("4", "4th"),
}
OPENS_WITH_ANSWER = re.compile(r"[(\[]?[A-Z](?:[)\].:,]|[ \t]*(?:\n|$))|\[+\d|(?i:yes|no|none)\b")
Chosen = frozenset[str]


def had_answered(reply: str) -> bool:
    """For a reply that was cut off: to weigh an option is not yet to choose it."""
    text = plain(reply)
    stated = any(not marker["change"] for marker in ANSWER_FOLLOWS.finditer(text))
    return stated or bool(OPENS_WITH_ANSWER.match(text))


def read_choice(reply: str, options: Sequence[str], several: bool) -> Chosen | None:
    """The letters chosen; None if the reply does not say, or names two where one is wanted."""
    text, reader = plain(reply), _Reader(options, several)
    markers = list(ANSWER_FOLLOWS.finditer(text))
    last_final = max((at for at, marker in enumerate(markers) if marker["final"]), default=0)
    # After a final answer only a change of mind counts, and not a remark on another option.
    markers = [
        m
        for at, m in enumerate(markers)
        if at == last_final
        or (at > last_final and (m["change"] or not markers[last_final]["final"]))
    ]
    for marker in reversed(markers):
        rest = text[marker.end() :].lstrip()
        if chosen := reader.leading(rest) or (
            None if marker["change"] else reader.within(rest.partition("\n")[0])
        ):
            return reader.single(chosen)
        if marker["final"]:
            return None
    sentences = re.split(r"\n+|(?<=[a-z]{2}[.!])\s+", text)
    opening, closing = reader.leading(text), reader.leading(sentences[-1])
    if opening and closing and not closing <= opening:
        return None
    chosen = opening or closing or reader.within(text)
    return reader.single(chosen) if chosen else None


class _Reader:
    def __init__(self, options: Sequence[str], several: bool) -> None:
        self._several = several
        self._options = dict(zip(ascii_uppercase, options, strict=False))
        longest_first = sorted(self._options.items(), key=lambda pair: -len(pair[1]))
        self._texts = [(letter, _pattern(text)) for letter, text in longest_first]

    def single(self, chosen: Chosen) -> Chosen | None:
        return chosen if "?" not in chosen and (self._several or len(chosen) == 1) else None

    def leading(self, text: str) -> Chosen | None:
        """The options that the text begins with. "?" marks one that hedges or contradicts."""
        text = ASIDES.split(text)[0].strip()
        if self._several and re.fullmatch(r"[A-E]{2,5}\.?", text):
            text = ",".join(text.rstrip("."))
        if self._several:
            text = re.sub(r"(?i)\b(first|second|third|1st|2nd|3rd)(?=,| and)", r"\1 image", text)
        chosen: list[str] = []
        while element := self._element(text, continues=bool(chosen)):
            letter, text = element
            if DISMISSED.match(text):
                return None if not chosen else frozenset(chosen)
            chosen.append(letter)
            if ALTERNATIVE.match(text) and self._element(ALTERNATIVE.sub("", text, 1), True):
                return frozenset("?")
            text = text[_length(SEPARATOR, text) :]
        return frozenset(chosen) or self._by_number(text)

    def within(self, text: str) -> Chosen | None:
        """The one option that the prose names, in a sentence that does not deny or doubt it."""
        text = ASIDES.split(text)[0]
        named = set(NAMED.findall(text)) & self._options.keys()
        rest = text
        for letter, pattern in self._texts:
            if self._options[letter] not in ("Yes", "No"):
                rest, count = pattern.subn("\0", rest)
                named |= {letter} if count else set()
        naming = [s for s in re.split(r"(?<=[.!?])\s+|\n", rest) if "\0" in s or NAMED.search(s)]
        if named and not any(map(DENIAL.search, naming)):
            return frozenset(named)
        unsure = [letter for letter, option in self._options.items() if option == DONT_KNOW]
        return (
            frozenset(unsure)
            if unsure and UNSURE.search(text) and not re.search(r"\bbut\b", text)
            else None
        )

    def _element(self, text: str, continues: bool) -> tuple[str, str] | None:
        """One option, by its text, its letter or both, and what follows it."""
        for start in (len(text) - len(text.lstrip()), _length(LEAD_IN, text)):
            if found := self._text_at(text[start:]):
                return found
        lead_in = text[: _length(LEAD_IN, text)]
        text = text[len(lead_in) :]
        if continues and self._several and (number := re.match(r"[1-4]\b(?![.,]\d)", text)):
            return self._text_at(f"image {number[0]}{text[1:]}")
        match = LETTER.match(text)
        if match is None or (letter := match[match.lastindex or 0].upper()) not in self._options:
            return None
        rest = text[match.end() :]
        if spelt := self._text_at(rest[_length(AFTER_LETTER, rest) :]):
            return (letter if spelt[0] == letter else "?"), spelt[1]
        if not match[4] or not PROSE.match(rest) or DISMISSED.match(rest):
            return letter, rest
        if not re.search(r"(?i)option|choice|letter", lead_in):
            # With nothing to mark it as a letter, "A" or "I" is a word of the sentence.
            return None if letter in "AI" else (letter, rest)
        # "Option A shows ..." may be only the first of several that the reply goes through.
        has_rival = any(
            other[1] != letter and not DISMISSED.match(rest[other.end() :].lstrip(")"))
            for other in NAMED.finditer(rest)
        )
        is_denied = DENIAL.search(CLAUSE_END.split(rest)[0])
        return None if has_rival or is_denied else (letter, rest)

    def _text_at(self, text: str) -> tuple[str, str] | None:
        for letter, pattern in self._texts:
            if match := pattern.match(text):
                rest = text[match.end() :]
                # "No effusion" does not answer No.
                is_bare = self._options[letter] not in ("Yes", "No") or not re.match(
                    r" (?!or\b|because\b)\w", rest
                )
                return (letter, rest) if is_bare else None
        return None

    def _by_number(self, text: str) -> Chosen | None:
        """A bare value chooses the range that holds it."""
        if not (match := re.fullmatch(rf"({NUMBER.pattern})\s*(?:°|degrees|ribs)?\.?", text)):
            return None
        return (
            frozenset(k for k, option in self._options.items() if in_range(float(match[1]), option))
            or None
        )


def _pattern(option: str) -> re.Pattern[str]:
    ordinal, _, noun = option.partition(" ")
    spellings = [
        r"\s+".join(map(re.escape, option.rstrip(".").split())).replace("don't", "(?:don't|do not)")
    ]
    if noun == "image" and ordinal in ORDINALS:
        digit, short = ORDINALS[ordinal]
        spellings = [rf"(?:{ordinal}|{short}) images?", rf"images? {digit}"]
    elif span := re.fullmatch(r"(-?[\d.]+) to (-?[\d.]+)", option):
        spellings.append(rf"{re.escape(span[1])}\s*-\s*{re.escape(span[2])}")
    return re.compile(rf"(?<![\w.])(?:{'|'.join(spellings)})(?!\w|\.\d)", re.IGNORECASE)


def _length(pattern: re.Pattern[str], text: str) -> int:
    match = pattern.match(text)
    return match.end() if match else 0

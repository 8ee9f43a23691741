"""A sentence as tagged words, cut into the phrases that each speak of one thing."""

import re
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from pipeline.common.toml_files import Section, read_toml, validated

LEXICON = Path(__file__).with_name("lexicon.toml")
WORD = re.compile(r"\d+(?:\.\d+)?|[\w']+|[,;:()]")
LONGEST_ENTRY_WORDS = 6
# One word that gives both a side and a zone.
IMPLIED_ZONES = {
    "bibas": "lower lung zone",
    "bases": "lower lung zone",
    "biapi": "apical zone",
    "apice": "apical zone",
}


class Finding(Section):
    words: str
    region: str | None = None
    diffuse: bool = False
    more_is_better: bool = False
    # A part of the anatomy, which is there in health too.
    is_normal: bool = False


class Lexicon(Section):
    findings: dict[str, Finding]
    cues: dict[str, str]
    sides: dict[str, str]
    zones: dict[str, str]
    sizes: dict[str, str]
    words: dict[str, str]


class Token(NamedTuple):
    # `finding`, `cue`, `side`, `zone`, `size`, a key of the lexicon's `words`, or `unknown`.
    kind: str
    value: str
    text: str


@dataclass
class Phrase:
    # The word or mark that opened it; empty at the start of a sentence.
    opener: str = ""
    tokens: list[Token] = field(default_factory=list)
    # A negation or hedge in it, or in an earlier phrase of the same list.
    negated: bool = False
    hedged: bool = False

    def values(self, kind: str) -> list[str]:
        return list(dict.fromkeys(token.value for token in self.tokens if token.kind == kind))

    @property
    def zones(self) -> list[str]:
        implied = [
            IMPLIED_ZONES.get(token.text[:5]) for token in self.tokens if token.kind == "side"
        ]
        return list(dict.fromkeys([*self.values("zone"), *filter(None, implied)]))


@cache
def lexicon() -> Lexicon:
    return validated(Lexicon, read_toml(LEXICON), LEXICON)


def tokenise(sentence: str) -> list[Token]:
    words, tokens = WORD.findall(sentence.lower().replace("?", " questionable ")), []
    while words:
        for length in range(min(LONGEST_ENTRY_WORDS, len(words)), 0, -1):
            text = " ".join(words[:length])
            if (token := _entry(text)) or length == 1:
                break
        tokens.append(token or Token("unknown", text, text))
        words = words[length:]
    return tokens


def phrases(tokens: list[Token]) -> list[Phrase]:
    """Up to the point where the radiologist starts to interpret."""
    found = [Phrase()]
    for token in tokens:
        last = found[-1]
        if token.kind == "interpretations":
            break
        if token.kind == "full_breaks":
            found.append(Phrase(token.text))
        elif token.kind == "breaks":
            found.append(Phrase(token.text, negated=last.negated, hedged=last.hedged))
        elif token.text == "without":
            found.append(Phrase(token.text, [token], negated=True))
        else:
            last.tokens.append(token)
            last.negated |= token.kind == "negations"
            last.hedged |= token.kind == "hedges"
    return [phrase for phrase in found if phrase.tokens]


@lru_cache(maxsize=200_000)
def _entry(text: str) -> Token | None:
    pattern, meanings = _entries()
    match = pattern.fullmatch(text)
    return Token(*meanings[str(match.lastgroup)], text) if match else None


@cache
def _entries() -> tuple[re.Pattern[str], dict[str, tuple[str, str]]]:
    words = lexicon()
    groups = {
        "finding": {name: finding.words for name, finding in words.findings.items()},
        "cue": words.cues,
        "side": words.sides,
        "zone": words.zones,
        "size": words.sizes,
    } | {kind: {kind: pattern.replace("\n", "")} for kind, pattern in words.words.items()}
    entries = [(kind, *entry) for kind, group in groups.items() for entry in group.items()]
    either = "|".join(f"(?P<e{at}>{pattern})" for at, (_, _, pattern) in enumerate(entries))
    return re.compile(either), {f"e{at}": entry[:2] for at, entry in enumerate(entries)}

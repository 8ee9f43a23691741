"""A report's sections and sentences, whatever its line wrapping."""

import re
from collections.abc import Iterator

# These hold the request, the plan or a first impression, not what the film shows.
NOT_OBSERVATIONS = (
    r"indications?|(?:clinical |patient )?(?:history|information|data|indication)"
    r"|reason for [a-z ]+|comparisons?(?: stud(?:y|ies)| exams?| films?)?"
    r"|technique|procedure comments"
    r"|(?:type of )?exam(?:ination)?|reference (?:exam(?:ination)?s?|stud(?:y|ies))"
    r"|recommendations?(?:\(s\))?|notification|addendum|summary"
    r"|wet ?read(?: version(?: #\d+)?)?|pfi(?: report| version(?: #\d+)?)?"
    r"|provisional findings impression(?: \(pfi\))?"
    r"|accession number"
)
HEADING = re.compile(
    rf"(?:^[ \t]*|(?<=\.)[ \t]+)((?i:{NOT_OBSERVATIONS}|findings?|impressions?|conclusions?)"
    r"|[A-Z][A-Z ,/()-]{3,60})[ \t]*:"
    rf"|^[ \t]*((?i:{NOT_OBSERVATIONS}|findings|impression|final report|final addendum))[ \t]*$",
    re.MULTILINE,
)
SENTENCE_END = re.compile(
    r"(?<!\bvs)(?<!\b[Dd]r)\.(?!\d)|\n[ \t]*\n|\n(?=[ \t]*(?:\d+[.)]|[-*•]) )"
)
OTHER_MODALITY = re.compile(r"\b(cta?|mri?|pet|ultrasound)\b", re.IGNORECASE)
RADIOGRAPH = re.compile(r"radiograph|x-?ray|\bfilms?\b|\bcxr\b", re.IGNORECASE)


def sections(report: str) -> Iterator[tuple[str, str]]:
    """Lower-case heading and text. What comes before any heading has an empty one."""
    heading, start = "", 0
    for match in HEADING.finditer(report):
        yield heading, report[start : match.start()]
        heading, start = (match[1] or match[2]).strip().lower(), match.end()
    yield heading, report[start:]


def observed_sentences(report: str) -> Iterator[str]:
    for heading, text in sections(report):
        if re.fullmatch(NOT_OBSERVATIONS, heading):
            # Many reports have no heading for their findings, which follow a blank line.
            free_text = heading.startswith(("comparison", "reference", "technique"))
            text = re.split(r"\S[ \t]*\n[ \t]*\n|\Z", text, maxsplit=1)[1] if free_text else ""
        for sentence in SENTENCE_END.split(text):
            if words := sentence.split():
                yield re.sub(r"^(\d+[.)]|[-*•]) ", "", " ".join(words))


def doubt_about_prior(report: str) -> str | None:
    """Why the report's comparisons may not be with the last radiograph."""
    for heading, text in sections(report):
        named = text.strip().split("\n\n")[0]
        if "addendum" in heading:
            return "the report has an addendum"
        if heading.startswith(("comparison", "reference")):
            if re.match(r"(none|no prior|no previous|no comparison|not available)\b", named, re.I):
                return "the report names no comparison"
            if OTHER_MODALITY.search(named) and not RADIOGRAPH.search(named):
                return "the report compares with another modality"
    return None

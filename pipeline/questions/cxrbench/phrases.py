"""A phrase from a report or a prompt, against a twin that is altered along one axis."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pipeline.questions.blocks import Candidate, draw_blocks
from pipeline.questions.cxrbench.task import Bench, PerceptionTask, option_text, wording
from pipeline.questions.labels import slices
from pipeline.questions.templating import fill
from pipeline.tables.schema import Row

NAME = "image_text_matching"
OPPOSITES = {"side": ("right", "left"), "size": ("small", "large")}
Mentions = dict[str, list[Row]]


def _write(bench: Bench) -> Iterator[Row]:
    material, ontology = bench.material, bench.material.rules.findings
    films: dict[str, Mentions] = defaultdict(lambda: defaultdict(list))
    for row in material.tables.rows("mentions"):
        if row["image_id"] in material.frontal_films:
            films[row["image_id"]][ontology.term(row["finding"])].append(row)
    candidates = [
        replace(candidate, group=(candidate.group, bench.shape(candidate.film)))
        for name, mentions in films.items()
        for candidate in _candidates(material.films[name], mentions, bench)
    ]
    by_frequency = slices(Counter(each.about["finding"] for each in candidates))
    for block in draw_blocks(NAME, candidates, (2,), material):
        for member in block:
            about = member.about
            options = {other.answer: _phrase(about | other.about["own"]) for other in block}
            evidence = [{"table": "mentions"} | row for row in about["rows"]]
            columns = {
                "variant": about["axis"],
                "finding": about["finding"],
                "slice": by_frequency[about["finding"]],
            }
            yield bench.item(NAME, member, options, evidence, basis="mined", **columns)


def _candidates(film: Row, mentions: Mentions, bench: Bench) -> Iterator[Candidate]:
    terms = bench.material.rules.findings.terms
    for term, rows in mentions.items():
        statuses = {row["status"] for row in rows}
        if term not in terms or not terms[term].asked or statuses not in ({"present"}, {"absent"}):
            continue
        about: Row = {"finding": term, "rows": rows}
        is_there = statuses == {"present"}
        if is_there or _rules_out(mentions, bench, term):
            own = {"axis": "negation", "own": {"denied": not is_there}}
            yield Candidate(film, min(statuses), ("negation", term), about=about | own)
        if not is_there:
            continue
        own = {"axis": "finding", "own": {"finding": term}}
        yield Candidate(film, term, "finding", partial(_rules_out, mentions, bench), about | own)
        stated = {axis: {row[axis] for row in rows} - {None} for axis in OPPOSITES}
        about |= {
            axis: min(values)
            for axis, values in stated.items()
            if len(values) == 1 and values < set(OPPOSITES[axis])
        }
        for axis in OPPOSITES.keys() & about.keys():
            if axis == "size" or _only_on_that_side(mentions, bench, term, about["side"]):
                own = {"axis": axis, "own": {axis: about[axis]}}
                yield Candidate(film, about[axis], (axis, term), about=about | own)


def _named(mentions: Mentions, bench: Bench, term: str) -> list[Row]:
    """Every mention that leaves room for this finding, under its own name or a related one."""
    related = bench.labels.relations.related
    return [
        row
        for other, rows in mentions.items()
        if other in related[term] or other not in related
        for row in rows
        if row["status"] != "absent"
    ]


def _rules_out(mentions: Mentions, bench: Bench, term: str) -> bool:
    return not _named(mentions, bench, term)


def _only_on_that_side(mentions: Mentions, bench: Bench, term: str, side: str) -> bool:
    return all(row["side"] == side for row in _named(mentions, bench, term))


def _phrase(about: Row) -> str:
    words, finding = wording(), about["finding"]
    size = words.graded.get(finding, {}).get(about.get("size", ""), about.get("size"))
    template = words.denial if about.get("denied") else words.phrase
    return option_text(fill(template, finding=finding, size=size, side=about.get("side")))


IMAGE_TEXT_MATCHING = PerceptionTask(NAME, "reports, or the prompts of synthetic films", _write)

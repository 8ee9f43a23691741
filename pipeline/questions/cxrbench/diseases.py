"""Which one finding is visible, and which set of them."""

from collections.abc import Iterator
from functools import partial

from pipeline.questions.blocks import Candidate, draw_blocks
from pipeline.questions.cxrbench.task import Bench, PerceptionTask, option_text
from pipeline.questions.labels import NORMAL, Labelled, rarest
from pipeline.tables.schema import Row

OPTIONS = (4,)
SINGLE, MULTI = "single_disease", "multi_disease"


def label_evidence(labelled: Labelled) -> list[Row]:
    found = {"present": sorted(labelled.present), "uncertain": sorted(labelled.uncertain)}
    return [{"table": "labels", "image_id": labelled.film["image_id"], **found}]


def _single(bench: Bench) -> Iterator[Row]:
    labels, together = bench.labels, bench.labels.together()
    candidates = (
        Candidate(
            each.film,
            answer,
            bench.shape(each.film),
            partial(labels.rules_out, each),
            {"labelled": each},
        )
        for each in labels.films
        for answer in ([NORMAL] if each.is_normal else labels.visible(each))
    )

    def affinity(first: str, second: str) -> float:
        """Findings that often come together are the hard ones to tell apart."""
        return (
            0.3
            if second == NORMAL
            else 0.05 + together[first][second] / (together[first].total() or 1)
        )

    for block in draw_blocks(SINGLE, candidates, OPTIONS, bench.material, affinity):
        options = {member.answer: option_text(member.answer) for member in block}
        for member in block:
            labelled = member.about["labelled"]
            columns = {
                "basis": labelled.origin,
                "finding": member.answer,
                "slice": labels.slices[member.answer],
            }
            yield bench.item(SINGLE, member, options, label_evidence(labelled), **columns)


def _multi(bench: Bench) -> Iterator[Row]:
    """The sets of one block share all their findings but one."""
    labels = bench.labels
    candidates = (
        Candidate(
            each.film,
            odd_one,
            (bench.shape(each.film), *(t for t in visible if t != odd_one)),
            partial(labels.rules_out, each),
            {"labelled": each},
        )
        for each in labels.films
        if len(visible := labels.visible(each)) > 1 and not each.uncertain
        for odd_one in visible
    )
    for block in draw_blocks(MULTI, candidates, OPTIONS, bench.material):
        sets = {member.answer: labels.visible(member.about["labelled"]) for member in block}
        options = {answer: option_text(", ".join(terms)) for answer, terms in sets.items()}
        for member in block:
            labelled, terms = member.about["labelled"], sets[member.answer]
            columns = {
                "basis": labelled.origin,
                "finding": ", ".join(terms),
                "slice": rarest(labels.slices[t] for t in terms),
            }
            yield bench.item(MULTI, member, options, label_evidence(labelled), **columns)


SINGLE_DISEASE = PerceptionTask(SINGLE, "labels for four findings that occur apart", _single)
MULTI_DISEASE = PerceptionTask(MULTI, "four sets of labels that differ in one finding", _multi)

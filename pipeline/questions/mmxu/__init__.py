"""MMXU: how one region changed between two of a patient's visits."""

from collections import Counter
from collections.abc import Iterator

from pipeline.questions.mmxu.candidate import Comparison
from pipeline.questions.mmxu.items import SUITE_NAME, plain_items
from pipeline.questions.mmxu.labelled import labelled_candidates
from pipeline.questions.mmxu.language_model import Reviewer
from pipeline.questions.mmxu.measured import measured_candidates
from pipeline.questions.mmxu.selection import select
from pipeline.questions.mmxu.staged import staged_items
from pipeline.questions.mmxu.stated import stated_candidates
from pipeline.questions.suite import Draft, Material, Suite


def _write(material: Material) -> Draft:
    draft = Draft()
    sources = stated_candidates, labelled_candidates, measured_candidates
    candidates = [candidate for source in sources for candidate in source(material)]
    reviewer = Reviewer(material)
    chosen = select(candidates, material, reviewer.objection)
    draft.items = [reviewer.reworded(item) for item in plain_items(chosen, material)]
    draft.items += staged_items(chosen, material, draft)
    draft.comparisons = [candidate.row() for candidate in candidates]
    draft.notes = list(_notes(candidates, {each.basis for each in chosen}))
    draft.notes += [
        f"{SUITE_NAME}'s language model refused {name}, so its own default was used."
        for name in reviewer.dropped
    ]
    return draft


def _notes(candidates: list[Comparison], released: set[str]) -> Iterator[str]:
    needs = {
        "imagenome": "Chest ImaGenome's scene graphs",
        "report": "reports that compare with an earlier film",
        "labels": "labels that state absence as well as presence, on adjacent studies",
        "measurement": "patients with several dated visits",
    }
    for basis in sorted(needs.keys() - released):
        cause = f"they need {needs[basis]}"
        if discards := Counter(each.discard for each in candidates if each.basis == basis):
            ((reason, count),) = discards.most_common(1)
            cause = (
                f"its {discards.total():,} candidates gave no balanced set, {count:,} because "
                f"{reason}; see the comparisons table"
            )
        yield f"{SUITE_NAME} has no {basis} items: {cause}."


MMXU = Suite(SUITE_NAME, _write)

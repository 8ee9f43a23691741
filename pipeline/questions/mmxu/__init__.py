"""MMXU: how one region changed between two of a patient's visits."""

from collections import Counter

from pipeline.questions.mmxu.items import SUITE_NAME, plain_items
from pipeline.questions.mmxu.language_model import Reviewer
from pipeline.questions.mmxu.measured import measured_candidates
from pipeline.questions.mmxu.selection import select
from pipeline.questions.mmxu.staged import staged_items
from pipeline.questions.mmxu.stated import stated_candidates
from pipeline.questions.suite import Draft, Material, Suite


def _write(material: Material) -> Draft:
    draft = Draft()
    candidates = [*stated_candidates(material), *measured_candidates(material)]
    reviewer = Reviewer(material)
    chosen = select(candidates, material, reviewer.objection)
    draft.items = [reviewer.reworded(item) for item in plain_items(chosen, material)]
    draft.items += staged_items(chosen, material, draft)
    draft.comparisons = [candidate.row() for candidate in candidates]
    draft.notes = _notes(
        Counter(each.basis for each in candidates), Counter(c.basis for c in chosen)
    )
    return draft


def _notes(found: Counter[str], chosen: Counter[str]) -> list[str]:
    needs = {
        "imagenome": "Chest ImaGenome's scene graphs",
        "report": "reports that compare with an earlier film",
        "measurement": "patients with several dated visits",
    }
    return [
        f"{SUITE_NAME} has no {basis} items: "
        + (
            f"its {found[basis]:,} candidates gave no balanced set; see the comparisons table."
            if found[basis]
            else f"they need {needed}."
        )
        for basis, needed in needs.items()
        if not chosen[basis]
    ]


MMXU = Suite(SUITE_NAME, _write)

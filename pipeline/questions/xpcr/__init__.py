"""X-PCR: chains of up to six dependent questions on a case, and questions across its images."""

from pipeline.questions.suite import Draft, Material, Suite
from pipeline.questions.xpcr.balance import balanced_cases, mark_settled
from pipeline.questions.xpcr.cases import attribute_cases
from pipeline.questions.xpcr.chain import load_chains
from pipeline.questions.xpcr.chest import chest_cases
from pipeline.questions.xpcr.cross_modality import cross_items
from pipeline.questions.xpcr.items import SUITE_NAME, chain_items
from pipeline.questions.xpcr.laterals import cases_with_laterals


def _write(material: Material) -> Draft:
    draft = Draft()
    for chain in load_chains(material.settings.chains):
        if chain.table == "findings":
            cases, notes = chest_cases(chain, material)
            crossed = cases_with_laterals(chain, material)
        else:
            cases, notes = attribute_cases(chain, material)
            crossed = cases
            cases, settled = mark_settled(chain, cases)
            notes += settled
        chosen = balanced_cases(chain, cases, material)
        draft.items += chain_items(chain, chosen, material)
        draft.items += cross_items(chain, crossed, material)
        draft.notes += [f"{SUITE_NAME} {chain.name}: {note}" for note in notes]
        if not chosen:
            draft.notes.append(f"{SUITE_NAME} has no {chain.name} chains: they need {chain.needs}.")
    return draft


XPCR = Suite(SUITE_NAME, _write)

"""X-PCR: chains of six dependent questions on one case, and questions across its images."""

from pipeline.questions.suite import Draft, Material, Suite
from pipeline.questions.xpcr.cases import attribute_cases
from pipeline.questions.xpcr.chain import load_chains
from pipeline.questions.xpcr.chest import chest_cases
from pipeline.questions.xpcr.cross_modality import cross_items
from pipeline.questions.xpcr.grouping import group_cases
from pipeline.questions.xpcr.items import SUITE_NAME, chain_items

CASES_BY_TABLE = {"findings": chest_cases, "attributes": attribute_cases}


def _write(material: Material) -> Draft:
    draft = Draft()
    for chain in load_chains(material.settings.chains):
        cases, notes = CASES_BY_TABLE[chain.table](chain, material)
        groups = group_cases(chain, cases, material)
        draft.items += [item for group in groups for item in chain_items(chain, group, material)]
        draft.items += cross_items(chain, cases, material)
        draft.notes += [f"{SUITE_NAME} {chain.name}: {note}" for note in notes]
        if not cases:
            draft.notes.append(f"{SUITE_NAME} has no {chain.name} chains: they need {chain.needs}.")
        elif not groups:
            uniform = [
                s.column for s in chain.stages if len({c.values[s.column] for c in cases}) == 1
            ]
            cause = (
                f"every case has the same {uniform[0]}"
                if uniform
                else "no two patients differ at every stage"
            )
            draft.notes.append(
                f"{SUITE_NAME} has no {chain.name} chains: {cause}, so a stage could be guessed."
            )
    return draft


XPCR = Suite(SUITE_NAME, _write)

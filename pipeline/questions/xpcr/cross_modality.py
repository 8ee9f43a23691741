"""Questions on a case that has several views or modalities."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from pipeline.common.fingerprint import digest
from pipeline.questions.blocks import Candidate, draw_blocks
from pipeline.questions.item import Turn, item_row
from pipeline.questions.suite import Material
from pipeline.questions.templating import fill_for_user
from pipeline.questions.xpcr.cases import ChainCase
from pipeline.questions.xpcr.chain import Chain, CrossQuestion
from pipeline.questions.xpcr.items import SUITE_NAME
from pipeline.tables.schema import Row

SIZES = (4, 3, 2)


def cross_items(chain: Chain, cases: list[ChainCase], material: Material) -> Iterator[Row]:
    studies = _studies(chain, cases, material)
    for name, asked in chain.cross.items():
        task = f"{chain.name}_{name}"
        # The answers of one column, by the text that stands for each.
        stands_for: dict[str, str] = {}
        # Most cases have the same few values, and a template is slow to fill.
        answers: dict[str, str] = {}
        candidates = []
        for first, second, *others in studies:
            pairs = [(first, second)] if not second.values else [(first, second), (second, first)]
            for one, other in pairs:
                if _can_be_asked(asked, one, other):
                    columns = {"first": _columns(one), "second": _columns(other)}
                    if (key := repr(columns)) not in answers:
                        answers[key] = fill_for_user(asked.answer, chain.name, **columns)
                    answer = answers[key]
                    stands_for[answer] = one.values.get(asked.column, answer)
                    # Its own modality would be ruled out by the kind of picture alone.
                    had = {each.film["modality"] for each in (one, other, *others)}
                    wrong = partial(_rules_out, one, asked, stands_for, had)
                    candidates.append(
                        Candidate(one.film, answer, None, wrong, {"cases": (one, other)})
                    )
        for block in draw_blocks(task, candidates, SIZES, material):
            yield from (_item(task, asked, member, block, material) for member in block)


def _can_be_asked(asked: CrossQuestion, one: ChainCase, other: ChainCase) -> bool:
    """Both images must have the columns that it is about, and agree where it needs them to."""
    needed = {*asked.agree, *([asked.column] if asked.shows == 2 else [])}
    cases = [case for case in (one, other) if case.film["view"] != "LATERAL"]
    return all(needed <= case.values.keys() for case in cases) and all(
        len({case.values[column] for case in cases}) == 1 for column in asked.agree
    )


def _studies(chain: Chain, cases: list[ChainCase], material: Material) -> list[list[ChainCase]]:
    """One image of each modality. A lateral film, which is never a case itself, comes last."""
    studies: dict[tuple[str, str], dict[str, ChainCase]] = defaultdict(dict)
    for case in cases:
        studies[case.film["patient_id"], case.film["study_id"]].setdefault(
            str(case.film["modality"]), case
        )
    for film in material.films.values() if chain.table == "findings" else ():
        if film["view"] == "LATERAL" and (key := (film["patient_id"], film["study_id"])) in studies:
            studies[key].setdefault("LATERAL", ChainCase(film, {}, [], "record"))
    return [list(study.values()) for study in studies.values() if len(study) > 1]


def _columns(case: ChainCase) -> dict[str, str]:
    return case.values | {"modality": case.film["modality"]}


def _rules_out(
    case: ChainCase, asked: CrossQuestion, stands_for: dict[str, str], had: set[str], answer: str
) -> bool:
    return answer not in had and case.rules_out(asked.column, stands_for[answer])


def _item(
    task: str, asked: CrossQuestion, member: Candidate, block: list[Candidate], material: Material
) -> Row:
    cases = member.about["cases"]
    case_id = digest(SUITE_NAME, task, member.film["image_id"])
    chance = material.chance(case_id)
    turn = Turn(
        fill_for_user(chance.choice(asked.question), task),
        chance.sample(sorted(each.answer for each in block), len(block)),
        [member.answer],
        [row for case in cases for row in case.evidence],
        [case.film["path"] for case in cases[: asked.shows]],
    )
    ids = {"item_id": f"{case_id}-0", "case_id": case_id, "suite": SUITE_NAME, "task": task}
    return item_row(
        turn, member.film, **ids, tier=asked.tier, basis=cases[0].basis, variant=asked.column
    )

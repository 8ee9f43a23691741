"""One group of cases as chains of questions."""

from collections.abc import Iterator

from pipeline.common.fingerprint import digest
from pipeline.questions.item import Turn, item_row
from pipeline.questions.suite import Material
from pipeline.questions.templating import fill_for_user
from pipeline.questions.xpcr.cases import ChainCase
from pipeline.questions.xpcr.chain import Chain
from pipeline.tables.schema import Row

SUITE_NAME = "xpcr"


def chain_items(chain: Chain, group: list[ChainCase], material: Material) -> Iterator[Row]:
    names = {name for case in group for name in case.context}
    context = {n: " ".join(sorted({c.context[n] for c in group if n in c.context})) for n in names}
    for case in group:
        case_id = digest(SUITE_NAME, chain.name, case.film["image_id"])
        for number, stage in enumerate(chain.stages):
            chance = material.chance(case_id, number)
            values = sorted({each.values[stage.column] for each in group})
            options = sorted({*values, *case.scales.get(stage.column, ())})
            turn = Turn(
                fill_for_user(chance.choice(stage.question), chain.name, **context),
                chance.sample(options, len(options)),
                [case.values[stage.column]],
                case.evidence,
                [] if number else [case.film["path"]],
                chance=1 / len(values),
            )
            ids = {"item_id": f"{case_id}-{number}", "case_id": case_id, "suite": SUITE_NAME}
            place = {
                "task": chain.name,
                "stage": str(number + 1),
                "turn": number,
                "variant": stage.column,
            }
            yield item_row(turn, case.film, **ids, **place, tier=stage.tier, basis=case.basis)

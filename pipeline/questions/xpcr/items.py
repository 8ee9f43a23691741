"""The chosen cases as chains of questions."""

from collections import Counter
from collections.abc import Iterator

from pipeline.common.fingerprint import digest
from pipeline.questions.item import Turn, item_row
from pipeline.questions.suite import Material
from pipeline.questions.templating import fill_for_user
from pipeline.questions.xpcr.cases import ChainCase
from pipeline.questions.xpcr.chain import EVEN_ODDS, Chain, Stage
from pipeline.tables.schema import Row

SUITE_NAME = "xpcr"


def chain_id(chain: Chain, case: ChainCase) -> str:
    return digest(SUITE_NAME, chain.name, case.film["image_id"], *case.subject)


def chain_items(chain: Chain, cases: list[ChainCase], material: Material) -> Iterator[Row]:
    chances = {stage.column: _chance(stage, cases) for stage in chain.stages}
    for case in sorted(cases, key=lambda each: each.film["image_id"]):
        case_id = chain_id(chain, case)
        asked = [pair for pair in enumerate(chain.stages) if pair[1].column in case.options]
        for turn_number, (number, stage) in enumerate(asked):
            rng, options = material.chance(case_id, number), case.options[stage.column]
            is_settled = stage.column in case.settled
            turn = Turn(
                fill_for_user(rng.choice(stage.question), chain.name, **case.context),
                rng.sample(options, len(options)),
                [case.values[stage.column]],
                case.evidence,
                [] if turn_number else [case.film["path"]],
                chance=chances[stage.column],
                chance_with_history=1 if is_settled else stage.max_share,
                tests="knowledge" if is_settled else "image",
                variant=stage.column,
            )
            ids = {"item_id": f"{case_id}-{number}", "case_id": case_id, "suite": SUITE_NAME}
            place = {"task": chain.name, "stage": str(number + 1), "turn": turn_number}
            about = {"tier": stage.tier, "basis": case.basis} | case.columns
            yield item_row(turn, case.film, **ids, **place, **about)


def _chance(stage: Stage, cases: list[ChainCase]) -> float:
    """Even odds, or the commonest answer's share where the stage lets that be higher."""
    answers = Counter(case.values[stage.column] for case in cases if stage.column in case.options)
    commonest = max(answers.values(), default=0) / (answers.total() or 1)
    return min(stage.max_share, max(EVEN_ODDS, round(commonest, 2)))

"""Frontal films whose study has a lateral one, as cases for the questions across views."""

from collections import defaultdict
from functools import cache

from pipeline.questions.item import cited
from pipeline.questions.suite import Material
from pipeline.questions.xpcr.abnormalities import STRUCTURES, clearly_abnormal
from pipeline.questions.xpcr.cases import ChainCase
from pipeline.questions.xpcr.chain import Chain
from pipeline.questions.xpcr.chest import released_findings


def cases_with_laterals(chain: Chain, material: Material) -> list[ChainCase]:
    """Each is about one measured finding, or none. Whatever is not clearly normal is arguable."""
    rules, films = material.rules.grading.chest, material.films
    studies = {(f["patient_id"], f["study_id"]) for f in films.values() if f["view"] == "LATERAL"}
    tasks = [task for task in STRUCTURES if task in rules.steps and material.releases(task)]

    # Films share these, to save memory.
    @cache
    def values(task: str) -> dict[str, str]:
        step = rules.steps.get(task, rules.normal)
        return chain.words[task] | {"next_examination": step.next_examination or step.next_step}

    @cache
    def arguable_values(doubtful: tuple[str, ...]) -> dict[str, set[str]]:
        arguable = defaultdict(set)
        for task in doubtful:
            for column, value in values(task).items():
                arguable[column].add(value)
        return arguable

    paired = {n for n, film in films.items() if (film["patient_id"], film["study_id"]) in studies}
    cases = []
    for name, findings in released_findings(material, tasks, paired).items():
        states = {task: clearly_abnormal(findings.get(task)) for task in tasks}
        clear = [task for task in tasks if states[task] is not None]
        if clear:
            abnormal = [task for task in clear if states[task]]
            focus = min(abnormal, key=lambda task: material.rank(name, task), default="normal")
            arguable = arguable_values(tuple(task for task in tasks if states[task] is not False))
            evidence = [cited("findings", findings[task]) for task in clear]
            cases.append(
                ChainCase(films[name], values(focus), evidence, "measurement", arguable=arguable)
            )
    return cases

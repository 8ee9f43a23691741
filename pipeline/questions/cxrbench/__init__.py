"""CXR-BENCH: perception tasks on a source's own labels, boxes, reports and questions."""

from pipeline.common.discovery import discover
from pipeline.questions.cxrbench.task import SUITE_NAME, Bench, PerceptionTask
from pipeline.questions.suite import Draft, Material, Suite


def _write(material: Material) -> Draft:
    bench, missing = Bench(material, Draft()), []
    for task in discover(__name__, PerceptionTask):
        items = list(task.write(bench))
        bench.draft.items += items
        missing += [] if items else [f"{task.name} needs {task.needs}"]
    if missing:
        bench.draft.notes.append(f"{SUITE_NAME} could not make every task: {'; '.join(missing)}.")
    if unknown := sorted(bench.labels.unknown):
        bench.draft.notes.append(
            f"{SUITE_NAME} leaves out films with any of {len(unknown)} labels that "
            f"qc_rules/findings.toml lacks, such as '{unknown[0]}'."
        )
    return bench.draft


CXRBENCH = Suite(SUITE_NAME, _write)

"""A threshold of one task changes no item that does not rest on it, even in a fresh sample."""

import shutil
from collections import defaultdict

import pytest

from pipeline.qc.rules import RuleBook
from pipeline.qc.stage import decide
from pipeline.questions import all_suites
from pipeline.questions.pool import film_pool
from pipeline.questions.suite import Material
from pipeline.release.stored import StoredRelease
from pipeline.settings import ReleaseSettings
from pipeline.tables.published import Tables
from pipeline.tasks import all_tasks, built_in_tasks


@pytest.fixture(scope="module")
def items_with(full_release, tmp_path_factory):
    """From a task's name to every suite's items, once its thresholds are a quarter higher."""
    folder = tmp_path_factory.mktemp("thresholds")
    shutil.copytree(full_release.parents[1] / "tables", folder / "tables")
    tables, recorded = Tables(folder), StoredRelease(full_release).manifest["rules"]
    settings = ReleaseSettings(experimental_tasks=tuple(all_tasks()), cases_per_task=6)
    films = film_pool(tables.read("images").to_pylist(), settings).films
    findings, measured = tables.read("findings").to_pylist(), defaultdict(dict)
    for row in tables.rows("measurements"):
        measured[row["task"], row["image_id"]][row["name"]] = row["value"]

    def judged(row, rules):
        task, name = row["task"], row["image_id"]
        view = films[name]["view"]
        return row | decide(all_tasks()[task], rules.tasks[task], measured[task, name], view)

    def items(task):
        tasks = dict(recorded["tasks"])
        if task:
            raised = {
                key: round(value * 1.25, 4) if isinstance(value, int | float) else value
                for key, value in tasks[task]["threshold"].items()
            }
            tasks[task] = tasks[task] | {"threshold": raised}
        rules = RuleBook.model_validate(recorded | {"tasks": tasks})
        rows = [
            judged(r, rules)
            if r["task"] == task and r["qc_passed"] and r["image_id"] in films
            else r
            for r in findings
        ]
        tables.publish_rows("findings", rows)
        made = Material(tables, rules, settings, films)
        return [item for suite in all_suites().values() for item in suite.write(made).items]

    return items, items(None), recorded


@pytest.mark.parametrize("task", built_in_tasks())
def test_a_threshold_changes_only_what_rests_on_it(items_with, task):
    items, before, rules = items_with
    # A measure of its own name is taken only from films that the task found normal.
    measures = rules["change"]["measures"]
    resting = {task, *(n for n, m in measures.items() if m["task"] == task and m["measurement"])}
    # Chains are balanced as a whole, so they rest on every task that any of them cites.
    chains = [item for item in before if item["suite"] == "xpcr"]
    if task in str(rules["grading"]) or any(f'"{task}"' in item["evidence"] for item in chains):
        resting |= {"xpcr"}

    def others(rows):
        return [item for item in rows if not resting & {item["suite"], item["task"]}]

    after = items(task)
    assert {"cxreasonbench", "cxrbench"} <= {item["suite"] for item in others(before)}
    assert others(after) == others(before)
    if own := [item for item in before if item["task"] == task]:
        assert own != [item for item in after if item["task"] == task]

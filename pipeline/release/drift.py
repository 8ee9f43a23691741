"""How far a build's pass rates and distributions have moved since the last release."""

from collections.abc import Iterator

import numpy as np

from pipeline.settings import DriftSettings
from pipeline.tables.database import open_tables
from pipeline.tables.published import Tables
from pipeline.tables.schema import Row

PERCENTILES = np.linspace(0, 1, 101)


def profile(tables: Tables) -> Row:
    """What a release records, for the next build to be compared with."""
    with open_tables(tables.build_folder) as database:
        rows = database.execute(
            """
            select task, count(*), count_if(qc_passed), quantile_cont(value, ?) filter (qc_passed)
            from findings where status != 'unavailable' group by task order by task
            """,
            [PERCENTILES.tolist()],
        ).fetchall()
    tasks = {
        task: {
            "films": films,
            "passed": int(passed),
            "percentiles": [round(v, 5) for v in values or ()],
        }
        for task, films, passed, values in rows
    }
    return {"images": len(tables.read("images", ["image_id"])), "tasks": tasks}


def drift(before: Row, now: Row, limits: DriftSettings) -> Iterator[str]:
    if (
        before["images"] >= limits.min_films
        and now["images"] < (1 - limits.image_loss) * before["images"]
    ):
        yield f"the images fell from {before['images']:,} to {now['images']:,}"
    for task, old in before["tasks"].items():
        new = now["tasks"].get(task)
        if new is None or min(old["films"], new["films"]) < limits.min_films:
            continue
        old_rate, new_rate = (each["passed"] / each["films"] for each in (old, new))
        if abs(new_rate - old_rate) > limits.pass_rate:
            yield f"{task}: the share that passes QC went from {old_rate:.0%} to {new_rate:.0%}"
        if min(old["passed"], new["passed"]) >= limits.min_films:
            shift = distance(old["percentiles"], new["percentiles"])
            if shift > limits.distribution:
                medians = " to ".join(
                    f"{np.median(each['percentiles']):.3g}" for each in (old, new)
                )
                yield f"{task}: the distribution moved by {shift:.2f}, its median from {medians}"


def distance(first: list[float], second: list[float]) -> float:
    """Kolmogorov and Smirnov's: the greatest gap between the two cumulative shares."""
    below = [
        np.searchsorted(values, first + second, "right") / len(values) for values in (first, second)
    ]
    return float(np.abs(below[0] - below[1]).max())

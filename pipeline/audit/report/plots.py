"""A task's histograms, one for each view, with its thresholds."""

import itertools

from pipeline.audit import words
from pipeline.audit.report.counting import FRONTAL, VIEW, Counting
from pipeline.audit.report.examples import OFFERED
from pipeline.tables.schema import Row

BINS = 14
# Thresholds that hold on both sides of zero, and those that do not apply to the index itself.
SIGNED, NOT_ON_THE_INDEX = {"deviated_beyond"}, ("clear_cut", "side", "bottom")


def task_plots(counting: Counting, rules: Row, task: str) -> list[Row]:
    passed = f"(from {FRONTAL} where task = $1 and qc_passed)"
    ((low, high),) = counting.rows(
        f"select quantile_disc(value, 0.005), quantile_disc(value, 0.995) from {passed}", task
    )
    if low is None:
        return []
    cuts = {
        key: value
        for key, value in rules["tasks"][task]["threshold"].items()
        if not isinstance(value, str) and key not in NOT_ON_THE_INDEX
    }
    cuts |= {f"-{key}": -cuts[key] for key in SIGNED & cuts.keys()}
    low, high = min([low, *cuts.values()]), max([high, *cuts.values()])
    decimals = words.task_words(rules, task)["decimals"]
    is_count = decimals == 0 and high - low < BINS
    width = 1 if is_count else (high - low or 1) / (BINS - 1)
    start, bins = low - width / 2, round(high - low) + 1 if is_count else BINS

    def span(at: int) -> str:
        if is_count:
            return words.fixed(low + at, 0)
        edges = (words.fixed(start + edge * width, decimals + 1) for edge in (at, at + 1))
        return " to ".join(edges)

    rows = counting.rows(
        f"""select {VIEW}, least(greatest(floor((value - $2) / $3), 0), $4 - 1)::int,
                count(*), {OFFERED}
            from {passed} group by 1, 2 order by 1 desc, 2""",
        task,
        start,
        width,
        bins,
    )
    ticks = [
        {"at": (at + 0.5) / bins, "label": words.fixed(low + at * width, decimals)}
        for at in (0, bins // 2, bins - 1)
    ]
    plots = []
    for view, group in itertools.groupby(rows, key=lambda row: row[0]):
        name = "view unknown" if view == "unknown" else view
        bars = [
            {"at": at / bins, "label": span(at)}
            | counting.cell(f"{words.title(task)}, {name}: {span(at)}", task, count, offered)
            for _, at, count, offered in group
        ]
        marks = [
            {"at": (cut - is_count / 2 - start) / (bins * width), "label": f"{cut:g}"}
            for cut in ([cuts[view]] if view in cuts else cuts.values())
        ]
        plots.append(
            {"view": name, "bars": bars, "width": 1 / bins, "marks": marks, "ticks": ticks}
        )
    return plots

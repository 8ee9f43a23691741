"""A comparison of runs as tables and a plot."""

from pathlib import Path

from pipeline.common.spreadsheets import write_csv
from pipeline.evaluation.comparison import BREAKDOWNS, Comparison, still_in
from pipeline.paper.tables import Cell, PaperTable, write_typeset
from pipeline.tables.schema import Row

COLUMNS = ("run", "suite", "metric", "value", "low", "high", "n", "p_value", "by", "group")


def write_comparison(comparison: Comparison, out: Path) -> None:
    write_csv(out / "comparison.csv", COLUMNS, comparison.rows)
    write_typeset(comparison_table(comparison, "overall"), out, "comparison")
    for by in BREAKDOWNS:
        if (table := comparison_table(comparison, by)).rows:
            write_typeset(table, out, f"by_{by}")
        else:
            for suffix in ("md", "tex"):
                (out / f"by_{by}.{suffix}").unlink(missing_ok=True)
    _plot(comparison, out)


def comparison_table(comparison: Comparison, by: str) -> PaperTable:
    """A column for each run."""
    own = [row for row in comparison.rows if row["by"] == by]
    cells = {(row["suite"], row["group"], row["metric"], row["run"]): row for row in own}
    figures = dict.fromkeys(key[:3] for key, row in cells.items() if row["value"] is not None)
    headings = ["Suite", "Metric"] if by == "overall" else ["Suite", by.capitalize(), "Metric"]
    rows: list[list[Cell]] = [
        [
            *([suite, metric] if by == "overall" else [suite, group, metric]),
            *(_with_spread(cells.get((suite, group, metric, run))) for run in comparison.runs),
        ]
        for suite, group, metric in sorted(figures, key=_order)
    ]
    return PaperTable([*headings, *comparison.runs], rows, labels=len(headings))


def _order(figure: tuple[str, str, str]) -> tuple[str, str]:
    """By suite and group, with a path's opening diagnosis before its stage 1."""
    return figure[0], figure[1].replace(" init", " 0")


def figure_text(row: Row | None) -> str:
    if row is None or row["value"] is None:
        return "-"
    return f"{row['value']:.{3 if row['metric'] == 'ece' else 2}f}"


def interval_text(row: Row) -> str:
    decimals = 2 if row["metric"] == "ece" else 1 if "depth" in row["metric"] else 0
    return "" if row["low"] is None else f"{row['low']:.{decimals}f}-{row['high']:.{decimals}f}"


def _with_spread(row: Row | None) -> str:
    spread = row and (interval_text(row) if row["p_value"] is None else f"p = {row['p_value']:.2g}")
    return f"{figure_text(row)} ({spread})" if spread else figure_text(row)


def _plot(comparison: Comparison, out: Path) -> None:
    from matplotlib.figure import Figure

    from pipeline.paper.figures import save_pdf

    curves = {name: still_in(cases) for name, cases in comparison.cases.items()}
    titles = sorted({title for each in curves.values() for title in each})
    if not titles:
        return
    figure = Figure(figsize=(4.2 * len(titles), 3.8), layout="constrained")
    for at, title in enumerate(titles, start=1):
        axes = figure.add_subplot(1, len(titles), at)
        for number, each in enumerate(curves.values()):
            stages = ["start", *map(str, range(1, len(each[title])))]
            axes.plot(stages, each[title], f"C{number % 10}o-")
        axes.set(title=title, xlabel="Stage", ylabel="Cases right so far (%)", ylim=(-3, 103))
    first = figure.axes[0]
    first.legend(first.lines, [name.replace("$", r"\$") for name in curves])
    figure.savefig(out / "dropout.png", dpi=130)
    save_pdf(figure, out / "dropout.pdf")

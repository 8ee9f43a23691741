"""The figures that describe a release."""

import io
import json
import math
import textwrap
from pathlib import Path
from string import ascii_uppercase

import matplotlib
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from PIL import Image

from pipeline.paper.tables import PaperTable
from pipeline.tables.files import replacing
from pipeline.tables.schema import Row

PAGE_INCHES = 7
PANELS_ACROSS = 3
BOX = {"boxstyle": "round,pad=0.35", "facecolor": "#eef3f8", "edgecolor": "#456", "linewidth": 0.6}
ARROW = {"arrowstyle": "->", "color": "#456", "linewidth": 0.6}
# Settings in a task's threshold that are not values of its index.
NOT_CUTS = ("clear_cut",)
SIGNED_CUT = "deviated_beyond"


def save_pdf(figure: Figure | list[Figure], path: Path) -> None:
    """Each figure is a page."""
    # Publishers refuse the default Type 3 fonts. With no date, the same figure has the same bytes.
    with (
        matplotlib.rc_context({"pdf.fonttype": 42}),
        replacing(path) as partial,
        PdfPages(partial, metadata={"CreationDate": None}) as file,
    ):
        for page in figure if isinstance(figure, list) else [figure]:
            file.savefig(page, dpi=200)


def flow_figure(films: int, flow: PaperTable, rules: Row) -> Figure:
    count = len(flow.rows)
    figure = Figure(figsize=(PAGE_INCHES, 0.5 + 0.42 * count))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(count - 0.3, -0.7))
    axes.set_axis_off()
    middle = (count - 1) / 2
    axes.text(0.07, middle, f"{films:,} films\nread", bbox=BOX, size=8, ha="center", va="center")
    axes.plot([0.115, 0.15, 0.15, 0.15], [middle, middle, 0, count - 1], color="#456", lw=0.6)
    for at, (task, measured, failed, passed, cases) in enumerate(flow.texts):
        is_experimental = rules["tasks"][task]["status"] == "experimental"
        steps = (
            (0.15, 0.2, f"{_words(task)}\n{measured} films"),
            (0.22, 0.56, f"{passed} passed QC\n{failed} failed"),
            (0.6, 0.82, f"{cases} cases" + ("\n(experimental)" if is_experimental else "")),
        )
        for start, end, text in steps:
            axes.annotate("", (end - 0.005, at), (start, at), arrowprops=ARROW, zorder=1)
            axes.text(end, at, text, bbox=BOX, size=7, va="center", parse_math=False)
    return figure


def indices_figure(profile: Row, rules: Row) -> Figure:
    tasks = {name: each for name, each in profile["tasks"].items() if each["percentiles"]}
    down = math.ceil(len(tasks) / PANELS_ACROSS)
    figure = Figure(figsize=(PAGE_INCHES, 0.3 + 1.7 * down), layout="constrained")
    for at, (task, counts) in enumerate(tasks.items(), start=1):
        axes = figure.add_subplot(down, PANELS_ACROSS, at, yticks=(0, 50, 100))
        axes.plot(counts["percentiles"], range(101))
        for cut in _cuts(rules["tasks"][task]["threshold"]):
            axes.axvline(cut, color="C3", linestyle="--", linewidth=0.8)
        axes.set_title(f"{_words(task)}\nn = {counts['passed']:,}", size=8, parse_math=False)
        axes.tick_params(labelsize=7)
    figure.supxlabel("The task's index. Dashed lines are its thresholds", size=8)
    figure.supylabel("Films at or below (%)", size=8)
    return figure


def case_figure(turns: list[Row], pictures: dict[str, bytes]) -> Figure:
    """`pictures` are JPEGs, by their titles."""
    lines = [
        (f"Measured: {row['value']:.3g} ± {row['uncertainty']:.2g}", "bold")
        for row in json.loads(turns[0]["evidence"])
        if row["table"] == "findings" and row.get("uncertainty") is not None
    ]
    for turn in turns:
        stage = "Diagnosis" if turn["stage"] == "init" else f"Stage {turn['stage']}"
        keys = [turn["options"][ascii_uppercase.index(letter)] for letter in turn["answer"]]
        lines += [(line, "normal") for line in textwrap.wrap(f"{stage}. {turn['question']}", 115)]
        lines += [(line, "bold") for line in textwrap.wrap(f"Key: {'; '.join(keys)}", 100)]
    picture_inches, text_inches = min(3, PAGE_INCHES / len(pictures)) + 0.3, 0.16 * len(lines) + 0.1
    figure = Figure(figsize=(PAGE_INCHES, picture_inches + text_inches), layout="constrained")
    grid = figure.add_gridspec(2, height_ratios=(picture_inches, text_inches))
    above, below = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    for at, (title, content) in enumerate(pictures.items(), start=1):
        axes = above.add_subplot(1, len(pictures), at)
        axes.imshow(Image.open(io.BytesIO(content)).convert("RGB"))
        axes.set_title(_words(title), size=8, parse_math=False)
        axes.set_axis_off()
    for at, (line, weight) in enumerate(lines):
        below.text(
            0.02, 1 - at / len(lines), line, size=7, weight=weight, va="top", parse_math=False
        )
    return figure


def _cuts(threshold: Row) -> list[float]:
    cuts = [v for k, v in threshold.items() if isinstance(v, int | float) and k not in NOT_CUTS]
    return [*cuts, -threshold[SIGNED_CUT]] if SIGNED_CUT in threshold else cuts


def _words(name: str) -> str:
    return name.replace("_", " ").capitalize()

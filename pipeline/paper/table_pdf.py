"""A table as a PDF of its own size, which needs no LaTeX."""

from itertools import accumulate
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from pipeline.paper.figures import save_pdf
from pipeline.paper.tables import LONG_TABLE, PaperTable

# In points.
TYPE_SIZE, ROW_HEIGHT, PADDING = 8, 13, 6
POINTS_PER_INCH = 72


def write_table_pdf(table: PaperTable, path: Path) -> None:
    """A long one runs over several pages, each with the headings."""
    head, body = table.heading_texts, table.texts
    widths = [max(map(_width, set(cells))) + 2 * PADDING for cells in zip(head, *body, strict=True)]
    edges = [0.0, *accumulate(widths)]
    starts = range(0, max(1, len(body)), LONG_TABLE)
    pages = [_page([head, *body[at : at + LONG_TABLE]], edges, table.labels) for at in starts]
    save_pdf(pages, path)


def _page(rows: list[list[str]], edges: list[float], labels: int) -> Figure:
    width, height = edges[-1], (len(rows) + 1) * ROW_HEIGHT
    page = Figure(figsize=(width / POINTS_PER_INCH, height / POINTS_PER_INCH))
    for number, row in enumerate(rows, start=1):
        y = 1 - number * ROW_HEIGHT / height
        for at, text in enumerate(row):
            x, side = (
                (edges[at] + PADDING, "left") if at < labels else (edges[at + 1] - PADDING, "right")
            )
            page.text(x / width, y, text, size=TYPE_SIZE, ha=side, va="center", parse_math=False)
    for rule in (0.5, 1.5, len(rows) + 0.5):
        y = 1 - rule * ROW_HEIGHT / height
        page.add_artist(Line2D([0, 1], [y, y], color="black", linewidth=0.5))
    return page


def _width(text: str) -> float:
    font = FontProperties(size=TYPE_SIZE)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]

"""Reads marks off a landmark network's output. Places are in its cells, from the corner."""

import numpy as np

from pipeline.imaging.arrays import Array
from pipeline.segmentation.marks import SEEN_FROM, Layout, Mark

# How far from its peak a heatmap still counts towards the place, in cells.
PEAK_REACH = 2.5
# Even a network that is sure spreads its heat this far, in cells, because it was taught to.
TAUGHT_DEVIATION = 0.6
LINE_POINTS, FEWEST_ROWS = 9, 5
# A line is carried across this many faint rows, as where the hilum crosses the aorta.
LONGEST_GAP = 8
# The upper ribs that set the usual step, and how much a step's logarithm varies about that.
FIRM_RIBS, STEP_DEVIATION = 6, 0.18


def read_marks(output: Array, layout: Layout, scale: Array, corner: Array) -> dict[str, Mark]:
    """`scale` is a cell's width and height, and `corner` the map's top left, in the file."""
    places, seen = np.split(output[len(layout.masks) :], 2)
    count, marks = len(layout.points), {}
    heat = _softmax(places[:count], (1, 2))
    visibility = _sigmoid((heat * seen[:count]).sum(axis=(1, 2)))
    down, ribs = heat.sum(axis=2), [at for at, name in enumerate(layout.points) if "_rib_" in name]
    rows = down.argmax(axis=1)
    if ribs:
        rows[ribs] = ladder(down[ribs], visibility[ribs])
    (x, x_error), (y, y_error) = _peak(heat.sum(axis=1)), _peak(down, rows)
    errors = {"x": x_error * scale[0], "y": y_error * scale[1]}
    errors["xy"] = np.hypot(errors["x"], errors["y"])
    for at, (name, axis) in enumerate(layout.points.items()):
        place = corner + scale * np.array([[x[at], y[at]]])
        marks[name] = Mark(place, errors[axis][at : at + 1], float(visibility[at]))
    for name, scores, seen_scores in zip(layout.lines, places[count:], seen[count:], strict=True):
        marks[name] = _line(scores, seen_scores, scale, corner)
    return marks


def ladder(shares: Array, visibility: Array) -> Array:
    """The likeliest row of each rib, given that they follow each other at about even steps.

    Left to itself, each rib may settle on its neighbour's row. This is Viterbi's algorithm.
    """
    rows = np.arange(shares.shape[1])
    pitch = max(1.0, float(np.median(np.diff(shares[:FIRM_RIBS] @ rows))))
    steps = (rows[:, None] - rows).clip(0.01) / pitch
    fit = -0.5 * (np.log(steps) / STEP_DEVIATION) ** 2
    # A rib that is not seen has little say.
    scores = np.log(shares + 1e-6) * visibility[:, None].clip(0.2)
    best, came_from = scores[0], []
    for own in scores[1:]:
        came_from.append((best + fit).argmax(axis=1))
        best = (best + fit).max(axis=1) + own
    path = [int(best.argmax())]
    for origins in reversed(came_from):
        path.append(int(origins[path[-1]]))
    return np.array(path[::-1])


def _line(scores: Array, seen_scores: Array, scale: Array, corner: Array) -> Mark:
    """Over the longest stretch of rows on which it is seen, or else comes nearest to that."""
    heat = _softmax(scores, (1,))
    x, error = _peak(heat)
    seen = _sigmoid((heat * seen_scores).sum(axis=1))
    rows_seen = np.flatnonzero(seen >= min(SEEN_FROM, 0.7 * seen.max()))
    pieces = np.split(rows_seen, np.flatnonzero(np.diff(rows_seen) > LONGEST_GAP) + 1)
    stretches = [(piece[0], piece[-1]) for piece in pieces if piece.size]
    first, last = max(stretches, key=lambda run: run[1] - run[0], default=(0, 0))
    long_enough = last - first + 1 >= FEWEST_ROWS
    levels = np.linspace(first, max(last, first + 1), LINE_POINTS)
    rows = np.arange(len(x))
    points = np.column_stack([np.interp(levels, rows, x), levels + 0.5])
    visibility = float(seen[first : last + 1].mean()) if long_enough else 0
    return Mark(corner + scale * points, np.interp(levels, rows, error) * scale[0], visibility)


def _peak(shares: Array, near_cells: Array | None = None) -> tuple[Array, Array]:
    """For each distribution: the centre of its main peak, and the whole one's deviation from it.

    The plain mean would fall between two candidates, and pull every odd place to the usual one.
    """
    cells = np.arange(shares.shape[1], dtype=np.float32) + 0.5
    centre = cells[shares.argmax(axis=1) if near_cells is None else near_cells]
    for _ in range(3):
        near = shares * np.exp(-0.5 * ((cells - centre[:, None]) / PEAK_REACH) ** 2)
        centre = near @ cells / near.sum(axis=1)
    variance = (shares * (cells - centre[:, None]) ** 2).sum(axis=1)
    return centre, np.sqrt((variance - TAUGHT_DEVIATION**2).clip(0.02))


def _softmax(scores: Array, axes: tuple[int, ...]) -> Array:
    # The floor keeps the sums clear of denormal numbers, on which a CPU is very slow.
    weights = np.exp((scores - scores.max(axis=axes, keepdims=True)).clip(-30))
    shares: Array = weights / weights.sum(axis=axes, keepdims=True)
    return shares


def _sigmoid(scores: Array) -> Array:
    shares: Array = 0.5 + 0.5 * np.tanh(scores / 2)
    return shares

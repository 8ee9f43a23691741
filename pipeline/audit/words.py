"""Names and numbers as a reader should see them. The words are in `wording.toml`."""

from functools import cache
from pathlib import Path

from pipeline.audit.sketches import sketch
from pipeline.common.toml_files import read_toml
from pipeline.tables.schema import Row
from pipeline.tasks.criteria import rounded

VIEWS = ("PA", "AP")
SIGNIFICANT_DIGITS = 3


@cache
def wording() -> Row:
    return read_toml(Path(__file__).with_name("wording.toml"))


def plain(key: str) -> str:
    return key.replace("_", " ")


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def title(key: str) -> str:
    """The heading for a task, suite, rule or other key."""
    return str(wording()["titles"].get(key) or capitalised(plain(key)))


def number(value: float, *unlike: float | None) -> str:
    """Three significant digits, or as many more as tell the value from the limits in `unlike`."""
    if abs(value) >= 10**SIGNIFICANT_DIGITS:
        return f"{value:,.0f}"
    limits = [limit for limit in unlike if limit != value]
    digits = SIGNIFICANT_DIGITS
    while float(f"{value:.{digits}g}") in limits:
        digits += 1
    return f"{float(f'{value:.{digits}g}'):.{digits + 1}g}"


def probability(value: float) -> str:
    return "below 0.00001" if value < 1e-5 else f"{float(f'{value:.2g}'):f}".rstrip("0").rstrip(".")


def fixed(value: float, decimals: int) -> str:
    """Rounded as the criteria round, so that it never contradicts the label."""
    # Adding zero turns -0.0 into 0.0.
    return f"{rounded(value, decimals) + 0:.{decimals}f}"


def task_words(rules: Row, task: str) -> Row:
    """A task's entry in `wording.toml`, filled in. A task with none has no `parts`."""
    own: Row = wording()["tasks"].get(task, {})
    known = sketch(rules, task)
    defaults: Row = {
        "index": plain(known["index"]),
        "decimals": SIGNIFICANT_DIGITS if known["decimals"] is None else known["decimals"],
        "series": {},
        "not_parts": [known["index"], *known["checks"]],
    }
    on_marks: Row = own.get("on_marks", {}) if rules.get("visible_edges") else {}
    return defaults | own | on_marks


def index_text(rules: Row, finding: Row) -> str:
    """Such as "0.56 ± 0.019"."""
    if finding.get("value") is None:
        return "not measured"
    value = fixed(finding["value"], task_words(rules, finding["task"])["decimals"])
    uncertainty = finding.get("uncertainty")
    return value if uncertainty is None else f"{value} ± {uncertainty:.2g}"


def threshold_text(rules: Row, task: str, view: str | None = None) -> str:
    """A film whose view is known gets only that view's threshold."""
    values = rules["tasks"][task]["threshold"]
    other_views = set(VIEWS) - {view} if view in values else set()
    decimals = task_words(rules, task)["decimals"]
    phrases = wording()["thresholds"]
    keys = [key for key in dict.fromkeys([*phrases, *values]) if key in values]
    # A normal range reads best before what lies beyond it.
    keys.sort(key=lambda key: not key.startswith("normal"))
    text = "; ".join(
        phrases.get(key, f"{plain(key)} {{}}").format(_limit(values[key], decimals))
        for key in keys
        if key not in other_views and not isinstance(values[key], str)
    )
    return text.replace("; normal up to", " to")


def _limit(value: float, decimals: int) -> str:
    """With the index's decimals, unless that would change it."""
    return fixed(value, decimals) if rounded(value, decimals) == value else f"{value:g}"


def box_text(box: list[float]) -> str:
    x_min, y_min, x_max, y_max = (f"{edge:.0f}" for edge in box)
    return f"from ({x_min}, {y_min}) to ({x_max}, {y_max})"

"""Why a film is, or is not, a case of each task."""

from pipeline.audit import words
from pipeline.audit.built import Built
from pipeline.tables.schema import Row

CHOSEN = "it is a case"
UNNUMBERED_RULES = ("measurable", "available")


def reason(built: Built, finding: Row, qc: list[Row], sampling: list[Row]) -> str:
    """`qc` and `sampling` are the film's rows."""
    task = finding["task"]
    if any(row["task"] == task and not row["discard"] for row in sampling):
        return CHOSEN
    if failed := [row for row in qc if row["task"] in (None, task) and not row["passed"]]:
        return "it failed QC: " + "; ".join(map(failure, failed))
    if finding["label"] is None:
        return f"it has no label: {finding['detail']}"
    if finding["borderline"]:
        return f"it is borderline: {interval(finding)} comes too near a threshold"
    for row in sampling:
        if row["task"] in (None, task):
            return str(row["discard"])
    if finding["status"] == "experimental" and task not in built.record["experimental_tasks"]:
        return "the task is experimental, and release.experimental_tasks does not name it"
    return "the cxreasonbench suite was not built"


def failure(row: Row) -> str:
    observed = (
        ""
        if row["observed"] is None or row["rule"] in UNNUMBERED_RULES
        else f" ({row['observed']:g}, {limits(row)})"
    )
    return f"{row['rule']}{observed}: {row['reason'].rstrip('.')}"


def plain_failure(row: Row) -> str:
    """For a page: the reason first, then the rule and its rounded number."""
    reason = words.capitalised(row["reason"].rstrip("."))
    if row["observed"] is None or row["rule"] in UNNUMBERED_RULES:
        return f"{reason}."
    observed = words.number(row["observed"], row["minimum"], row["maximum"])
    return f"{reason} ({words.plain(row['rule'])} {observed}; must be {limits(row)})."


def limits(row: Row) -> str:
    bounds = (("at least", row["minimum"]), ("at most", row["maximum"]))
    return " and ".join(f"{word} {bound:g}" for word, bound in bounds if bound is not None)


def interval(finding: Row) -> str:
    return (
        "" if finding["value"] is None else f"{finding['value']:.4g} ± {finding['uncertainty']:.2g}"
    )


def verdict(finding: Row) -> str:
    """An item may cite only some of a finding's columns."""
    state = {True: "abnormal", False: "normal", None: "no label"}[finding.get("abnormal")]
    if (detail := finding.get("detail")) in words.VIEWS:
        state = f"{state} (looks {detail})"
    elif detail:
        state += f" ({words.wording()['details'].get(detail, detail)})"
    if finding.get("borderline"):
        state += ", borderline"
    return state if finding.get("qc_passed", True) else f"{state}, failed QC"

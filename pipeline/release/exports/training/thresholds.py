"""Sets a worked answer's values against a task's thresholds, in words."""

from collections.abc import Mapping

from pipeline.release.exports.training.example import LeftOutError, Working
from pipeline.release.exports.training.workings import Film, margins
from pipeline.tasks.inclusion import REGIONS

# The thresholds that part an index in two, with whether the upper side is the abnormal one.
CUTS = {"abnormal_from": True, "ap_from": True, "abnormal_below": False, "good_from": False}


def against_threshold(
    working: Working, film: Film, limits: Mapping[str, float], view: str | None
) -> tuple[str, bool | None]:
    """The comparison, and whether it makes the film abnormal. None if it does not decide."""
    value = working.values[0]
    stated = " and ".join(f"{each:z.{working.decimals}f}" for each in working.values)
    if "apex" in limits:
        return _every_margin(film, limits)
    if "deviated_beyond" in limits:
        limit = limits["deviated_beyond"]
        side = "beyond" if abs(value) > limit else "within"
        return f"{stated} is {side} {limit:g} tracheal widths of the midline", abs(value) > limit
    if "normal_from" in limits:
        low, high = limits["normal_from"], limits["normal_to"]
        side = "within" if low <= value <= high else "outside"
        return f"{stated} is {side} the normal {low:g} to {high:g}", side == "outside"
    if "PA" in limits:
        views = [view] if view in ("PA", "AP") else ["PA", "AP"]
        cuts = [(limits[name], f"{limits[name]:g}, the limit for {name} films") for name in views]
        upper_is_abnormal = True
    elif key := next((key for key in CUTS if key in limits), None):
        cuts, upper_is_abnormal = [(limits[key], f"the limit of {limits[key]:g}")], CUTS[key]
    else:
        raise LeftOutError("their task has a kind of threshold that no trace is worded for")
    sides = {each >= cut for each in working.values for cut, _ in cuts}
    if len(sides) > 1:
        return "", None
    verb, side = (
        "is" if len(working.values) == 1 else "are",
        "at least" if True in sides else "below",
    )
    names = ", and ".join(name for _, name in cuts)
    return f"{stated} {verb} {side} {names}", sides == {upper_is_abnormal}


def _every_margin(film: Film, limits: Mapping[str, float]) -> tuple[str, bool]:
    found = margins(film, [])
    cut = [name for region, name in REGIONS.items() if found[region] < limits[region.split("_")[0]]]
    needed = (
        f"an apex needs a margin of {limits['apex']:g}, a side {limits['side']:g} and an angle "
        f"{limits['bottom']:g}"
    )
    outcome = f"these fall short: {', '.join(cut)}" if cut else "all six have that"
    return f"{needed}, and {outcome}", bool(cut)

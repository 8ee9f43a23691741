"""From a training case to its example, whose numbers are checked against the case's key."""

import json
from collections.abc import Callable, Mapping

from pipeline.questions.cxreasonbench.wording import task_wordings
from pipeline.release.exports import Request
from pipeline.release.exports.training.example import Example, LeftOutError, Point, Working
from pipeline.release.exports.training.lookup import Lookup, Placed
from pipeline.release.exports.training.shown import Shown, shown
from pipeline.release.exports.training.thresholds import against_threshold
from pipeline.release.exports.training.workings import WORKINGS, Film, difference, quotient
from pipeline.segmentation.marks import SIDES
from pipeline.tables.schema import Row
from pipeline.tasks.criteria import rounded

# Coordinates are whole pixels, unless those would not give the key's value.
COORDINATE_DECIMALS = (0, 1, 2)
# A value earns nothing from this many of its uncertainties away.
VALUE_TOLERANCE = 3
DISAGREES = "the landmarks do not work out to the key"
VISITS = {"earlier": "prior", "current": "current"}


def example_of(turns: list[Row], request: Request, lookup: Lookup) -> Example:
    item = min(turns, key=lambda turn: (turn["path"] != "path1", turn["turn"]))
    if (item["suite"], item["path"]) == ("mmxu", "staged"):
        raise LeftOutError("they repeat a plain mmxu case in stages")
    if item["suite"] not in ("cxreasonbench", "mmxu"):
        raise LeftOutError(f"{item['suite']} has no measurement to work through")
    films = [lookup.film(path, item["image_id"]) for path in item["images"]]
    if any(lookup.is_held_out(row["patient_id"]) for row in (item, *films)):
        raise LeftOutError("the patient also has test or validation items")
    images = [
        shown(request, film, lookup.overlay(path))
        for path, film in zip(item["images"], films, strict=True)
    ]
    if item["suite"] == "cxreasonbench":
        return _diagnosis(item, turns, images[0], lookup)
    if item["basis"] != "measurement":
        return _stated_change(item, images)
    measure = request.release.manifest["rules"]["change"]["measures"][item["finding"]]
    return _measured_change(item, images, measure, lookup)


def _diagnosis(item: Row, turns: list[Row], image: Shown, lookup: Lookup) -> Example:
    task = item["task"]
    cited = [row for t in turns if t["path"] == "path1" for row in json.loads(t["evidence"])]
    finding = next(row for row in cited if row["table"] == "findings")
    limits = next(row["threshold"] for row in cited if row["table"] == "qc_rules")
    measurements = {row["name"]: row["value"] for row in cited if row["table"] == "measurements"}
    is_sided = task == "projection"
    key = [measurements[f"ratio_{side}"] for side in SIDES] if is_sided else [finding["value"]]
    placed = lookup.placed(item["image_id"], task)
    working, film = _worked(task, placed, image, measurements, key)
    comparison, is_abnormal = against_threshold(working, film, limits, image.film["view"])
    # A user's own task has no wording here, since an export never runs its code.
    words = task_wordings().get(task)
    is_keyed = words is None or words.choices.get(_keyed(item)) == finding["label"]
    if is_abnormal != finding["abnormal"] or not is_keyed:
        raise LeftOutError(DISAGREES)
    # Re-evaluation's stage 1 gives the method in full, and Path 1's in a line.
    asked = (turn for turn in turns if turn["stage"] == "1" and turn["path"] != "path2")
    method = max(asked, key=lambda turn: (turn["path"] != "path1", turn["turn"]))
    tolerance = VALUE_TOLERANCE * max(finding["uncertainty"], 10**-working.decimals / 2)
    return Example(item, [image], _keyed(method), working, comparison, tolerance)


def _measured_change(item: Row, images: list[Shown], measure: Row, lookup: Lookup) -> Example:
    details, both, margin = json.loads(item["details"]), Working(), measure["margin"]
    for (visit, stored), image, value in zip(
        VISITS.items(), images, details["values"], strict=True
    ):
        if measure["measurement"] is None:
            placed = lookup.placed(image.film["image_id"], measure["task"])
            working, _ = _worked(measure["task"], placed, image, {}, [value])
        elif measure["measurement"] == "lung_aspect" and (box := details[f"{stored}_box"]):
            working, _ = _checked(_lung_shape, Placed(_corners(box), 1), image, {}, [value])
        else:
            raise LeftOutError("their measure does not follow from landmarks")
        both.landmarks |= {f"{visit} {name}": point for name, point in working.landmarks.items()}
        both.arithmetic += [f"On the {visit} film:", *working.arithmetic]
        both.values += working.values
    both.index = f"{working.index}, on the earlier film then the current"
    both.decimals, form = working.decimals, f"z.{working.decimals}f"
    before, after = both.values
    change = round(after - before, both.decimals)
    taken_away = f"({before:{form}})" if before < 0 else f"{before:{form}}"
    both.arithmetic.append(f"Change = {after:{form}} - {taken_away} = {change:{form}}")
    direction = measure["rises"] if change > 0 else measure["falls"]
    outcome = direction if abs(change) >= margin else "unchanged"
    if outcome != item["change"] or (direction in _keyed(item).lower()) != (outcome == direction):
        raise LeftOutError(DISAGREES)
    size = "at least" if outcome == direction else "under"
    comparison = f"a difference of {abs(change):{form}} is {size} the margin of {margin:g}"
    criterion = f"On each film, measure {working.index}. Then compare the two."
    return Example(item, images, criterion, both, comparison, margin)


def _stated_change(item: Row, images: list[Shown]) -> Example:
    """A report gives the change, so there is a region to find and nothing to calculate."""
    details, working = json.loads(item["details"]), Working()
    for (visit, stored), image in zip(VISITS.items(), images, strict=True):
        if box := details[f"{stored}_box"]:
            corners = _film(Placed(_corners(box), 1), image, {}, 0).points
            working.landmarks |= {f"{visit} region's {name}": p for name, p in corners.items()}
    criterion = (
        f"Find the region ({item['region']}) on each film, and compare the {item['finding']}."
    )
    return Example(item, images, criterion, working)


def _worked(
    task: str, placed: Placed, image: Shown, measurements: Mapping[str, float], key: list[float]
) -> tuple[Working, Film]:
    if not placed.points:
        raise LeftOutError("the release is too old to hold landmarks, and has left its build")
    # On masks, the ascending aorta's index is an area, which no few points give.
    on_masks = task == "ascending_aorta_enlargement" and "bulge_point" not in placed.points
    if task in WORKINGS and not on_masks:
        return _checked(WORKINGS[task], placed, image, measurements, key)
    film = _film(placed, image, measurements, 0)
    working = Working(film.named({name: name.replace("_", " ") for name in film.points}))
    working.values, working.decimals, working.index = [rounded(key[0], 3)], 3, "the index"
    working.arithmetic = [f"Index = {working.values[0]:z.3f}"]
    return working, film


def _checked(
    work: Callable[[Film], Working],
    placed: Placed,
    image: Shown,
    measurements: Mapping[str, float],
    key: list[float],
) -> tuple[Working, Film]:
    for decimals in COORDINATE_DECIMALS:
        film = _film(placed, image, measurements, decimals)
        try:
            working = work(film)
        except (KeyError, ValueError, ZeroDivisionError):
            continue
        if working.values == [rounded(value, working.decimals) for value in key]:
            return working, film
    raise LeftOutError(DISAGREES)


def _film(placed: Placed, image: Shown, measurements: Mapping[str, float], decimals: int) -> Film:
    across, down = image.scale
    points = {
        name: (round(x * across, decimals), round(y * down, decimals))
        for name, (x, y) in placed.points.items()
    }
    return Film(points, decimals, placed.stretch * across / down, measurements, image.scale)


def _lung_shape(film: Film) -> Working:
    working = Working(index="the lungs' height over their width")
    working.landmarks = {f"lungs' {name}": point for name, point in film.points.items()}
    lines, ((left, top), (right, bottom)) = working.arithmetic, film.points.values()
    height, width = (
        difference(lines, "Height", bottom, top),
        difference(lines, "Width", right, left),
    )
    working.values = [quotient(lines, "Ratio", height, width)]
    return working


def _corners(box: list[float]) -> dict[str, Point]:
    return {"top left corner": (box[0], box[1]), "bottom right corner": (box[2], box[3])}


def _keyed(item: Row) -> str:
    return str(item["options"][ord(item["answer"][0]) - ord("A")])

"""A case as the page shows it: first the question alone, and then the key with what it rests on."""

from dataclasses import replace
from string import ascii_uppercase
from urllib.parse import urlencode

from pipeline.audit import reasons, words
from pipeline.audit.grounds import Ground, ShownFilm, finding_ground, grounds
from pipeline.audit.room.library import CaseName, Library
from pipeline.audit.viewer.geometry import film_geometry, landmark_label
from pipeline.questions.cxreasonbench.wording import TaskWording, common_wording, task_wordings
from pipeline.questions.templating import fill
from pipeline.readings.desk import Case
from pipeline.tables.schema import Row
from pipeline.tasks import all_tasks
from pipeline.tasks.stage import compute_task
from pipeline.tasks.task import Landmark, Reading

UNSURE = "I cannot tell"


def can_be_corrected(library: Library, case: CaseName) -> bool:
    """A user's own task can be only if its code has been loaded."""
    has_code = case.task in all_tasks() and library.is_measured(case.task)
    return has_code and bool(library.built.rows("masks", case.image_id))


def answers(library: Library, case: CaseName) -> dict[str, bool | None]:
    """What she may answer before seeing the key, each with whether that means abnormal."""
    if not library.is_measured(case.task) or case.task not in all_tasks():
        options: list[str] = next((each[0]["options"] for each in library.conversations(case)), [])
        return dict.fromkeys([*options, UNSURE] if options else [])
    abnormal = all_tasks()[case.task].criterion.abnormal_label
    choices = _wording(library, case.task).choices
    return {text: label == abnormal for text, label in choices.items()} | {UNSURE: None}


def question_view(library: Library, case: CaseName) -> Row:
    """Nothing in it depends on the key."""
    image = library.image(case.image_id)
    question, films = words.title(case.task), [_plain_film(image)]
    if library.is_measured(case.task) and case.task in all_tasks():
        view_note = fill(common_wording().view, view=image["view"])
        opening = _wording(library, case.task).init[0]
        question = fill(opening, view=image["view"], view_note=view_note)
    elif conversations := library.conversations(case):
        first = conversations[0][0]
        question, films = first["question"], _item_pictures(library, first) or films
    texts = {"title": words.title(case.task), "question": question}
    return case._asdict() | texts | {"films": films, "answers": list(answers(library, case))}


def stated_key_view(library: Library, case: CaseName) -> Row:
    """For a case whose key no landmark of its own decides."""
    conversations = library.conversations(case)
    found = [g for items in conversations or [[]] for g in grounds(library.built, *case, items)]
    distinct = [ground for at, ground in enumerate(found) if ground not in found[:at]]
    return {
        "grounds": [_ground_view(library, ground, case) for ground in distinct],
        "turns": [_turn(library, item) for items in conversations for item in items],
        "is_measured": False,
        "warnings": [] if conversations else ["It is not in the current release."],
        "landmarks": [],
    }


def measured_key_view(library: Library, case: CaseName, hers: Case, placed: Case) -> Row:
    """`hers` has the reader's corrections, and `placed` has none."""
    built, image = library.built, library.image(case.image_id)
    ground = finding_ground(built.rules, image["view"], hers.finding, hers.measurements)
    if hers.moves:
        index = words.index_text(built.rules, placed.finding)
        before = f"Before your corrections: {index}, {reasons.verdict(placed.finding)}."
        ground = replace(ground, lines=[*ground.lines, before])
    geometry = film_geometry(image, built.rows("masks", case.image_id), hers.landmarks, [case.task])
    origins = {row["name"]: row for row in placed.landmarks}
    deciding = _deciding_landmarks(case.task, placed, image) if hers.movable else set()
    landmarks = []
    for name in (name for name in hers.movable if name in deciding or name in hers.moves):
        origin, label = origins[name], landmark_label(name, case.task)
        state = "" if name not in hers.moves else "moved" if hers.moves[name] else "unseen"
        point = geometry["points"].setdefault(
            f"{case.task}.{name}", {"label": label, "x": origin["x"], "y": origin["y"]}
        )
        point |= {"movable": True, "unseen": state == "unseen"}
        point |= {"from": [origin["x"], origin["y"]]} if state == "moved" else {}
        landmarks.append({"name": name, "label": label, "state": state})
    warnings = [f"Failed QC: {reasons.failure(row)}." for row in hers.failed_rules]
    if unseen := [each["label"] for each in landmarks if each["state"] == "unseen"]:
        warnings = [f"You cannot see: {'; '.join(unseen)}."]
    if hers.finding["status"] == "experimental":
        warnings.append("This task is experimental.")
    film = _plain_film(image) | {"geometry": geometry}
    keyed = {abnormal: text for text, abnormal in answers(library, case).items()} | {None: None}
    return {
        "keyed_answer": keyed[hers.finding["abnormal"]],
        "grounds": [{"title": ground.title, "lines": ground.lines, "films": [film], "cases": []}],
        "turns": [_turn(library, item) for items in library.conversations(case) for item in items],
        "is_measured": True,
        "warnings": warnings,
        "landmarks": landmarks,
    }


def _deciding_landmarks(task: str, placed: Case, image: Row) -> set[str]:
    """Those that change a measurement when moved. Dragging any other would only mislead."""
    points = {r["name"]: Landmark(r["x"], r["y"], r["uncertainty"]) for r in placed.landmarks}

    def measure(landmarks: dict[str, Landmark]) -> object:
        reading = Reading(landmarks)
        return compute_task(all_tasks()[task], reading) or reading.measurements

    def far_off(point: Landmark) -> Landmark:
        return point._replace(x=point.x + image["width"] / 3, y=point.y + image["height"] / 3)

    unmoved = measure(dict(points))
    if isinstance(unmoved, str):
        return set(points)
    return {name for name in points if measure(points | {name: far_off(points[name])}) != unmoved}


def _wording(library: Library, task: str) -> TaskWording:
    return task_wordings(bool(library.built.rules.get("visible_edges")))[task]


def _ground_view(library: Library, ground: Ground, case: CaseName) -> Row:
    """`cases` are the measured ones under it, in which its landmarks can be corrected."""
    task = ground.task if ground.task in library.tasks else None
    under = [(CaseName(task, film.image_id), film.role) for film in ground.films if task]
    return {
        "title": ground.title,
        "lines": ground.lines,
        "quote": ground.quote,
        "films": [_marked_film(library, film, task) for film in ground.films],
        "cases": [each._asdict() | {"role": role} for each, role in under if each != case],
    }


def _marked_film(library: Library, film: ShownFilm, task: str | None) -> Row:
    image, tasks = library.image(film.image_id), [task] if task and task in all_tasks() else []
    masks, landmarks = (library.built.rows(name, film.image_id) for name in ("masks", "landmarks"))
    geometry = film_geometry(image, masks, landmarks, tasks, film.boxes)
    return _plain_film(image) | {"geometry": geometry, "caption": film.role}


def _plain_film(image: Row) -> Row:
    # The page keeps pictures by address, so a film that is replaced needs a new one.
    query = urlencode({"image_id": image["image_id"], "file": image["sha256"][:8]})
    return {"address": f"film?{query}", "geometry": film_geometry(image)}


def _item_pictures(library: Library, item: Row) -> list[Row]:
    release = library.release
    assert release
    pictures = [
        {"address": f"picture?{urlencode({'path': path})}"}
        if path in release.pictures
        else _plain_film(library.image(release.films[path]["image_id"]))
        for path in item["images"]
    ]
    if len(pictures) == 1:
        return pictures
    return [picture | {"caption": f"Image {at}"} for at, picture in enumerate(pictures, 1)]


def _turn(library: Library, item: Row) -> Row:
    options = dict(zip(ascii_uppercase, item["options"], strict=False))
    keyed = [options[letter] for letter in item["answer"]]
    boxed = [f"A box {words.box_text(box)}" for box in item["answer_boxes"]]
    place = [item["path"] and words.title(item["path"]), item["stage"] and f"stage {item['stage']}"]
    return {
        "place": words.capitalised(", ".join(filter(None, place))),
        "question": item["question"],
        "options": item["options"],
        "key": keyed or boxed or ["None"],
        "films": _item_pictures(library, item),
    }

"""Chest chains on made-up tables. Every chest spans x 100 to 900, and y 100 to 900."""

import random
from collections import Counter, defaultdict
from dataclasses import replace

import pytest

from pipeline.release.gate.run import run_gate
from pipeline.release.key_checks import Facts, wrong_keys
from tests.support import material, written

NORMAL = {
    "inclusion": 0.1,
    "inspiration": 10,
    "rotation": 0.9,
    "cardiomegaly": 0.42,
    "mediastinal_widening": 0.2,
    "trachea_deviation": 0.1,
}
FAULTS = {"cut off": ("inclusion", 0), "poor": ("inspiration", 7), "rotated": ("rotation", 0.2)}
# By grade, on a PA film and an AP one.
VALUES = {
    "cardiomegaly": {"Mild": (0.54, 0.59), "Moderate": (0.61, 0.67), "Severe": (0.7, 0.76)},
    "mediastinal_widening": {"Mild": (0.28, 0.37), "Moderate": (0.35, 0.46), "Severe": (0.5, 0.6)},
    "trachea_deviation": {"Mild": (0.7, 0.7), "Moderate": (1, 1), "Severe": (1.6, 1.6)},
}
BOX_WIDTHS = {
    "Pneumonia": {"Mild": 120, "Moderate": 300},
    "Effusion": {"Mild": 120, "Moderate": 300},
    "Pneumothorax": {"Mild": 120, "Moderate": 300},
    "Nodule": {"Mild": 50, "Moderate": 150, "Severe": 300},
}
DIAGNOSES = {
    "cardiomegaly": "Cardiomegaly",
    "mediastinal_widening": "Mediastinal widening",
    "trachea_deviation": "Tracheal deviation",
    "Pneumonia": "Consolidation or collapse",
    "Effusion": "Pleural effusion",
    "Pneumothorax": "Pneumothorax",
    "Nodule": "Nodule or mass",
}
ROWS = {"upper": 220, "middle": 470, "lower": 750}
STATUSES = {task: {"status": "validated"} for task in NORMAL} | {
    task: {"status": "experimental"}
    for task in (
        "aortic_knob_enlargement",
        "descending_aorta_enlargement",
        "descending_aorta_tortuous",
    )
}


def film(tables, name, kind, zone, side, grade, fault=None, view="PA", borderline=()):
    own, sign = {"image_id": name}, 1 if side == "left" else -1
    tables["images"].append(own | {"view": view})
    abnormal = dict([FAULTS[fault]] if fault else [])
    if kind in VALUES:
        value = VALUES[kind][grade][view == "AP"]
        abnormal[kind] = sign * value if kind == "trachea_deviation" else value
    else:
        x, y, half = 500 + 200 * sign, ROWS[zone], BOX_WIDTHS[kind][grade] / 2
        edges = {"x_min": x - half, "x_max": x + half, "y_min": y - 20, "y_max": y + 20}
        tables["boxes"].append(own | {"finding": kind} | edges)
    label = "No Finding" if kind in VALUES else kind
    tables["labels"].append(own | {"finding": label, "status": "present", "origin": "mined"})
    for task, value in (NORMAL | abnormal).items():
        verdict = {"abnormal": task in abnormal, "borderline": task in borderline}
        detail = side if task == kind == "trachea_deviation" else None
        measured = {"task": task, "value": value, "uncertainty": 0.02, "detail": detail}
        tables["findings"].append(own | measured | verdict | {"qc_passed": True})
    points = {
        ("cardiomegaly", "heart_xmin"): (380, 700),
        ("cardiomegaly", "heart_xmax"): (800, 700),
    }
    for end, x in (("xmin", 400), ("xmax", 600)):
        points["mediastinal_widening", f"mediastinum_{end}"] = x + 50 * sign, 300
    for lung, wall in (("right", 100), ("left", 900)):
        for end, y in (("apex", 100), ("side", 700), ("bottom", 900)):
            points["inclusion", f"{end}_{lung}_lung"] = wall, y
    for (task, point), (x, y) in points.items():
        tables["landmarks"].append(own | {"task": task, "name": point, "x": x, "y": y})


def cohort(kinds, count):
    """Lopsided, as real films are: most are adequate, mild, and of the first kind."""
    tables, truths = defaultdict(list), {}
    for number in range(count):
        rng = random.Random(number)
        kind = rng.choice([kinds[0]] * 4 + kinds)
        zones = {"cardiomegaly": ["lower"], "Effusion": ["lower"]}.get(
            kind, ["upper"] if kind in VALUES else [*ROWS]
        )
        truths[str(number)] = truth = {
            "kind": kind,
            "zone": rng.choice(zones),
            "side": "left" if kind == "cardiomegaly" else rng.choice(["right", "left"]),
            "grade": rng.choice(["Mild", *(VALUES | BOX_WIDTHS)[kind]]),
            "fault": rng.choice([None] * 9 + [*FAULTS]),
            "view": rng.choice(["PA", "PA", "AP"]),
        }
        film(tables, str(number), **truth)
    return tables, truths


def write(folder, tables, rules=STATUSES, **release):
    made = material(folder, rules=rules, release=release, **tables)
    return made, written("xpcr", made).items


def chains_of(items):
    chains = defaultdict(list)
    for item in items:
        chains[item["image_id"]].append(item)
    return chains


@pytest.fixture(scope="module")
def boxed(tmp_path_factory):
    tables, truths = cohort([*DIAGNOSES], 600)
    return *write(tmp_path_factory.mktemp("boxed"), tables), truths


def test_every_key_is_what_was_put_on_the_film(boxed):
    _, items, truths = boxed
    chains = chains_of(items)
    assert len(chains) == 100
    for name, turns in chains.items():
        quality, zone, side, diagnosis, grade, step = (turn["right"][0] for turn in turns)
        truth = truths[name]
        assert (truth["fault"] or "Adequate") in quality
        assert truth["zone"] in zone
        assert side.endswith(truth["side"])
        assert (diagnosis, grade) == (DIAGNOSES[truth["kind"]], truth["grade"])
        steps = {
            "urgently": grade == "Severe",
            "Repeat": truth["fault"],
            "PA film": truth["view"] == "AP",
            "Follow": grade == "Mild",
            "routinely": True,
        }
        assert next(words for words, applies in steps.items() if applies) in step
        assert min(len(turn["options"]) for turn in turns) > 1
    assert {turns[3]["right"][0] for turns in chains.values()} == set(DIAGNOSES.values())


def test_earlier_answers_do_not_give_the_later_ones(boxed):
    """The guesser gives the answer that most often followed the same keys in the other chains."""
    chains = [[turn["right"][0] for turn in turns] for turns in chains_of(boxed[1]).values()]

    def is_guessed(chain, stage):
        for start in range(stage + 1):
            alike = [c for c in chains if c is not chain and c[start:stage] == chain[start:stage]]
            if alike:
                return Counter(c[stage] for c in alike).most_common(1)[0][0] == chain[stage]

    hits = [[is_guessed(chain, stage) for stage in range(5)] for chain in chains]
    assert sum(map(all, hits)) < 10
    assert max(map(sum, zip(*hits, strict=True))) <= 60
    qualities = {(chain[3], chain[0].startswith("Adequate")) for chain in chains}
    assert len(qualities) == 2 * len(DIAGNOSES)
    assert run_gate(boxed[1]).leaks == []


def test_chains_added_night_by_night_share_one_allowance(tmp_path):
    """Every film gives the same answers, so only the slack lets any in."""
    tables = defaultdict(list)
    for number in range(40):
        film(tables, str(number), "trachea_deviation", "upper", "right", "Mild")
    made, items = write(tmp_path, tables)
    assert 0 < len(chains_of(items)) < 10
    next_night = replace(
        made,
        kept=frozenset(item["case_id"] for item in items),
        rejected={("chest", item["image_id"]) for item in items},
    )
    assert written("xpcr", next_night).items == []


def test_the_key_check_finds_a_wrong_key_or_scale_at_every_stage(boxed):
    made, items, _ = boxed

    def faults(changed):
        return {
            fault.split()[0] for fault in wrong_keys(changed, Facts(made.tables, made.rules, {}))
        }

    spoilt = [item | {"answer": ["B" if item["answer"] == ["A"] else "A"]} for item in items]
    assert faults(spoilt) == {item["item_id"] for item in items}
    moved = [i | {"question": i["question"].replace("from 0.85", "from 0.9")} for i in items]
    assert faults(moved) == {
        i["item_id"] for i in items if i["finding"] == "tracheal deviation" and i["turn"] > 3
    }


def test_without_boxes_the_hearts_side_is_not_said_to_test_the_image(tmp_path):
    tables, _ = cohort([*VALUES], 300)
    tables["images"] += [
        {"image_id": f"{n}-side", "patient_id": str(n), "study_id": str(n), "view": "LATERAL"}
        for n in range(40)
    ]
    _, items = write(tmp_path, tables)
    crossed = {"chest_correspondence", "chest_joint_diagnosis", "chest_next_examination"}
    assert {item["task"] for item in items} == {"chest", *crossed}
    chains = chains_of(item for item in items if item["stage"])
    assert len(chains) == 100
    for turns in chains.values():
        known = [turn["variant"] for turn in turns if turn["tests"] == "knowledge"]
        is_heart = turns[0]["finding"] == "cardiomegaly"
        assert known == (["side", "diagnosis", "decision"] if is_heart else ["decision"])
        assert "pneumothorax" not in turns[1]["question"]
    assert run_gate(items).leaks == []


@pytest.mark.parametrize("rotation", ["validated", "experimental"])
def test_adequate_claims_only_what_was_checked_and_clear(tmp_path, rotation):
    tables = defaultdict(list)
    film(tables, "turned", "cardiomegaly", "lower", "left", "Mild", "rotated")
    film(tables, "unsure", "cardiomegaly", "lower", "left", "Mild", borderline=["inspiration"])
    film(tables, "straight", "cardiomegaly", "lower", "left", "Mild")
    _, items = write(tmp_path, tables, STATUSES | {"rotation": {"status": rotation}})
    first = {name: turns[0] for name, turns in chains_of(items).items()}
    is_checked = rotation == "validated"
    assert {name: turn["right"][0].split()[-1] for name, turn in first.items()} == {
        "straight": "respects",
        **({"turned": "rotated"} if is_checked else {}),
    }
    asked = first["straight"]["question"] + first["straight"]["evidence"]
    assert ("rotation" in asked) == is_checked


def test_a_tortuous_aorta_is_the_hearts_rival_in_the_lower_zone(tmp_path):
    tables, task = defaultdict(list), "descending_aorta_tortuous"
    film(tables, "heart", "cardiomegaly", "lower", "left", "Mild")
    film(tables, "aorta", "cardiomegaly", "lower", "left", "Mild")
    for row in tables["findings"]:
        if (row["image_id"], row["task"]) == ("aorta", "cardiomegaly"):
            row |= {"value": 0.42, "abnormal": False}
    for name, value in (("heart", 0.3), ("aorta", 2.2)):
        own = {"image_id": name, "task": task}
        verdict = {"abnormal": value > 0.9, "borderline": False, "qc_passed": True}
        tables["findings"].append(own | verdict | {"value": value, "uncertainty": 0.3})
        tables["landmarks"] += [
            own | {"name": f"point_{n}", "x": 560 + 9 * n, "y": 350 + 80 * n} for n in range(1, 7)
        ]
    made, items = write(tmp_path, tables, STATUSES | {task: {"status": "validated"}})
    _, zone, side, diagnosis, grade, _ = chains_of(items)["aorta"]
    assert "lower" in zone["right"][0]
    assert side["right"] == ["The patient's left"]
    assert set(diagnosis["options"]) == {"Cardiomegaly", *diagnosis["right"]}
    assert diagnosis["right"] == ["Tortuosity of the descending aorta"]
    assert grade["right"] == ["Moderate"]
    assert not list(wrong_keys(items, Facts(made.tables, made.rules, {})))


@pytest.mark.parametrize(("row", "upper_is_offered"), [(410, False), (500, True)])
def test_above_the_hila_is_no_wrong_option_for_a_box_above_the_carina(
    tmp_path, row, upper_is_offered
):
    """The lungs run from row 100 to 900, so both are in the middle zone, and the carina at 444."""
    tables = defaultdict(list)
    film(tables, "a", "Nodule", "middle", "right", "Mild")
    tables["boxes"][0] |= {"y_min": row - 20, "y_max": row + 20}
    _, items = write(tmp_path, tables)
    (region,) = (item for item in items if item["variant"] == "region")
    assert any("middle zone" in option for option in region["options"])
    assert any("upper zone" in option for option in region["options"]) == upper_is_offered


def test_what_a_film_may_also_show_is_never_named(tmp_path):
    tables = defaultdict(list)
    film(tables, "a", "Nodule", "upper", "right", "Mild", borderline=["trachea_deviation"])
    tables["labels"].append({"image_id": "a", "finding": "Pneumothorax", "status": "present"})
    film(tables, "bedside", "Pneumothorax", "lower", "left", "Mild", view="AP")
    film(tables, "two sides", "Pneumonia", "lower", "left", "Mild")
    tables["boxes"].append(tables["boxes"][-1] | {"x_min": 200, "x_max": 320})
    chains = chains_of(write(tmp_path, tables)[1])
    assert {name: set(turns[3]["options"]) for name, turns in chains.items()} == {
        "a": {"Nodule or mass", "Mediastinal widening", "Consolidation or collapse"},
        "bedside": {"Pneumothorax", "Nodule or mass", "Cardiomegaly"},
    }
    assert "pneumothorax" not in chains["a"][1]["question"]

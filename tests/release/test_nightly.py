import json
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pytest

from pipeline.common.fingerprint import stable_fraction
from pipeline.qc.rules import load_rules
from pipeline.questions import all_suites
from pipeline.questions.pool import film_pool
from pipeline.questions.suite import Material
from pipeline.release.carrying import FOR_BALANCE, REWORKED
from pipeline.release.gate.run import run_gate
from pipeline.release.parent import find_parent, released_splits
from pipeline.release.stored import StoredRelease
from pipeline.release.versions import compare
from pipeline.settings import ReleaseSettings, Settings
from pipeline.tables.published import Tables
from pipeline.tables.schema import SCHEMAS
from tests.release.nights import night
from tests.support import material

VIEWS = "view_classification"


def views(folder, pa_films, ap_films, per_patient=1, **release):
    """Films from which only the question on their view can be made."""
    images = [
        {"image_id": f"{view}{at}", "patient_id": f"{view}-{at // per_patient}", "view": view}
        for view, count in (("PA", pa_films), ("AP", ap_films))
        for at in range(count)
    ]
    return material(folder, images, release=release)


def answers(result):
    return Counter(case["right"] for case in result.cases.values())


def is_only_added_to(old, new):
    changes = compare(old.draft.items, new.draft.items)
    return not (changes.removed or changes.rekeyed or changes.altered)


@pytest.fixture(scope="module")
def cohort(demo):
    tables, settings = Tables(demo), Settings()
    films = film_pool(tables.read("images").to_pylist(), settings.release).films
    return Material(tables, load_rules(settings), settings.release, films)


@pytest.mark.parametrize("suite", ["cxreasonbench", "mmxu", "cxrbench", "xpcr"])
def test_new_films_displace_nothing(cohort, suite):
    early = {name: film for name, film in cohort.films.items() if stable_fraction(name) < 0.7}
    first = night(suite, cohort, films=early)
    second = night(suite, cohort, first)
    assert is_only_added_to(first, second)
    assert night(suite, cohort, second).draft.items == second.draft.items
    chosen = {(item["task"], item["image_id"]) for item in second.draft.items}
    stated = {(row["task"], row["image_id"]) for row in second.draft.sampling if not row["discard"]}
    assert stated in (set(), chosen)


def test_a_task_fills_up_evenly_and_then_stands_still(tmp_path):
    first = night("cxrbench", views(tmp_path, 60, 8, 4, cases_per_task=20))
    assert answers(first) == {"PA": 4, "AP": 4}
    grown = views(tmp_path, 300, 200, 4, cases_per_task=20)
    second = night("cxrbench", grown, first)
    assert is_only_added_to(first, second)
    assert not is_only_added_to(first, night("cxrbench", grown))
    assert answers(second) == {"PA": 10, "AP": 10}
    assert max(Counter(case["patient_id"] for case in second.cases.values()).values()) == 2
    assert not run_gate(second.draft.items).leaks
    third = night("cxrbench", views(tmp_path, 400, 400, 4, cases_per_task=20), second)
    assert third.draft.items == second.draft.items


def test_a_rejected_case_is_replaced_or_takes_its_partner_with_it(tmp_path):
    first = night("cxrbench", views(tmp_path, 10, 5))
    made = views(tmp_path, 200, 5)
    rich, scarce = (next(n for n in first.cases if n.startswith(view)) for view in ("PA", "AP"))

    replaced = night("cxrbench", made, first, rejected={(VIEWS, rich)})
    assert first.cases.keys() - replaced.cases.keys() == {rich}
    assert answers(replaced) == {"PA": 5, "AP": 5}

    shrunk = night("cxrbench", made, first, rejected={(VIEWS, scarce)})
    (partner,) = first.cases.keys() - shrunk.cases.keys() - {scarce}
    assert answers(shrunk) == {"PA": 4, "AP": 4}
    assert (shrunk.discard(scarce), shrunk.discard(partner)) == (
        "a reviewer rejected it",
        FOR_BALANCE,
    )
    assert f"{FOR_BALANCE} (1)" in shrunk.draft.notes[-1]


def test_a_case_leaves_with_its_film_or_its_key(tmp_path):
    first = night("cxrbench", views(tmp_path, 10, 5))
    made = views(tmp_path, 200, 5)
    gone, replaced, miskeyed = sorted(first.cases.keys() - night("cxrbench", made).cases.keys())[:3]
    films = {name: film for name, film in made.films.items() if name != gone}
    films[replaced] = films[replaced] | {"sha256": "another file"}
    images = made.tables.read("images").to_pylist()
    made.tables.publish_rows(
        "images", [row | {"view": "AP"} if row["image_id"] == miskeyed else row for row in images]
    )
    second = night("cxrbench", made, first, films=films)
    assert not {gone, miskeyed} & second.cases.keys()
    assert answers(second) == {"PA": 5, "AP": 5}
    for why in ("no longer sampled (1)", "no longer follows from the tables (1)"):
        assert why in second.draft.notes[-1]
    case_id = first.cases[replaced]["case_id"]
    assert second.parent.lineage.states.get(case_id) != first.parent.lineage.states[case_id]


@pytest.mark.parametrize("changed", [{"seed": 1}, {"cases_per_task": 4}])
def test_another_seed_or_a_lower_limit_samples_anew(tmp_path, changed):
    first = night("cxrbench", views(tmp_path, 10, 5))
    made = views(tmp_path, 200, 50, **changed)
    assert night("cxrbench", made, first).draft.items == night("cxrbench", made).draft.items


def test_an_upgrade_resamples_only_if_it_changes_the_questions(tmp_path):
    first = night("cxrbench", views(tmp_path, 10, 5))
    first.parent.lineage.recipes["cxrbench"] = "older code"
    grown = views(tmp_path, 200, 5)
    assert is_only_added_to(first, night("cxrbench", grown, first))
    first.parent.lineage.samples[f"//cxrbench/{VIEWS}"] = "other questions"
    resampled = night("cxrbench", grown, first)
    assert resampled.draft.items == night("cxrbench", grown).draft.items != first.draft.items
    assert set(resampled.parent.lineage.left.values()) == {REWORKED}


def test_the_parent_is_the_newest_sound_release_and_fresh_has_none(demo_copy):
    release = StoredRelease(demo_copy / "releases/1.0.0")
    parent = find_parent([release], ReleaseSettings())
    assert parent.lineage.splits.items() >= {(i["patient_id"], i["split"]) for i in release.items}
    assert find_parent([release], ReleaseSettings(fresh=True)) is None

    del release.manifest["checksums"]["lineage.json"]
    assert released_splits([release]) == {i["patient_id"]: i["split"] for i in release.items}
    (release.folder / "items.parquet").write_bytes(b"")
    assert find_parent([release], ReleaseSettings()) is None


def test_a_named_release_is_a_side_branch(demo):
    history = [StoredRelease(demo / "releases/1.0.0") for _ in range(4)]
    for release, name in zip(history, ("1.9.0", "1.10.0", "trial", "paper"), strict=True):
        release.version = name
    names = (None, "trial", "thesis")
    parents = [find_parent(history, ReleaseSettings(version=name)).version for name in names]
    assert parents == ["1.10.0", "trial", "paper"]


@pytest.mark.parametrize("suite", all_suites())
def test_no_suite_lets_an_unverified_case_through(cohort, suite):
    assert night(suite, cohort, settings=ReleaseSettings(verified_only=True)).draft.items == []


def test_only_verified_cases(tmp_path):
    first = night("cxrbench", views(tmp_path, 30, 30))
    accepted = {"PA3", "PA7", "AP1", "AP2"}
    verified = frozenset((VIEWS, name) for name in accepted)
    made = replace(views(tmp_path, 30, 30, verified_only=True), verified=verified)
    assert night("cxrbench", made).cases.keys() == accepted
    assert night("cxrbench", made, first).cases.keys() == accepted
    few = views(tmp_path, 30, 30, cases_per_task=4)
    assert night("cxrbench", few, verified=verified).cases.keys() == accepted


def test_verified_cases_of_an_experimental_task_enter_with_their_basis(cohort, demo_copy):
    suite, tables = "cxreasonbench", Tables(demo_copy)
    stored = StoredRelease(demo_copy / "releases/1.0.0")
    counts = stored.manifest["counts"]["suites"][suite]
    task = max(counts, key=lambda name: counts[name]["cases"])
    released = sorted({item["image_id"] for item in stored.items if item["task"] == task})
    findings = tables.read("findings").to_pylist()
    for row in findings:
        if row["task"] == task and row["image_id"] in released:
            corrected = released.index(row["image_id"]) % 2
            row.update(verified=True, basis="reader" if corrected else "measurement")
    tables.publish_table("findings", pa.Table.from_pylist(findings, SCHEMAS["findings"]))
    rules = load_rules(Settings(rules={name: {"status": "experimental"} for name in counts}))
    made = replace(cohort, tables=tables, rules=rules)
    assert task not in {item["task"] for item in night(suite, made).draft.items}

    result = night(suite, made, verified=frozenset((task, name) for name in released))
    items = [item for item in result.draft.items if item["task"] == task]
    assert {item["basis"] for item in items} == {"reader", "measurement"}
    for item in items:
        assert (item["basis"] == "reader") == bool(released.index(item["image_id"]) % 2)
    assert json.loads(items[0]["evidence"])[0]["verified"]

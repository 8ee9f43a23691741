"""The report in headless Chromium, opened from disk."""

import re
import shutil
import tarfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from pipeline.audit.built import Built
from pipeline.audit.report import write_report
from pipeline.common.errors import RefusedError
from pipeline.common.resources import DEMO_COHORT
from pipeline.release import writer
from pipeline.tasks.own import use_own_tasks
from tests.audit.browsers import address
from tests.support import build, demo_films, findings, items_of, table

MARKUP = "<img src=x onerror=\"document.title='run'\">"
TESTS = Path(__file__).parents[1]


def look_up(page, text):
    page.keyboard.press("Escape")
    page.fill("#look-up input", text)
    page.keyboard.press("Enter")
    return page.locator("#detail").inner_text()


def test_an_example_shows_its_lines_widths_and_threshold(demo, page):
    page.goto(address(demo))
    page.locator("svg[aria-label='Cardiomegaly, PA'] g").last.click()
    shown = page.locator("#examples .film-id").all_inner_texts()
    assert findings(demo, "cardiomegaly")["value"][shown].min() > 0.6
    x = (
        table(demo, "landmarks")
        .query("task == 'cardiomegaly' and image_id == @shown[0]")
        .set_index("name")["x"]
    )
    heart, chest = (round(x[f"{part}_xmax"] - x[f"{part}_xmin"]) for part in ("heart", "lung"))
    figure = page.locator("#examples figure").first
    expect(figure).to_contain_text(f"heart {heart} px; chest {chest} px")
    expect(figure).to_contain_text("Threshold: abnormal from 0.50 on a PA film.")
    widths = figure.locator(".viewer-width")
    expect(widths).to_have_text([f"{chest} px", f"{heart} px"])
    page.keyboard.press("m")
    expect(figure.locator(".viewer-outlines path").first).to_be_hidden()
    expect(widths.first).to_be_visible()
    assert page.evaluate("DATA.sets.every((set) => set.examples.length > 0)")


def test_a_two_visit_example_shows_both_films_and_the_margin_of_change(demo, page):
    page.goto(address(demo))
    page.click("#comparisons summary")
    page.locator("#comparisons tr", has_text=re.compile("Heart size.*Became a case")).locator(
        "button"
    ).click()
    figure = page.locator("#examples figure").first
    expect(figure.locator(".viewer-caption")).to_have_text(["Earlier", "Later"])
    prior, current = figure.locator(".film-id").all_inner_texts()
    pairs = (
        table(demo, "comparisons")
        .query("finding == 'heart_size'")
        .set_index(["prior_image_id", "image_id"])
    )
    pair = pairs.loc[prior, current]
    expect(figure).to_contain_text(f"Difference: {pair['value'] - pair['prior_value']:+.3f}")
    expect(figure).not_to_contain_text("abnormal from")


def test_any_image_case_or_item_can_be_looked_up(demo, page):
    page.goto(address(demo))
    expect(page.locator("main")).to_contain_text("cxrforge explain DIR ID")
    items = items_of(demo / "releases/1.0.0")
    for item in items.groupby("suite").tail(1).itertuples():
        assert f"case {item.case_id}" in look_up(page, item.case_id.upper())
        text = look_up(page, item.item_id)
        assert f"case {item.case_id}" in text and f"cxrforge explain DIR {item.item_id}" in text
        assert item.right[0] in text
    film = table(demo, "images").set_index("image_id").loc[item.image_id]
    for name in (item.image_id, f" /elsewhere/{film['path']} "):
        assert look_up(page, name).startswith(f"Film {item.image_id}")
    expect(page.locator("#detail .about li")).to_have_count(
        page.evaluate(
            "(id) => DATA.cases.filter((c) => JSON.stringify(c).includes(id)).length", item.image_id
        )
    )
    assert "No film of this build, and no case" in look_up(page, "nothing-like-it")


def test_the_folder_can_be_passed_on_with_every_picture(demo, page, tmp_path):
    shutil.copytree(demo / "report", tmp_path / "report")
    page.goto(address(tmp_path))
    paths = page.evaluate(
        """[...DATA.films, ...DATA.queue.flatMap((c) => c.turns.flatMap((t) => t.images))]
           .filter((each) => !each.film).map((each) => each.picture)"""
    )
    assert set(paths) == {f"pictures/{path.name}" for path in tmp_path.glob("report/pictures/*")}
    assert page.locator("[href]:not([href^='#'], link)").count() == 0
    page.click("#start-review")
    page.fill("#reader", "Ana")
    page.keyboard.press("Enter")
    overlay = page.locator(".turn:has(.thumbnail + .thumbnail) .thumbnail").first
    overlay.click()
    film = page.locator("#review .viewer-stage img")
    expect(film).to_have_attribute("src", overlay.locator("img").get_attribute("src"))
    expect(page.locator("#review .viewer-notice")).to_be_empty()


def test_the_counts_are_the_tables(demo, page):
    page.goto(address(demo))
    qc = table(demo, "qc")
    unfit = set(qc.query("task.isna() and not passed")["image_id"])
    passed = findings(demo, "cardiomegaly")["qc_passed"].sum()
    expect(page.locator("tr", has_text="Passed QC of the whole film")).to_contain_text(
        str(45 - len(unfit))
    )
    expect(page.locator("#task-cardiomegaly .passed")).to_contain_text(
        f"{passed} of 45 films passed QC"
    )
    fates = page.locator("#task-cardiomegaly .fates .n").all_inner_texts()
    assert sum(map(int, fates)) == 45


def test_no_raw_key_or_long_number_shows(full_release, page):
    page.goto(address(full_release.parents[1]))
    texts = page.evaluate(
        """() => {
          // The notes and the rule files' sources are quoted, and name what a user would type.
          for (const each of document.querySelectorAll("#build-notes, code, cite")) each.remove();
          const grounds = [
            ...DATA.cases.flatMap((each) => each.grounds),
            ...DATA.sets.flatMap((set) => set.examples).filter((each) => each.lines),
            ...DATA.films.flatMap((f) => Object.keys(f.tasks).map((t) => filmGround(f.id, t))),
          ];
          return [
            ...[...document.querySelectorAll("main *")].flatMap((each) => [...each.childNodes])
              .filter((node) => node.nodeType === Node.TEXT_NODE).map((node) => node.data),
            ...DATA.sets.map((set) => set.title),
            ...grounds.flatMap((each) => [each.title, ...each.lines, ...each.failed ?? []]),
            ...DATA.cases.flatMap((each) => [each.name, ...each.claims.map((claim) => claim.key)]),
          ];
        }"""
    )
    raw = re.compile(r"[a-z]_[a-z]|\d\.\d{7}|\d{9}|\de-\d|\bNone\b(?! of)|\bnan\b")
    assert len(texts) > 2000
    assert {text for text in texts if text and raw.search(text)} == set()


def test_a_leak_gives_a_page_that_says_where_and_what_to_do(demo_copy, page, monkeypatch):
    run_gate = writer.run_gate

    def with_hearts_keyed_a(items, *more):
        leaky = [i | {"answer": ["A"]} if i["task"] == "cardiomegaly" else i for i in items]
        return run_gate(leaky, *more)

    monkeypatch.setattr(writer, "run_gate", with_hearts_keyed_a)
    with pytest.raises(RefusedError, match=r"The report is .*index\.html"):
        build(DEMO_COHORT, demo_copy, release={"seed": 5})
    page.goto(address(demo_copy))
    expect(page.locator("#refusal")).to_contain_text(
        "No release was written: the gate found a leak"
    )
    expect(page.locator("#start-review")).to_have_count(0)
    leak = page.locator("#leaks tr", has_text="Cardiomegaly").filter(has_text="answer letter").first
    right, chance, tested = (int(cell[:-1]) for cell in leak.locator(".n").all_inner_texts()[1:4])
    assert (right, tested) == (100, pytest.approx(chance + 5, abs=1))
    gate = page.locator("#gate-section")
    expect(gate).to_contain_text("against chance plus 5 points")
    expect(gate).to_contain_text("--suites cxrbench,mmxu")
    expect(page.locator("#trials .leak", has_text="Inclusion")).to_have_count(0)


def test_a_user_s_own_task_is_drawn_without_its_code(demo_copy, page):
    name, rules = "raised_hemidiaphragm", {"qc": {"angles_seen": {"min": 0.0}}}
    try:
        folder = TESTS.parent / "docs/own_task"
        build(DEMO_COHORT, demo_copy, "findings", tasks_dir=folder, rules={name: rules})
    finally:
        use_own_tasks(None)
    write_report(Built(demo_copy), afresh=True)
    page.goto(address(demo_copy))
    page.locator(f"#task-{name} .plot g").first.click()
    figure = page.locator("#examples figure").first
    film = figure.locator(".film-id").inner_text()
    expect(figure).to_contain_text(f"Step: {findings(demo_copy, name)['value'][film]:.2f} ±")
    expect(figure).to_contain_text("Threshold: abnormal from 0.14.")
    expect(figure).not_to_contain_text("angles seen")
    expect(figure.locator(".viewer-width")).to_have_count(1)
    expect(figure.locator(".viewer-point")).to_have_count(4)


def test_a_build_that_an_older_version_stored_has_a_report(page, tmp_path):
    with tarfile.open(TESTS / "compatibility/aee0b85.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert write_report(Built(tmp_path, DEMO_COHORT))[1] == []
    page.goto(address(tmp_path))
    expect(page.locator("#trials")).to_contain_text("too few to tell")
    item = items_of(tmp_path / "releases/1.0.0", "cxreasonbench").iloc[0]
    assert "Cardiothoracic ratio: 0." in look_up(page, item["item_id"])


def test_names_and_reports_stay_text(page, tmp_path):
    (source := tmp_path / "source").mkdir()
    shutil.copy(demo_films()[0], source / f"{MARKUP}.jpg")
    (source / f"{MARKUP}2.jpg").touch()
    build(source, tmp_path / "out")
    page.goto(address(tmp_path / "out"))
    expect(page.locator("main")).to_contain_text(f"{MARKUP}2.jpg")
    page.locator(".plot g").first.click()
    expect(page.locator("#examples .film-id")).to_have_text(MARKUP)
    assert look_up(page, MARKUP).startswith(f"Film {MARKUP}")
    assert (page.locator("img[src=x]").count(), page.title()) == (0, "cxrforge: folder")

import io
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from flows.terminal.scores import scores_text
from pipeline.common.errors import UsageError
from pipeline.evaluation.audit.probes import with_probes
from pipeline.evaluation.audit.regions import MID_GREY, equal_region_elsewhere
from pipeline.evaluation.exam import open_exam
from pipeline.evaluation.options import Options
from pipeline.evaluation.run import evaluate
from pipeline.evaluation.scoring import score
from pipeline.release.stored import StoredRelease
from tests.support import items_of, table


def audited(model, **options):
    defaults = {"suites": ["cxreasonbench"], "image_size": 128}
    return Options(model=model, audit=True, **defaults | options)


def audit_of(scores, by="overall", group="all"):
    return {
        row["metric"]: row
        for row in scores.rows
        if (row["suite"], row["by"], row["group"]) == ("audit", by, group)
    }


def pixels(content):
    return np.asarray(Image.open(io.BytesIO(content)).convert("L"), int)


def test_it_tells_measuring_from_memory_and_from_guessing(edited_release, tmp_path):
    release = edited_release(lambda _: {}, keep=lambda row: row["task"] == "cardiomegaly")
    measuring = evaluate(release, tmp_path / "p", audited("measurer", image_size=512, limit=6))
    measured = audit_of(measuring)
    memory = audit_of(evaluate(release, tmp_path / "m", audited("oracle")))
    guess = audit_of(evaluate(release, tmp_path / "g", audited("random")))
    names = ("accuracy", "follows_film", "changed.opposite", "changed.same", "changed.blank")
    assert [memory[name]["value"] for name in names] == [100, 0, 0, 0, 0]
    assert measured["follows_film"]["value"] > 60 > guess["follows_film"]["value"]
    assert measured["follows_film"]["low"] > memory["follows_film"]["value"]
    assert measured["changed.same"]["value"] < guess["changed.same"]["value"]
    assert measured["changed.blank"]["value"] == 100
    # The measurement is audited too, and not only the diagnosis.
    assert audit_of(measuring, "stage", "cxreasonbench path1 3")["follows_film"]["n"] > 0
    assert score(tmp_path / "p").rows == measuring.rows
    assert "Follows film" in scores_text(measuring)


def test_every_question_that_needs_the_film_is_asked_again(release, tmp_path):
    scores = evaluate(release, tmp_path, audited("oracle", suites=[], limit=3))
    asked = pd.read_parquet(tmp_path / "verdicts.parquet").merge(items_of(release), on="item_id")
    assert audit_of(scores)["changed.blank"]["n"] == (asked["tests"] == "image").sum()
    assert audit_of(scores, "suite", "mmxu")["changed.anatomy_hidden"]["n"] > 0


def test_a_swap_is_keyed_by_the_other_patients_film(release):
    stored, items = StoredRelease(release), items_of(release)
    options = audited("f", suites=[])
    _, probes = with_probes(open_exam(release, options, False), stored, options)
    openings = items[(items["turn"] == 0) & (items["path"] != "re-path1")]
    keys = defaultdict(list)
    for item in openings.itertuples():
        keys[item.task, *item.images].append(item.right)
    swaps = [p for p in probes if p["condition"] in ("same", "opposite") and p["turn"] == 0]
    assert {probe["suite"] for probe in swaps} >= {"cxreasonbench", "mmxu", "cxrbench"}
    for probe in (probe for probe in swaps if probe["options"]):
        donor = stored.film_of(probe["images"][0])
        assert donor["patient_id"] != probe["patient_id"]
        assert probe["task"] != "cardiomegaly" or donor["view"] == probe["view"]
        expected = [probe["options"][ord(letter) - 65] for letter in probe["expected"]]
        assert expected in keys[probe["task"], *probe["images"]]


def test_the_hearts_borders_are_hidden_and_the_control_spares_them(demo, release):
    stored = StoredRelease(release)
    options = audited("f", limit=3)
    exam, probes = with_probes(open_exam(release, options, True), stored, options)
    landmarks = table(demo, "landmarks").query("task == 'cardiomegaly'").set_index("image_id")
    films = {film["image_id"]: film for film in stored.films.values()}
    hearts = [p for p in probes if (p["task"], p["stage"]) == ("cardiomegaly", "init")]
    hearts = [probe for probe in hearts if "hidden" in probe["condition"]]
    assert hearts
    for probe in hearts:
        film = films[probe["image_id"]]
        whole, shown = pixels(exam.image(film["path"])), pixels(exam.image(probe["images"][0]))
        points = landmarks.loc[film["image_id"]].query("name in ('heart_xmin', 'heart_xmax')")
        rows, columns = (points[["y", "x"]].to_numpy().T * len(whole) / film["height"]).astype(int)
        wanted = MID_GREY if probe["condition"] == "anatomy_hidden" else whole[rows, columns]
        assert np.abs(shown[rows, columns] - wanted).max() <= 6


def test_the_control_has_the_same_area_and_no_overlap():
    region = np.zeros((32, 32), bool)
    region[8:20, 5:25] = True
    other = equal_region_elsewhere(region, "seed")
    assert (other.sum(), (other & region).sum()) == (240, 0)
    assert equal_region_elsewhere(~region, "seed") is None


def test_there_must_be_a_film_to_alter(release, tmp_path):
    with pytest.raises(UsageError, match="without --blind"):
        evaluate(release, tmp_path, audited("oracle", blind=True))

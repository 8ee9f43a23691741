import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from flows.terminal.scores import scores_text
from pipeline.common.errors import UsageError
from pipeline.evaluation.audit.probes import is_opening, with_probes
from pipeline.evaluation.audit.regions import MID_GREY, equal_region_elsewhere
from pipeline.evaluation.exam import open_exam
from pipeline.evaluation.options import Options
from pipeline.evaluation.run import evaluate
from pipeline.evaluation.scoring import score
from pipeline.release.stored import StoredRelease
from tests.support import table


def audited(model, **options):
    return Options(model=model, suites=["cxreasonbench"], audit=True, image_size=128, **options)


def audit_of(scores):
    return {r["metric"]: r for r in scores.rows if (r["suite"], r["by"]) == ("audit", "overall")}


def pixels(content):
    return np.asarray(Image.open(io.BytesIO(content)).convert("L"), int)


def test_it_tells_looking_from_memory_and_from_guessing(release, tmp_path):
    exam = open_exam(release, audited("f"), True)
    openings = {item["item_id"]: item for item in exam.items if is_opening(item)}
    films = {item["images"][0]: pixels(exam.image(item["images"][0])) for item in openings.values()}
    keys = {
        (item["task"], item["images"][0]): item["options"][ord(item["answer"][0]) - 65]
        for item in openings.values()
    }

    def looks(turn):
        """Knows each film by its pixels, and is lost once any are hidden."""
        if turn.id not in openings:
            return ""
        seen = np.asarray(turn.images[0].convert("L"), int)
        known = [path for path, film in films.items() if np.array_equal(film, seen)]
        return f"FINAL ANSWER: {keys[openings[turn.id]['task'], known[0]]}" if known else ""

    looking = evaluate(release, tmp_path / "f", audited("f"), function=looks)
    memory = audit_of(evaluate(release, tmp_path / "m", audited("oracle")))
    guess = audit_of(evaluate(release, tmp_path / "g", audited("random")))
    names = ("accuracy", "follows_film", "changed.opposite", "changed.same", "changed.blank")
    assert [audit_of(looking)[name]["value"] for name in names] == [100, 100, 100, 0, 100]
    assert [memory[name]["value"] for name in names] == [100, 0, 0, 0, 0]
    assert guess["follows_film"]["high"] < audit_of(looking)["follows_film"]["low"]
    assert guess["changed.same"]["value"] > memory["changed.same"]["high"]
    assert score(tmp_path / "f").rows == looking.rows
    assert "Follows film" in scores_text(looking)

    by_path = StoredRelease(release).films
    for probe in pd.read_parquet(tmp_path / "f/audit.parquet").itertuples():
        if probe.condition in ("same", "opposite"):
            donor = by_path[probe.images[0]]
            assert donor["patient_id"] != probe.patient_id
            assert probe.task == "projection" or donor["view"] == probe.view


def test_the_hearts_borders_are_hidden_and_the_control_spares_them(demo, release):
    stored = StoredRelease(release)
    exam, probes = with_probes(open_exam(release, audited("f", limit=3), True), stored, 0)
    landmarks = table(demo, "landmarks").query("task == 'cardiomegaly'").set_index("image_id")
    films = {film["image_id"]: film for film in stored.films.values()}
    hearts = [p for p in probes if p["task"] == "cardiomegaly" and "hidden" in p["condition"]]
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
    with pytest.raises(UsageError, match="needs cxreasonbench"):
        evaluate(release, tmp_path, Options(model="oracle", suites=["mmxu"], audit=True))

"""From odd sources and several sources to tables and releases."""

import shutil
from collections import Counter

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image
from pydicom import dcmread, uid
from typer.testing import CliRunner

from flows.cli.main import app
from flows.request import build_request
from flows.terminal.progress import summary_text
from pipeline.common.errors import CxrforgeError, UsageError
from pipeline.engine import Build
from pipeline.qc.tokens import tokens
from pipeline.readings.files import keep
from pipeline.readings.table import read_reviews
from pipeline.release.exports import export
from pipeline.release.stored import StoredRelease
from pipeline.release.verify import faults
from pipeline.reports.sections import observed_sentences
from pipeline.settings import Settings
from pipeline.tables.published import Tables
from tests.support import build, failed_rules, table, touch, write_dicom

NOISE = np.random.default_rng(0).integers(0, 4096, (60, 64, 64), dtype=np.uint16)


def test_a_pacs_export(tmp_path):
    unfit = {
        "for_processing": {"SOPClassUID": uid.DigitalXRayImageStorageForProcessing},
        "other_modality": {"Modality": "CT"},
        "burnt_in_identification": {"BurnedInAnnotation": "YES"},
        "frontal_view": {"ViewPosition": "RLO"},
        "age_years": {"PatientAge": "000D", "ViewPosition": "LL"},
    }
    source, out = tmp_path / "source", tmp_path / "out"
    for at, (name, tags) in enumerate(unfit.items()):
        stranger = {
            "PatientID": "ANON",
            "PatientSex": "MF"[at % 2],
            "StudyDate": f"2024010{at + 1}",
        }
        write_dicom(source / name, NOISE[at], **stranger, **tags)
    for at in range(12):
        kind = (
            uid.XRayRadiationDoseSRStorage if at else uid.GrayscaleSoftcopyPresentationStateStorage
        )
        data = dcmread(path := write_dicom(source / f"S{at}/IM0", NOISE[0], SOPClassUID=kind))
        del data.PixelData
        data.save_as(path)
    summary = build(source, out, errors={"max_files": 0, "max_share": 0})
    expected = {name: {name} for name in unfit} | {"age_years": {"age_years", "frontal_view"}}
    assert {name: failed_rules(out, name) for name in unfit} == expected
    assert (summary.read, summary.segmented, len(table(out, "errors"))) == (5, 0, 0)
    assert "not films: 12 (X-Ray Radiation Dose SR 11, " in summary_text(summary)
    assert "'ANON' has both sexes" in summary_text(summary)
    assert table(out, "images")["visit_order"].isna().all()
    assert set(table(out, "sampling")["image_id"]) == set(list(unfit)[:3])


@pytest.fixture(scope="module")
def two_sites(tmp_path_factory):
    """Mostly masses in one and mostly fractures in the other. Laterals need no network."""
    root, noise = tmp_path_factory.mktemp("sites"), iter(NOISE)
    for site, common in (("north", "Mass"), ("south", "Fracture")):
        rows = ["path,patient_id,view,labels"]
        labels = ["Mass", "Fracture", "Cardiomegaly", "Pneumothorax"] * 2 + [common] * 4
        for at, label in enumerate(labels):
            write_dicom(root / site / f"secret{at}.dcm", next(noise), PatientName="secret")
            rows.append(f"secret{at}.dcm,secret{at},LL,{label}")
        (root / site / "manifest.csv").write_text("\n".join(rows))
    rules = {"image": {"qc": {"frontal_view": {"enabled": False}}}}
    sources = [root / "north", root / "south"]
    return root, build(sources, root / "out", rules=rules)


def test_answers_are_balanced_within_each_source(two_sites):
    root, summary = two_sites
    release = StoredRelease(summary.release.path)
    answers = Counter(
        (item["source"], item["task"], item["options"][ord(item["answer"][0]) - 65])
        for item in release.items
    )
    assert {source for source, _, _ in answers} == {"north", "south"}
    assert set(answers.values()) == {2}
    assert all(item["patient_id"].startswith(f"{item['source']}/") for item in release.items)
    assert list(faults(release)) == []
    assert "**Terms of `south`** (manifest, 12 images" in (release.folder / "README.md").read_text()
    assert "<td>south</td>" in (root / "out/report/index.html").read_text()


def test_pseudonyms_leave_no_id_and_follow_the_key(two_sites, tmp_path, monkeypatch):
    original = StoredRelease(two_sites[1].release.path)

    def exported(name, key):
        monkeypatch.setenv("CXRFORGE_PSEUDONYM_KEY", key)
        export(original.folder, "pseudonymous", tmp_path / name, with_source_images=True)
        return StoredRelease(tmp_path / name)

    first, again, other = exported("a", "k" * 16), exported("b", "k" * 16), exported("c", "q" * 16)
    assert (list(faults(first)), first.items) == ([], again.items)
    for column in ("patient_id", "image_id", "case_id", "item_id"):
        ours, theirs, real = ({i[column] for i in r.items} for r in (first, other, original))
        assert (len(ours), ours & theirs, ours & real) == (len(real), set(), set())
    for path in filter(lambda path: path.is_file(), first.folder.rglob("*")):
        is_table = path.suffix == ".parquet"
        content = pd.read_parquet(path).to_json().encode() if is_table else path.read_bytes()
        assert b"secret" not in content + path.name.encode()
    with pytest.raises(UsageError, match="CXRFORGE_PSEUDONYM_KEY"):
        exported("d", "short")


def test_verify_says_that_the_source_has_moved(two_sites, tmp_path):
    for source in (tmp_path, tmp_path / "gone"):
        release = shutil.copytree(two_sites[1].release.path, tmp_path / "r", dirs_exist_ok=True)
        manifest = release / "manifest.json"
        manifest.write_text(manifest.read_text().replace(str(two_sites[0]), str(source)))
        result = CliRunner().invoke(app, ["verify", str(release)])
        assert (result.exit_code, "The source has moved" in result.output) == (1, True)


def test_verdicts_in_a_workbook(two_sites, tmp_path):
    out = shutil.copytree(two_sites[0] / "out", tmp_path / "out")
    (token,) = tokens(Tables(out), [("rotation", "north/secret1")]).values()
    book = openpyxl.Workbook()
    for row in (["token", "verdict"], [token, "Reject"]):
        book.active.append(row)
    book.save(tmp_path / "mine.xlsx")
    keep(tmp_path / "mine.xlsx", out)
    (row,) = read_reviews(Tables(out))
    assert (row["image_id"], row["verdict"], row["lapsed"]) == ("north/secret1", "reject", False)


def test_a_dry_run_and_several_sources_in_the_settings(two_sites, tmp_path):
    sources = [str(two_sites[0] / site) for site in ("north", "south")]
    result = CliRunner().invoke(app, ["build", *sources, "--out", str(tmp_path / "o"), "--dry-run"])
    assert (result.exit_code, list(tmp_path.iterdir())) == (0, [])
    for said in ("as south", "Patients: 12", "12 films with labels", "mmxu: nothing", "Time: "):
        assert said in result.output
    (tmp_path / "s.toml").write_text(f"source = {sources}\nout = 'o'")
    assert build_request(config=str(tmp_path / "s.toml")).list_films().image_count == 24


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("can't allocate memory")])
def test_running_out_of_memory_gets_one_line(tmp_path, monkeypatch, error):
    def exhausted(*_):
        raise error

    monkeypatch.setattr("pipeline.engine.plan.list_source", exhausted)
    result = CliRunner().invoke(app, ["build", str(tmp_path), "--dry-run"])
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert result.output.startswith("Error: Out of memory")


def test_a_stored_mask_that_matches_several_films_is_refused(tmp_path):
    touch(tmp_path, "source/one/frontal.png", "source/two/frontal.png", "masks/frontal/heart.png")
    Image.new("L", (8, 8)).save(tmp_path / "masks/frontal/heart.png")
    settings = Settings(segmenter={"kind": "cxas_png", "path": tmp_path / "masks"})
    with pytest.raises(CxrforgeError, match="such as one/frontal and two/frontal"):
        Build(tmp_path / "source", tmp_path / "out", settings)
    assert Build(tmp_path / "source/one", tmp_path / "out", settings).image_count == 1


@pytest.mark.parametrize(
    "heading",
    [
        "TYPE OF EXAMINATION",
        "REFERENCE EXAM",
        "PFI",
        "PROVISIONAL FINDINGS IMPRESSION (PFI)",
        "WETREAD",
        "WET READ VERSION #1",
    ],
)
def test_sections_that_are_not_findings(heading):
    report = f" {heading}:  New left effusion.\n \n FINDINGS:  The lungs are clear.\n"
    assert list(observed_sentences(report)) == ["The lungs are clear"]

import pytest

from pipeline.common.errors import CxrforgeError
from pipeline.qc.rules import load_rules
from pipeline.settings import load_settings


@pytest.fixture
def rules_from(tmp_path):
    def load(config, **files):
        (tmp_path / "mine").mkdir(exist_ok=True)
        for name, text in files.items():
            (tmp_path / "mine" / f"{name}.toml").write_text(text)
        path = tmp_path / "settings.toml"
        path.write_text(config, encoding="utf-8-sig")
        return load_rules(load_settings(path), path)

    return load


def test_overrides_change_only_what_they_name(rules_from):
    rules = rules_from(
        'rules_dir = "mine"\n[rules.cardiomegaly.threshold]\nAP = 0.6',
        cardiomegaly="[threshold]\nPA = 0.52\nAP = 0.57\n[qc.lung_symmetry]\nmin = 0",
    ).tasks["cardiomegaly"]
    assert rules.threshold.values == {"PA": 0.52, "AP": 0.6}
    assert (rules.qc["lung_symmetry"].min, rules.qc["side_margin"].min) == (0, 0.005)


def test_a_section_applies_to_its_own_segmenter_alone(rules_from):
    section = "[rules.rotation.segmenter.cxas.threshold]\nabnormal_below = 0.3\n"
    assert rules_from(section).tasks["rotation"].threshold.values["abnormal_below"] == 0.4
    with_cxas = rules_from(section + '[segmenter]\nkind = "cxas"')
    assert with_cxas.tasks["rotation"].threshold.values["abnormal_below"] == 0.3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[threshold]\npa = 0.5", "'threshold.pa'. Did you mean 'PA'?"),
        ("[treshold]\nPA = 0.5", "'treshold'. Did you mean 'threshold'?"),
        ("[qc.lung_symetry]\nmin = 0.5", "'qc.lung_symetry'. Did you mean 'lung_symmetry'?"),
        ("[qc.lung_symmetry]\nminn = 0.5", "'qc.lung_symmetry.minn'. Did you mean 'min'?"),
        ("[qc.ctr]\nmin = 0.99", "min (0.99) is above max"),
        ('[threshold]\nPA = "half"', "'threshold.PA'"),
        ("[threshold]\nPA = 52", "'threshold.PA' is 52. Give a value from 0 to 1"),
        ("[threshold]\nPA = nan", "'threshold.PA'"),
        ("[threshold]\nPA = 0,5", "line 2"),
        ("threshold = 0.5", "'threshold'"),
        ("[segmenter.bundeld]", "Did you mean 'bundled'?"),
        ("[segmenter.cxas.threshold]\nPB = 1", "'threshold.PB'"),
    ],
)
def test_a_typo_names_the_file_and_key(rules_from, text, message):
    with pytest.raises(CxrforgeError) as raised:
        rules_from('rules_dir = "mine"', cardiomegaly=text)
    assert "mine/cardiomegaly.toml" in str(raised.value)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("[rules.cardiomegally.threshold]\nPA = 0.5", "Did you mean 'cardiomegaly'?"),
        ("[errors]\nmax_file = 3", "'errors.max_file'. Did you mean 'max_files'?"),
        ('[segmenter]\npath = "masks.csv"', "path needs a kind"),
        ('[release]\nexperimental_tasks = ["rotaton"]', "Did you mean 'rotation'?"),
        ('rules_dir = "nowhere"', "holds no .toml file"),
    ],
)
def test_faults_in_the_settings(rules_from, config, message):
    with pytest.raises(CxrforgeError, match=r"settings\.toml") as raised:
        rules_from(config)
    assert message in str(raised.value)


def test_every_bundled_rule_has_a_reason_and_a_source(rules_from):
    rules = rules_from("")
    limits = [limit for file in (rules.image, *rules.tasks.values()) for limit in file.qc.values()]
    assert all(limit.reason.endswith(".") and limit.source for limit in limits)

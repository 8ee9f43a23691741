import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from pipeline.common.resources import DEMO_COHORT
from pipeline.common.toml_files import read_toml
from pipeline.tasks import all_tasks
from tests.chat_server import ChatServer
from tests.support import build, demo_films

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo cohort, built once. Tests that change a build copy it first."""
    out = tmp_path_factory.mktemp("demo")
    build(DEMO_COHORT, out)
    return out


@pytest.fixture(scope="session")
def shared_data():
    data = Path(os.environ.get("CXRFORGE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (data / "nih").is_dir():
        pytest.skip("needs the public radiographs: set CXRFORGE_DATA (see docs/validation.md)")
    return data


@pytest.fixture
def small_source(tmp_path):
    folder = tmp_path / "source"
    folder.mkdir()
    for number, path in enumerate(demo_films()[:4]):
        shutil.copy(path, folder / f"film{number}.jpg")
    return folder


@pytest.fixture
def demo_copy(demo, tmp_path):
    return shutil.copytree(demo, tmp_path / "out")


@pytest.fixture(scope="session")
def full_release(demo, tmp_path_factory):
    """All twelve tasks. Thresholds move to where the simulated films have both labels."""
    out = tmp_path_factory.mktemp("all-tasks")
    shutil.copytree(demo, out, dirs_exist_ok=True, ignore=shutil.ignore_patterns("releases"))
    thresholds = {
        "ascending_aorta_enlargement": {"normal_to": 0.015, "abnormal_from": 0.03},
        "carina_angle": {"normal_to": 89},
        "descending_aorta_tortuous": {"abnormal_from": 0.4},
        "inspiration": {"good_from": 8},
        "mediastinal_widening": {"PA": 0.27},
        "projection": {},
        "trachea_deviation": {},
    }
    tight = {"uncertainty": {"floor": 0.002, "scale": 0.0}, "qc": {"confidence": {"min": 0.8}}}
    rules = {task: tight | {"threshold": values} for task, values in thresholds.items()}
    rules["rotation"] = {"uncertainty": {"floor": 0.08, "scale": 0.0}}
    # The simulated shallow breaths leave the dome a little off the lung's base.
    rules["inspiration"]["qc"] = tight["qc"] | {"gap_to_lung": {"enabled": False}}
    release = {"experimental_tasks": list(all_tasks()), "cases_per_task": 8}
    return build(DEMO_COHORT, out, rules=rules, release=release).release.path


@pytest.fixture(scope="session")
def release(demo, tmp_path_factory):
    """With the demo's own settings, which give chains and more tasks than the defaults do."""
    out = tmp_path_factory.mktemp("chains")
    shutil.copytree(demo, out, dirs_exist_ok=True, ignore=shutil.ignore_patterns("releases"))
    return build(DEMO_COHORT, out, **read_toml(DEMO_COHORT / "settings.toml")).release.path


@pytest.fixture
def chat_server():
    with ChatServer() as server:
        yield server


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """For commands run as a user would, with a Prefect database of their own."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")
    }
    return inherited | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PREFECT_HOME": str(tmp_path_factory.mktemp("prefect")),
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
    }

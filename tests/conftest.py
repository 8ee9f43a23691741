import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from pipeline.resources import DEMO_COHORT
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

import shutil

import pytest

from tests.support import build, demo_films


@pytest.fixture(scope="session")
def films(tmp_path_factory):
    """Twelve films in two folders: enough for a release, and quick to build."""
    source = tmp_path_factory.mktemp("films")
    for number, path in enumerate(demo_films()[:12]):
        (source / f"part{number % 2}").mkdir(exist_ok=True)
        shutil.copy(path, source / f"part{number % 2}" / f"film{number}.jpg")
    rows = [f"{path.relative_to(source)},PA\n" for path in sorted(source.rglob("*.jpg"))]
    (source / "manifest.csv").write_text("path,view\n" + "".join(rows))
    return source


@pytest.fixture(scope="session")
def undisturbed(films, tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    assert build(films, out).release
    return out


@pytest.fixture
def source(films, tmp_path):
    return shutil.copytree(films, tmp_path / "source")


@pytest.fixture
def out(undisturbed, tmp_path):
    return shutil.copytree(undisturbed, tmp_path / "out")

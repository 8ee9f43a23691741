import re
import shlex
from pathlib import Path

import pytest

from pipeline.audit.query import query
from pipeline.settings import load_settings
from pipeline.tables.reference import column_reference

DOCS = Path(__file__).parents[1] / "docs"


def test_the_column_reference_is_current():
    assert (DOCS / "columns.md").read_text() == column_reference()


def test_the_example_queries_find_rows(demo):
    commands = re.findall(r"^cxrforge query .*", (DOCS / "audit.md").read_text(), re.MULTILINE)
    assert commands
    assert all(len(query(demo, shlex.split(command)[3])) for command in commands)


@pytest.mark.parametrize(
    "page", ["settings.md", "audit.md", "mmxu.md", "unattended.md", "cluster.md", "speed.md"]
)
def test_the_example_settings_load(page, tmp_path):
    text = re.search(r"```toml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]
    (tmp_path / "settings.toml").write_text(text)
    assert load_settings(tmp_path / "settings.toml").model_fields_set

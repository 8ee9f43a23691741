"""The template file, `wording.toml`."""

from functools import cache
from pathlib import Path

from pipeline.common.toml_files import Section, read_toml, validated

PATH = Path(__file__).with_name("wording.toml")
Phrasings = tuple[str, ...]


class MeasureWording(Section):
    subject: str
    index: str
    # The staged form's right overlay.
    overlay: str
    # By change: the rule file's `rises` and `falls`.
    options: dict[str, str]


class Wording(Section):
    pair: str
    stated: Phrasings
    stated_options: dict[str, str]
    never_stated: str
    places: dict[str, str]
    labelled: Phrasings
    labelled_options: dict[str, str]
    measured: Phrasings
    unchanged: str
    never_measured: str
    region: Phrasings
    reading: Phrasings
    conclusion: Phrasings
    measures: dict[str, MeasureWording]
    explanations: dict[str, str]
    reword: str
    check: str


@cache
def wording() -> Wording:
    return validated(Wording, read_toml(PATH), PATH)

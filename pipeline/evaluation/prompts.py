"""An item as the text that a model is sent."""

from functools import cache
from pathlib import Path
from string import ascii_uppercase

from pipeline.common.toml_files import read_toml
from pipeline.evaluation.judge.verdict import takes_several
from pipeline.questions.templating import fill
from pipeline.tables.schema import Row


@cache
def instructions() -> dict[str, str]:
    return read_toml(Path(__file__).with_name("prompts.toml"))


def prompt(item: Row, blind: bool = False, letter_only: bool = False) -> str:
    words = instructions()
    options = [f"({a}) {text}" for a, text in zip(ascii_uppercase, item["options"], strict=False)]
    if not options:
        closing = [fill(words["boxes"], **item), words["confidence"]]
    elif letter_only:
        closing = [words["letter_only"]]
    else:
        closing = [words["several" if takes_several(item) else "choice"]]
        closing += [words["confidence"]] * (item["suite"] == "xpcr")
    withheld = [words["blind"]] * (blind and bool(item["images"]))
    return "\n".join([item["question"], *options, " ".join(withheld + closing)])

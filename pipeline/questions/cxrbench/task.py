"""What a perception task is, and how a block's member becomes an item."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from pipeline.common.fingerprint import digest
from pipeline.common.toml_files import Section, read_toml, validated
from pipeline.questions.blocks import Candidate
from pipeline.questions.item import Turn, item_row
from pipeline.questions.labels import Labels
from pipeline.questions.suite import Draft, Material
from pipeline.questions.templating import fill
from pipeline.tables.schema import Row

SUITE_NAME = "cxrbench"
WORDING = Path(__file__).with_name("wording.toml")


class Wording(Section):
    questions: dict[str, tuple[str, ...]]
    options: dict[str, str]
    phrase: str
    denial: str
    graded: dict[str, dict[str, str]]


@cache
def wording() -> Wording:
    return validated(Wording, read_toml(WORDING), WORDING)


@dataclass(frozen=True)
class Bench:
    material: Material
    draft: Draft

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.material)

    def shape(self, film: Row, drawn: bool = False) -> str:
        """A block's films have one shape, so that their size is no clue to the answer."""
        return self.material.shapes[drawn][film["image_id"]]

    def item(
        self,
        task: str,
        member: Candidate,
        options: dict[str, str],
        evidence: Sequence[Row],
        images: Sequence[str] = (),
        question: str | None = None,
        **columns: object,
    ) -> Row:
        """`options` gives each answer of the block its text."""
        case_id = digest(SUITE_NAME, task, member.film["image_id"])
        chance = self.material.chance(case_id)
        asked = question or fill(chance.choice(wording().questions[task]), **columns)
        texts = chance.sample(sorted(options.values()), len(options))
        right = [options[member.answer]] if options else []
        turn = Turn(asked, texts, right, evidence, images or [member.film["path"]])
        ids = {"item_id": f"{case_id}-0", "case_id": case_id, "suite": SUITE_NAME, "task": task}
        return item_row(turn, member.film, **ids, **columns)


@dataclass(frozen=True)
class PerceptionTask:
    name: str
    # What a source must have, for the note on tasks that could not be made.
    needs: str
    write: Callable[[Bench], Iterator[Row]]


def option_text(answer: str) -> str:
    return wording().options.get(answer) or answer[:1].upper() + answer[1:]

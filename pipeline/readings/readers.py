"""Everything that readers have said of one build, as its stages take it in."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from pipeline.common.fingerprint import digest
from pipeline.readings.files import read_review_files
from pipeline.readings.store import Correction, Store
from pipeline.readings.verdict import Verdict, is_person, outcome, rulings, standing
from pipeline.tables.schema import Row


class Readers:
    """Read once, so that a reader who is at work cannot change a build half way."""

    def __init__(self, build_folder: Path) -> None:
        store = Store(build_folder)
        given = store.verdicts()
        self.verdicts = standing([*_spelt_alike(read_review_files(build_folder), given), *given])
        self.corrections = store.corrections()
        self._corrections: dict[str, list[Correction]] = defaultdict(list)
        for correction in self.corrections:
            self._corrections[correction.image_id].append(correction)
        self._accepted: dict[str, list[Verdict]] = defaultdict(list)
        for (_, film), verdicts in self.verdicts.items():
            self._accepted[film] += [
                verdict
                for verdict in verdicts
                if verdict.verdict == "accept" and outcome(verdicts, verdict.token) == "verified"
            ]

    def verdicts_on(self, task: str, image_id: str) -> list[Verdict]:
        return self.verdicts.get((task, digest(image_id)), [])

    def _correction_by(self, reader: str, task: str, image: Row) -> Correction | None:
        return next((c for c in self._on(image) if (c.task, c.reader) == (task, reader)), None)

    def corrected_points(self, image: Row) -> dict[str, Row]:
        """By task, for `measure_image`: a person's latest points, or else the adjudicator's."""
        chosen = {each.task: each for each in self._on(image) if is_person(each.reader)}
        for task in list(chosen):
            verdicts = self.verdicts_on(task, image["image_id"])
            for judge in [ruling.reader for ruling in rulings(verdicts)[-1:]]:
                # She ruled on her own points, or with none on the segmenter's.
                if own := self._correction_by(judge, task, image):
                    chosen[task] = own
                else:
                    del chosen[task]
        return {task: as_input(correction) for task, correction in chosen.items()}

    def verified_keys(self, image_id: str) -> list[tuple[str, bool | None]]:
        """For `judge_images`: the token and the key of each finding that people accepted."""
        accepted = self._accepted.get(digest(image_id), []) if self._accepted else []
        return [(verdict.token, verdict.key) for verdict in accepted if is_person(verdict.reader)]

    def _on(self, image: Row) -> list[Correction]:
        """Points that were placed on other pixels no longer count."""
        given = self._corrections.get(image["image_id"], [])
        return [each for each in given if each.pixel_digest == image["pixel_digest"]]


def _spelt_alike(from_files: list[Verdict], from_room: list[Verdict]) -> list[Verdict]:
    """`ann` in a file is `Ann` in the room, and must not count as a second reader."""
    spellings = {each.reader.casefold(): each.reader for each in (*from_files, *from_room)}
    return [replace(each, reader=spellings[each.reader.casefold()]) for each in from_files]


def as_input(correction: Correction) -> Row:
    return {"points": correction.points, "moved": [*correction.moved], "unseen": correction.unseen}

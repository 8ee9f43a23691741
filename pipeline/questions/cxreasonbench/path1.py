"""One case as a conversation: the initial question, then Path 1."""

import json
import random
from dataclasses import dataclass, field
from string import ascii_uppercase

from pipeline.fingerprint import digest, stable_fraction
from pipeline.imaging.drawing import Overlay
from pipeline.questions.cxreasonbench.cases import Case
from pipeline.questions.cxreasonbench.overlays import FilmOverlays, overlay_specs
from pipeline.questions.cxreasonbench.ranges import Numeric
from pipeline.questions.cxreasonbench.wording import common_wording, fill, task_wordings
from pipeline.questions.suite import Material
from pipeline.tables.schema import Row

SUITE_NAME = "cxreasonbench"
OPTION_COUNT = 4


@dataclass(frozen=True)
class Turn:
    question: str
    options: list[str]
    right: list[str]
    evidence: list[Row]
    images: list[str] = field(default_factory=list)


class Conversation:
    def __init__(
        self,
        case: Case,
        peers: list[Case],
        overlays: FilmOverlays,
        measurements: list[Row],
        material: Material,
    ) -> None:
        """`peers` are the task's chosen cases, whose answers serve as this one's wrong options."""
        self._case, self._peers, self._overlays = case, peers, overlays
        self._settings = material.settings
        self._common, self._words = common_wording(), task_wordings()[case.task.name]
        self._case_id = digest(SUITE_NAME, case.task.name, case.image["image_id"])
        self._thresholds = material.rules.tasks[case.task.name].threshold.values
        self._measurements = [row for row in measurements if row["task"] == case.task.name]
        ruled_out = {*self._words.needs, *self._words.arguable}
        self._wrong_overlays = [
            name
            for name in overlay_specs()
            if name not in ruled_out and overlays.is_presentable(name)
        ]
        self.pictures: dict[str, Overlay] = {}

    @property
    def is_possible(self) -> bool:
        """Stage 2 needs four overlays, which a segmenter with few structures may not give."""
        needs = self._words.needs
        return (
            all(map(self._overlays.get, needs))
            and len(needs) + len(self._wrong_overlays) >= OPTION_COUNT
        )

    def items(self) -> list[Row]:
        stages = {
            "init": self._diagnosis,
            "1": self._criterion,
            **({"1.5": self._refinement} if self._words.refinement else {}),
            "2": self._anatomy,
            "3": self._measurement,
            "4": self._decision,
        }
        # Each stage of each case has a generator of its own, so no letter is favoured.
        turns = {
            stage: ask(random.Random(f"{self._settings.seed}/{self._case_id}/{stage}"))
            for stage, ask in stages.items()
        }
        return [
            self._item(stage, turn, number) for number, (stage, turn) in enumerate(turns.items())
        ]

    def _item(self, stage: str, turn: Turn, number: int) -> Row:
        image = self._case.image
        held_out = stable_fraction("split", image["patient_id"]) < self._settings.validation_share
        return {
            "item_id": f"{self._case_id}-path1-{stage}",
            "case_id": self._case_id,
            "patient_id": image["patient_id"],
            "image_id": image["image_id"],
            "split": "validation" if held_out else "test",
            "suite": SUITE_NAME,
            "task": self._case.task.name,
            "path": "path1",
            "stage": stage,
            "turn": number,
            "question": turn.question,
            "options": turn.options,
            "answer": [
                ascii_uppercase[at] for at, text in enumerate(turn.options) if text in turn.right
            ],
            "answer_boxes": [],
            "images": turn.images,
            "evidence": json.dumps(turn.evidence),
        }

    def _diagnosis(self, chance: random.Random) -> Turn:
        options = [*self._words.choices, self._common.dont_know]
        question = self._fill(chance.choice(self._words.init))
        return Turn(
            question, options, self._right_choice(), self._finding(), [self._case.image["path"]]
        )

    def _criterion(self, chance: random.Random) -> Turn:
        others = [words.criterion for words in task_wordings().values() if words is not self._words]
        options = [
            self._words.criterion,
            self._words.near_miss,
            *chance.sample(others, OPTION_COUNT - 2),
        ]
        chance.shuffle(options)
        question = self._fill(chance.choice(self._common.criterion))
        return Turn(
            question,
            [*options, self._common.none_of_the_above],
            [self._words.criterion],
            self._rule(),
        )

    def _refinement(self, chance: random.Random) -> Turn:
        method = self._fill(self._words.refinement or "")
        question = self._fill(chance.choice(self._common.refinement), method=method)
        return Turn(
            question,
            [self._common.agree, self._common.disagree],
            [self._common.agree],
            self._rule(),
        )

    def _anatomy(self, chance: random.Random) -> Turn:
        needs = self._words.needs
        names = [*needs, *chance.sample(self._wrong_overlays, OPTION_COUNT - len(needs))]
        chance.shuffle(names)
        images, right, evidence = [], [], []
        for name, option in zip(names, self._common.image_options, strict=True):
            overlay = self._overlays.get(name)
            assert overlay is not None
            images.append(self._overlays.path(overlay))
            self.pictures[images[-1]] = overlay
            if name in needs:
                right.append(option)
                evidence += self._drawn_from(name, overlay)
        options = [*self._common.image_options, self._common.none_of_the_above]
        return Turn(
            self._fill(chance.choice(self._common.anatomy)), options, right, evidence, images
        )

    def _measurement(self, chance: random.Random) -> Turn:
        question = self._fill(chance.choice(self._words.measurement))
        checks = (*self._case.task.checks, "confidence", "spread")
        evidence = self._finding() + [
            {"table": "measurements"}
            | {key: row[key] for key in ("image_id", "task", "name", "value")}
            for row in self._measurements
            if row["name"] not in checks
        ]
        if self._case.ranges:
            return Turn(
                question, list(map(str, self._case.ranges)), [str(self._case.own_range)], evidence
            )
        right = self._detail_text(self._case)
        normal, *listed = self._words.details.values()
        seen = [self._detail_text(peer) for peer in self._peers]
        # Wrong options are other cases' right ones, as far as those go.
        ranked = [
            right,
            normal,
            *chance.sample(seen, len(seen)),
            *chance.sample(listed, len(listed)),
        ]
        options = list(dict.fromkeys(ranked))[:OPTION_COUNT]
        chance.shuffle(options)
        return Turn(question, options, [right], evidence)

    def _decision(self, chance: random.Random) -> Turn:
        question = self._fill(chance.choice(self._words.decision))
        if self._case.ranges:
            question += f" {self._common.give_value}"
        return Turn(
            question,
            list(self._words.choices),
            self._right_choice(),
            self._finding() + self._rule(),
        )

    def _fill(self, template: str, **values: str) -> str:
        criterion, view = self._case.task.criterion, self._case.stated_view
        decimals = criterion.decimals if isinstance(criterion, Numeric) else 0
        limits = {key: _number(value, decimals) for key, value in self._thresholds.items()}
        context = {"subject": self._words.subject, "view": view, "limits": limits}
        return fill(template, view_note=fill(self._common.view, view=view), **context, **values)

    def _detail_text(self, case: Case) -> str:
        detail = case.finding["detail"] or ""
        return self._words.details.get(detail) or fill(
            self._words.other_detail or "", detail=detail
        )

    def _right_choice(self) -> list[str]:
        return [
            text
            for text, label in self._words.choices.items()
            if label == self._case.finding["label"]
        ]

    def _finding(self) -> list[Row]:
        image = {key: self._case.image[key] for key in ("image_id", "view", "sha256")}
        return [{"table": "findings"} | self._case.finding, {"table": "images"} | image]

    def _rule(self) -> list[Row]:
        return [{"table": "qc_rules", "task": self._case.task.name, "threshold": self._thresholds}]

    def _drawn_from(self, name: str, overlay: Overlay) -> list[Row]:
        image_id, spec = self._case.image["image_id"], overlay_specs()[name]
        points = dict.fromkeys(point for pair in spec.lines + spec.widths for point in pair)
        return [
            {"table": "masks", "image_id": image_id, "structure": row["structure"]}
            for row in overlay.masks
        ] + [
            {"table": "landmarks", "image_id": image_id, "task": task, "name": landmark}
            for task, landmark in (point.split(".") for point in points)
        ]


def _number(value: float, decimals: int) -> str:
    """Padded to the task's decimals, but never rounded: the text must say what the key used."""
    padded = f"{value:.{decimals}f}"
    return padded if float(padded) == value else f"{value:g}"

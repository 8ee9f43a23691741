"""The questions that can be put about one case. `paths` strings them together."""

import random
from collections.abc import Sequence
from dataclasses import replace

from pipeline.imaging.drawing.overlay import Overlay
from pipeline.questions.cxreasonbench.cases import Case
from pipeline.questions.cxreasonbench.overlays import FilmOverlays, overlay_specs, wrong_overlays
from pipeline.questions.cxreasonbench.ranges import Numeric
from pipeline.questions.cxreasonbench.rounds import SHOWN, Round, deal
from pipeline.questions.cxreasonbench.wording import common_wording, task_wordings
from pipeline.questions.item import Turn, cited
from pipeline.questions.suite import Draft, Material
from pipeline.questions.templating import fill
from pipeline.tasks import built_in_tasks
from pipeline.tasks.task import COMMON_CHECKS


class Stages:
    def __init__(
        self, case: Case, overlays: FilmOverlays, material: Material, draft: Draft
    ) -> None:
        self.case, self._overlays, self._draft = case, overlays, draft
        task = case.task.name
        self._visible_edges = material.rules.visible_edges
        self._common, self._words = common_wording(), task_wordings(self._visible_edges)[task]
        self._thresholds = material.rules.tasks[task].threshold.values
        self._rule = [{"table": "qc_rules", "task": task, "threshold": self._thresholds}]
        self._finding = [
            cited("findings", case.finding, *(name for name in case.finding if name != "readings")),
            cited("images", case.film, "image_id", "view", "sha256"),
        ]
        self._wrong_overlays = self._distractors(material.settings.seed)

    @property
    def is_possible(self) -> bool:
        """Stage 2 needs four overlays, which a segmenter with few structures may not give."""
        enough = len(self._words.needs) + len(self._wrong_overlays) >= SHOWN
        return enough and not self.lacking

    @property
    def lacking(self) -> list[str]:
        """Masks and landmarks that the task's own overlays need, and that this film lacks."""
        return list(filter(None, map(self._overlays.missing_part, self._words.needs)))

    def diagnosis(self, chance: random.Random, lead_in: str = "") -> list[Turn]:
        question = f"{lead_in} {self._ask(self._words.init, chance)}".strip()
        options = [*self._words.choices, self._common.dont_know]
        hides_text = self._words.label_is_view
        images = [self._picture("film", Overlay()) if hides_text else self.case.film["path"]]
        return [Turn(question, options, self._right_choice(), self._finding, images, chance=0.5)]

    def fresh_diagnosis(self, chance: random.Random) -> list[Turn]:
        return self.diagnosis(chance, self._ask(self._common.new_case, chance))

    def criterion(self, chance: random.Random) -> list[Turn]:
        return self._which_method("criterion", self._common.criterion, chance)

    def refined_criterion(self, chance: random.Random) -> list[Turn]:
        return self._which_method("method", self._common.method, chance)

    def consent(self, chance: random.Random) -> list[Turn]:
        if not self._words.expert_defined:
            return []
        question = self._ask(self._common.consent, chance)
        options = [self._common.agree, self._common.disagree]
        return [Turn(question, options, options[:1], self._rule, chance=1, tests="consent")]

    def anatomy(self, chance: random.Random) -> list[Turn]:
        turns = []
        for dealt in deal(self._words.needs, self._wrong_overlays, chance):
            phrasings = self._common.anatomy if dealt.is_first else self._common.more_anatomy
            needed = [name for name in dealt.shown if name in self._words.needs]
            right = [self._common.image_options[dealt.shown.index(name)] for name in needed]
            drawn_from = [row for name in needed for row in self._overlays.evidence(name)]
            turns.append(
                Turn(
                    self._ask(phrasings, chance),
                    [*self._common.image_options, self._last_option(dealt)],
                    right + [self._common.need_new_options] * dealt.needs_more,
                    drawn_from or self._finding,
                    self._pictures(dealt.shown),
                    dealt.chance,
                    variant=dealt.variant,
                    takes_several=True,
                )
            )
        return turns

    def guided_anatomy(self, chance: random.Random) -> list[Turn]:
        needs = self._words.needs
        shown = chance.sample([*needs, *self._wrong_overlays][:SHOWN], SHOWN)
        return [
            Turn(
                self._ask(
                    self._common.guided_anatomy if name == needs[0] else self._common.next_part,
                    chance,
                    part=overlay_specs(self._visible_edges)[name].name,
                ),
                [*self._common.image_options, self._common.none_of_the_above],
                [self._common.image_options[shown.index(name)]],
                self._overlays.evidence(name),
                self._pictures(shown),
                chance=1 / SHOWN,
                chance_with_history=1 / (SHOWN - named) if named else None,
            )
            for named, name in enumerate(needs)
        ]

    def measurement(
        self, chance: random.Random, lead_in: str = "", images: Sequence[str] = ()
    ) -> list[Turn]:
        task, scale = self.case.task, self.case.scale
        question = f"{lead_in} {self._ask(self._words.measurement, chance)}".strip()
        options = (
            scale.options if scale.measured else chance.sample(scale.options, len(scale.options))
        )
        evidence = self._finding + [
            cited("measurements", row, "image_id", "task", "name", "value")
            for row in self._overlays.measurements
            if row["task"] == task.name and row["name"] not in (*task.checks, *COMMON_CHECKS)
        ]
        turn = Turn(question, options, self.case.outcome, evidence, images, scale.chance)
        several = len(self.case.outcome) > 1
        return [replace(turn, chance_with_history=scale.chance_given_label, takes_several=several)]

    def guided_measurement(self, chance: random.Random) -> list[Turn]:
        guide = self._words.guide
        overlay = self._overlays.guide(self.case.task.name, guide)
        lead_in = self._ask(self._common.guided_measurement, chance, legend=guide.legend)
        (turn,) = self.measurement(chance, lead_in, [self._picture("landmarks", overlay)])
        # No diagnosis has been given on this path.
        return [replace(turn, chance_with_history=None)]

    def decision(self, chance: random.Random) -> list[Turn]:
        question = self._ask(self._words.decision, chance)
        request = self._words.give_value
        request = self._common.give_value if request is None else request
        values: list[str] = []
        if self.case.scale.measured and request:
            question = f"{question} {request}"
            values = [side.lower() for side in self._words.sides] or ["value"]
        choices, evidence = list(self._words.choices), self._finding + self._rule
        turn = Turn(question, choices, self._right_choice(), evidence, reply_values=values)
        return [replace(turn, chance_with_history=1)]

    def _which_method(
        self, kind: str, phrasings: Sequence[str], chance: random.Random
    ) -> list[Turn]:
        own = getattr(self._words, kind)
        wordings = task_wordings(self._visible_edges)
        others = [getattr(wordings[name], kind).right for name in built_in_tasks()]
        others = [text for text in others if text not in (own.right, own.near_miss)]
        # The near miss is among the first three, so it is never the mark of a second round.
        wrong = [own.near_miss, *chance.sample(others, len(others))]
        return [
            Turn(
                self._ask(phrasings if dealt.is_first else self._common.more_criteria, chance),
                [*dealt.shown, self._last_option(dealt)],
                [self._common.need_new_options if dealt.needs_more else own.right],
                self._rule,
                chance=dealt.chance,
                tests="knowledge",
                variant="basic" if dealt.variant == "basic" else "two-round",
            )
            for dealt in deal([own.right], wrong, chance)
        ]

    def _distractors(self, seed: int) -> list[str]:
        """What other tasks need comes first, so that wrong overlays look like right ones."""
        wrong = wrong_overlays(self.case.task.name, self._visible_edges)
        names = list(filter(self._overlays.is_presentable, wrong))
        random.Random(f"{seed}/{self.case.task.name}/{self.case.film['image_id']}").shuffle(names)
        return sorted(names, key=lambda name: name in self._common.overlays)

    def _pictures(self, names: list[str]) -> list[str]:
        return [self._picture(name, self._overlays.get(name)) for name in names]

    def _picture(self, name: str, overlay: Overlay) -> str:
        """Words on the film, such as PORTABLE, would give the view away."""
        shown = replace(overlay, hide_text=self._words.label_is_view)
        return self._draft.picture(self.case.film, name, shown)

    def _last_option(self, dealt: Round) -> str:
        return self._common.need_new_options if dealt.is_first else self._common.none_of_the_above

    def _right_choice(self) -> list[str]:
        label = self.case.finding["label"]
        return [text for text, means in self._words.choices.items() if means == label]

    def _ask(self, phrasings: Sequence[str], chance: random.Random, **values: str) -> str:
        criterion, view = self.case.task.criterion, self.case.stated_view
        decimals = criterion.decimals if isinstance(criterion, Numeric) else 0
        return fill(
            chance.choice(phrasings),
            subject=self._words.subject,
            method=self._words.method.right,
            view=view,
            view_note=fill(self._common.view, view=view),
            limits={key: _number(value, decimals) for key, value in self._thresholds.items()},
            **values,
        )


def _number(value: float, decimals: int) -> str:
    """Padded to the task's decimals, but never rounded: the text must say what the key used."""
    padded = f"{value:.{decimals}f}"
    return padded if float(padded) == value else f"{value:g}"

"""A group of questions as arrays, and how often a guesser's scores pick the exact answer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.common.fingerprint import stable_fraction
from pipeline.imaging.arrays import Array, Mask
from pipeline.tables.schema import Row

FOLDS = 5
# Ways out, which a guesser knows to avoid unless they turn out to be right.
WAYS_OUT = ("I don't know", "None of the above")
# From the options to learn from, to a score for every option.
Scorer = Callable[[Mask], Array]


@dataclass(frozen=True)
class Option:
    item: int
    position: int
    text: str


class Sheet:
    def __init__(self, items: list[Row]) -> None:
        self.items = items
        right = {
            item["options"][ord(letter) - ord("A")] for item in items for letter in item["answer"]
        }
        self.options = [
            Option(number, position, text)
            for number, item in enumerate(items)
            for position, text in enumerate(item["options"])
            if text in right or text not in WAYS_OUT
        ]
        self.owner = np.array([option.item for option in self.options])
        self.is_right = np.array(
            [chr(ord("A") + o.position) in items[o.item]["answer"] for o in self.options]
        )
        patients, self.patient = np.unique([i["patient_id"] for i in items], return_inverse=True)
        shuffled = np.argsort([stable_fraction("fold", str(patient)) for patient in patients])
        self._fold = (np.argsort(shuffled) % FOLDS)[self.patient]

    def ranks(self, values: Array) -> Array:
        """Each option's place within its question, from 0 for the lowest value."""
        order = np.lexsort((values, self.owner))
        ranks = np.empty(len(order), int)
        ranks[order] = np.arange(len(order)) - np.searchsorted(self.owner, self.owner[order])
        return ranks

    def hits(self, scorer: Scorer) -> Mask:
        """Each question is answered by a guesser that learnt only from other patients."""
        hits = np.zeros(len(self.items), bool)
        tie_breaks = np.random.default_rng(0).random(len(self.options)) * 1e-9
        answer_sizes = sorted({len(item["answer"]) for item in self.items})
        for fold in np.unique(self._fold):
            learnt = self._fold != fold
            if not learnt.any():
                continue
            ranks = self.ranks(tie_breaks - scorer(learnt[self.owner]))
            exact = [
                np.bincount(self.owner, (ranks < size) != self.is_right) == 0
                for size in answer_sizes
            ]
            hits[~learnt] = max(exact, key=lambda each: each[learnt].sum())[~learnt]
        return hits

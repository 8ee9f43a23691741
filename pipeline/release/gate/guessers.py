"""The blind guessers. Each learns, from other patients' keys, what right options look like."""

import re
from collections.abc import Callable

import numpy as np
from scipy import sparse

from pipeline.imaging.arrays import Array, Mask
from pipeline.release.gate.sheet import Scorer, Sheet

WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+")
NUMBER = re.compile(r"\d+(?:\.\d+)?")


def _by_kind(sheet: Sheet, kinds: Array) -> Scorer:
    """Scores an option by how often its kind was right, among questions with as many options."""
    option_counts = np.bincount(sheet.owner)[sheet.owner]
    _, groups = np.unique(np.c_[kinds, option_counts], axis=0, return_inverse=True)

    def score(learnt: Mask) -> Array:
        right, seen = (
            np.bincount(groups, counted) for counted in (sheet.is_right & learnt, learnt)
        )
        rates: Array = (right + sheet.is_right.mean()) / (seen + 1)
        return rates[groups]

    return score


def _letter(sheet: Sheet) -> Scorer:
    return _by_kind(sheet, np.array([option.position for option in sheet.options]))


def _length(sheet: Sheet) -> Scorer:
    return _by_kind(sheet, sheet.ranks(np.array([len(option.text) for option in sheet.options])))


def _rank(sheet: Sheet) -> Scorer:
    """By the numbers in the options, or else alphabetically."""
    texts = sorted(
        {option.text for option in sheet.options},
        key=lambda text: ([float(number) for number in NUMBER.findall(text)], text),
    )
    places = {text: place for place, text in enumerate(texts)}
    return _by_kind(sheet, sheet.ranks(np.array([places[option.text] for option in sheet.options])))


def _words(sheet: Sheet, with_question: bool) -> Scorer:
    """Logistic regression on the option's words, each also paired with each of the question's."""
    from sklearn.linear_model import LogisticRegression

    options = _word_ids([option.text for option in sheet.options])
    questions = _word_ids([item["question"] if with_question else "" for item in sheet.items])
    in_every_question = frozenset.intersection(*map(frozenset, questions))
    contexts = [np.array([0, *(set(words) - in_every_question)]) for words in questions]
    pairs = [
        np.add.outer(contexts[owner] << 32, np.array(words, int)).ravel()
        for owner, words in zip(sheet.owner, options, strict=True)
    ]
    _, columns = np.unique(np.concatenate(pairs), return_inverse=True)
    starts = np.cumsum([0, *map(len, pairs)])
    features = sparse.csr_matrix(
        (np.ones(len(columns)), columns, starts), (len(pairs), columns.max(initial=0) + 1)
    )

    def score(learnt: Mask) -> Array:
        repeated = np.flatnonzero(features[learnt].getnnz(axis=0) > 1)
        if not repeated.size or len(set(sheet.is_right[learnt])) < 2:
            return np.zeros(len(learnt))
        known = features[:, repeated]
        model = LogisticRegression(solver="liblinear", random_state=0)
        scores: Array = model.fit(known[learnt], sheet.is_right[learnt]).decision_function(known)
        return scores

    return score


def _word_ids(texts: list[str]) -> list[list[int]]:
    """Numbered from 1."""
    ids: dict[str, int] = {}
    return [
        sorted({ids.setdefault(word, len(ids) + 1) for word in WORD.findall(text.lower())})
        for text in texts
    ]


POSITION = "answer letter"
GUESSERS: dict[str, Callable[[Sheet], Scorer]] = {
    POSITION: _letter,
    "option length": _length,
    "option rank": _rank,
    "option words": lambda sheet: _words(sheet, with_question=False),
    "question and option words": lambda sheet: _words(sheet, with_question=True),
}

"""The blind guessers. Each learns, from other patients' keys, what right options look like."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from pipeline.imaging.arrays import Array, Mask
from pipeline.release.gate.design import chance_alone, chance_with_drawing, chance_with_history
from pipeline.release.gate.sheet import Scorer, Sheet
from pipeline.tables.schema import Row

WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+")
NUMBER = re.compile(r"\d+(?:\.\d+)?")

# A kind's spread is drawn toward that of all options, as if by this many more of them.
PRIOR_OPTIONS = 2


@dataclass(frozen=True)
class Guesser:
    # None if the questions give it nothing to go on.
    prepare: Callable[[Sheet], Scorer | None]
    # How often the design lets it be right.
    chance: Callable[[Row], float] = chance_alone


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


def _option_words(sheet: Sheet) -> Scorer:
    return _by_pairs(sheet, [_words(o.text) for o in sheet.options], [[] for _ in sheet.items])


def _question_words(sheet: Sheet) -> Scorer:
    questions = [_words(item["question"]) for item in sheet.items]
    return _by_pairs(sheet, [_words(option.text) for option in sheet.options], questions)


def _history(sheet: Sheet) -> Scorer | None:
    """Pairs an option with the earlier keys, singly and together, and the earlier questions."""
    if not any(item["history"] for item in sheet.items):
        return None
    contexts: list[list[Hashable]] = []
    options = []
    for item in sheet.items:
        keys = [(at, *own) for at, (_, own) in enumerate(item["history"])]
        questions = [item["question"], *(question for question, _ in item["history"])]
        # Whole, and not word by word: a phrasing's twenty words would drown one key.
        contexts.append([*keys, tuple(keys), *(("asked", text) for text in questions)])
    for option in sheet.options:
        history, words = sheet.items[option.item]["history"], set(_words(option.text))
        echoes = [
            (part, at)
            for at, (question, own) in enumerate(history)
            for part, text in (("question", question), ("key", " ".join(own)))
            if _words_in(text) >= words or (part == "key" and words >= _words_in(text))
        ]
        options.append([option.text, *echoes])
    return _by_pairs(sheet, options, contexts)


def _by_pairs(
    sheet: Sheet, own: Sequence[Iterable[Hashable]], context: Sequence[Iterable[Hashable]]
) -> Scorer:
    """Logistic regression on an option's tokens, each also paired with each of its question's."""
    from sklearn.linear_model import LogisticRegression

    options, questions = _numbered(own), _numbered(context)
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


def _words(text: str) -> list[str]:
    return WORD.findall(text.lower())


@lru_cache(4096)
def _words_in(text: str) -> frozenset[str]:
    return frozenset(_words(text))


def _numbered(lists: Sequence[Iterable[Hashable]]) -> list[list[int]]:
    """From 1."""
    ids: dict[Hashable, int] = {}
    return [sorted({ids.setdefault(token, len(ids) + 1) for token in own}) for own in lists]


def _texts(sheet: Sheet) -> Array:
    return np.ravel(_numbered([[option.text] for option in sheet.options]))


def _by_value(sheet: Sheet, values: Sequence[Hashable]) -> Scorer | None:
    """Scores an option by how often its text was right in questions with the same value."""
    if len(set(values)) < 2:
        return None
    return _by_kind(sheet, np.ravel(_numbered([[(o.text, values[o.item])] for o in sheet.options])))


def _by_measures(sheet: Sheet, kinds: Array, measures: Array) -> Scorer | None:
    """Gaussian naive Bayes: how well each option's measures fit the right options of its kind."""
    measures = measures[:, np.ptp(measures, axis=0) > 0]
    if not measures.size:
        return None
    measures = (measures - measures.mean(axis=0)) / measures.std(axis=0)

    def fit(known: Mask) -> Array:
        counts = np.bincount(kinds, known)[:, None]
        sums, squares = (
            np.stack([np.bincount(kinds, column * known) for column in powers.T], axis=1)
            for powers in (measures, measures**2)
        )
        means = sums / np.maximum(1, counts)
        variances = (squares - sums * means + PRIOR_OPTIONS) / (counts + PRIOR_OPTIONS)
        misfit = (measures - means[kinds]) ** 2 / variances[kinds] + np.log(variances[kinds])
        fits: Array = np.log(counts[kinds, 0] + 0.5) - misfit.sum(axis=1) / 2
        return fits

    return lambda learnt: fit(learnt & sheet.is_right) - fit(learnt & ~sheet.is_right)


def _per_question(sheet: Sheet, measures: list[list[float]]) -> Scorer | None:
    """A question that lacks a measure gets the mean of those that have it."""
    table = np.full((len(measures), max(map(len, measures))), np.nan)
    for row, own in zip(table, measures, strict=True):
        row[: len(own)] = own
    if not table.size:
        return None
    filled = np.where(np.isnan(table), np.nanmean(table, axis=0), table)
    return _by_measures(sheet, _texts(sheet), filled[sheet.owner])


def _area(sheet: Sheet) -> Scorer | None:
    areas = [item["areas"] for item in sheet.items]
    if max(map(len, areas)) < 2:
        return _per_question(sheet, areas)
    # The options are the pictures, in their order, and then perhaps a way out.
    is_picture = np.array([o.position < len(areas[o.item]) for o in sheet.options])
    own = np.array(
        [[*areas[o.item], 0][min(o.position, len(areas[o.item]))] for o in sheet.options]
    )
    return _by_measures(sheet, is_picture.astype(int), np.c_[own, sheet.ranks(own)])


def _geometry(sheet: Sheet) -> Scorer | None:
    outlines = [item["outlines"] for item in sheet.items]
    return _per_question(sheet, [own[0] if len(own) == 1 else [] for own in outlines])


def _size(sheet: Sheet) -> Scorer | None:
    """By the very size where it recurs, and otherwise by length and proportions."""
    sizes = [np.log(np.reshape(item["sizes"], (-1, 2))) for item in sheet.items]
    smooth = _per_question(
        sheet, [np.c_[s.sum(axis=1), np.diff(s)].ravel().tolist() for s in sizes]
    )
    exact = _by_value(sheet, [tuple(item["sizes"]) for item in sheet.items])
    if smooth is None or exact is None:
        return None
    return lambda learnt: exact(learnt) + 0.05 * np.tanh(smooth(learnt) / 10)


POSITION, QUESTION_WORDS = "answer letter", "question and option words"
HISTORY = "conversation so far"
GUESSERS = {
    POSITION: Guesser(_letter),
    "option length": Guesser(_length),
    "option rank": Guesser(_rank),
    "option words": Guesser(_option_words),
    QUESTION_WORDS: Guesser(_question_words),
    "box geometry": Guesser(_geometry, chance_with_drawing),
    "overlay area": Guesser(_area, chance_with_drawing),
    "picture size": Guesser(_size),
    "source": Guesser(lambda sheet: _by_value(sheet, [i.get("source") for i in sheet.items])),
    HISTORY: Guesser(_history, chance_with_history),
}

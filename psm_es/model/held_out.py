"""What held-out predictions say about each word. A group is its log-odds and its truth, both (images, words)."""

from collections.abc import Mapping, Sequence

import numpy as np

from psm_es.model.metrics import mean_average_precision, word_skill
from psm_es.model.numerics import sigmoid
from psm_es.vectors import Floats, Mask

Groups = Sequence[tuple[Floats, Mask]]
SUREST_SHARE = 1 / 3


def quality(groups: Groups, scored: Mask) -> float | None:
    """One-word mAP of the `scored` words that the images say something about."""
    truths = [(scores, truth & scored) for scores, truth in groups if (truth & scored).any()]
    return float(np.mean([mean_average_precision(*group) for group in truths])) if truths else None


def completeness(groups: Groups) -> Floats:
    """(M,) how often the owner gives a word to the images that most surely show it. Few examples give a low value."""
    given = tried = np.zeros(groups[0][0].shape[1])
    for scores, truth in groups:
        surest = np.ceil(SUREST_SHARE * truth.sum(axis=0)).astype(int)
        found = np.take_along_axis(truth, np.argsort(-scores, axis=0)[: surest.max(initial=1)], axis=0)
        given = given + (found & (np.arange(len(found))[:, None] < surest)).sum(axis=0)
        tried = tried + surest
    return np.asarray(given / (tried + 1))


def phrase_gains(groups: Groups, phrases: Mapping[int, list[int]], skill: Floats) -> Floats:
    """(M,) a phrase's skill less that of the product of its words. NaN for what is no phrase."""
    gains, columns = np.full(len(skill), np.nan), list(phrases)

    def products(scores: Floats) -> Floats:
        return np.stack([np.log(sigmoid(scores[:, words])).sum(axis=1) for words in phrases.values()], axis=1)

    if columns and groups:
        gains[columns] = skill[columns] - word_skill((products(scores), truth[:, columns]) for scores, truth in groups)
    return gains

"""Ranking quality. `truth` and `scores` are (images, words)."""

from collections.abc import Iterable

import numpy as np

from psm_es.vectors import Floats, Mask

LEAST_EXAMPLES = 3
"""A word with fewer has no measurable skill."""


def ranked(scores: Floats, truth: Mask) -> Mask:
    # Ties are broken by a fixed shuffle: collections often list similar images together.
    shuffle = np.random.default_rng(0).permutation(len(scores))
    return np.take_along_axis(truth[shuffle], np.argsort(-scores[shuffle], axis=0, kind="stable"), axis=0)


def average_precisions(scores: Floats, truth: Mask) -> Floats:
    """(words,), with 0 for those that no image has."""
    present = np.flatnonzero(truth.any(axis=0))
    places, words = np.nonzero(hits := ranked(scores[:, present], truth[:, present]))
    sums = np.bincount(present[words], hits.cumsum(axis=0)[places, words] / (places + 1), truth.shape[1])
    return np.asarray(sums / np.maximum(truth.sum(axis=0), 1))


def mean_average_precision(scores: Floats, truth: Mask) -> float:
    return float(average_precisions(scores, truth).sum() / max(truth.any(axis=0).sum(), 1))


def word_skill(groups: Iterable[tuple[Floats, Mask]]) -> Floats:
    """(words,) average precision on a scale from 0, for chance, to 1, over groups of scores and their truth.

    An image whose score is NaN does not count for that word.
    """
    totals = counts = np.zeros(1)
    for scores, truth in groups:
        present = truth.sum(axis=0)
        chance = present / np.maximum(np.count_nonzero(~np.isnan(scores), axis=0), 1)
        present = present * (chance < 1)
        totals = totals + present * (average_precisions(scores, truth) - chance) / np.maximum(1 - chance, 1e-9)
        counts = counts + present
    return np.where(counts >= LEAST_EXAMPLES, totals / np.maximum(counts, 1), np.nan)


def top_mask(scores: Floats, count: int) -> Mask:
    """The `count` best words of each image."""
    chosen = np.full(scores.shape, count >= scores.shape[1])
    if count < scores.shape[1]:
        np.put_along_axis(chosen, np.argpartition(scores, -count, axis=1)[:, -count:], True, axis=1)
    return chosen

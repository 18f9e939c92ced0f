"""Ranking and annotation quality. `truth` and `scores` are (images, words)."""

from collections.abc import Iterable

import numpy as np

from psm_es.vectors import Floats, Indices, Mask

LEAST_EXAMPLES = 3
"""A word with fewer has no measurable skill."""


def _ranked(scores: Floats, truth: Mask) -> Mask:
    # Ties are broken by a fixed shuffle: collections often list similar images together.
    shuffle = np.random.default_rng(0).permutation(len(scores))
    return np.take_along_axis(truth[shuffle], np.argsort(-scores[shuffle], axis=0, kind="stable"), axis=0)


def average_precisions(scores: Floats, truth: Mask) -> Floats:
    """(words,), for words that some image has."""
    hits = _ranked(scores, truth)
    precisions = hits.cumsum(axis=0) / np.arange(1, len(hits) + 1)[:, None]
    averages: Floats = (precisions * hits).sum(axis=0) / np.maximum(hits.sum(axis=0), 1)
    return averages


def mean_average_precision(scores: Floats, truth: Mask) -> float:
    present = truth.any(axis=0)
    return float(average_precisions(scores[:, present], truth[:, present]).mean()) if present.any() else 0.0


def interval(values: Floats) -> float:
    """Half the width of a 95% interval for their mean."""
    return float(1.96 * values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else 0.0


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


def precision_curve(scores: Floats, truth: Mask, depth: int) -> Floats:
    """Mean precision at 1, 2, ... `depth`, over the words that some image has."""
    hits = _ranked(scores, truth)[:depth, truth.any(axis=0)]
    curve: Floats = hits.cumsum(axis=0).mean(axis=1) / np.arange(1, len(hits) + 1)
    return curve


def top_words(scores: Floats, count: int) -> Indices:
    """(images, count) columns, in no order."""
    if count >= scores.shape[1]:
        return np.broadcast_to(np.arange(scores.shape[1]), scores.shape)
    return np.argpartition(scores, -count, axis=1)[:, -count:]


def top_mask(scores: Floats, count: int) -> Mask:
    chosen = np.zeros(scores.shape, bool)
    np.put_along_axis(chosen, top_words(scores, count), True, axis=1)
    return chosen


def annotation_quality(given: Mask, truth: Mask) -> dict[str, float]:
    """Precision and recall averaged over words, the F1 of the two averages, and N+, the words with any recall."""
    present = truth.any(axis=0)
    right = (given & truth).sum(axis=0)[present]
    precision = float(np.mean(right / np.maximum(given.sum(axis=0)[present], 1)))
    recall = float(np.mean(right / truth.sum(axis=0)[present]))
    f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return {"precision": precision, "recall": recall, "f1": f1, "n_plus": int((right > 0).sum())}

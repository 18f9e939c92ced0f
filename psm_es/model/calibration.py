"""From held-out estimates to log-odds: a logistic model for all words, then one for each.

A calibration of K estimates is (K + 1, M): their slopes, and a constant.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from psm_es.model.numerics import log_loss, logistic
from psm_es.model.settings import Settings
from psm_es.vectors import Floats, Indices

POOLED_ENTRIES = 300_000
USUAL_EXAMPLES = 12
MOST_EXAMPLES = 500
"""The slopes change with the logarithm of a word's examples around the first, and no more past the second."""
BIAS_PRECISION = 0.5


class Entries(NamedTuple):
    """Pairs of an image and a word, each weighted for those that it stands for."""

    rows: Indices
    words: Indices
    labels: Floats
    weights: Floats

    def only(self, chosen: Indices) -> "Entries":
        return Entries._make(values[chosen] for values in self)

    def loss(self, logits: Floats) -> float:
        return float(self.weights @ log_loss(logits, self.labels))


def calibrated(estimates: Sequence[Floats], slopes: Floats) -> Floats:
    return np.asarray(sum((slope * each for slope, each in zip(slopes[:-1], estimates, strict=True)), slopes[-1]))


def fit_slopes(
    entries: Entries, estimates: Sequence[Floats], prior: Floats, base: Floats, examples: Indices, settings: Settings
) -> Floats:
    """A calibration of K `estimates` for the entries.

    `prior` (K + 1, 2) has each slope, and its change for a factor of e more examples. `base` (M,) starts the constants.
    """
    growth, size = np.log(np.clip(examples, 1, MOST_EXAMPLES) / USUAL_EXAMPLES), len(prior)
    # A word's only example has no other to be predicted from, so such a word takes the pooled slopes as they are.
    usable = np.flatnonzero(examples[entries.words] > 1)
    entries, design = entries.only(usable), np.stack([*(each[usable] for each in estimates), np.ones(len(usable))], 1)

    step = len(usable) // POOLED_ENTRIES + 1
    some, words = design[::step], entries.words[::step]
    # Common words must not decide for the rare ones.
    weights = entries.weights[::step] * np.minimum(1, np.sqrt(USUAL_EXAMPLES / examples[words]))
    some = np.column_stack([some, some * growth[words, None], base[words]])
    precision = np.append(np.outer([1, 5], [*[settings.pooled_precision] * (size - 1), 1]), 20)
    [shared] = logistic(some, entries.labels[::step], weights, np.append(prior.T, 1)[None], precision, 0 * words)

    pooled = shared[:size] + growth[:, None] * shared[size:-1]
    pooled[:, :-1] = np.maximum(pooled[:, :-1], 0.05)
    pooled[:, -1] += shared[-1] * base
    precision = np.append(np.full(size - 1, settings.word_precision), BIAS_PRECISION)
    own = logistic(design, entries.labels, entries.weights, pooled, precision, entries.words)
    return np.ascontiguousarray(own.T, np.float32)

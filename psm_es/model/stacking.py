"""Weights for the estimates, and with them the calibration: a logistic model for all words, then one for each."""

from dataclasses import dataclass

import numpy as np

from psm_es.model.numerics import logistic, sigmoid
from psm_es.model.trust import top_mean
from psm_es.vectors import Floats, Indices

# Rows: anchored, text, kernel, the text normaliser, bias. Columns: at USUAL_EXAMPLES, and the change for each
# factor of e more. A handful of tagged images cannot move these; thousands replace them.
PRIOR = np.array([[0.6, 0.15], [0.8, -0.1], [0.5, 0.1], [-0.4, 0.0], [-2.0, 0.0]])
PRIOR_PRECISION = np.array([[40.0, 200], [40, 200], [40, 200], [40, 200], [1, 4]])
WORD_PRECISION = np.array([10.0, 20, 20, 20, 0.5])
TEXT_ROWS = [1, 3]
STANDARDISED_ROWS = [0, 1]
POOLED_ENTRIES = 400_000
USUAL_EXAMPLES = 12
MOST_EXAMPLES = 500
"""The weights change with the logarithm of a word's examples around the first, and no more past the second."""
RATE_PRECISION = 20
"""Of the prior that a word's base rate counts once."""
LEAST_WEIGHT = 0.05
"""No estimate counts against a word."""


@dataclass(frozen=True)
class Entries:
    """Pairs of an image and a word, each with estimates that were made without that image."""

    rows: Indices
    words: Indices
    design: Floats
    labels: Floats
    weights: Floats

    @staticmethod
    def join(parts: list["Entries"]) -> "Entries":
        return Entries(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def fit_weights(entries: Entries, examples: Indices, trust: Floats) -> Floats:
    """(estimates + 1, M), for words that have `examples` images each."""
    size = len(examples)
    present = np.bincount(entries.words, entries.weights * entries.labels, size)
    absent = np.bincount(entries.words, entries.weights * (1 - entries.labels), size)
    base = np.log((present + 0.1) / (absent + 1))
    growth = np.log(np.clip(examples, 1, MOST_EXAMPLES) / USUAL_EXAMPLES)
    gates = np.ones((size, len(PRIOR)))
    gates[:, TEXT_ROWS] = trust[:, None]
    # A common word's images lie few standard deviations from the mean, so each deviation must count for more.
    gates[:, STANDARDISED_ROWS] *= (top_mean(np.zeros(1)) / top_mean(np.minimum(sigmoid(base), 0.5)))[:, None]

    # A word's only example has no other to be predicted from, so such a word takes the pooled weights as they are.
    usable = np.flatnonzero(examples[entries.words] > 1)
    pooled = usable[:: len(usable) // POOLED_ENTRIES + 1]
    words = entries.words[pooled]
    gated = entries.design[pooled] * gates[words]
    design = np.column_stack([gated, gated * growth[words, None], base[words]])
    # Common words must not decide for the rare ones.
    balance = np.minimum(1, np.sqrt(USUAL_EXAMPLES / examples[words]))
    prior, precision = np.append(PRIOR.T.ravel(), 0), np.append(PRIOR_PRECISION.T.ravel(), RATE_PRECISION)
    shared = logistic(design, entries.labels[pooled], entries.weights[pooled] * balance, base[words], prior, precision)

    weights = shared[: len(PRIOR)] + growth[:, None] * shared[len(PRIOR) : -1]
    weights[:, :3] = np.maximum(weights[:, :3], LEAST_WEIGHT)
    weights[:, -1] += (1 + shared[-1]) * base
    by_word = usable[np.argsort(entries.words[usable], kind="stable")]
    for own in np.split(by_word, np.flatnonzero(np.diff(entries.words[by_word])) + 1) if len(by_word) else []:
        word = entries.words[own[0]]
        design, offset = entries.design[own] * gates[word], np.zeros(1)
        weights[word] = logistic(
            design, entries.labels[own], entries.weights[own], offset, weights[word], WORD_PRECISION
        )
    return np.ascontiguousarray((weights * gates).T, np.float32)

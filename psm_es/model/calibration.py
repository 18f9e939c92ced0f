"""From held-out estimates to log-odds: a logistic model for all words, then one for each, then a bend.

A calibration of K estimates is (K + 3, M): their slopes, a constant, what the slope gains above BEND, and a shift.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from psm_es.model.numerics import logistic, sigmoid
from psm_es.model.settings import Settings
from psm_es.vectors import Floats, Indices

POOLED_ENTRIES = 300_000
USUAL_EXAMPLES = 12
MOST_EXAMPLES = 500
"""The slopes change with the logarithm of a word's examples around the first, and no more past the second."""
BIAS_PRECISION = 0.5
WORD_STEPS = 6
BEND = -0.5
"""Owners leave tags out however plain the picture is, so high log-odds rise more slowly than low ones."""


@dataclass(frozen=True)
class Entries:
    """Pairs of an image and a word, each weighted for those that it stands for."""

    rows: Indices
    words: Indices
    labels: Floats
    weights: Floats

    def only(self, chosen: Indices) -> "Entries":
        return Entries(*(values[chosen] for values in vars(self).values()))

    def loss(self, logits: Floats) -> float:
        return float(self.weights @ (np.logaddexp(0, logits) - self.labels * logits))


def calibrated(estimates: Sequence[Floats], slopes: Floats) -> Floats:
    logits = slopes[-3] + slopes[0] * estimates[0]
    for slope, estimate in zip(slopes[1:-3], estimates[1:], strict=True):
        logits += slope * estimate
    logits += slopes[-2] * np.maximum(logits - np.float32(BEND), 0) + slopes[-1]
    return np.asarray(logits)


def fit_slopes(
    entries: Entries,
    estimates: Sequence[Floats],
    gates: Floats,
    prior: Floats,
    base: Floats,
    examples: Indices,
    settings: Settings,
) -> Floats:
    """A calibration. There are K `estimates` for the entries, and `gates` (M, K) multiplies them.

    `prior` (K + 1, 2) has each slope, and its change for a factor of e more examples. `base` (M,) starts the constants.
    """
    growth, size = np.log(np.clip(examples, 1, MOST_EXAMPLES) / USUAL_EXAMPLES), len(prior)
    gates = np.column_stack([gates, np.ones(len(gates))])
    # A word's only example has no other to be predicted from, so such a word takes the pooled slopes as they are.
    usable = np.flatnonzero(examples[entries.words] > 1)
    entries = entries.only(usable)
    design = np.column_stack([*(each[usable] for each in estimates), np.ones(len(usable))]) * gates[entries.words]

    step = len(usable) // POOLED_ENTRIES + 1
    some, words = design[::step], entries.words[::step]
    # Common words must not decide for the rare ones.
    weights = entries.weights[::step] * np.minimum(1, np.sqrt(USUAL_EXAMPLES / examples[words]))
    precision = np.append(np.full(size - 1, settings.pooled_precision), 1)
    shared = logistic(
        np.column_stack([some, some * growth[words, None], base[words]]),
        entries.labels[::step],
        weights,
        base[words],
        np.append(prior.T, 0),
        np.concatenate([precision, 5 * precision, [20]]),
    )
    pooled = shared[:size] + growth[:, None] * shared[size:-1]
    pooled[:, :-1] = np.maximum(pooled[:, :-1], 0.05)
    pooled[:, -1] += (1 + shared[-1]) * base
    own = _each_word(entries, design, pooled, np.append(np.full(size - 1, settings.word_precision), BIAS_PRECISION))
    logits = np.einsum("ik,ik->i", some, own[words])
    above = np.column_stack([np.maximum(logits - BEND, 0), np.ones(len(logits))])
    bend = logistic(
        above, entries.labels[::step], weights, logits, np.zeros(2), np.array([settings.pooled_precision, 10])
    )
    last = np.tile(bend.clip(-0.8, 0.8), (len(own), 1))
    return np.ascontiguousarray(np.hstack([own * gates, last]).T, np.float32)


def _each_word(entries: Entries, design: Floats, prior: Floats, precision: Floats) -> Floats:
    """Newton's steps for all words at once, each no longer than one."""
    slopes, (words, size) = prior.copy(), prior.shape

    def summed(values: Floats) -> Floats:
        return np.asarray(np.bincount(entries.words, entries.weights * values, words), float)

    for _ in range(WORD_STEPS):
        p = sigmoid(np.einsum("ik,ik->i", design, slopes[entries.words]))
        gradient = np.stack([summed(column * (p - entries.labels)) for column in design.T], 1)
        curvature = np.tile(np.diag(precision), (words, 1, 1))
        for i, j in zip(*np.tril_indices(size), strict=True):
            curvature[:, j, i] = curvature[:, i, j] = curvature[:, i, j] + summed(
                design[:, i] * design[:, j] * p * (1 - p)
            )
        step = np.linalg.solve(curvature, (gradient + precision * (slopes - prior))[..., None])[..., 0]
        slopes -= step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
    return slopes

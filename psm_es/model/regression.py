"""A kernel logistic regression for each word, which starts from the word's name and corrects it on the tagged images.

The blend's estimates learn from the images that have a word. This one also learns from those that look as if they had
it and do not. It has no cheap held-out values, so it joins the blend with a fixed share, after the weights are set.
"""

from dataclasses import replace

import numpy as np

from psm_es.model.blend import Blend, closeness
from psm_es.model.blend_fit import BlendFit
from psm_es.model.numerics import logistic_columns, smoothed_rates
from psm_es.model.training_set import Geometry
from psm_es.vectors import unit

SHARE = 0.7
"""Of a word's log-odds."""
NAME_WEIGHT = 1.1
"""Log-odds for each standard deviation of the text estimate, before any example is seen."""
PENALTY = 0.02
DOUBT = 0.8
DOUBT_HALF = 10
"""Log-odds that a word gains, halved at DOUBT_HALF examples. The most probable weights understate a rare word,
against the mean over all likely ones."""
MOST_CENTRES = 1000
MOST_PAIRS = 3_000_000
"""Of an image and a word. Past that, only the commonest words get a regression."""
ITERATIONS = 20
LEAST_VARIANCE = 1e-3


def with_regression(fitted: BlendFit, geometry: Geometry) -> Blend:
    blend, observed = fitted.blend, fitted.observations
    totals = observed.labels.sum(axis=0)
    if not totals.any():
        return blend
    words = np.argsort(-totals, kind="stable")[: min(MOST_PAIRS // len(observed.rows), np.count_nonzero(totals))]
    labels, counted = observed.labels[:, words].toarray(), ~observed.silent[:, words].toarray()
    centred = geometry.centred[observed.rows]
    centres = unit(centred[:MOST_CENTRES])
    variances, axes = np.linalg.eigh(closeness(centres, centres))
    # In this basis the kernel is a plain product, so a plain penalty is the Gaussian process's prior.
    basis = axes / np.sqrt(np.maximum(variances, LEAST_VARIANCE))
    close = closeness(centred, centres)
    usual = close.mean(axis=0)

    rates, named = smoothed_rates(totals[words], counted.sum(axis=0)), NAME_WEIGHT * fitted.trust[words]
    # The name's spread alone raises the mean probability, so the base lies that much under the word's rate.
    base = (np.log(rates / (1 - rates)) - named**2 / 3 * (1 - rates)).astype(np.float32)
    offsets = base + named * (centred @ blend.texts[words].T)
    found = logistic_columns((close - usual) @ basis, labels, offsets, PENALTY, ITERATIONS, counted)
    corrections = basis @ found[:-1]

    weights, doubt = blend.weights.copy(), DOUBT / (1 + totals[words] / DOUBT_HALF)
    weights[:, words] *= 1 - SHARE
    weights[1, words] += SHARE * named
    weights[-1, words] += SHARE * (base + doubt + found[-1] - usual @ corrections)
    return replace(blend, weights=weights, centres=centres, corrected=words, corrections=SHARE * corrections)

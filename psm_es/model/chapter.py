"""The chapter's model as printed: free concepts with a covariance each, and K chosen by MDL."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from psm_es.model.mixture import TINY, Mixture, Rules, iterate, start
from psm_es.model.numerics import Sparse, softmax
from psm_es.vectors import Floats

DIMENSIONS = 32
"""Principal components kept. A covariance each cannot be estimated in hundreds of dimensions."""
CANDIDATES = (1, 2, 3, 4, 5, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128, 181, 256)
ITERATIONS = 40
AS_PRINTED = Rules(exact=False, ridge=1e-3)


def fit(features: Floats, counts: Sparse, concepts: int, seed: int, rules: Rules = AS_PRINTED) -> tuple[Mixture, float]:
    """The mixture at convergence, and its value of 7.6. Every image must have a word."""
    spread = np.diag(features.var(axis=0) / concepts + rules.ridge)
    first = start(features, counts.shape[1], concepts, np.tile(spread, (concepts, 1, 1)), np.random.default_rng(seed))
    fitted = first, -np.inf
    for step in islice(iterate(first, features, counts, rules), ITERATIONS):
        change, fitted = abs(step[1] - fitted[1]), step
        if change < 1e-3 * counts.sum():
            break
    return fitted


def description_score(log_likelihood: float, concepts: int, images: int, words: int, dimensions: int) -> float:
    """7.16: larger is better."""
    parameters = concepts * (words + images - 1) + dimensions**2 - 1
    return float(log_likelihood - parameters / 2 * np.log(words * images))


def fit_by_mdl(features: Floats, counts: Sparse, seed: int, candidates: Sequence[int] = CANDIDATES) -> Mixture:
    """Tries larger and larger K until three in a row are no better."""
    (images, words), dimensions = counts.shape, features.shape[1]
    tried: list[tuple[float, Mixture]] = []
    for concepts in candidates:
        mixture, log_likelihood = fit(features, counts, concepts, seed)
        tried.append((description_score(log_likelihood, concepts, images, words, dimensions), mixture))
        best = max(range(len(tried)), key=lambda index: tried[index][0])
        if len(tried) - best > 3 or concepts >= len(features):
            break
    return tried[best][1]


def annotation(mixture: Mixture, features: Floats) -> Floats:
    """(N, M) P(w|f) by 7.20, which leaves P(z) out."""
    return softmax(mixture.log_densities(features)) @ mixture.words


def log_retrieval(mixture: Mixture, features: Floats) -> Floats:
    """(N, M) log p(f|w) by 7.21."""
    log_joint = mixture.log_joint(features)
    peak = log_joint.max(axis=1, keepdims=True)
    joint = np.exp(log_joint - peak) @ mixture.words
    return np.asarray(peak + np.log(joint + TINY) - np.log(mixture.priors @ mixture.words + TINY))

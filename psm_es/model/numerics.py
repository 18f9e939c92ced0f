"""Small numerical pieces that the estimators share."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from psm_es.vectors import Floats, Indices

Sparse = Any
"""A `scipy.sparse.csr_array`. SciPy is slow to import, and a query of known words never needs it."""


def blocks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def softmax(log_values: Floats) -> Floats:
    # The clip keeps subnormal numbers, which are slow, out of the products that follow.
    smallest = np.log(np.finfo(log_values.dtype).tiny) / 2
    values: Floats = np.exp(np.maximum(log_values - log_values.max(axis=-1, keepdims=True), smallest))
    values /= values.sum(axis=-1, keepdims=True)
    return values


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(logits, -40, 40))))


def shrunk(variances: Floats, shrinkage: float) -> Floats:
    """Pulled toward their mean, and never zero, so that identical images still give an invertible covariance."""
    return np.asarray((1 - shrinkage) * variances + shrinkage * variances.mean() + 1e-9)


def log_loss(logits: Floats, labels: Floats) -> Floats:
    return np.asarray(np.logaddexp(0, logits) - labels * logits)


def logistic(
    design: Floats, labels: Floats, weights: Floats, prior: Floats, precision: Floats, groups: Indices
) -> Floats:
    """The most probable coefficients (G, F) for each group of the rows of `design`, under a Gaussian `prior` (G, F)."""
    from scipy.sparse import csr_array

    summed = csr_array((weights, (groups, np.arange(len(design)))), (len(prior), len(design)))

    def tried(coefficients: Floats) -> tuple[Floats, Floats]:
        logits = np.einsum("ik,ik->i", design, coefficients[groups])
        return sigmoid(logits), summed @ log_loss(logits, labels) + (coefficients - prior) ** 2 @ precision / 2

    best = prior.astype(np.float64)
    chances, lowest = tried(best)
    for _ in range(30):
        gradient = summed @ (design * (chances - labels)[:, None]) + precision * (best - prior)
        curved = design * (chances * (1 - chances))[:, None]
        curvature = np.stack([summed @ (curved * column[:, None]) for column in design.T], 1) + np.diag(precision)
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        if (gradient * step).sum(axis=1).max(initial=0) < 1e-2:
            break
        while (is_worse := (reached := tried(best - step))[1] > lowest + 1e-6).any():
            step[is_worse] /= 2
        best, (chances, lowest) = best - step, reached
    return best

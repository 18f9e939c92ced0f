"""Small numerical pieces that the estimators share."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from psm_es.vectors import Floats

Sparse = Any
"""A `scipy.sparse.csr_array`. SciPy is slow to import, and a query of known words never needs it."""


def blocks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def log_sum_exp(log_values: Floats) -> Floats:
    """Over the last axis, which is kept with length one."""
    peak = log_values.max(axis=-1, keepdims=True)
    total: Floats = peak + np.log(np.exp(log_values - peak).sum(axis=-1, keepdims=True))
    return total


def softmax(log_values: Floats) -> Floats:
    # The clip keeps subnormal numbers, which are slow, out of the products that follow.
    smallest = np.log(np.finfo(log_values.dtype).tiny) / 2
    values: Floats = np.exp(np.maximum(log_values - log_values.max(axis=-1, keepdims=True), smallest))
    values /= values.sum(axis=-1, keepdims=True)
    return values


def sigmoid(logits: Floats) -> Floats:
    probabilities: Floats = 1 / (1 + np.exp(-np.clip(logits, -40, 40)))
    return probabilities


def principal_axes(centred: Floats) -> tuple[Floats, Floats]:
    """Variances (D,), largest first, and their axes (D, D) as columns."""
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(centred))
    return np.maximum(variances[::-1], 0).astype(np.float32), np.ascontiguousarray(axes[:, ::-1], np.float32)


def shrunk(variances: Floats, shrinkage: float) -> Floats:
    """Pulled toward their mean, and never zero, so that identical images still give an invertible covariance."""
    pulled: Floats = (1 - shrinkage) * variances + shrinkage * variances.mean() + 1e-9
    return pulled


def logistic(
    design: Floats, labels: Floats, weights: Floats, offset: Floats, prior: Floats, precision: Floats
) -> Floats:
    """The most probable coefficients (F,) under a Gaussian prior, by damped Newton steps. `design` is (n, F)."""
    design = design.astype(np.float64)

    def loss(coefficients: Floats) -> float:
        logits = offset + design @ coefficients
        penalty = precision @ (coefficients - prior) ** 2 / 2
        return float(weights @ (np.logaddexp(0, logits) - labels * logits) + penalty)

    best = prior.astype(np.float64)
    lowest = loss(best)
    for _ in range(30):
        probabilities = sigmoid(offset + design @ best)
        gradient = design.T @ (weights * (probabilities - labels)) + precision * (best - prior)
        curvature = (design.T * (weights * probabilities * (1 - probabilities))) @ design + np.diag(precision)
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < 1e-2:
            break
        while (reached := loss(best - step)) > lowest and np.abs(step).max() > 1e-8:
            step /= 2
        best, lowest = best - step, reached
    return best

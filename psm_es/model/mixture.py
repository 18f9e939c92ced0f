"""Hidden concepts that generate both features and words, fitted by EM. Equation numbers are the chapter's.

    P(f, w) = sum_k P(z_k) p(f|z_k) P(w|z_k)

N images, L features, M words, K concepts.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from psm_es.model.numerics import Sparse, blocks, softmax
from psm_es.vectors import Floats

BLOCK = 2048
TINY = 1e-30


@dataclass(frozen=True)
class Mixture:
    priors: Floats
    """(K,) P(z)."""
    means: Floats
    """(K, L)."""
    covariances: Floats
    """(K, L, L), one each; or a scalar, the variance that all share in a space that is already whitened."""
    words: Floats
    """(K, M) P(w|z)."""

    def log_densities(self, features: Floats) -> Floats:
        """(N, K) log p(f|z), 7.4."""
        constant = features.shape[1] * np.log(2 * np.pi).item()
        if self.covariances.ndim == 0:
            variance = float(self.covariances)
            squares = (features**2).sum(axis=1)[:, None] - 2 * features @ self.means.T + (self.means**2).sum(axis=1)
            return np.asarray(-(squares / variance + constant + features.shape[1] * np.log(variance).item()) / 2)
        columns = []
        for mean, root in zip(self.means, np.linalg.cholesky(self.covariances), strict=True):
            whitened = (features - mean) @ np.linalg.inv(root).T
            columns.append(-((whitened**2).sum(axis=1) + constant) / 2 - np.log(np.diag(root)).sum())
        return np.stack(columns, axis=1)

    def log_joint(self, features: Floats) -> Floats:
        """(N, K) log P(z) p(f|z)."""
        return np.asarray(self.log_densities(features) + np.log(self.priors + TINY))

    def posteriors(self, features: Floats) -> Floats:
        """(N, K) P(z|f), 7.7."""
        return softmax(self.log_joint(features))


@dataclass(frozen=True)
class Rules:
    """How EM updates the Gaussians."""

    exact: bool = True
    """Weight an image by P(z|f, w), which never lowers 7.6. Otherwise by P(z|f), as 7.12 and 7.13 are printed."""
    wordless: float = 0.0
    """The weight of an image without words, which is evidence about p(f) alone. The chapter has none."""
    ridge: float = 1e-6
    """Added to each covariance's diagonal."""


class Statistics(NamedTuple):
    """What the M-step needs from the images. Those of two blocks add up."""

    log_likelihood: float
    """7.6, under the mixture that gave these statistics."""
    mass: Floats
    sums: Floats
    squares: Floats
    word_counts: Floats
    wordless_mass: Floats


def expect(mixture: Mixture, images: tuple[Floats, Sparse], rules: Rules) -> Statistics:
    """The E-step. P(z|f, w) of 7.8 is summed as it is made, so there is no N x M x K array."""
    features, counts = images
    log_joint = mixture.log_joint(features)
    posteriors = softmax(log_joint)
    pairs = counts.tocoo()
    explained = np.einsum("ik,ik->i", posteriors[pairs.row], mixture.words.T[pairs.col]) + TINY
    ratios = type(counts)((pairs.data / explained, (pairs.row, pairs.col)), shape=counts.shape)
    totals = counts.sum(axis=1)[:, None]

    log_evidence = log_joint.max(axis=1, keepdims=True) - np.log(posteriors.max(axis=1, keepdims=True))
    wordless = posteriors * (totals == 0) * rules.wordless
    weights = wordless + posteriors * (ratios @ mixture.words.T if rules.exact else totals)
    own_covariances = mixture.covariances.ndim > 0
    return Statistics(
        log_likelihood=float(pairs.data @ np.log(explained) + (totals * log_evidence).sum()),
        mass=weights.sum(axis=0),
        sums=weights.T @ features,
        squares=np.array([(features.T * column) @ features for column in weights.T] if own_covariances else 0.0),
        word_counts=mixture.words * (ratios.T @ posteriors).T,
        wordless_mass=wordless.sum(axis=0),
    )


def maximise(mixture: Mixture, statistics: Statistics, rules: Rules) -> Mixture:
    """The M-step, 7.12 to 7.15. A shared variance is a setting, the temperature, and is not fitted."""
    mass = statistics.mass[:, None] + TINY
    means = statistics.sums / mass
    covariances = mixture.covariances
    if covariances.ndim:
        covariances = statistics.squares / mass[:, :, None] - means[:, :, None] * means[:, None, :]
        covariances += rules.ridge * np.eye(means.shape[1])
    word_mass = statistics.word_counts.sum(axis=1)
    priors = word_mass + statistics.wordless_mass
    return Mixture(priors / priors.sum(), means, covariances, statistics.word_counts / (word_mass[:, None] + TINY))


def iterate(mixture: Mixture, features: Floats, counts: Sparse, rules: Rules) -> Iterator[tuple[Mixture, float]]:
    """EM without end: each mixture, the start included, with its value of 7.6. Blocks run through joblib."""
    from joblib import Parallel, delayed

    # Dask would park a bare array on one worker, and lose it with that worker. A tuple travels with its task.
    parts = [(features[rows], counts[rows]) for rows in blocks(len(features), BLOCK)]
    while True:
        jobs = (delayed(expect)(mixture, part, rules) for part in parts)
        found = Parallel(-1 if len(parts) > 1 else 1, prefer="threads")(jobs)
        total = Statistics._make(map(sum, zip(*found, strict=True)))
        yield mixture, total.log_likelihood
        mixture = maximise(mixture, total, rules)


def start(features: Floats, words: int, concepts: int, covariances: Floats, rng: np.random.Generator) -> Mixture:
    """Means from greedy k-means++ and a few rounds of k-means; everything else uniform."""
    norms = (features**2).sum(axis=1)

    def distances(centres: Floats) -> Floats:
        return np.asarray(np.maximum(norms[:, None] - 2 * features @ centres.T + (centres**2).sum(axis=1), 0))

    chosen = [int(rng.integers(len(features)))]
    nearest = distances(features[chosen])
    while len(chosen) < concepts:
        chances = nearest[:, 0].astype(np.float64) + TINY
        candidates = rng.choice(len(features), 4, p=chances / chances.sum())
        outcomes = np.minimum(nearest, distances(features[candidates]))
        best = int(outcomes.sum(axis=0).argmin())
        chosen.append(candidates[best])
        nearest = outcomes[:, [best]]
    means = features[chosen]
    for _ in range(5):
        members = np.eye(concepts, dtype=features.dtype)[distances(means).argmin(axis=1)]
        means = (members.T @ features + 1e-3 * means) / (members.sum(axis=0)[:, None] + 1e-3)
    uniform = np.full((concepts, words), 1 / max(words, 1), features.dtype)
    return Mixture(np.full(concepts, 1 / concepts, features.dtype), means, covariances, uniform)

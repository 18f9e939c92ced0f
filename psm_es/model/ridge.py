"""Ridge regression for all words in one solve, with exact leave-one-out values. N images, F features, M words."""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from psm_es.model.numerics import Sparse
from psm_es.vectors import Floats, Indices


@dataclass(frozen=True)
class Ridge:
    basis: Floats
    """(F, F) turns features into coordinates in which the posterior is a unit sphere."""
    coordinates: Floats
    """(N, F)"""
    solution: Floats
    """(F, M) in those coordinates."""
    labels: Sparse
    means: Floats
    _relief: dict[int, Floats] = field(default_factory=dict)
    """For a word with added images: (N,) by how much those lower each leverage."""

    @staticmethod
    def fit(features: Floats, labels: Sparse, penalty: float, prior: Floats | None = None) -> "Ridge":
        """Labels are fitted around their means. `prior` is the kernel among the centres, if features are a kernel's."""
        identity = np.eye(features.shape[1], dtype=np.float32)
        # Two steps, since the one matrix that they make up is too ill-conditioned for single precision.
        first = identity if prior is None else _inverse_root(prior + 1e-3 * identity)
        features = features if prior is None else features @ first
        second = _inverse_root(features.T @ features + penalty * identity)
        means = np.asarray(labels.mean(axis=0), np.float32)
        coordinates = features @ second
        solution = (labels.T @ coordinates).T - np.outer(coordinates.sum(axis=0), means)
        return Ridge(
            second if prior is None else first @ second, coordinates, solution.astype(np.float32), labels, means
        )

    @property
    def weights(self) -> Floats:
        return self.basis @ self.solution

    def leverages(self, rows: Indices | slice = slice(None)) -> Floats:
        """How much each image's own label counts in its fitted value."""
        return np.asarray(np.square(self.coordinates[rows]).sum(axis=1).clip(max=0.99))

    def left_out(self, rows: Indices | slice) -> Floats:
        """(rows, M) what each would get if it had not been fitted."""
        own, labels = self.leverages(rows)[:, None], self.labels[rows].toarray() - self.means
        fitted = self.coordinates[rows] @ self.solution
        values: Floats = (fitted - own * labels) / (1 - own)
        for word, relief in self._relief.items():
            lower = own[:, 0] - relief[rows]
            values[:, word] = (fitted[:, word] - lower * labels[:, word]) / (1 - lower)
        return values

    def judge(self, word: int, features: Floats, labels: Floats, weight: float = 1) -> Floats:
        """Adds images that say something of this word alone, and returns their leave-one-out values."""
        added, labels = features @ self.basis, labels - self.means[word]
        precision = np.linalg.inv(added @ added.T + np.eye(len(added)) / weight).astype(np.float32)
        pulls = precision @ (labels - added @ self.solution[:, word])
        self.solution[:, word] += added.T @ pulls
        shared = self.coordinates @ added.T
        self._relief[word] = (shared @ precision * shared).sum(axis=1)
        return np.asarray(labels - pulls / np.diag(precision))


def _inverse_root(matrix: Floats) -> Floats:
    upper = cholesky(matrix, check_finite=False)
    return np.asarray(solve_triangular(upper, np.eye(len(upper), dtype=upper.dtype), check_finite=False))

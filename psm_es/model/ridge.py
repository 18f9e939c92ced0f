"""Ridge regression for many words in one solve, with exact leave-one-out values. N images, F features, M words."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from psm_es.model.numerics import Sparse
from psm_es.vectors import Floats, Indices, Mask

Values = Callable[[Indices], Floats]
"""A row for each of some of the images."""


class Ridge:
    """Of the `labels` (N, M) of the `fitted` images, around their means. Each word's values have unit deviation."""

    def __init__(self, features: Values, fitted: Mask, labels: Sparse, penalty: float, prior: Floats | None = None):
        """`prior` is the kernel among the centres, if the features are a kernel's."""
        self.features, self.fitted, self.labels, self.places = features, fitted, labels, fitted.cumsum() - 1
        given = features(np.flatnonzero(fitted))
        # Two steps, since the one matrix that they make up is too ill-conditioned for single precision.
        first = None if prior is None else _inverse_root(prior, 1e-3)
        given = given if first is None else given @ first
        second = _inverse_root(given.T @ given, penalty)
        # In these coordinates the posterior is a unit sphere.
        self.basis, self.coordinates = second if first is None else first @ second, given @ second
        self.means = np.asarray(labels[fitted].mean(axis=0), np.float32)
        self.solution = (labels[fitted].T @ self.coordinates).T - np.outer(self.coordinates.sum(axis=0), self.means)
        squares = np.square(self.coordinates)
        # They are nearly orthogonal, so this is about the deviation over the images.
        self.deviations = np.sqrt(squares.mean(axis=0) @ np.square(self.solution)) + 1e-6
        self.leverages = squares.sum(axis=1).clip(max=0.99)[self.places] * fitted
        """(N,) how much each image's own label counts in its fitted value."""
        self._judged: dict[int, Floats] = {}

    @property
    def weights(self) -> Floats:
        return np.asarray(self.basis @ self.solution / self.deviations)

    def left_out(self, rows: Indices) -> Floats:
        """(rows, M) what each would get if it had not been fitted."""
        coordinates, outside = self.coordinates[self.places[rows]], ~self.fitted[rows]
        coordinates[outside] = self.features(rows[outside]) @ self.basis
        own = np.repeat(self.leverages[rows, None], len(self.means) if self._judged else 1, axis=1)
        for word, leverages in self._judged.items():
            own[:, word] = leverages[rows]
        labels = self.labels[rows].toarray() - self.means
        return np.asarray((coordinates @ self.solution - own * labels) / ((1 - own) * self.deviations))

    def judge(self, word: int, rows: Indices, weight: float) -> None:
        """Fits further images, which say something of this word alone."""
        added, labels = self.features(rows) @ self.basis, self.labels[rows][:, [word]].toarray()[:, 0]
        precision = np.linalg.inv(added @ added.T + np.eye(len(rows)) / weight).astype(np.float32)
        self.solution[:, word] += added.T @ (precision @ (labels - self.means[word] - added @ self.solution[:, word]))
        shared, leverages = self.coordinates @ added.T, self.leverages.copy()
        leverages[self.fitted] -= (shared @ precision * shared).sum(axis=1)
        leverages[rows] = 1 - np.diag(precision) / weight
        self._judged[word] = leverages


def _inverse_root(matrix: Floats, penalty: float) -> Floats:
    identity = np.eye(len(matrix), dtype=np.float32)
    upper = cholesky(matrix + penalty * identity, check_finite=False)
    return np.asarray(solve_triangular(upper, identity, check_finite=False))

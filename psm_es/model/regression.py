"""One regression for all words, on pictures, text or fields."""

import numpy as np

from psm_es.model.observations import Observations, Values
from psm_es.model.ridge import Ridge
from psm_es.vectors import Floats, Indices, Mask

MOST_VERDICTS = 1000
"""On one word."""


class Regression:
    """A ridge for each kind of word, on the images that say something of them, scaled to unit deviation."""

    def __init__(
        self, seen: Observations, features: Values, speaks: Mask, penalty: float, prior: Floats | None
    ) -> None:
        self.seen, self.features, self.speaks = seen, features, speaks
        self.places = speaks.cumsum(axis=0) - 1
        self.columns = [np.flatnonzero(seen.kind == n) for n in (0, 1)]
        self.ridges = {
            n: Ridge.fit(features(rows), seen.labels[rows][:, self.columns[n]], penalty, prior)
            for n in (0, 1)
            if len(rows := np.flatnonzero(speaks[:, n]))
        }
        self.verdicts: dict[int, dict[int, float]] = {}
        self.deviations = np.ones(len(seen.kind), np.float32)
        for n, ridge in self.ridges.items():
            # The coordinates are nearly orthogonal, so this is about the deviation over the images.
            variances = np.square(ridge.coordinates).mean(axis=0) @ np.square(ridge.solution)
            self.deviations[self.columns[n]] = np.sqrt(variances) + 1e-6

    def add_verdicts(self, verdict_weight: float) -> None:
        """On the images that say nothing else of that kind of word."""
        labels, rejected = self.seen.labels.tocsc(), self.seen.rejected.tocsc()
        for n, ridge in self.ridges.items():
            outside = np.flatnonzero(~self.speaks[:, n])
            judged = (labels + rejected)[outside][:, self.columns[n]].tocsc()
            for place in np.flatnonzero(np.diff(judged.indptr) * self.seen.is_learned[self.columns[n]]).tolist():
                rows, word = outside[judged[:, [place]].indices[:MOST_VERDICTS]], int(self.columns[n][place])
                said = labels[:, [word]].toarray()[rows, 0]
                # Rejections alone would turn the regression against the very look that it has rightly found.
                weight = verdict_weight * min(2 * (said.sum() + 1) / (len(said) + 1), 1)
                values = ridge.judge(place, self.features(rows), said, weight)
                for row, value in zip(rows.tolist(), values.tolist(), strict=True):
                    self.verdicts.setdefault(row, {})[word] = value

    def left_out(self, rows: Indices) -> Floats:
        values = np.zeros((len(rows), len(self.deviations)), np.float32)
        for n, ridge in self.ridges.items():
            inside = self.speaks[rows, n]
            values[np.ix_(inside, self.columns[n])] = ridge.left_out(self.places[rows[inside], n])
            values[np.ix_(~inside, self.columns[n])] = self.features(rows[~inside]) @ ridge.basis @ ridge.solution
        for place, own in enumerate(self.verdicts.get(row, {}) for row in rows.tolist()):
            values[place, list(own)] = list(own.values())
        return values / self.deviations

    @property
    def weights(self) -> Floats:
        weights = np.zeros((self.features(np.zeros(0, int)).shape[1], len(self.deviations)), np.float32)
        for n, ridge in self.ridges.items():
            weights[:, self.columns[n]] = ridge.weights
        return weights / self.deviations

    def leverages(self, rows: Indices) -> Floats:
        found = np.zeros((len(rows), 2), np.float32)
        for n, ridge in self.ridges.items():
            found[:, n] = self.speaks[rows, n] * ridge.leverages(self.places[rows, n])
        return found

"""Which images say something of which words. Tags are learned from the tagged images, other words from all with any."""

import numpy as np
from scipy.sparse import lil_array

from psm_es.model.calibration import Entries
from psm_es.model.names import name_directions, name_fits
from psm_es.model.numerics import Sparse, blocks
from psm_es.model.ridge import Ridge, Values
from psm_es.model.settings import Settings
from psm_es.model.taught import likeness
from psm_es.model.training_set import Geometry, TrainingSet
from psm_es.vectors import Floats, Indices, Mask

BLOCK = 500
GROUPS = 10
ENTRIES_PER_WORD = 100
ALL_ENTRIES = 600_000
"""About how many pairs of an image and a word that it lacks are sampled: for each word, or in all if that is more."""
COMMON = 0.1
DISTINCT = 2.0
UNLIKE = 0.3
"""An untagged image lacks a word whose images stand out by DISTINCT deviations, if it is under UNLIKE of the way."""
MOST_VERDICTS = 1000
"""On one word."""


class Observations:
    def __init__(self, data: TrainingSet, geometry: Geometry, settings: Settings) -> None:
        self.data, self.centred, self.rng = data, geometry.centred, np.random.default_rng(settings.seed)
        self.is_learned = (data.counts.sum(axis=0) > 0) & ~data.taught
        self.is_tag, self.labels = self.is_learned & data.by_tags, data.labels(self.is_learned)
        self.examples = (self.labels > 0).sum(axis=0)
        self.kind = data.by_tags.astype(int)
        has_words = [self.is_learned[self.kind == kind].any() for kind in (0, 1)]
        self.speaks = np.stack([data.described, data.tagged], axis=1) & has_words
        """(N, 2) whether an image says something of each kind of word."""
        order = self.rng.permutation(len(self.centred))
        self.worded, self.wordless = (order[self.speaks[order].any(axis=1) == each] for each in (True, False))
        self.names = name_directions(data, geometry, settings)
        self.name_fits = name_fits(self.names, self.centred, self.labels, len(self.worded))
        self.names *= np.clip(self.name_fits / settings.least_fit, 0, 1)
        self.rejected = (data.rejected + self._unlike(geometry)).multiply(self.is_learned).tocsr()

    def says(self, rows: Indices) -> Mask:
        return np.asarray(self.speaks[rows][:, self.kind] & self.is_learned)

    def groups(self) -> list[Indices]:
        """To be judged in. Precision is higher in a smaller group, so all have one size. Tagged images come first."""
        order = self.worded[np.argsort(~self.speaks[self.worded, 1], kind="stable")]
        return [order[n * BLOCK : (n + 1) * BLOCK] for n in range(np.clip(len(order) // BLOCK, 1, GROUPS))]

    def add_verdicts(self, ridge: Ridge, words: Indices, verdict_weight: float) -> None:
        """To the regression of those words, from the images that say nothing else of their kind."""
        outside = np.flatnonzero(~ridge.fitted)
        judged = (self.labels - self.rejected)[outside][:, words].tocsc()
        for place in np.flatnonzero(np.diff(judged.indptr)).tolist():
            verdicts = judged[:, [place]]
            # Rejections alone would turn the regression against the very look that it has rightly found.
            share = min(2 * (verdicts.data.clip(0).sum() + 1) / (verdicts.nnz + 1), 1)
            ridge.judge(place, outside[verdicts.indices[:MOST_VERDICTS]], verdict_weight * share)

    def sample(self, looks_of: Values) -> tuple[Entries, Floats, Floats]:
        """Every given or refused word, and some others, mostly likely ones. With each one's look and name."""
        rate = np.float32(max(ENTRIES_PER_WORD, ALL_ENTRIES / max(len(self.kind), 1)) / max(len(self.worded), 1))
        said = self.rejected + self.labels
        heard = np.append(self.worded, self.wordless[said[self.wordless].sum(axis=1) > 0])
        parts: list[tuple[Floats | Indices, ...]] = [(np.zeros(0, int),) * 2 + (np.zeros(0, np.float32),) * 4]
        for rows in (heard[part] for part in blocks(len(heard), BLOCK)):
            looks, names = looks_of(rows), self.centred[rows] @ self.names
            likeliest = np.clip(np.maximum(looks, names) - 1, 0, 8)
            chances = np.minimum(rate * (1 + likeliest**2), 1) * self.says(rows)
            chances[said[rows].nonzero()] = 1
            at = np.nonzero(self.rng.random(looks.shape, np.float32) < chances)
            weights = self.data.represents[rows[at[0]]] / chances[at]
            parts.append((rows[at[0]], at[1], self.labels[rows].toarray()[at], weights, looks[at], names[at]))
        *columns, looks, names = map(np.concatenate, zip(*parts, strict=True))
        return Entries(*columns), looks, names

    def _unlike(self, geometry: Geometry) -> Sparse:
        """(N, M) images without words that count as lacking a common word, because they are nothing like its images.

        Otherwise an owner who tagged only herons and tigers would see all else called one or the other.
        """
        rows, found = self.wordless[:BLOCK], lil_array(self.labels.shape, dtype=np.float32)
        is_common = self.examples > np.maximum(COMMON * self.speaks.sum(axis=0)[self.kind], 1)
        for word in np.flatnonzero(is_common).tolist():
            given, others = self.labels[:, [word]].nonzero()[0], self.centred[rows]
            direction, liked = likeness(self.centred[given], others[:0], geometry)
            fits = np.maximum(others @ direction, others @ self.names[:, word])
            found[np.setdiff1d(rows[(fits < UNLIKE * liked.mean()) & (liked.mean() > DISTINCT)], given), word] = 1
        return found.tocsr()

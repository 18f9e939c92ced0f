"""The P(w|f) of stored models of formats 1 and 2, which serve until they are fitted again. A sum in log-odds of:

- One concept anchored to each word, all with the collection's covariance: linear in f.
- One concept at each exemplar, a training image: a kernel estimate, which follows a word with several looks.
- The text tower's similarity to the word's name.
- A kernel regression's correction to that similarity.

D dimensions, M words, E exemplars, L projected dimensions, C centres, R corrected words.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from psm_es.model.estimator import SAME_IMAGE, Record, closeness
from psm_es.model.numerics import Sparse
from psm_es.vectors import Floats, Indices, unit

KERNEL_SHARPNESS = 15.0
"""An exemplar's vote falls by a factor of e for each 1 / KERNEL_SHARPNESS of cosine."""
KERNEL_FLOOR = 0.03
"""Added to a word's lift, so that far exemplars cannot rule it out."""
IDLE_WORDS = 10
"""Words of no fit that join the text estimate's normaliser, so that a tiny vocabulary is not its own."""
MEAN_EXP = 1.65
"""The mean of exp(x) for a standard normal x: what such a word adds."""
LARGEST_DEVIATION = 20


@dataclass(frozen=True)
class Blend:
    projection: Floats
    """(D, L)"""
    anchors: Floats
    """(M, D), scaled so that a word's scores have unit variance over the collection."""
    texts: Floats
    """(M, D), scaled alike; zero without a text tower."""
    exemplars: Floats
    """(E, L), unit length."""
    lift_values: Floats
    lift_words: Indices
    lift_starts: Indices
    """The three parts of a sparse (E, M) matrix: an exemplar's weight for a word, over that word's mean weight."""
    weights: Floats
    """(5, M) for the first three above, the text estimate's normaliser over words, and a bias."""
    centres: Floats = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """(C, D) centred, unit length."""
    corrected: Indices = field(default_factory=lambda: np.zeros(0, int))
    corrections: Floats = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """(R,) words, and (C, R) what closeness to each centre adds to their log-odds."""

    @cached_property
    def _lifts(self) -> Sparse:
        from scipy.sparse import csr_array

        shape = (len(self.exemplars), len(self.anchors))
        return csr_array((self.lift_values, self.lift_words, self.lift_starts), shape=shape).T.tocsr()

    def log_odds(self, centred: Floats, records: Sequence[Record] = ()) -> Floats:
        """(N, M) from the pictures alone."""
        text = centred @ self.texts.T
        fits = np.exp(np.minimum(text, LARGEST_DEVIATION)).sum(axis=1, keepdims=True) / MEAN_EXP
        crowd = np.log((fits + IDLE_WORDS) / (text.shape[1] + IDLE_WORDS))
        estimates = [centred @ self.anchors.T, text, self._kernel(unit(centred @ self.projection)), crowd]
        logits: Floats = np.sum([weight * each for weight, each in zip(self.weights[:-1], estimates, strict=True)], 0)
        logits += self.weights[-1]
        if len(self.corrected):
            logits[:, self.corrected] += closeness(centred, self.centres, 1) @ self.corrections
        return logits

    def _kernel(self, projected: Floats) -> Floats:
        if not len(self.exemplars):
            return np.zeros((len(projected), len(self.anchors)), np.float32)
        # (E, N), worked on in place: this is most of the cost of writing a document.
        votes = self.exemplars @ (KERNEL_SHARPNESS * projected.T)
        # An exemplar does not vote on itself, or the tags that it lacks would count against it.
        votes[votes > KERNEL_SHARPNESS * SAME_IMAGE] = -KERNEL_SHARPNESS
        np.exp(votes, out=votes)
        log_lift: Floats = np.log(self._lifts @ votes / votes.sum(axis=0) + KERNEL_FLOOR).T
        return log_lift

"""What a model is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from psm_es.errors import PsmError
from psm_es.model.estimator import Record
from psm_es.model.numerics import Sparse, shrunk
from psm_es.vectors import Floats, Indices, Mask

STATED = 0.5
"""The n(w, f) from which a word counts as fully present."""


@dataclass(frozen=True)
class TrainingSet:
    """N distinct images, with or without words; M words; D dimensions."""

    embeddings: Floats
    """(N, D), unit length."""
    counts: Sparse
    """(N, M) n(w, f): 1 for a tag, less for a word from running text."""
    rejected: Sparse
    """(N, M) 1 where a person said that the word is wrong."""
    described: Mask
    """(N,) images that their owner gave words, perhaps none of these. The others say nothing about any word."""
    represents: Floats
    """(N,) how many of the collection's images each stands for, when these are a sample."""
    taught: Mask
    """(M,) words known from a few examples, which most images that show them lack."""
    by_tags: Mask
    """(M,) words that are learned from tags alone."""
    tagged: Mask
    """(N,) the images that have tags. Only they say something about those words."""
    proper: Mask
    """(M,) the names of places, people and works."""
    name_keys: list[list[str]]
    """The keys of each word's own words."""
    names: Floats | None = None
    """(M, D) the text tower's vector for each word."""
    everyday: Floats | None = None
    """The same for the built-in words."""
    records: Sequence[Record] = ()
    """For each image, or for none."""
    tree: Indices = field(default_factory=lambda: np.zeros((0, 2), int))
    """Pairs of a word and one of its narrower words, in order."""

    @cached_property
    def text_level(self) -> float:
        """By how much a typical image's cosine to its best everyday word exceeds that to the average one.

        Cosines to text differ between encoders and between collections, so all are measured in this.
        """
        cosines = np.zeros((1, 1)) if self.everyday is None else self.embeddings @ self.everyday.T
        return float(np.mean(cosines.max(axis=1) - cosines.mean(axis=1)))

    def labels(self, words: Mask) -> Sparse:
        """(N, M) from 0 to 1, for these words only."""
        labels = self.counts.multiply(words).tocsr().astype(np.float32)
        labels.data = np.where(self.by_tags[labels.indices], labels.data == 1, np.minimum(labels.data / STATED, 1))
        labels.eliminate_zeros()
        return labels


class Geometry(NamedTuple):
    """The training images around their mean."""

    mean: Floats
    centred: Floats
    variances: Floats
    axes: Floats

    @staticmethod
    def of(embeddings: Floats) -> "Geometry":
        if not len(embeddings):
            raise PsmError("There is no readable image to fit a model to.")
        centred = embeddings - (mean := embeddings.mean(axis=0))
        variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(centred))
        # A few near-identical images must not make every other image look infinitely far away.
        variances = np.maximum(variances[::-1], 0) + 1e-4 / len(mean)
        return Geometry(mean, centred, variances.astype(np.float32), np.ascontiguousarray(axes[:, ::-1], np.float32))

    def spread(self, directions: Floats) -> Floats:
        """The standard deviation of the images along each direction."""
        deviations: Floats = np.sqrt((directions @ self.axes) ** 2 @ shrunk(self.variances, 0.01))
        return deviations + 1e-6

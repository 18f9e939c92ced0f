"""What a model is fitted to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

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
    phrases: Mapping[int, list[int]] = field(default_factory=dict)
    """Each phrase of running text whose words are all among the M, with those words."""
    records: Sequence[Record] = ()
    """For each image, or for none."""
    tree: Indices = field(default_factory=lambda: np.zeros((0, 2), int))
    """Pairs of a word and one of its narrower words, in order."""

    def labels(self, words: Mask) -> Sparse:
        """(N, M) from 0 to 1, for these words only."""
        labels = self.counts.multiply(words).tocsr().astype(np.float32)
        labels.data = np.where(self.by_tags[labels.indices], labels.data == 1, np.minimum(labels.data / STATED, 1))
        labels.eliminate_zeros()
        return labels


@dataclass(frozen=True)
class Geometry:
    """The training images around their mean."""

    mean: Floats
    centred: Floats
    variances: Floats
    axes: Floats

    def spread(self, directions: Floats) -> Floats:
        """The standard deviation of the images along each direction."""
        deviations: Floats = np.sqrt((directions @ self.axes) ** 2 @ shrunk(self.variances, 0.01))
        return deviations + 1e-6

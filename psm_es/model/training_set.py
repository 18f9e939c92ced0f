"""What a model is fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from psm_es.model.numerics import Sparse, shrunk
from psm_es.vectors import Floats, Mask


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
    names: Floats | None = None
    """(M, D) the text tower's vector for each word."""
    everyday: Floats | None = None
    """The same for the built-in words."""
    phrases: Mapping[int, list[int]] = field(default_factory=dict)
    """Each phrase of running text whose words are all among the M, with those words."""


@dataclass(frozen=True)
class Geometry:
    """The training images around their mean."""

    mean: Floats
    centred: Floats
    variances: Floats
    axes: Floats
    projected: Floats

    def spread(self, directions: Floats) -> Floats:
        """The standard deviation of the images along each direction."""
        deviations: Floats = np.sqrt((directions @ self.axes) ** 2 @ shrunk(self.variances, 0.01))
        return deviations + 1e-6

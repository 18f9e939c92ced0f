"""The default model's free concepts: themes to browse, and an index of neighbourhoods for example images."""

from itertools import islice

import numpy as np

from psm_es.model.mixture import Mixture, Rules, iterate, start
from psm_es.model.numerics import Sparse
from psm_es.vectors import Floats

MAX_CONCEPTS = 256
CONCEPTS_PER_ROOT = 1.5
LEAST_MEMBERS = 5
"""There are CONCEPTS_PER_ROOT times the root of the images, if each can then have this many."""
VARIANCE = 0.04
"""Far wider than the fitted one. This tempers the posteriors, which would otherwise be one-hot."""
ITERATIONS = 2
"""More predict held-out words little better where all images have words, and worse where few do."""


def fit_themes(features: Floats, counts: Sparse, seed: int) -> Mixture:
    """Exact EM on unit-length whitened features."""
    images, rng = len(features), np.random.default_rng(seed)
    concepts = int(np.clip(min(CONCEPTS_PER_ROOT * np.sqrt(images), images / LEAST_MEMBERS), 1, MAX_CONCEPTS))
    # Every image weighs one, however many words it has, and so does an image without any.
    shares = counts.multiply(1 / np.maximum(counts.sum(axis=1), 1e-9)[:, None]).tocsr().astype(np.float32)
    first = start(features, counts.shape[1], concepts, np.array(VARIANCE, np.float32), rng)
    return next(islice(iterate(first, features, shares, Rules(wordless=1.0)), ITERATIONS, None))[0]

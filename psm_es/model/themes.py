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
MAX_ITERATIONS = 12
HELD_OUT = 0.1
LEAST_FOR_HOLDING_OUT = 100
BACKGROUND = 0.1
"""The share of a held-out word's probability that comes from its rate, so that one miss cannot decide."""


def fit_themes(features: Floats, counts: Sparse, seed: int) -> Mixture:
    """Exact EM on unit-length whitened features, stopped when held-out words are no longer predicted better."""
    rng = np.random.default_rng(seed)
    concepts = int(
        np.clip(min(CONCEPTS_PER_ROOT * np.sqrt(len(features)), len(features) / LEAST_MEMBERS), 1, MAX_CONCEPTS)
    )
    held = (rng.random(len(features)) < HELD_OUT) & (counts.sum(axis=1) > 0) & (len(features) >= LEAST_FOR_HOLDING_OUT)
    # Every image weighs one, however many words it has, and so does an image without any.
    shares = counts.multiply(1 / np.maximum(counts.sum(axis=1), 1e-9)[:, None]).tocsr().astype(np.float32)
    pairs = shares[held].tocoo()
    background = (shares.sum(axis=0) / len(features))[pairs.col]

    first = start(features, counts.shape[1], concepts, np.array(VARIANCE, np.float32), rng)
    best, highest = first, -np.inf
    for mixture, _ in islice(iterate(first, features[~held], shares[~held], Rules(wordless=1.0)), 1, MAX_ITERATIONS):
        predicted = np.einsum("ik,ik->i", mixture.posteriors(features[held])[pairs.row], mixture.words.T[pairs.col])
        quality = float(pairs.data @ np.log((1 - BACKGROUND) * predicted + BACKGROUND * background))
        if quality <= highest:
            break
        best, highest = mixture, quality
    return best

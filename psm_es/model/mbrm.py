"""The chapter's peer, the multiple-Bernoulli relevance model, over one feature vector an image."""

import numpy as np

from psm_es.model.metrics import mean_average_precision
from psm_es.model.numerics import Sparse, softmax
from psm_es.vectors import Floats, unit

SHARPNESSES = (5, 10, 20, 40, 80, 160)
SMOOTHING = 0.05
TUNING_IMAGES = 500


def mbrm(train: Floats, counts: Sparse, test: Floats) -> Floats:
    """(test, M) P(w|f). The kernel's width is chosen by leaving training images out."""
    centre = train.mean(axis=0)
    train, test = unit(train - centre), unit(test - centre)
    has = (counts > 0).astype(np.float32)

    def estimate(similarities: Floats, sharpness: float) -> Floats:
        return np.asarray((1 - SMOOTHING) * (softmax(sharpness * similarities) @ has) + SMOOTHING * has.mean(axis=0))

    rows = np.random.default_rng(0).permutation(len(train))[:TUNING_IMAGES]
    among = train[rows] @ train.T
    among[np.arange(len(rows)), rows] = -2
    truth = has[rows].toarray() > 0
    best = max(SHARPNESSES, key=lambda sharpness: mean_average_precision(estimate(among, sharpness), truth))
    return estimate(test @ train.T, best)

"""How far the text tower means by a word what the owner does."""

import numpy as np
from scipy.special import ndtri

from psm_es.model.numerics import sigmoid
from psm_es.vectors import Floats

IMAGE_VARIANCE = 0.7
"""Of one tagged image's standardised text score around its word's mean."""
FITTING_MEAN = 1.05
FITTING_SPREAD = 0.33
UNRELATED_SPREAD = 0.25
"""The agreement of names that fit and of those that do not, as shares of the largest that a word's rate allows."""
MOST_FITTING = 0.9
"""However well the others fit, any one word may be jargon."""
ITERATIONS = 50


def top_mean(share: Floats) -> Floats:
    """The mean of the top share of a standard normal: how far a word's images can stand out, given how common it is."""
    share = np.clip(share, 0.01, 0.99)
    mean: Floats = np.exp(-(ndtri(share) ** 2) / 2) / np.sqrt(2 * np.pi) / share
    return mean


def text_trust(agreement: Floats, counts: Floats, images: int) -> Floats:
    """(M,) the probability that a word's name describes its images.

    `agreement` is the mean standardised text score of the `counts` images that have the word, out of `images`.
    It is near zero for jargon, and for a name that fits near `largest`. The share of names that
    fit is estimated by EM, so that a foreign vocabulary loses the benefit of the doubt on its rare words too.
    """
    largest = top_mean(counts / max(images, 1))
    noise = IMAGE_VARIANCE / np.maximum(counts, 1)
    fitting_mean, fitting_variance = FITTING_MEAN * largest, (FITTING_SPREAD * largest) ** 2 + noise
    unrelated_variance = (UNRELATED_SPREAD * largest) ** 2 + noise
    log_ratio = (
        agreement**2 / unrelated_variance
        - (np.minimum(agreement, fitting_mean) - fitting_mean) ** 2 / fitting_variance
        + np.log(unrelated_variance / fitting_variance)
    ) / 2
    # The fitting side is the wider one, and must not win the far negative tail.
    log_ratio = np.where(agreement < 0, np.minimum(log_ratio, -(fitting_mean**2) / fitting_variance / 2), log_ratio)
    fitting = 0.5
    for _ in range(ITERATIONS):
        trust = sigmoid(log_ratio + np.log(fitting / (1 - fitting)))
        fitting = min((trust.sum() + 1) / (len(trust) + 2), MOST_FITTING)
    return trust.astype(np.float32)

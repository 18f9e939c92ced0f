"""Which concept an image belongs to, and the words that set a concept's members apart."""

import numpy as np

from psm_es.vectors import Floats, Indices

LEAST_SHARE = 0.1
"""A word names a concept only if it applies to this share of the members."""


def memberships(posteriors: Floats, priors: Floats) -> Indices:
    """(N,) the concept under which each image is likeliest. By posterior, one vague concept would take all strays."""
    return np.asarray((posteriors / np.maximum(priors, 1e-9)).argmax(axis=1))


def distinction(within: Floats, overall: Floats) -> Floats:
    """(K, M) the chance that a word applies to a member and not to another image. Zero where it makes no name.

    `within` (K, M) is each word's rate among each concept's members, and `overall` (M,) its rate among all images.
    """
    is_apt = (within >= LEAST_SHARE) & ((within > overall) | (len(within) == 1))
    return np.asarray(within * np.maximum(1 - overall, 1e-3) * is_apt, np.float32)

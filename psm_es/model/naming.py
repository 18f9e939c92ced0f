"""Which concept an image belongs to, and the words that set a concept's members apart."""

import numpy as np

from psm_es.vectors import Floats, Indices

LEAST_TYPICAL = 0.05
"""A word names a concept only if a typical member has it with this probability."""


def memberships(posteriors: Floats, priors: Floats) -> Indices:
    """(N,) the concept under which each image is likeliest. By posterior, one vague concept would take all strays."""
    return np.asarray((posteriors / np.maximum(priors, 1e-9)).argmax(axis=1))


def distinction(within: Floats, overall: Floats) -> Floats:
    """(K, M) the chance that a word applies to a member and not to another image. Zero where it makes no name.

    `within` (K, M) is each word's probability for a concept's typical member, and `overall` (M,) its mean for all.
    """
    is_apt = (within >= LEAST_TYPICAL) & ((within > overall) | (len(within) == 1))
    return np.asarray(within * np.maximum(1 - overall, 1e-3) * is_apt, np.float32)

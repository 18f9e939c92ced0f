"""Which concept an image belongs to, and the words that set a concept's members apart."""

from collections.abc import Sequence

import numpy as np

from psm_es.vectors import Floats, Indices

LEAST_TYPICAL = 0.05
"""A word names a concept only if a typical member has it with this probability."""
TAUGHT_SHARE = 0.75


def only_where_best(naming: Floats, taught: Sequence[int]) -> Floats:
    """A taught word has had few counter-examples, so it is likely in more concepts than it was meant for."""
    kept = naming.copy()
    kept[:, taught] *= naming[:, taught] >= TAUGHT_SHARE * naming[:, taught].max(axis=0)
    return kept


def memberships(posteriors: Floats, priors: Floats) -> Indices:
    """(N,) the concept under which each image is likeliest. By posterior, one vague concept would take all strays."""
    return np.asarray((posteriors / np.maximum(priors, 1e-9)).argmax(axis=1))


def distinction(within: Floats, overall: Floats) -> Floats:
    """(K, M) the chance that a word applies to a member and not to another image. Zero where it makes no name.

    `within` (K, M) is each word's probability for a concept's typical member, and `overall` (M,) its mean for all.
    """
    is_apt = (within >= LEAST_TYPICAL) & ((within > overall) | (len(within) == 1))
    return np.asarray(within * np.maximum(1 - overall, 1e-3) * is_apt, np.float32)

"""From the text tower's vector for each word to a direction that finds the word's images in this collection."""

import numpy as np

from psm_es.model.numerics import Sparse, blocks, shrunk, softmax
from psm_es.model.settings import Settings
from psm_es.model.training_set import Geometry, TrainingSet
from psm_es.model.trust import text_trust
from psm_es.vectors import Floats, unit

RIVAL_SHARPNESS = 10
MOST_RIVALS = 1000
"""The names most like a word's own are sought among so many of the commonest words."""
SHRINKAGE = 0.5
AT_ONCE = 1000


def name_directions(
    data: TrainingSet, geometry: Geometry, counts: Sparse, tagged: int, settings: Settings
) -> tuple[Floats, Floats]:
    """(M, D) directions along which the images have unit variance, and (M,) the trust in each."""
    words = counts.shape[1]
    if data.names is None or data.everyday is None:
        return np.zeros((words, geometry.centred.shape[1]), np.float32), np.zeros(words, np.float32)
    # What all names share only measures how much an image looks like a captioned photo.
    texts = data.names - (data.names.sum(axis=0) + settings.everyday_weight * data.everyday.mean(axis=0)) / (
        words + settings.everyday_weight
    )
    totals = counts.sum(axis=0)
    used = totals > 0
    agreement = ((counts.T @ geometry.centred) * _standard(texts, geometry)).sum(axis=1)[used] / totals[used]
    trust = np.ones(words, np.float32)
    trust[used] = text_trust(agreement, (counts > 0).sum(axis=0)[used], tagged)

    rivals = np.argsort(-totals, kind="stable")[:MOST_RIVALS]
    rival_texts = texts[rivals]
    rival_units = unit(rival_texts)
    directions = np.zeros_like(texts, np.float32)
    for part in blocks(words, AT_ONCE):
        alike = unit(texts[part]) @ rival_units.T
        is_other = rivals != np.arange(words)[part, None]
        own = (
            texts[part] - settings.rival_share * (softmax(RIVAL_SHARPNESS * alike * is_other) * is_other) @ rival_texts
        )
        whitened = own @ geometry.axes / shrunk(geometry.variances, SHRINKAGE) ** settings.whitening
        directions[part] = _standard(whitened @ geometry.axes.T, geometry)
    return directions, trust


def _standard(directions: Floats, geometry: Geometry) -> Floats:
    return directions / geometry.spread(directions)[:, None]

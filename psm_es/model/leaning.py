"""With few tagged images, each word's log-odds lean toward two more opinions. Both are linear in the embedding."""

import numpy as np

from psm_es.model.blend import Blend
from psm_es.model.metrics import top_mask
from psm_es.model.numerics import Sparse, shrunk
from psm_es.model.training_set import Geometry
from psm_es.vectors import Floats, Indices

FEW_TAGGED = 900
SAMPLE = 6000
FEEDBACK_IMAGES = 50
FEEDBACK_SHRINKAGE = 0.9
FEEDBACK_SHARE = 0.3
FEEDBACK_HALF = 300
"""A word leans by FEEDBACK_SHARE toward the FEEDBACK_IMAGES that fit it best, tagged or not. That share is halved at
FEEDBACK_HALF tagged images."""
RIDGE = 0.3
CONTRAST_SHARE = 0.4
CONTRAST_HALF = 8
"""It leans by up to CONTRAST_SHARE toward a ridge regression on the tagged images, which sets it against its rivals. A
word with CONTRAST_HALF examples gets half of that."""


def lean(blend: Blend, geometry: Geometry, tagged: Indices, labels: Sparse) -> None:
    """Changes the blend in place. `labels` are (len(tagged), M), from 0 to 1."""
    if len(tagged) >= FEW_TAGGED or len(geometry.centred) <= 10 * FEEDBACK_IMAGES:
        return
    centred, axes = geometry.centred[:SAMPLE], geometry.axes
    logits = blend.combine(blend.estimates(centred, geometry.projected[:SAMPLE]))

    best = top_mask(logits.T, FEEDBACK_IMAGES).astype(np.float32)
    feedback = (best @ centred @ axes / shrunk(geometry.variances, FEEDBACK_SHRINKAGE)) @ axes.T
    examples = geometry.centred[tagged] - geometry.centred[tagged].mean(axis=0)
    contrast = np.linalg.solve(examples.T @ examples + RIDGE * np.eye(examples.shape[1]), examples.T @ labels).T

    totals, fading = labels.sum(axis=0), 1 + len(tagged) / FEEDBACK_HALF
    _mix(blend, geometry, logits, feedback, np.full_like(totals, FEEDBACK_SHARE / fading))
    _mix(blend, geometry, logits, contrast, CONTRAST_SHARE * totals / (totals + CONTRAST_HALF))


def _mix(blend: Blend, geometry: Geometry, logits: Floats, directions: Floats, shares: Floats) -> None:
    """The directions (M, D) are first given the mean and the spread of the log-odds."""
    scaled = directions * (logits.std(axis=0) / geometry.spread(directions))[:, None]
    blend.anchors[:] = ((1 - shares) * blend.weights[0])[:, None] * blend.anchors + shares[:, None] * scaled
    blend.weights[:] *= 1 - shares
    blend.weights[0] = 1
    blend.weights[-1] += shares * logits.mean(axis=0)

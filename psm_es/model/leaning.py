"""With few tagged images, each word's log-odds take three corrections. All are linear in the embedding."""

import numpy as np

from psm_es.model.blend import Blend
from psm_es.model.metrics import top_mask
from psm_es.model.numerics import Sparse, blocks, shrunk, sigmoid
from psm_es.model.training_set import Geometry
from psm_es.vectors import Floats, Indices

FEW_TAGGED = 900
SAMPLE = 6000
RIDGE = 0.3
CONTRAST_SHARE = 0.4
CONTRAST_HALF = 8
"""A word leans by up to CONTRAST_SHARE toward a ridge regression on the tagged images. With CONTRAST_HALF examples it
gets half of that."""
RIVAL_COST = 0.5
RIVAL_CHANCE = 0.3
RIVAL_SHRINKAGE = 0.02
"""It loses RIVAL_COST in log-odds where a rival is sure. That is a word that it never occurs with, though chance would
have given them RIVAL_CHANCE images in common."""
FEEDBACK_IMAGES = 50
FEEDBACK_SHRINKAGE = 0.3
FEEDBACK_SHARE = 0.4
FEEDBACK_HALF = 4
"""It leans by up to FEEDBACK_SHARE toward the FEEDBACK_IMAGES that fit it best, tagged or not. With FEEDBACK_HALF
examples it gets half of that."""


def lean(blend: Blend, geometry: Geometry, tagged: Indices, labels: Sparse) -> None:
    """Changes the blend in place. `labels` are (len(tagged), M), from 0 to 1."""
    if len(tagged) >= FEW_TAGGED or len(geometry.centred) <= 10 * FEEDBACK_IMAGES:
        return
    centred, axes, totals = geometry.centred[:SAMPLE], geometry.axes, labels.sum(axis=0)

    def predict() -> Floats:
        return blend.combine(blend.estimates(centred, geometry.projected[:SAMPLE]))

    def regress(targets: Floats, shrinkage: float) -> Floats:
        return (targets.T @ centred @ axes / len(centred) / shrunk(geometry.variances, shrinkage)) @ axes.T

    logits, examples = predict(), geometry.centred[tagged] - geometry.centred[tagged].mean(axis=0)
    contrast = np.linalg.solve(examples.T @ examples + RIDGE * np.eye(examples.shape[1]), examples.T @ labels).T
    _mix(blend, geometry, logits, contrast, CONTRAST_SHARE * totals / (totals + CONTRAST_HALF))

    slopes, rates = regress(sigmoid(logits), RIVAL_SHRINKAGE), sigmoid(logits).mean(axis=0)
    for words in blocks(len(totals), 1000):
        expected = np.outer(totals[words], totals) / len(tagged)
        rivalry = ((labels[:, words].T @ labels).toarray() == 0) * np.minimum(expected / RIVAL_CHANCE, 1)
        blend.anchors[words] -= RIVAL_COST * rivalry @ slopes
        blend.weights[-1, words] -= RIVAL_COST * rivalry @ rates

    logits = predict()
    feedback = regress(top_mask(logits.T, FEEDBACK_IMAGES).T.astype(np.float32), FEEDBACK_SHRINKAGE)
    _mix(blend, geometry, logits, feedback, FEEDBACK_SHARE * FEEDBACK_HALF / (totals + FEEDBACK_HALF))


def _mix(blend: Blend, geometry: Geometry, logits: Floats, directions: Floats, shares: Floats) -> None:
    """The directions (M, D) are first given the mean and the spread of the log-odds."""
    scaled = directions * (logits.std(axis=0) / geometry.spread(directions))[:, None]
    blend.anchors[:] = ((1 - shares) * blend.weights[0])[:, None] * blend.anchors + shares[:, None] * scaled
    blend.weights[:] *= 1 - shares
    blend.weights[0] = 1
    blend.weights[-1] += shares * logits.mean(axis=0)

"""Where each word's scores lie in the collection: what a document keeps, and from where an image is a hit."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from psm_es.model.semantic import Prediction, Scale
from psm_es.vectors import Floats

KEPT_WORDS = (48, 96)
"""A document keeps twice the root of the vocabulary, within these."""
LEAST_DROPPED = 0.1
"""A word's floor comes from the images that do not keep it, if they are at least this share."""
HIT_RANGE = (0.15, 0.4)
"""A word's threshold stays between these. Below, most guesses are wrong. Above, too few untagged images are found."""
PICTURE_ORDER = 0.25
"""The most, in log-probability, that the picture adds to an owner's word. It only orders the images that have it."""


def measure_scale(prediction: Prediction, cut_offs: Floats, is_calibrated: bool) -> Scale:
    """From a sample of the collection."""
    scores = prediction.log_scores.astype(np.float32)
    lowest = scores.min(axis=0) - 1
    kept = int(np.clip(2 * np.sqrt(len(cut_offs)), *KEPT_WORDS))
    spreads = scores.std(axis=0) + np.float32(1e-3)
    # A commoner word gets more of a document's room, so its score need stand out by fewer deviations.
    claims = prediction.probabilities.mean(axis=0)
    shares = np.clip(kept * claims / (claims.sum() + 1e-30), 1e-3, 0.5).tolist()
    means = scores.mean(axis=0) - spreads * np.array(list(map(NormalDist().inv_cdf, shares)), np.float32)
    scale = Scale(means, spreads, lowest, scores.max(axis=0), cut_offs.astype("f"), kept=kept)
    dropped = ~scale.select(prediction)[0]
    typical = (scores * dropped).sum(axis=0) / np.maximum(dropped.sum(axis=0), 1)
    floors = np.where(dropped.mean(axis=0) > LEAST_DROPPED, typical - scale.spreads / 2, lowest).astype(np.float32)
    if not is_calibrated:
        return replace(scale, floors=floors)
    return replace(
        scale,
        floors=np.minimum(floors, np.log(scale.cut_offs) - 1),
        ceilings=np.zeros_like(floors),
        thresholds=np.maximum(_best_thresholds(prediction), scale.cut_offs),
        picture_order=PICTURE_ORDER,
    )


def _best_thresholds(prediction: Prediction) -> Floats:
    """(M,) F1 is highest at half of its highest value, which calibrated probabilities give without any labels."""
    found = np.sort(prediction.probabilities, axis=0)[::-1].cumsum(axis=0)
    f1 = 2 * found / (np.arange(1, len(found) + 1)[:, None] + found[-1])
    return np.asarray(np.clip(f1.max(axis=0) / 2, *HIT_RANGE).astype(np.float32))

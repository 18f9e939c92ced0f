"""The figures of a report. `truth` and `scores` are (images, words)."""

import numpy as np

from psm_es.model.metrics import ranked
from psm_es.vectors import Floats, Mask


def interval(values: Floats) -> float:
    """Half the width of a 95% interval for their mean."""
    return float(1.96 * values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else 0.0


def precision_curve(scores: Floats, truth: Mask, depth: int) -> Floats:
    """Mean precision at 1, 2, ... `depth`, over the words that some image has."""
    hits = ranked(scores, truth)[:depth, truth.any(axis=0)]
    curve: Floats = hits.cumsum(axis=0).mean(axis=1) / np.arange(1, len(hits) + 1)
    return curve


def annotation_quality(given: Mask, truth: Mask) -> dict[str, float]:
    """Precision and recall averaged over words, the F1 of the two averages, and N+, the words with any recall."""
    present = truth.any(axis=0)
    right = (given & truth).sum(axis=0)[present]
    precision = float(np.mean(right / np.maximum(given.sum(axis=0)[present], 1)))
    recall = float(np.mean(right / truth.sum(axis=0)[present]))
    f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return {"precision": precision, "recall": recall, "f1": f1, "n_plus": int((right > 0).sum())}

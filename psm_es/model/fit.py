"""From a training set to a model, in the default setting or the chapter's."""

from dataclasses import dataclass, replace

import numpy as np

from psm_es.errors import PsmError
from psm_es.model import chapter
from psm_es.model.blend_fit import BLOCK, STATED, fit_blend
from psm_es.model.metrics import mean_average_precision, word_skill
from psm_es.model.numerics import Sparse, principal_axes, shrunk
from psm_es.model.semantic import Scale, SemanticModel
from psm_es.model.themes import fit_themes
from psm_es.model.training_set import Geometry, TrainingSet
from psm_es.vectors import Floats, unit

PROJECTED = 256
PROJECTION_SHRINKAGE = 0.6
SCALE_SAMPLE = 1000
NAMED_CUT_OFF = 0.35


@dataclass(frozen=True)
class Fit:
    model: SemanticModel
    scale: Scale
    trust: Floats
    """(M,) in the text tower's reading of each word."""
    quality: float | None
    """Held-out one-word mAP; None without enough words."""
    skill: Floats
    """(M,) held-out, from 0 for chance to 1. NaN for a word with too few examples to tell."""
    plausibility: Sparse | None = None


def fit_default(data: TrainingSet, seed: int = 0) -> Fit:
    mean, centred, variances, axes = _decompose(data)
    projection = (axes / np.sqrt(shrunk(variances, PROJECTION_SHRINKAGE)))[:, :PROJECTED]
    geometry = Geometry(mean, centred, variances, axes, unit(centred @ projection))
    fitted = fit_blend(data, geometry, text_levels(data)[0], seed)
    model = SemanticModel(mean, projection, fit_themes(geometry.projected, data.counts, seed), fitted.blend)

    given = data.counts.T @ data.represents
    rates = given / max(data.represents[data.described].sum(), 1)
    # A rare word is worth showing at a low probability, but no word at less than an average image's.
    learned = np.maximum(np.clip(5 * rates, 0.02, 0.1), np.minimum(rates, 0.3))
    cut_offs = np.where(data.taught, 0.1, np.where(given > 0, learned, NAMED_CUT_OFF))
    scale = replace(_scale(model, data, cut_offs, seed), ceilings=np.zeros(len(rates), np.float32))
    return Fit(model, scale, fitted.trust, fitted.quality, fitted.skill, fitted.plausibility)


def fit_chapter(data: TrainingSet, seed: int = 0, concepts: int | None = None) -> Fit:
    """`concepts` fixes K, which MDL chooses otherwise."""
    labelled = np.flatnonzero(data.counts.sum(axis=1))
    if len(labelled) < 2:
        raise PsmError("The chapter's model needs at least two different images with words. Use the default model.")
    mean, centred, variances, axes = _decompose(data)
    kept = slice(min(chapter.DIMENSIONS, max(1, len(labelled) // 10)))
    projection = axes[:, kept] / np.sqrt(shrunk(variances[kept], 0.01))
    features, counts = (centred[labelled] @ projection).astype(np.float64), data.counts[labelled]
    mixture = chapter.fit_by_mdl(
        features, counts, seed, [min(concepts, len(labelled))] if concepts else chapter.CANDIDATES
    )

    quality, skill = None, np.full(counts.shape[1], np.nan)
    held = np.random.default_rng(seed).permutation(len(labelled)) < min(BLOCK, len(labelled) // 5)
    if held.any():
        trial, _ = chapter.fit(features[~held], counts[~held], len(mixture.priors), seed)
        scores, truth = chapter.log_retrieval(trial, features[held]), counts[held].toarray() >= STATED
        quality, skill = mean_average_precision(scores, truth), word_skill([(scores, truth)])
    model = SemanticModel(mean, projection, mixture, None)
    cut_offs = np.minimum(counts.sum(axis=0) / counts.sum() + 1e-6, 0.1)
    return Fit(model, _scale(model, data, cut_offs, seed), np.ones(counts.shape[1], np.float32), quality, skill)


def text_levels(data: TrainingSet) -> tuple[float, float]:
    """The similarity of a typical image to its best everyday word: less their common part, and as it is.

    Cosines to text have no absolute meaning, and are twice as large for landscapes as for catalogue photos.
    """
    if data.everyday is None:
        return 0.0, 0.0
    cosines = data.embeddings @ data.everyday.T
    best = cosines.max(axis=1)
    return float(np.mean(best - cosines.mean(axis=1))), float(best.mean())


def _decompose(data: TrainingSet) -> tuple[Floats, Floats, Floats, Floats]:
    if not len(data.embeddings):
        raise PsmError("There is no readable image to fit a model to.")
    mean = data.embeddings.mean(axis=0)
    centred = data.embeddings - mean
    variances, axes = principal_axes(centred)
    # A few near-identical images must not make every other image look infinitely far away.
    return mean, centred, variances + np.float32(1e-4 / len(mean)), axes


def _scale(model: SemanticModel, data: TrainingSet, cut_offs: Floats, seed: int) -> Scale:
    rows = np.random.default_rng(seed).permutation(len(data.embeddings))[:SCALE_SAMPLE]
    prediction = model.predict(data.embeddings[rows])
    scores = prediction.log_scores.astype(np.float32)
    lowest = scores.min(axis=0) - 1
    scale = Scale(scores.mean(axis=0), scores.std(axis=0) + 1e-3, lowest, scores.max(axis=0), cut_offs.astype("f"))
    dropped = ~scale.select(prediction)[0]
    typical = (scores * dropped).sum(axis=0) / np.maximum(dropped.sum(axis=0), 1)
    floors = np.where(dropped.mean(axis=0) > 0.1, typical - scale.spreads / 2, lowest)
    if model.blend is not None:
        floors = np.minimum(floors, np.log(cut_offs) - 1)
    return replace(scale, floors=floors.astype(np.float32))

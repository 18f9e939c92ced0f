"""From a training set to a model, in the default setting or the chapter's."""

from dataclasses import dataclass, replace

import numpy as np

from psm_es.errors import PsmError
from psm_es.model import chapter, held_out
from psm_es.model.estimator_fit import Draft, draft
from psm_es.model.metrics import mean_average_precision, word_skill
from psm_es.model.numerics import Sparse, shrunk, sigmoid
from psm_es.model.observations import BLOCK
from psm_es.model.scale import measure_scale
from psm_es.model.semantic import Prediction, Scale, SemanticModel
from psm_es.model.settings import DEFAULTS, Settings
from psm_es.model.themes import fit_themes
from psm_es.model.training_set import STATED, Geometry, TrainingSet
from psm_es.vectors import Floats, Indices, Mask, unit

SCALE_SAMPLE = 1000
PROJECTED = 256
PROJECTION_SHRINKAGE = 0.6
"""The concepts live in this many dimensions, whitened this much less than fully."""
LIKELY_LIFT = 5
LIKELY_RANGE = (0.02, 0.1)
COMMON_CUT_OFF = 0.3
"""A word is likely at LIKELY_LIFT times its rate, within LIKELY_RANGE. A common one needs its rate, up to this."""
NAMED_CUT_OFF = 0.35
"""For a word without examples, whose probabilities are not calibrated."""
LEAST_LEFT_OUT = 0.15
"""Even the most thorough owner leaves a tag out now and then."""


@dataclass(frozen=True)
class Fit:
    model: SemanticModel
    scale: Scale
    jargon: Mask
    """(M,) the words that the text tower reads otherwise than the owner means them."""
    quality: float | None
    """Held-out one-word mAP; None without enough words."""
    skill: Floats
    """(M,) held-out, from 0 for chance to 1. NaN for a word with too few examples to tell."""
    plausibility: Sparse | None = None


def fit_default(data: TrainingSet, settings: Settings = DEFAULTS) -> Fit:
    return finish(draft(data, settings), data, np.arange(len(data.taught)), settings.seed)


def finish(fitted: Draft, data: TrainingSet, words: Indices, seed: int) -> Fit:
    """`data` has only the words that are kept, and `words` their places in the draft."""
    geometry = fitted.geometry
    projection = (geometry.axes / np.sqrt(shrunk(geometry.variances, PROJECTION_SHRINKAGE)))[:, :PROJECTED]
    themes = fit_themes(unit(geometry.centred @ projection), data.counts, seed)
    model = SemanticModel(geometry.mean, projection, themes, fitted.estimator.keeping(words, data.tree))
    groups = [(logits[:, words], truth[:, words]) for logits, truth in fitted.held_out]

    given = data.counts.T @ data.represents
    tagged, described = (max(data.represents[each].sum(), 1) for each in (data.tagged, data.described))
    rates = given / np.where(data.by_tags, tagged, described)
    # A rare word is worth showing at a low probability, but no word at less than an average image's.
    learned = np.maximum(np.clip(LIKELY_LIFT * rates, *LIKELY_RANGE), np.minimum(rates, COMMON_CUT_OFF))
    cut_offs = np.where(data.taught, LIKELY_RANGE[1], np.where(given > 0, learned, NAMED_CUT_OFF))
    left_out = np.maximum(1 - held_out.completeness(groups), LEAST_LEFT_OUT).astype(np.float32)
    weighs_text = data.by_tags & ~data.taught & any(each.part for each in fitted.estimator.corrections)
    probabilities = sigmoid(fitted.log_odds(_some(data, seed))[:, words])
    scale = measure_scale(Prediction(probabilities, probabilities, np.log(probabilities)), cut_offs, True)
    scale = replace(scale, left_out=left_out, weighs_text=weighs_text)
    quality = held_out.quality(groups, (data.counts >= STATED).sum(axis=0) > 1)
    return Fit(model, scale, fitted.jargon[words], quality, fitted.skill[words], fitted.plausibility[:, words])


def fit_chapter(data: TrainingSet, seed: int = 0, concepts: int | None = None) -> Fit:
    """`concepts` fixes K, which MDL chooses otherwise."""
    labelled = np.flatnonzero(data.counts.sum(axis=1))
    if len(labelled) < 2:
        raise PsmError("The chapter's model needs at least two different images with words. Use the default model.")
    mean, centred, variances, axes = Geometry.of(data.embeddings)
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
    cut_offs = np.minimum(counts.sum(axis=0) / counts.sum() + 1e-6, LIKELY_RANGE[1])
    scale = measure_scale(model.predict(data.embeddings[_some(data, seed)]), cut_offs, False)
    return Fit(model, scale, np.zeros(counts.shape[1], bool), quality, skill)


def _some(data: TrainingSet, seed: int) -> Indices:
    return np.random.default_rng(seed).permutation(len(data.embeddings))[:SCALE_SAMPLE]

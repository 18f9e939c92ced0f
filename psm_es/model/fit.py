"""From a training set to a model, in the default setting or the chapter's."""

from dataclasses import dataclass, replace

import numpy as np

from psm_es.errors import PsmError
from psm_es.model import chapter, held_out
from psm_es.model.estimator_fit import EstimatorFit, fit_estimator
from psm_es.model.metrics import mean_average_precision, word_skill
from psm_es.model.numerics import Sparse, principal_axes, shrunk, sigmoid
from psm_es.model.observations import BLOCK
from psm_es.model.scale import measure_scale
from psm_es.model.semantic import Prediction, Scale, SemanticModel
from psm_es.model.settings import DEFAULTS, Settings
from psm_es.model.themes import fit_themes
from psm_es.model.training_set import STATED, Geometry, TrainingSet
from psm_es.vectors import Floats, Indices, unit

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
    trust: Floats
    """(M,) in the text tower's reading of each word."""
    quality: float | None
    """Held-out one-word mAP; None without enough words."""
    skill: Floats
    """(M,) held-out, from 0 for chance to 1. NaN for a word with too few examples to tell."""
    plausibility: Sparse | None = None


@dataclass(frozen=True)
class Draft:
    """The default model as far as its held-out figures, which say whether the vocabulary can stay as it is."""

    geometry: Geometry
    fitted: EstimatorFit
    words: Indices
    """Those of the fit that are kept."""

    def phrase_gains(self, data: TrainingSet) -> Floats:
        return held_out.phrase_gains(self.fitted.held_out, data.phrases, self.fitted.skill)


def fit_default(data: TrainingSet, settings: Settings = DEFAULTS) -> Fit:
    return finish(draft(data, settings), data, settings.seed)


def draft(data: TrainingSet, settings: Settings) -> Draft:
    geometry = _decompose(data)
    return Draft(geometry, fit_estimator(data, geometry, text_level(data), settings), np.arange(len(data.taught)))


def finish(drafted: Draft, data: TrainingSet, seed: int) -> Fit:
    """`data` has the words that are kept."""
    geometry, fitted, words = drafted.geometry, drafted.fitted, drafted.words
    projection = (geometry.axes / np.sqrt(shrunk(geometry.variances, PROJECTION_SHRINKAGE)))[:, :PROJECTED]
    themes = fit_themes(unit(geometry.centred @ projection), data.counts, seed)
    model = SemanticModel(geometry.mean, projection, themes, replace(fitted.estimator.keeping(words), tree=data.tree))
    groups = [(logits[:, words], truth[:, words]) for logits, truth in fitted.held_out]

    given = data.counts.T @ data.represents
    tagged, described = (max(data.represents[each].sum(), 1) for each in (data.tagged, data.described))
    rates = given / np.where(data.by_tags, tagged, described)
    # A rare word is worth showing at a low probability, but no word at less than an average image's.
    learned = np.maximum(np.clip(LIKELY_LIFT * rates, *LIKELY_RANGE), np.minimum(rates, COMMON_CUT_OFF))
    cut_offs = np.where(data.taught, LIKELY_RANGE[1], np.where(given > 0, learned, NAMED_CUT_OFF))
    left_out = np.maximum(1 - held_out.completeness(groups), LEAST_LEFT_OUT).astype(np.float32)
    weighs_text = data.by_tags & ~data.taught & bool(fitted.estimator.by_text)
    probabilities = sigmoid(fitted.log_odds(_some(data, seed))[:, words])
    scale = replace(
        measure_scale(Prediction(probabilities, probabilities, np.log(probabilities)), cut_offs, True),
        left_out=left_out,
        weighs_text=weighs_text,
    )
    quality = held_out.quality(groups, (data.counts >= STATED).sum(axis=0) > 1)
    return Fit(model, scale, fitted.trust[words], quality, fitted.skill[words], fitted.plausibility[:, words])


def fit_chapter(data: TrainingSet, seed: int = 0, concepts: int | None = None) -> Fit:
    """`concepts` fixes K, which MDL chooses otherwise."""
    labelled = np.flatnonzero(data.counts.sum(axis=1))
    if len(labelled) < 2:
        raise PsmError("The chapter's model needs at least two different images with words. Use the default model.")
    mean, centred, variances, axes = vars(_decompose(data)).values()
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
    return Fit(model, scale, np.ones(counts.shape[1], np.float32), quality, skill)


def text_level(data: TrainingSet) -> float:
    """By how much a typical image's cosine to its best everyday word exceeds that to the average one.

    Cosines to text differ from encoder to encoder and from collection to collection, so all are measured in this.
    """
    if data.everyday is None:
        return 0.0
    cosines = data.embeddings @ data.everyday.T
    return float(np.mean(cosines.max(axis=1) - cosines.mean(axis=1)))


def _some(data: TrainingSet, seed: int) -> Indices:
    return np.random.default_rng(seed).permutation(len(data.embeddings))[:SCALE_SAMPLE]


def _decompose(data: TrainingSet) -> Geometry:
    if not len(data.embeddings):
        raise PsmError("There is no readable image to fit a model to.")
    mean = data.embeddings.mean(axis=0)
    centred = data.embeddings - mean
    variances, axes = principal_axes(centred)
    # A few near-identical images must not make every other image look infinitely far away.
    return Geometry(mean, centred, variances + np.float32(1e-4 / len(mean)), axes)

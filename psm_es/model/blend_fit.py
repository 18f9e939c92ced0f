"""Fits the default P(w|f). Every setting is judged on images that were left out of the estimate being judged."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import vstack

from psm_es.model import held_out
from psm_es.model.blend import ESTIMATES, Blend
from psm_es.model.few_examples import from_examples, from_name
from psm_es.model.metrics import mean_average_precision, word_skill
from psm_es.model.names import name_directions
from psm_es.model.numerics import Sparse, blocks, shrunk, sigmoid
from psm_es.model.stacking import Entries, fit_weights
from psm_es.model.training_set import Geometry, TrainingSet
from psm_es.vectors import Floats, Indices, Mask

SHRINKAGES = (0.3, 0.1, 0.6)
"""How far the covariance may be pulled toward a sphere. The first serves where there are too few images to choose."""
TRIAL_WORDS = 300
MAX_EXEMPLARS = 6000
ENTRIES_PER_WORD = 200
ALL_ENTRIES = 1_500_000
"""About how many pairs of an image and a word that it lacks are sampled: for each word, or in all if that is more."""
BLOCK = 500
QUALITY_BLOCKS = 10
DISTINCT = 2.0
UNLIKE = 0.3
"""An untagged image lacks a word whose images stand out by DISTINCT deviations, if it is under UNLIKE of the way."""
STATED = 0.5
"""The n(w, f) from which a word counts as fully present."""


@dataclass(frozen=True)
class Observations:
    """The n images that say something about a word: those with words, in random order, then some without."""

    rows: Indices
    labels: Sparse
    """(n, M) from 0 to 1."""
    silent: Sparse
    """(n, M) true where an image without words says nothing about the word."""


@dataclass(frozen=True)
class BlendFit:
    blend: Blend
    trust: Floats
    quality: float | None
    """Leave-one-out mAP, in groups of BLOCK images."""
    skill: Floats
    completeness: Floats
    phrase_gains: Floats
    """(M,) what a phrase's own skill adds to that of its words together."""
    plausibility: Sparse
    """(N, M) the leave-one-out probability of each given word."""
    observations: Observations


def fit_blend(data: TrainingSet, geometry: Geometry, text_level: float, seed: int) -> BlendFit:
    rng = np.random.default_rng(seed)
    learned = (data.counts.sum(axis=0) > 0) & ~data.taught
    counts = data.counts.multiply(learned).tocsr().astype(np.float32)
    counts.eliminate_zeros()
    # An image without words says nothing about any word, so it shapes the covariance and no more.
    labelled = rng.permutation(np.flatnonzero(data.described & learned.any()))
    rotated = geometry.centred @ geometry.axes

    shrinkage = _best_shrinkage(rotated, geometry.variances, counts, labelled)
    anchors, left_out = _anchor(rotated, shrunk(geometry.variances, shrinkage), counts)
    texts, trust = name_directions(data, geometry, counts, len(labelled))
    chosen = _exemplars(counts, labelled)
    lifts = counts[chosen].multiply(len(chosen) / np.maximum(counts[chosen].sum(axis=0), 1e-9)).tocsr()
    blend = Blend(
        anchors=anchors @ geometry.axes.T,
        texts=texts,
        exemplars=geometry.projected[chosen],
        lift_values=lifts.data.astype(np.float32),
        lift_words=lifts.indices,
        lift_starts=lifts.indptr,
        weights=np.zeros((ESTIMATES + 1, len(learned)), np.float32),
    )

    def without_own(rows: Indices) -> list[Floats]:
        estimates = blend.estimates(geometry.centred[rows], geometry.projected[rows])
        own = left_out[rows].tocoo()
        estimates[0][own.row, own.col] = own.data
        return estimates

    groups = [labelled[rows] for rows in blocks(len(labelled), BLOCK)]
    plausibility, quality, skill = counts.copy(), None, np.full(len(learned), np.nan)
    truths: held_out.Groups = []
    heard, silent = labelled, [type(counts)((len(labelled), len(learned)), dtype=bool)]
    if groups:
        rate = max(ENTRIES_PER_WORD, ALL_ENTRIES / len(learned)) / len(labelled)
        parts = [_sample(without_own(rows), rows, data, counts, rate, rng) for rows in groups]
        said = data.rejected + counts
        judged = ~data.described & (said.sum(axis=1) > 0)
        wordless = np.append(np.flatnonzero(judged), rng.permutation(np.flatnonzero(~data.described & ~judged))[:BLOCK])
        typical = left_out.sum(axis=0) / np.maximum((counts > 0).sum(axis=0), 1)
        for rows in (wordless[part] for part in blocks(len(wordless), BLOCK)):
            estimates = without_own(rows)
            # Without the unlike ones, an owner who tagged only herons and tigers would see all else called one of them.
            is_unlike = (typical > DISTINCT) & (np.maximum(estimates[0], trust * estimates[1]) < UNLIKE * typical)
            parts.append(_sample(estimates, rows, data, counts, rate * is_unlike, rng))
            silent.append(type(counts)(~is_unlike & (said[rows].toarray() == 0)))
        heard = np.append(labelled, wordless)
        entries = Entries.join(parts)
        blend = replace(blend, weights=fit_weights(entries, (counts > 0).sum(axis=0), trust))
        given = entries.labels > 0
        logits = (entries.design[given] * blend.weights.T[entries.words[given]]).sum(axis=1)
        plausibility = type(counts)((sigmoid(logits), (entries.rows[given], entries.words[given])), shape=counts.shape)
        scored = [(blend.combine(without_own(rows)), counts[rows]) for rows in _whole(groups)]
        quality = _quality(scored, counts)
        truths = [(scores, truth.toarray() >= STATED) for scores, truth in scored]
        skill = word_skill(truths)

    for word in np.flatnonzero(~learned).tolist():
        blend.weights[:, word] = 0
        blend.weights[0, word] = 1
        named = from_name(word, data, geometry, text_level)
        blend.anchors[word], blend.weights[-1, word] = (
            from_examples(word, data, geometry, named) if data.taught[word] else named
        )
    trust = np.where(learned, trust, ~data.taught).astype(np.float32)
    completeness = (learned * held_out.completeness(truths)).astype(np.float32)
    gains = held_out.phrase_gains(truths, data.phrases, skill)
    observations = Observations(heard, (counts[heard] / STATED).minimum(1), vstack(silent, "csr"))
    return BlendFit(blend, trust, quality, skill, completeness, gains, plausibility, observations)


def _whole(groups: list[Indices]) -> list[Indices]:
    """mAP is higher in a smaller group, so a short last one is left out."""
    return [rows for rows in groups if len(rows) == len(groups[0])][:QUALITY_BLOCKS]


def _quality(groups: list[tuple[Floats, Sparse]], counts: Sparse) -> float | None:
    scored = (counts >= STATED).sum(axis=0) > 1
    if not scored.any():
        return None
    return float(np.mean([mean_average_precision(s, (truth.toarray() >= STATED) & scored) for s, truth in groups]))


def _anchor(rotated: Floats, variances: Floats, counts: Sparse) -> tuple[Floats, Sparse]:
    """Each word's discriminant (M, D), and its score for each image that has the word, had that image not had it.

    With a shared covariance, the log-posterior of a concept is linear in f, along the whitened mean of its images.
    """
    directions = (counts.T @ rotated) / variances
    pairs = counts.tocoo()
    scores = np.zeros(pairs.nnz, np.float32)
    for part in blocks(pairs.nnz, 8192):
        scores[part] = np.einsum("id,id->i", rotated[pairs.row[part]], directions[pairs.col[part]])
    totals = counts.sum(axis=0)[pairs.col]
    own_part = pairs.data * (rotated**2 @ (1 / variances))[pairs.row]
    without = (scores - own_part) * np.where(totals > 1.01 * pairs.data, totals / (totals - pairs.data + 1e-6), 0)
    squares = directions**2 @ (rotated**2).sum(axis=0) + np.bincount(pairs.col, without**2 - scores**2, counts.shape[1])
    floor = 1e-4 * (directions**2 @ (rotated**2).sum(axis=0)) + 1e-6
    spread = np.sqrt(np.maximum(squares, floor) / len(rotated)).astype(np.float32)
    left_out = type(counts)((without / spread[pairs.col], (pairs.row, pairs.col)), shape=counts.shape)
    return (directions / spread[:, None]).astype(np.float32), left_out


def _best_shrinkage(rotated: Floats, variances: Floats, counts: Sparse, labelled: Indices) -> float:
    if len(labelled) < BLOCK:
        return SHRINKAGES[0]
    common = counts[:, np.argsort(-counts.sum(axis=0), kind="stable")[:TRIAL_WORDS]]

    def quality(shrinkage: float) -> float:
        anchors, left_out = _anchor(rotated, shrunk(variances, shrinkage), common)
        groups: list[tuple[Floats, Sparse]] = []
        for rows in _whole([labelled[part] for part in blocks(len(labelled), BLOCK)]):
            scores, own = rotated[rows] @ anchors.T, left_out[rows].tocoo()
            scores[own.row, own.col] = own.data
            groups.append((scores, common[rows]))
        return _quality(groups, common) or 0.0

    return max(SHRINKAGES, key=quality)


def _exemplars(counts: Sparse, labelled: Indices) -> Indices:
    """All images with words or, past the cap, those whose words are rarest."""
    rarity = counts[labelled] @ (1 / np.maximum(counts.sum(axis=0), 1))
    return labelled[np.argsort(-rarity, kind="stable")[:MAX_EXEMPLARS]]


def _sample(
    estimates: list[Floats],
    rows: Indices,
    data: TrainingSet,
    counts: Sparse,
    rate: float | Floats,
    rng: np.random.Generator,
) -> Entries:
    """Every given or refused word, and a sample of the others that favours the likely ones, weighted to be unbiased."""
    labels = np.minimum(counts[rows].toarray() / STATED, 1)
    refused: Mask = data.rejected[rows].toarray() > 0
    likeliest = np.clip(np.maximum(estimates[0], estimates[1]) - 1, 0, 8)
    chances = np.where((labels > 0) | refused, 1, np.minimum(rate * (1 + likeliest**2), 1))
    at = np.nonzero(rng.random(labels.shape, np.float32) < chances)
    columns = [np.broadcast_to(estimate, labels.shape)[at] for estimate in estimates]
    design = np.stack([*columns, np.ones(len(at[0]), np.float32)], axis=1)
    return Entries(rows[at[0]], at[1], design, labels[at], data.represents[rows[at[0]]] / chances[at])

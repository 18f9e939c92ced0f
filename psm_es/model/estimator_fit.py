"""Fits the default P(w|f). Each calibration sees only values that were made without the image in question."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from psm_es.model.calibration import Entries, calibrated, fit_slopes
from psm_es.model.estimator import Correction, Estimator, Record, closeness, crowding, softened, tf_idf
from psm_es.model.held_out import Groups
from psm_es.model.metrics import word_skill
from psm_es.model.names import top_mean
from psm_es.model.numerics import Sparse, blocks, sigmoid
from psm_es.model.observations import BLOCK, Observations
from psm_es.model.ridge import Ridge, Values
from psm_es.model.settings import Settings
from psm_es.model.taught import from_name, from_verdicts
from psm_es.model.training_set import Geometry, TrainingSet
from psm_es.vectors import Floats, Indices, Mask, unit

MOST_CELLS = 30_000_000
"""Of the images times a regression's features."""
PICTURE_PRIOR = np.array([[1.3, 0.0], [0.9, -0.1], [-1.5, 0.0]])
CORRECTION_PRIOR = np.array([[0.9, 0.0], [0.2, 0.0], [2.0, 0.0], [0.0, 0.0]])
"""Of the slopes. A handful of tagged images cannot move these; thousands replace them."""
LEAST_GAIN = 0.01
"""A correction must take this share off the held-out loss."""
LEAST_RECORDS = 50
MOST_SHIFT = 2.0
"""Nor may it change the number of words on untagged images by this factor: their records are then of another kind."""
PROVEN_SKILL = 0.3
RARE_PRIOR = 20


@dataclass(frozen=True)
class Draft:
    """The default model as far as its held-out figures, which say whether the vocabulary can stay as it is."""

    geometry: Geometry
    estimator: Estimator
    jargon: Mask
    skill: Floats
    """(M,) from 0 for chance to 1; NaN for a word with too few examples to tell."""
    held_out: Groups
    """Their log-odds are NaN for the words that an image says nothing about."""
    log_odds: Values
    """Held-out, of any images."""
    plausibility: Sparse
    """(N, M) the held-out probability of each given word."""


def draft(data: TrainingSet, settings: Settings) -> Draft:
    geometry = Geometry.of(data.embeddings)
    seen = Observations(data, geometry, settings)
    steps = _Steps(seen, settings)
    is_visible = data.proper.any() and word_skill(steps.judged()) >= PROVEN_SKILL
    for part in range(len(Record._fields)):
        steps.correct_by(part)
    unproven = (data.proper & seen.is_learned & np.logical_not(is_visible)).astype(np.float32)
    estimator = steps.estimator = replace(steps.estimator, unproven=unproven, tree=data.tree)
    _discount(estimator, seen.examples)

    held_out, verdicts = steps.judged(), (data.counts.tocsc(), data.rejected.tocsc())
    skill, given = word_skill(held_out), steps.entries.labels > 0
    for word in np.flatnonzero(~seen.is_learned).tolist():
        shown, refused = (geometry.centred[each[:, [word]].nonzero()[0]] for each in verdicts)
        named = from_name(word, data, geometry, settings)
        estimator.names[:, word], bias, skill[word] = from_verdicts(named, shown, refused, geometry, settings)
        estimator.slopes[:, word] = 0, 1, bias
    is_jargon = np.where(seen.is_learned, seen.name_fits < settings.least_fit, data.taught)
    places = steps.entries.rows[given], steps.entries.words[given]
    plausibility = csr_array((sigmoid(steps.logits[given]), places), data.counts.shape)
    return Draft(geometry, estimator, is_jargon, skill, held_out, steps.without_own, plausibility)


def _discount(estimator: Estimator, examples: Indices) -> None:
    """A word is in the vocabulary because it was seen, so a rare one is rarer than it seems (Good and Turing).

    Held-out images cannot show that: each word's own examples are among them.
    """
    once, twice = (np.count_nonzero(examples == count) for count in (1, 2))
    shift = np.log1p(-once / (once + 2 * twice + RARE_PRIOR) / np.maximum(examples, 1))
    estimator.slopes[-1] += shift
    for correction in estimator.corrections:
        correction.slopes[-1] += (1 - correction.slopes[0]) * shift


class _Steps:
    """The estimator so far, with the sample on which each step is calibrated, and that sample's log-odds."""

    def __init__(self, seen: Observations, settings: Settings) -> None:
        """The first step, from the pictures. Past the cap, its centres are the images whose words are rarest."""
        self.seen, self.settings, words = seen, settings, len(seen.kind)
        self.room = min(settings.weights // (words + 1), MOST_CELLS // (len(seen.worded) + 1))
        rarity = seen.labels[seen.worded] @ (1 / np.maximum(seen.examples, 1))
        chosen = seen.worded[np.argsort(-rarity, kind="stable")[: min(settings.centres, self.room)]]
        centres = unit(seen.centred[chosen])

        def kernel(rows: Indices) -> Floats:
            return closeness(seen.centred[rows], centres, settings.sharpness)

        weights, leverages = np.zeros((len(chosen), words), np.float32), np.zeros((len(chosen), 2), np.float32)
        ridges, prior = [], kernel(chosen)
        for kind in np.flatnonzero(seen.speaks.any(axis=0)):
            own = np.flatnonzero(seen.kind == kind)
            ridge = Ridge(kernel, seen.speaks[:, kind], seen.labels[:, own], settings.penalty, prior)
            seen.add_verdicts(ridge, own, settings.verdict_weight)
            weights[:, own], leverages[:, kind] = ridge.weights, ridge.leverages[chosen]
            ridges.append((own, ridge))

        def left_out(rows: Indices) -> Floats:
            values = np.zeros((len(rows), words), np.float32)
            for own, ridge in ridges:
                values[:, own] = ridge.left_out(rows)
            return values

        self.left_out: list[Values] = [left_out]
        entries, looks, names = seen.sample(left_out)
        present = np.bincount(entries.words, entries.weights * entries.labels, words)
        base = np.log((present + 0.1) / (np.bincount(entries.words, entries.weights, words) - present + 1))
        # A common word's images lie few deviations from the mean, so each deviation must count for more.
        spread = top_mean(np.zeros(1)) / top_mean(np.minimum(sigmoid(base), 0.5))
        estimates = [spread[entries.words] * each for each in (softened(looks, settings.knee), names)]
        slopes = fit_slopes(entries, estimates, PICTURE_PRIOR, base, seen.examples, settings)
        self.entries, self.logits = entries, calibrated(estimates, slopes[:, entries.words])
        slopes[:-1] *= spread
        self.estimator = Estimator(
            *(centres, settings.sharpness, settings.knee, weights, leverages, seen.kind),
            *(seen.names, slopes, *self._rivalry(), seen.data.name_keys, np.zeros(words, np.float32)),
        )

    def _rivalry(self) -> tuple[Floats, float]:
        """Some owners give a picture only so many tags, so each is less likely where others are. One Newton step."""
        at, some = self._tags_of(self.seen.speaks[:, 1])
        chances, weights = sigmoid(self.logits[at]), some.weights / self.seen.data.represents[some.rows]
        others = np.bincount(some.rows, weights * chances)[some.rows] - chances
        curvature, errors = weights * chances * (1 - chances), weights * (some.labels - chances)
        crowded = crowding(others, usual := float((curvature @ others + 1) / (curvature.sum() + 1)))
        slope = errors @ crowded / (curvature @ crowded**2 + self.settings.rivalry_precision)
        self.logits[at] += slope * crowded
        return np.float32(slope) * self.seen.is_tag, usual

    def _tags_of(self, images: Mask) -> tuple[Indices, Entries]:
        at = np.flatnonzero(images[self.entries.rows] & self.seen.is_tag[self.entries.words])
        return at, self.entries.only(at)

    def correct_by(self, part: int) -> None:
        """A part of the records, if it pays. For tags alone: any other word is taken from that very text."""
        seen, data, settings = self.seen, self.seen.data, self.settings
        lists = [record[part] for record in data.records]
        fitted = seen.speaks[:, 1] & ([bool(each) for each in lists] or False)
        if fitted.sum() < LEAST_RECORDS:
            return
        uses = Counter(key for row in np.flatnonzero(fitted) for key in lists[row])
        keys = sorted(uses, key=lambda key: (-uses[key], key))[: min(settings.keys, self.room)]
        idf = np.log(fitted.sum() / np.array([uses[key] for key in keys])).astype(np.float32)
        features = tf_idf(lists, {key: place for place, key in enumerate(keys)}, idf)
        ridge = Ridge(lambda rows: features[rows].toarray(), fitted, data.labels(seen.is_tag), settings.text_penalty)

        at, some = self._tags_of(fitted)
        mentions = _at(some, lambda rows: self.estimator.mentions([lists[row] for row in rows]))
        estimates = [self.logits[at], softened(_at(some, ridge.left_out), settings.knee), mentions]
        slopes = fit_slopes(some, estimates, CORRECTION_PRIOR, np.zeros(len(seen.kind)), seen.examples, settings)
        slopes[2] *= part  # Only the text has mentions.
        slopes = np.where(seen.is_tag, slopes, np.eye(len(slopes), 1, dtype=np.float32))
        logits = calibrated(estimates, slopes[:, some.words])
        correction = Correction(part, keys, idf, ridge.weights, slopes)
        corrected = replace(self.estimator, corrections=[*self.estimator.corrections, correction])
        if some.loss(logits) <= (1 - LEAST_GAIN) * some.loss(self.logits[at]) and not self._shifts(corrected, part):
            self.estimator, self.logits[at] = corrected, logits
            self.left_out.append(ridge.left_out)

    def without_own(self, rows: Indices) -> Floats:
        """The log-odds that ship, with held-out values in place of each regression's."""
        records = [self.seen.data.records[row] for row in rows if self.seen.data.records]
        return self.estimator.joined([each(rows) for each in self.left_out], self.seen.centred[rows], records)

    def judged(self) -> Groups:
        seen = self.seen
        return [
            (np.where(seen.says(rows), self.without_own(rows), np.nan), seen.labels[rows].toarray() == 1)
            for rows in seen.groups()
        ]

    def _shifts(self, corrected: Estimator, part: int) -> bool:
        data = self.seen.data
        rows = [row for row in np.flatnonzero(~data.tagged).tolist() if data.records[row][part]][:BLOCK]
        untagged = self.seen.centred[rows], [data.records[row] for row in rows]
        before, after = (sigmoid(e.log_odds(*untagged))[:, data.by_tags].sum() for e in (self.estimator, corrected))
        return len(rows) >= LEAST_RECORDS / 2 and not 1 / MOST_SHIFT <= after / before <= MOST_SHIFT


def _at(entries: Entries, values: Values) -> Floats:
    rows, places = np.unique(entries.rows, return_inverse=True)
    found = np.zeros(len(places), np.float32)
    for part in blocks(len(rows), BLOCK):
        inside = (places >= part.start) & (places < part.stop)
        found[inside] = values(rows[part])[places[inside] - part.start, entries.words[inside]]
    return found

"""Fits the default P(w|f). Each calibration sees only values that were made without the image in question."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array, lil_array

from psm_es.model.calibration import Entries, calibrated, fit_slopes
from psm_es.model.estimator import Correction, Estimator, Record, closeness, softened
from psm_es.model.held_out import Groups
from psm_es.model.metrics import word_skill
from psm_es.model.names import name_directions
from psm_es.model.numerics import Sparse, blocks, sigmoid
from psm_es.model.ridge import Ridge
from psm_es.model.settings import Settings
from psm_es.model.taught import from_name, from_verdicts, likeness
from psm_es.model.training_set import Geometry, TrainingSet
from psm_es.model.trust import top_mean
from psm_es.vectors import Floats, Indices, Mask, unit

BLOCK = 500
JUDGED_BLOCKS = 10
"""Held-out images are judged in up to so many groups of BLOCK."""
ENTRIES_PER_WORD = 100
ALL_ENTRIES = 600_000
"""About how many pairs of an image and a word that it lacks are sampled: for each word, or in all if that is more."""
MOST_VERDICTS = 1000
COMMON = 0.1
DISTINCT = 2.0
UNLIKE = 0.3
"""An untagged image lacks a word whose images stand out by DISTINCT deviations, if it is under UNLIKE of the way."""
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

Values = Callable[[Indices], Floats]
"""(rows, M) for some of the training images."""


@dataclass(frozen=True)
class EstimatorFit:
    estimator: Estimator
    trust: Floats
    skill: Floats
    """(M,) from 0 for chance to 1; NaN for a word with too few examples to tell."""
    held_out: Groups
    """Their log-odds are NaN for the words that an image says nothing about."""
    log_odds: Values
    """Held-out, of any images."""
    plausibility: Sparse
    """(N, M) the held-out probability of each given word."""


def fit_estimator(data: TrainingSet, geometry: Geometry, text_level: float, settings: Settings) -> EstimatorFit:
    fitter = _Fitter(data, geometry, settings)
    estimator, logits, entries = fitter.from_pictures()
    seen = word_skill(fitter.judged(estimator)) if data.proper.any() else np.zeros(1)
    for part in range(len(Record._fields)):
        if correction := fitter.correction(estimator, part, logits, entries):
            estimator = estimator.with_correction(part, correction)
    estimator = _discounted(estimator, fitter.examples)
    is_unproven = data.proper & fitter.is_learned & ~(seen >= PROVEN_SKILL)
    estimator = replace(estimator, unproven=is_unproven.astype(np.float32), tree=data.tree)

    held_out = fitter.judged(estimator)
    skill, given = word_skill(held_out), entries.labels > 0
    verdicts = data.counts.tocsc(), data.rejected.tocsc()
    for word in np.flatnonzero(~fitter.is_learned).tolist():
        shown, refused = (geometry.centred[each[:, [word]].nonzero()[0]] for each in verdicts)
        linear = from_verdicts(
            from_name(word, data, geometry, text_level, settings), shown, refused, geometry, settings
        )
        estimator.names[:, word], estimator.slopes[:, word] = linear.direction, (0, 1, linear.bias, 0, 0)
        skill[word] = linear.skill
    trust = np.where(fitter.is_learned, fitter.trust, ~data.taught).astype(np.float32)
    plausibility = csr_array((sigmoid(logits[given]), (entries.rows[given], entries.words[given])), data.counts.shape)
    return EstimatorFit(estimator, trust, skill, held_out, partial(fitter.without_own, estimator), plausibility)


def _discounted(estimator: Estimator, examples: Indices) -> Estimator:
    """A word is in the vocabulary because it was seen, so a rare one is rarer than it seems (Good and Turing).

    Held-out images cannot show that: each word's own examples are among them.
    """
    once, twice = (np.count_nonzero(examples == count) for count in (1, 2))
    shift = np.log1p(-once / (once + 2 * twice + RARE_PRIOR) / np.maximum(examples, 1)).astype(np.float32)
    estimator.slopes[-1] += shift
    for _, correction in estimator.corrections:
        correction.slopes[-1] += (1 - correction.slopes[0]) * shift
    return estimator


class _Fitter:
    """Tags are learned from the images that have tags, and other words from all that have any: two regressions."""

    def __init__(self, data: TrainingSet, geometry: Geometry, settings: Settings) -> None:
        self.data, self.centred, self.settings = data, geometry.centred, settings
        self.rng = np.random.default_rng(settings.seed)
        self.is_learned = (data.counts.sum(axis=0) > 0) & ~data.taught
        self.labels = data.labels(self.is_learned)
        self.examples = (self.labels > 0).sum(axis=0)
        self.group = data.by_tags.astype(int)
        order = self.rng.permutation(len(self.centred))
        has_words = [self.is_learned[self.group == n].any() for n in (0, 1)]
        self.speaks = np.stack([data.described, data.tagged], axis=1) & has_words
        """(N, 2) whether an image says something of each group's words."""
        self.order = order[self.speaks[order].any(axis=1)]
        texts, self.trust = name_directions(data, geometry, self.labels, len(self.order), settings)
        self.names = np.ascontiguousarray(texts.T)
        self.wordless = order[~self.speaks[order].any(axis=1)]
        self.rejected = data.rejected + self._unlike(geometry)
        self.left_out: list[Values] = []
        """The picture's regression, then that of each correction."""

    def from_pictures(self) -> tuple[Estimator, Floats, Entries]:
        """With the sample on which all calibrations are fitted, and its log-odds so far."""
        data, settings, words = self.data, self.settings, len(self.group)
        # Past the cap, the images whose words are rarest.
        rarity = self.labels[self.order] @ (1 / np.maximum(self.examples, 1))
        chosen = self.order[
            np.argsort(-rarity, kind="stable")[: min(settings.centres, settings.weights // (words + 1))]
        ]
        centres = unit(self.centred[chosen])

        def kernel(rows: Indices) -> Floats:
            return closeness(self.centred[rows], centres, settings.sharpness)

        regression = _Regression(self, kernel, self.speaks, settings.penalty, kernel(chosen))
        regression.add_verdicts()
        self.left_out.append(regression.left_out)
        entries, looks, names = self._sample(regression)
        present, absent = (
            np.bincount(entries.words, entries.weights * y, words) for y in (entries.labels, 1 - entries.labels)
        )
        base = np.log((present + 0.1) / (absent + 1))
        # A common word's images lie few deviations from the mean, so each deviation must count for more.
        spread = top_mean(np.zeros(1)) / top_mean(np.minimum(sigmoid(base), 0.5))
        estimates, gates = (
            np.column_stack([softened(looks, settings.knee), names]),
            np.stack([spread, spread * self.trust], 1),
        )
        slopes = fit_slopes(entries, estimates, gates, PICTURE_PRIOR, base, self.examples, settings)
        estimator = Estimator(
            *(centres, settings.sharpness, settings.knee, regression.weights, regression.leverages(chosen), self.group),
            *(self.names, slopes, data.name_keys, np.zeros(words, np.float32)),
        )
        return estimator, calibrated(list(estimates.T), slopes[:, entries.words]), entries

    def correction(self, estimator: Estimator, part: int, logits: Floats, entries: Entries) -> Correction | None:
        """For tags alone: any other word is taken from the very text that would predict it.

        If it is kept, the sample's `logits` are updated.
        """
        settings, lists = self.settings, [record[part] for record in self.data.records]
        has_part = np.array([bool(each) for each in lists] or np.zeros(len(self.centred), bool))
        speaks, is_tag = self.speaks & has_part[:, None] & [False, True], self.is_learned & self.data.by_tags
        if speaks.sum() < LEAST_RECORDS:
            return None
        uses = Counter(key for row in np.flatnonzero(speaks[:, 1]) for key in lists[row])
        keys = sorted(uses, key=lambda key: (-uses[key], key))[: min(settings.keys, settings.weights // len(is_tag))]
        idf = np.log(speaks.sum() / np.array([uses[key] for key in keys])).astype(np.float32)
        correction = Correction(keys, idf, idf, idf)
        features = correction.features(lists)
        regression = _Regression(self, lambda rows: features[rows].toarray(), speaks, settings.text_penalty, None)

        at = np.flatnonzero(speaks[entries.rows, 1] & is_tag[entries.words])
        some = entries.only(at)
        found = _at(some, regression.left_out)
        mentions = _at(some, lambda rows: estimator.mentions([lists[row] for row in rows]))
        estimates = np.column_stack([logits[at], softened(found, settings.knee), mentions])
        gates = np.tile([1.0, 1.0, part], (len(is_tag), 1))
        slopes = fit_slopes(some, estimates, gates, CORRECTION_PRIOR, np.zeros(len(is_tag)), self.examples, settings)
        slopes = np.where(is_tag, slopes, np.eye(len(slopes), 1, dtype=np.float32))
        correction, joined = Correction(keys, idf, regression.weights, slopes), calibrated(list(estimates.T), slopes[:, some.words])
        if some.loss(joined) > (1 - LEAST_GAIN) * some.loss(logits[at]) or self._shifts(estimator, correction, part):
            return None
        self.left_out.append(regression.left_out)
        logits[at] = joined
        return correction

    def without_own(self, estimator: Estimator, rows: Indices) -> Floats:
        """The log-odds that ship, with held-out values in place of each regression's."""
        logits = estimator.from_picture(self.left_out[0](rows), self.centred[rows] @ self.names)
        records = [self.data.records[row] for row in rows] if self.data.records else []
        mentions = estimator.mentions([record.text for record in records]) if records else np.zeros_like(logits)
        for (part, correction), left_out in zip(estimator.corrections, self.left_out[1:], strict=True):
            has = np.array([bool(record[part]) for record in records])
            logits[has] = estimator.corrected(logits[has], left_out(rows[has]), mentions[has], correction)
        return estimator.finished(logits, mentions)

    def judged(self, estimator: Estimator) -> Groups:
        """Precision is higher in a smaller group, so all have one size. Tagged images come first."""
        order = self.order[np.argsort(~self.speaks[self.order, 1], kind="stable")]
        groups = (
            order[: min(len(order) // BLOCK, JUDGED_BLOCKS) * BLOCK].reshape(-1, BLOCK)
            if len(order) > BLOCK
            else [order]
        )
        return [
            (np.where(self._says(rows), self.without_own(estimator, rows), np.nan), self.labels[rows].toarray() == 1)
            for rows in groups
        ]

    def _unlike(self, geometry: Geometry) -> Sparse:
        """(N, M) images without words that count as lacking a common word, because they are nothing like its images.

        Otherwise an owner who tagged only herons and tigers would see all else called one or the other.
        """
        rows, found = self.wordless[:BLOCK], lil_array(self.labels.shape, dtype=np.float32)
        for word in np.flatnonzero(
            self.examples > np.maximum(COMMON * self.speaks.sum(axis=0)[self.group], 1)
        ).tolist():
            given = self.labels[:, [word]].nonzero()[0]
            direction, liked = likeness(self.centred[given], self.centred[:0], geometry)
            fits = np.maximum(
                self.centred[rows] @ direction, self.trust[word] * self.centred[rows] @ self.names[:, word]
            )
            found[np.setdiff1d(rows[(fits < UNLIKE * liked.mean()) & (liked.mean() > DISTINCT)], given), word] = 1
        return found.tocsr()

    def _says(self, rows: Indices) -> Mask:
        return np.asarray(self.speaks[rows][:, self.group] & self.is_learned)

    def _shifts(self, estimator: Estimator, correction: Correction, part: int) -> bool:
        records = self.data.records
        rows = [row for row in np.flatnonzero(~self.data.tagged).tolist() if records[row][part]][:BLOCK]
        changed = estimator.with_correction(part, correction)
        before, after = (
            sigmoid(each.log_odds(self.centred[rows], [records[row] for row in rows]))[:, self.data.by_tags].sum()
            for each in (estimator, changed)
        )
        return len(rows) >= LEAST_RECORDS / 2 and bool(abs(np.log(after / before)) > np.log(MOST_SHIFT))

    def _sample(self, regression: "_Regression") -> tuple[Entries, Floats, Floats]:
        """Every given or refused word, and a sample of the others that favours the likely ones."""
        data, words = self.data, len(self.group)
        rate = max(ENTRIES_PER_WORD, ALL_ENTRIES / max(words, 1)) / max(len(self.order), 1)
        judged = self.wordless[(self.rejected + self.labels)[self.wordless] @ self.is_learned.astype(int) > 0]
        heard = np.append(self.order, judged)
        parts: list[tuple[Floats | Indices, ...]] = [(np.zeros(0, int),) * 2 + (np.zeros(0, np.float32),) * 4]
        for rows in (heard[part] for part in blocks(len(heard), BLOCK)):
            looks, names = regression.left_out(rows), self.centred[rows] @ self.names
            labels, likeliest = self.labels[rows].toarray(), np.maximum(looks, self.trust * names)
            chances = np.minimum(np.float32(rate) * (1 + np.clip(likeliest - 1, 0, 8) ** 2), 1) * self._says(rows)
            chances[(labels > 0) | (self.rejected[rows].toarray() > 0) & self.is_learned] = 1
            at = np.nonzero(self.rng.random(labels.shape, np.float32) < chances)
            parts.append(
                (rows[at[0]], at[1], labels[at], data.represents[rows[at[0]]] / chances[at], looks[at], names[at])
            )
        *columns, looks, names = map(np.concatenate, zip(*parts, strict=True))
        return Entries(*columns), looks, names


class _Regression:
    """A ridge for each group of words, on the images that say something of them, scaled to unit deviation."""

    def __init__(self, fitter: _Fitter, features: Values, speaks: Mask, penalty: float, prior: Floats | None) -> None:
        self.fitter, self.features, self.speaks = fitter, features, speaks
        self.places = speaks.cumsum(axis=0) - 1
        self.columns = [np.flatnonzero(fitter.group == n) for n in (0, 1)]
        self.ridges = {
            n: Ridge.fit(features(rows), fitter.labels[rows][:, self.columns[n]], penalty, prior)
            for n in (0, 1)
            if len(rows := np.flatnonzero(speaks[:, n]))
        }
        self.verdicts: dict[int, dict[int, float]] = {}
        self.deviations = np.ones(len(fitter.group), np.float32)
        for n, ridge in self.ridges.items():
            # The coordinates are nearly orthogonal, so this is about the deviation over the images.
            variances = np.square(ridge.coordinates).mean(axis=0) @ np.square(ridge.solution)
            self.deviations[self.columns[n]] = np.sqrt(variances) + 1e-6

    def add_verdicts(self) -> None:
        """On the images that say nothing else of a word's group."""
        labels, rejected = self.fitter.labels.tocsc(), self.fitter.rejected.tocsc()
        for n, ridge in self.ridges.items():
            outside = np.flatnonzero(~self.speaks[:, n])
            judged = (labels + rejected)[outside][:, self.columns[n]].tocsc()
            for place in np.flatnonzero(np.diff(judged.indptr) * self.fitter.is_learned[self.columns[n]]).tolist():
                rows, word = outside[judged[:, [place]].indices[:MOST_VERDICTS]], int(self.columns[n][place])
                said = labels[:, [word]].toarray()[rows, 0]
                # Rejections alone would turn the regression against the very look that it has rightly found.
                weight = self.fitter.settings.verdict_weight * min(2 * (said.sum() + 1) / (len(said) + 1), 1)
                values = ridge.judge(place, self.features(rows), said, weight)
                for row, value in zip(rows.tolist(), values.tolist(), strict=True):
                    self.verdicts.setdefault(row, {})[word] = value

    def left_out(self, rows: Indices) -> Floats:
        values = np.zeros((len(rows), len(self.deviations)), np.float32)
        for n, ridge in self.ridges.items():
            inside = self.speaks[rows, n]
            values[np.ix_(inside, self.columns[n])] = ridge.left_out(self.places[rows[inside], n])
            values[np.ix_(~inside, self.columns[n])] = self.features(rows[~inside]) @ ridge.basis @ ridge.solution
        for place, own in enumerate(self.verdicts.get(row, {}) for row in rows.tolist()):
            values[place, list(own)] = list(own.values())
        return values / self.deviations

    @property
    def weights(self) -> Floats:
        weights = np.zeros((self.features(np.zeros(0, int)).shape[1], len(self.deviations)), np.float32)
        for n, ridge in self.ridges.items():
            weights[:, self.columns[n]] = ridge.weights
        return weights / self.deviations

    def leverages(self, rows: Indices) -> Floats:
        found = np.zeros((len(rows), 2), np.float32)
        for n, ridge in self.ridges.items():
            found[:, n] = self.speaks[rows, n] * ridge.leverages(self.places[rows, n])
        return found


def _at(entries: Entries, values: Values) -> Floats:
    rows, places = np.unique(entries.rows, return_inverse=True)
    found = np.zeros(len(places), np.float32)
    for part in blocks(len(rows), BLOCK):
        inside = (places >= part.start) & (places < part.stop)
        found[inside] = values(rows[part])[places[inside] - part.start, entries.words[inside]]
    return found

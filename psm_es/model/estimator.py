"""The default P(w|f): log-odds from the picture and the word's name, corrected by the document's fields and text.

D dimensions, M words, C centres, F keys. Whatever depends on the word has it as its last axis.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from psm_es.model.calibration import calibrated
from psm_es.model.numerics import Sparse, sigmoid
from psm_es.vectors import Floats, Indices, unit

SAME_IMAGE = 0.995
FEWEST_TAGS = 0.7
UNPROVEN = 0.1
"""What is left of the probability of a name that cannot be seen, unless the text has it. That is under any cut-off."""


class Record(NamedTuple):
    """What a document says apart from its tags, as keys."""

    fields: Collection[str] = ()
    text: Collection[str] = ()


def softened(values: Floats, knee: float) -> Floats:
    return np.asarray(np.arcsinh(values / np.float32(knee)) * np.float32(knee))


def closeness(centred: Floats, centres: Floats, sharpness: float) -> Floats:
    """(N, C)"""
    return np.asarray(np.exp(np.float32(sharpness) * (unit(centred) @ centres.T - 1)))


def crowding(others: Floats, usual: float) -> Floats:
    """By the number of a picture's other tags. One with none may show something else, so that counts only a little."""
    return np.asarray(np.maximum(others / np.float32(usual), FEWEST_TAGS) - 1)


def indicators(lists: Sequence[Collection[str]], places: dict[str, int], values: Floats) -> Sparse:
    """(N, F) each list's known keys, with their `values`."""
    from scipy.sparse import csr_array

    columns = [sorted({places[key] for key in keys if key in places}) for keys in lists]
    flat, ends = np.array([at for each in columns for at in each], np.int32), np.cumsum([0, *map(len, columns)])
    return csr_array((values[flat], flat, ends), shape=(len(lists), len(values)))


def tf_idf(lists: Sequence[Collection[str]], places: dict[str, int], idf: Floats) -> Sparse:
    """(N, F) of unit length."""
    found = indicators(lists, places, idf)
    rows = np.repeat(np.arange(len(lists)), np.diff(found.indptr))
    found.data /= np.sqrt(np.bincount(rows, found.data**2) + 1e-9)[rows]
    return found


@dataclass(frozen=True)
class Correction:
    """A regression on one part of the record, and the calibration that joins it to the log-odds so far."""

    part: int
    """Its place in a record."""
    keys: list[str]
    idf: Floats
    weights: Floats
    """(F, M)"""
    slopes: Floats
    """A calibration of the log-odds so far, the regression, and the share of the word's name in the text."""

    @cached_property
    def _places(self) -> dict[str, int]:
        return {key: place for place, key in enumerate(self.keys)}

    def values(self, records: Sequence[Record]) -> Floats:
        return np.asarray(tf_idf([record[self.part] for record in records], self._places, self.idf) @ self.weights)


@dataclass(frozen=True)
class Estimator:
    centres: Floats
    """(C, D) centred, unit length."""
    sharpness: float
    knee: float
    looks: Floats
    """(C, M) the regression on the picture, scaled to unit deviation."""
    leverages: Floats
    """(C, 2) of each centre, in the regression for words of running text and in that for tags."""
    is_tag: Indices
    names: Floats
    """(D, M) the direction of each word's name, or for a taught word of its examples too."""
    slopes: Floats
    """A calibration of the picture's regression and the name."""
    rivalry: Floats
    """(M,) the slope for a picture's crowding. It is 0 for all but the learned tags."""
    usual_tags: float
    name_keys: list[list[str]]
    unproven: Floats
    """(M,) 1 for the name of a place or a person that held-out images do not show to be visible."""
    tree: Indices = field(default_factory=lambda: np.zeros((0, 2), int))
    """Pairs of a word and one of its narrower words, at any depth."""
    corrections: Sequence[Correction] = ()

    def log_odds(self, centred: Floats, records: Sequence[Record] = ()) -> Floats:
        """(N, M). Without records, from the pictures alone."""
        close = closeness(centred, self.centres, self.sharpness)
        looks = close @ self.looks
        # A training image was fitted to the tags that it lacks. They may only be missing, so that is taken back.
        rows, centres = np.nonzero(close > np.exp(self.sharpness * (SAME_IMAGE - 1)))
        looks[rows] /= 1 - self.leverages[centres][:, self.is_tag]
        return self.joined([looks, *(each.values(records) for each in self.corrections)], centred, records)

    def joined(self, regressions: Sequence[Floats], centred: Floats, records: Sequence[Record]) -> Floats:
        """The log-odds from the values of the picture's regression, and of each correction's."""
        logits = calibrated([softened(regressions[0], self.knee), centred @ self.names], self.slopes)
        chances = sigmoid(logits) * (self.rivalry != 0)
        logits += self.rivalry * crowding(chances.sum(axis=1, keepdims=True) - chances, self.usual_tags)
        is_read = records and (self.corrections or self.unproven.any())
        mentions = self.mentions([record.text for record in records]) if is_read else np.zeros_like(logits)
        for correction, found in zip(self.corrections, regressions[1:], strict=True):
            has = [row for row, record in enumerate(records) if record[correction.part]]
            logits[has] = calibrated([logits[has], softened(found[has], self.knee), mentions[has]], correction.slopes)
        # A name must have shown that it can be seen, and a word is as likely as any of its narrower ones.
        at = np.flatnonzero(self.unproven)
        lowered = np.log(UNPROVEN) - np.logaddexp(np.log(1 - UNPROVEN), -logits[:, at])
        logits[:, at] = np.where(mentions[:, at] > 0.5, logits[:, at], lowered)
        broader, starts = np.unique(self.tree[:, 0], return_index=True)
        logits[:, broader] = np.maximum(logits[:, broader], np.maximum.reduceat(logits[:, self.tree[:, 1]], starts, 1))
        return logits

    def mentions(self, texts: Sequence[Collection[str]]) -> Floats:
        """(N, M) the share of each word's name that stands in the text."""
        places, shares = self._name_shares
        return np.asarray((indicators(texts, places, np.ones(len(places), np.float32)) @ shares).toarray())

    @cached_property
    def _name_shares(self) -> tuple[dict[str, int], Sparse]:
        places = {key: place for place, key in enumerate(sorted({key for keys in self.name_keys for key in keys}))}
        found = indicators(self.name_keys, places, np.ones(len(places), np.float32))
        return places, found.multiply(1 / np.maximum(found.sum(axis=1), 1)[:, None]).T.tocsr()

    def keeping(self, words: Indices, tree: Indices) -> Self:
        """Only these words, in this order, with their own tree."""
        cut = {n: getattr(self, n)[..., words] for n in ("looks", "is_tag", "names", "slopes", "rivalry", "unproven")}
        # `take` keeps the rows contiguous. Otherwise each sparse product would first copy them all.
        kept = [replace(c, weights=c.weights.take(words, 1), slopes=c.slopes[:, words]) for c in self.corrections]
        return replace(self, **cut, name_keys=[self.name_keys[word] for word in words], tree=tree, corrections=kept)

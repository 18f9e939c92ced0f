"""A fixed sample of the collection, on which a query is tried in memory before it goes to the engine."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce

import numpy as np

from psm_es.model.semantic import CONFIDENT
from psm_es.vectors import Codes, Floats, Indices, Mask, unit

LEAST_PROBABILITY = 0.02
"""Smaller probabilities are not kept."""
KEPT_PRODUCTS = 64


@dataclass(frozen=True)
class Landmarks:
    """N images, with each word's probability as their documents have it, the owner's words included."""

    codes: Codes
    """(N, D)."""
    rows: Indices
    words: Indices
    probabilities: Floats
    """The entries of a sparse (N, M) matrix, in order of their word."""

    @cached_property
    def vectors(self) -> Floats:
        return unit(self.codes)

    def products(self, vector: Floats) -> Floats:
        """(N,) with each image. The last few are kept: a query asks again for its own, and all ask for the centres."""
        return self._products(vector.astype(np.float32).tobytes())

    @cached_property
    def _products(self) -> Callable[[bytes], Floats]:
        vectors = self.vectors
        return lru_cache(KEPT_PRODUCTS)(lambda packed: vectors @ np.frombuffer(packed, np.float32))

    def having(self, column: int) -> tuple[Indices, Floats]:
        """The images in which a word is at all probable, and how probable."""
        entries = slice(*self.words.searchsorted(np.array([column, column + 1], self.words.dtype)))
        return self.rows[entries], self.probabilities[entries]

    def of_word(self, column: int) -> Floats:
        """(N,) one word's probabilities."""
        found, (rows, probabilities) = np.zeros(len(self.codes), np.float32), self.having(column)
        found[rows] = probabilities
        return found

    def of_images(self, chosen: Mask, words: int) -> Floats:
        """(n, M) the probabilities of the images that `chosen` (N,) picks."""
        entries, found = chosen[self.rows], np.zeros((int(chosen.sum()), words), np.float32)
        found[(chosen.cumsum() - 1)[self.rows[entries]], self.words[entries]] = self.probabilities[entries]
        return found

    def of_terms(self, terms: Iterable[Iterable[int]]) -> Floats:
        """(N,) the probability of having one word of each term."""
        shown = np.ones(len(self.codes), np.float32)
        for columns in terms:
            shown *= reduce(np.maximum, map(self.of_word, columns))
        return shown

    def common_words(self, least: int) -> set[int]:
        """Those that so many images confidently have."""
        return set(np.flatnonzero(self._word_counts >= least).tolist())

    @cached_property
    def _word_counts(self) -> Indices:
        return np.bincount(self.words[self.probabilities >= CONFIDENT])

    def lift(self, first: Iterable[int], second: Iterable[int]) -> float:
        """How many times as often as by chance an image has one of the `first` words and one of the `second`."""
        return lift(self.showing([first]), self.showing([second]))

    def showing(self, terms: Iterable[Iterable[int]]) -> Mask:
        """(N,) the images that confidently have one word of each term."""
        return self.of_terms(terms) >= CONFIDENT


def lift(first: Mask, second: Mask) -> float:
    """How many times as often as by chance both hold. With too few images to tell, it tends to one."""
    expected = np.count_nonzero(first) * np.count_nonzero(second) / max(len(first), 1)
    return float((np.count_nonzero(first & second) + 0.5) / (expected + 0.5))

"""Tagging text that nobody has tagged, from a list of each word's possible tags, by Baum and Welch's EM."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from psm_es.text.pos.spelling import fold
from psm_es.text.pos.tag_counts import UNIVERSAL_TAGS, Sentence
from psm_es.vectors import Floats, Indices

OPEN_TAGS = ("NOUN", "PROPN", "VERB", "ADJ", "ADV")
"""What a word may be that the list lacks."""
ITERATIONS = 8
"""More raise the likelihood and lower the accuracy, as rare tags take over common words."""


def tag_by_em(
    texts: Sequence[Sequence[str]], possible: Mapping[str, Collection[str]], iterations: int = ITERATIONS
) -> list[Sentence]:
    """Each word with its likeliest tag under the first-order model that EM finds."""
    numbers: dict[str, int] = {}
    by_length = defaultdict[int, list[Sequence[str]]](list)
    for text in texts:
        by_length[len(text)].append(text)
    batches = [
        np.array([[numbers.setdefault(fold(token), len(numbers)) for token in text] for text in group])
        for group in by_length.values()
    ]
    allowed = np.array([np.isin(UNIVERSAL_TAGS, list(possible.get(word) or _guess(word))) for word in numbers])
    *_, (posteriors, _) = iterate(batches, allowed.astype(float), iterations)
    return [
        list(zip(text, (UNIVERSAL_TAGS[tag] for tag in row.argmax(axis=1)), strict=True))
        for group, batch in zip(by_length.values(), posteriors, strict=True)
        for text, row in zip(group, batch, strict=True)
    ]


def iterate(batches: Sequence[Indices], allowed: Floats, iterations: int) -> Iterator[tuple[list[Floats], float]]:
    """Each step's posteriors and log-likelihood. A batch has sentences of one length, and `allowed` is (words, tags).

    It starts from the order of the unambiguous words, and favours the tags that few words have. The last state is the
    boundary.
    """
    size, seen = allowed.shape[1], np.bincount(np.concatenate([batch.ravel() for batch in batches]))
    sure = np.pad(allowed * (allowed.sum(axis=1, keepdims=True) == 1), ((0, 1), (0, 1)))
    sure[-1, -1] = 1
    rows = (sure[np.pad(batch, ((0, 0), (1, 1)), constant_values=-1)] for batch in batches)
    moves = sum((np.einsum("nti,ntj->ij", row[:, :-1], row[:, 1:]) for row in rows), np.ones((size + 1, size + 1)))
    shares = allowed / (allowed.sum(axis=0) + 1) ** 0.5
    uses = seen[:, None] * shares / shares.sum(axis=1, keepdims=True)
    for _ in range(iterations):
        transitions, emissions = moves / moves.sum(axis=1, keepdims=True), uses / (uses.sum(axis=0) + 1e-12)
        moves, uses, posteriors, likelihood = np.full_like(moves, 1e-9), 1e-9 * allowed, list[Floats](), 0.0
        for batch in batches:
            found, moved, log_p = _expect(emissions[batch], transitions)
            np.add.at(uses, batch, found)
            moves, posteriors, likelihood = moves + moved, [*posteriors, found], likelihood + log_p
        yield posteriors, likelihood


def _expect(emitted: Floats, transitions: Floats) -> tuple[Floats, Floats, float]:
    """Forward and backward, scaled at each word. `emitted` is (sentences, words, tags)."""
    emitted = np.pad(emitted, ((0, 0), (1, 1), (0, 1)))
    emitted[:, [0, -1], -1] = 1
    forward, backward, scales = emitted.copy(), np.ones_like(emitted), np.ones((*emitted.shape[:2], 1))
    for n in range(1, emitted.shape[1]):
        forward[:, n] *= forward[:, n - 1] @ transitions
        scales[:, n, 0] = forward[:, n].sum(axis=1)
        forward[:, n] /= scales[:, n]
    emitted /= scales
    for n in range(emitted.shape[1] - 1, 0, -1):
        backward[:, n - 1] = (emitted[:, n] * backward[:, n]) @ transitions.T
    moves = transitions * np.einsum("nti,ntj->ij", forward[:, :-1], (emitted * backward)[:, 1:])
    return (forward * backward)[:, 1:-1, :-1], moves, float(np.log(scales).sum())


def _guess(word: str) -> Sequence[str]:
    return OPEN_TAGS if any(map(str.isalpha, word)) else ["NUM" if any(map(str.isdigit, word)) else "PUNCT"]

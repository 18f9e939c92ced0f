"""Fit a tagger: count on training text, and choose the smoothing on held-out text."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import cache

from psm_es.text.pos.tag_counts import Sentence, Smoothing, TagCounts, count
from psm_es.text.tagger import Tagger

_STEPS = (0.25, 0.5, 2.0, 4.0)
_ROUNDS = 2


def accuracy(tag: Callable[[list[str]], Sequence[str]], sentences: Sequence[Sentence]) -> float:
    right = sum(
        guess == truth
        for sentence in sentences
        for guess, (_, truth) in zip(tag([token for token, _ in sentence]), sentence, strict=True)
    )
    return right / sum(map(len, sentences))


def fit(train: Sequence[Sentence], held_out: Sequence[Sentence], credit: str = "") -> tuple[TagCounts, float]:
    """Search one smoothing parameter at a time. Returns the counts and their accuracy on `held_out`."""
    counts = count(train, credit)

    @cache
    def score(smoothing: Smoothing) -> float:
        return accuracy(Tagger(replace(counts, smoothing=smoothing)).tag, held_out)

    best = Smoothing()
    for name in [field.name for field in fields(Smoothing)] * _ROUNDS:
        trials = [replace(best, **{name: getattr(best, name) * step}) for step in _STEPS]
        best = max([best, *trials], key=score)
    return replace(counts, smoothing=best), score(best)

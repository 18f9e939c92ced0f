"""Fit a tagger: count on training text, and choose the smoothing on held-out text."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields, replace
from functools import cache

from psm_es.text.pos.baum_welch import tag_by_em
from psm_es.text.pos.brill import learn_rules
from psm_es.text.pos.tag_counts import Sentence, Smoothing, TagCounts, count
from psm_es.text.pos.transformations import Rule, transformed
from psm_es.text.tagger import Tagger

_STEPS = (0.25, 0.5, 2.0, 4.0)
_ROUNDS = 2
_FOLDS = 5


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


def fit_rules(train: Sequence[Sentence], held_out: Sequence[Sentence], counts: TagCounts, most: int) -> list[Rule]:
    """The first so many that do best on `held_out`. They are learned from errors on text that was not counted."""
    folds = [train[n * len(train) // _FOLDS : (n + 1) * len(train) // _FOLDS] for n in range(_FOLDS)]
    guesses = []
    for fold in folds:
        rest = [sentence for other in folds if other is not fold for sentence in other] or train
        tagger = Tagger(replace(count(rest), smoothing=counts.smoothing))
        guesses += [tagger.tag([token for token, _ in sentence]) for sentence in fold]
    rules, tagger = learn_rules(train, guesses, most), Tagger(counts)
    tagged = {tokens: tagger.tag(tokens) for tokens in (tuple(token for token, _ in each) for each in held_out)}
    scores = []
    for rule in [None, *rules]:
        tagged = {tokens: transformed([rule] if rule else [], tokens, tags) for tokens, tags in tagged.items()}
        scores.append(accuracy(lambda tokens: tagged[tuple(tokens)], held_out))  # noqa: B023
    return rules[: scores.index(max(scores))]


def fit_untagged(texts: Sequence[Sequence[str]], possible: Mapping[str, Collection[str]], credit: str) -> TagCounts:
    """Counts what EM makes of the text. A listed word that the text lacks is counted once for each of its tags."""
    counts = count(tag_by_em(texts, possible), credit)
    used = {state.partition("/")[0] for state in counts.transitions[""].split()[::2]}
    listed = count([[(word, tag)] for word, tags in possible.items() for tag in sorted(used.intersection(tags))])
    return replace(counts, words=listed.words | counts.words)

"""Learning transformation rules from the hidden Markov model's errors (Brill, 1995)."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from psm_es.text.pos.spelling import fold
from psm_es.text.pos.tag_counts import UNIVERSAL_TAGS, Sentence
from psm_es.text.pos.transformations import Condition, Rule
from psm_es.vectors import Indices

Slot = tuple[str, int]
"""A condition's kind and offset."""

_TAGS, _WORDS = ([(kind, offset) for offset in (-2, -1, 1, 2)] for kind in ("tag", "word"))
_OWN, _SUFFIX = ("word", 0), ("suffix", 0)
TEMPLATES: list[tuple[Slot, ...]] = [
    *((slot,) for slot in [*_TAGS, *_WORDS]),
    *pairwise(_TAGS),
    *((_OWN, slot) for slot in [*_TAGS, *_WORDS[1:3]]),
    *((_SUFFIX, slot) for slot in _TAGS[1:3]),
    (_WORDS[1], _TAGS[2]),
    (_TAGS[1], _WORDS[2]),
]
SUFFIX = 3
LEAST_GAIN = 8
"""A rule must mend this many more tags than it spoils."""
_GAP = [("", "")] * 2


def learn_rules(sentences: Sequence[Sentence], guesses: Sequence[Sequence[str]], most: int) -> list[Rule]:
    """Greedily. `guesses` must come from a tagger that has not seen these sentences."""
    tag_names = ["", *UNIVERSAL_TAGS]
    pairs = [pair for sentence in sentences for pair in [*sentence, *_GAP]]
    truth = np.array([tag_names.index(tag) for _, tag in pairs])
    tags = np.array([tag_names.index(tag) for guess in guesses for tag in [*guess, "", ""]])
    names, values = {"tag": tag_names}, {"tag": tags}
    for kind, start in (("word", 0), ("suffix", -SUFFIX)):
        distinct, values[kind] = np.unique([fold(token)[start:][:50] for token, _ in pairs], return_inverse=True)
        names[kind] = distinct.tolist()

    rules: list[Rule] = []
    while len(rules) < most and (tags != truth).any():
        found = ((*_best(template, values, truth), template) for template in TEMPLATES)
        gain, example, places, template = max(found, key=lambda each: each[0])
        if gain < LEAST_GAIN:
            break
        conditions = tuple(Condition(kind, at, names[kind][values[kind][example + at]]) for kind, at in template)
        rules.append(Rule(tag_names[tags[example]], tag_names[truth[example]], conditions))
        tags[places] = truth[example]
    return rules


def _best(template: Sequence[Slot], values: dict[str, Indices], truth: Indices) -> tuple[int, int, Indices]:
    """The gain of the template's best rule, a place that it mends, and all that it changes. Zero stands for a gap."""
    tags = values["tag"]
    contexts, is_inside = tags, tags > 0
    for kind, offset in template:
        column = np.roll(values[kind], -offset)
        contexts, is_inside = contexts * (column.max() + 1) + column, is_inside & (column > 0)
    wrong = np.flatnonzero(is_inside & (tags != truth))
    if not len(wrong):
        return 0, 0, wrong
    changes = contexts[wrong] * (len(UNIVERSAL_TAGS) + 1) + truth[wrong]
    _, firsts, mended = np.unique(changes, return_index=True, return_counts=True)
    right, examples = np.sort(contexts[tags == truth]), wrong[firsts]
    gains = mended - (right.searchsorted(contexts[examples], "right") - right.searchsorted(contexts[examples]))
    example = int(examples[gains.argmax()])
    return int(gains.max()), example, np.flatnonzero(contexts == contexts[example])

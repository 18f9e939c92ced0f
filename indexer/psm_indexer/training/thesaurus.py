"""The tree of broader and narrower terms, from the owner's vocabulary files and hierarchical keywords."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from psm_indexer.training.sample import Picture

MOST_BROADER = 64
"""Of one term, at all levels together."""


def ancestors(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """From pairs of a key and a broader one: all that each lies under, the nearest first. There may be circles."""
    parents = defaultdict[str, dict[str, None]](dict)
    for narrower, broader in sorted(pairs):
        parents[narrower][broader] = None
    found = {}
    for word in parents:
        reached = [word]
        for each in reached:
            new = [parent for parent in parents.get(each, ()) if parent not in reached]
            reached += new[: MOST_BROADER + 1 - len(reached)]
        found[word] = reached[1:]
    return {word: above for word, above in found.items() if above}


def with_broader(picture: Picture, broader: Mapping[str, list[str]]) -> Picture:
    """A picture of a horse is one of an animal."""
    implied: dict[str, float] = {}
    for word, weight in picture.terms.items():
        for each in broader.get(word, ()):
            implied[each] = max(weight, implied.get(each, 0), picture.terms.get(each, 0))
    confirmed = {each for word in picture.confirmed for each in broader.get(word, ()) if each not in picture.terms}
    return replace(picture, terms=picture.terms | implied, confirmed=picture.confirmed | confirmed)

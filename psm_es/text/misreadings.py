"""The keys by which text in a picture is found although it was misread.

An error in reading seldom makes another word. So only what no dictionary has gets these keys, and `horse` does not find
a sign that says HOUSE.
"""

from collections.abc import Iterable
from itertools import pairwise

from psm_es.text.matching import sequence
from psm_es.text.words import is_ordinary, is_unspaced

SHORTEST = 4
LONGEST = 30


def misread_keys(lines: Iterable[str], language: str) -> set[str]:
    """For a wrong, lost or added letter, for words that were run together, and for a word that fell apart."""
    keys = set[str]()
    for terms in (sequence(line, language) for line in lines):
        odd = {term for term in terms if term.isalpha() and not (is_unspaced(term) or is_ordinary(term, language))}
        for term in (term for term in odd if SHORTEST <= len(term) <= LONGEST):
            keys |= _one_letter_off(term)
            keys.update(part for length in range(SHORTEST, len(term) - 1) for part in (term[:length], term[-length:]))
        broken = (pair for pair in pairwise(terms) if not odd.isdisjoint(pair) or min(map(len, pair)) < SHORTEST - 1)
        keys.update(word for pair in broken if len(word := "".join(pair)) >= SHORTEST)
    return keys


def sought_keys(word: str) -> set[str]:
    """A typed word may have been misread as any text that has one of these."""
    return {word, *(_one_letter_off(word) if SHORTEST < len(word) <= LONGEST and word.isalpha() else ())}


def _one_letter_off(word: str) -> set[str]:
    return {f"~{word[:place]}{word[place + 1 :]}" for place in range(len(word) + 1)}

"""Typing errors: the collection's word that is nearest to what was typed."""

from rapidfuzz import process
from rapidfuzz.distance import OSA

from psm_es.store.generation import Generation
from psm_es.text.matching import unaccented

SHORTEST = 4
TWO_ERRORS_FROM = 9
"""In letters. A shorter word may have one error: a letter added, dropped, changed or swapped with the next."""
SHORTEST_HALF = 3


def correction(token: str, generation: Generation) -> str:
    """The commonest of the nearest words, or two known words that were run together. Empty if there is neither."""
    typed, known = unaccented(token), generation.spelled_words
    if len(typed) < SHORTEST or not typed.isalpha():
        return ""
    most = 2 if len(typed) >= TWO_ERRORS_FROM else 1
    near = process.extract(typed, list(known), scorer=OSA.distance, score_cutoff=most, limit=None)
    if near:
        return known[min(near, key=lambda found: (found[1], found[2]))[0]]
    halves = ((typed[:n], typed[n:]) for n in range(SHORTEST_HALF, len(typed) - SHORTEST_HALF + 1))
    tags = {generation.lexicon.labels[column] for column in generation.lexicon.tag_words}
    return next((f"{known[a]} {known[b]}" for a, b in halves if known.get(a) in tags and known.get(b) in tags), "")

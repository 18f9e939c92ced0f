"""Annotation words from running text: nouns, noun phrases, adjectives and action verbs."""

from itertools import pairwise

import regex

from psm_es.text.tagger import load_tagger
from psm_es.text.words import function_words, key, singular, tokens, verb_root

MAX_TEXT = 20_000
"""Characters of one caption that give words."""

PIECE = regex.compile(r"['’]s\b|\w+(?:-\w+)*|[^\w\s]")
_NOUNS = {"NOUN", "PROPN"}
_WEIGHTS = {"NOUN": 1.0, "PROPN": 1.0, "ADJ": 0.9, "VERB": 0.8}
_PHRASE_WEIGHT = 0.9
_LIGHT_VERBS = {"be", "have", "do", "get", "go", "make", "take", "seem", "appear", "use", "show", "see", "let", "try"}


def words_from(text: str, language: str) -> dict[str, float]:
    """Each word's key with a weight in (0, 1]. Without a tagger, every word but the function words counts."""
    text = text[:MAX_TEXT]
    ignored = function_words(language)
    tagger = load_tagger(language)
    if tagger is None:
        return {singular(token, language): 1.0 for token in tokens(text) if token not in ignored and _is_word(token)}

    pieces = PIECE.findall(text)
    parts = [
        (key(piece, language), part if _is_word(piece) and piece.lower() not in ignored else "")
        for piece, part in zip(pieces, tagger.tag(pieces), strict=True)
    ]
    found: dict[str, float] = {}
    for word, part in parts:
        if part == "VERB":
            word = verb_root(word, language)
        if part in _WEIGHTS and not (part == "VERB" and word in _LIGHT_VERBS):
            found[word] = max(found.get(word, 0), _WEIGHTS[part])
    for (first, first_part), (second, second_part) in pairwise(parts):
        if second_part in _NOUNS and (first_part in _NOUNS or first_part == "ADJ"):
            found[f"{first} {second}"] = _PHRASE_WEIGHT
    return found


def _is_word(token: str) -> bool:
    return any(character.isalpha() for character in token) and (len(token) > 1 or not token.isascii())

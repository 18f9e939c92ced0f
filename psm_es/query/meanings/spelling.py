"""Typing errors: the collection's word that is nearest to what was typed."""

from collections.abc import Sequence
from dataclasses import replace

from rapidfuzz import process
from rapidfuzz.distance import OSA

from psm_es.query.context import Context
from psm_es.query.meanings.candidate import TERMS, Candidate, Kind
from psm_es.query.picture_text import exactly
from psm_es.query.syntax import Part
from psm_es.query.tokens import Token, Tokens, tokens_of
from psm_es.store.vocabulary import Vocabulary
from psm_es.text.matching import unaccented

SHORTEST = 4
TWO_ERRORS_FROM = 9
"""In letters. A shorter word may have one error: a letter added, dropped, changed or swapped with the next."""
SHORTEST_HALF = 3


def corrections(tokens: Tokens, candidates: Sequence[Candidate], context: Context) -> dict[str, str]:
    """For the words that neither the collection nor a dictionary has. If only some can be mended, it is a language."""
    meant = (each for each in candidates if each.kind in TERMS or each.kind is Kind.FUNCTION_WORD)
    known = {place for each in meant for place in range(each.start, each.end)}
    unknown = (token for place, token in enumerate(tokens) if place not in known and _may_be_misspelt(token))
    found = {t.text: correction(t.text, context.vocabulary) for t in unknown if not t.is_ordinary(context.language)}
    if context.pointer.texts.documents and any(found.values()):
        counts = context.count([exactly(Token(text), context) for text in found])
        found = {
            text: to for (text, to), is_in_a_picture in zip(found.items(), counts, strict=True) if not is_in_a_picture
        }
    return {} if context.reads_text and not all(found.values()) else {text: to for text, to in found.items() if to}


def corrected(tokens: Tokens, mended: dict[str, str]) -> list[Token]:
    found = []
    for token in tokens:
        if token.text in mended and _may_be_misspelt(token):
            *first, last = tokens_of(Part(mended[token.text], weight=token.weight))
            found += [*first, replace(last, after=token.after)]
        else:
            found.append(token)
    return found


def _may_be_misspelt(token: Token) -> bool:
    return not (token.quoted or token.is_prefix or token.is_private or token.has_digit)


def correction(token: str, vocabulary: Vocabulary) -> str:
    """The commonest of the nearest words, or two known words that were run together. Empty if there is neither."""
    typed, known = unaccented(token), vocabulary.spelled_words
    if len(typed) < SHORTEST or not typed.isalpha():
        return ""
    most = 2 if len(typed) >= TWO_ERRORS_FROM else 1
    near = process.extract(typed, list(known), scorer=OSA.distance, score_cutoff=most, limit=None)
    if near:
        return known[min(near, key=lambda found: (found[1], found[2]))[0]]
    halves = ((typed[:n], typed[n:]) for n in range(SHORTEST_HALF, len(typed) - SHORTEST_HALF + 1))
    tags = {vocabulary.lexicon.labels[column] for column in vocabulary.lexicon.tag_words}
    return next((f"{known[a]} {known[b]}" for a, b in halves if known.get(a) in tags and known.get(b) in tags), "")

"""Typing errors: the collection's word that is nearest to what was typed."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from psm_es.engine.dialect import Json
from psm_es.query.context import Context
from psm_es.query.meanings.candidate import TERMS, Candidate, Kind
from psm_es.query.picture_text import exactly
from psm_es.query.stated import MOST_TOGETHER, in_text, with_all
from psm_es.query.syntax import Part
from psm_es.query.tokens import Token, Tokens, tokens_of
from psm_es.text.matching import unaccented
from psm_es.text.words import singular

SHORTEST = 4
TWO_ERRORS_FROM = 9
"""In letters. A shorter word may have one error: a letter added, dropped, changed or swapped with the next."""
SHORTEST_HALF = 3
MOST_NEAR = 6


class Mended(NamedTuple):
    words: dict[str, str]
    """What was typed, with what was meant."""
    is_borne_out: bool = False
    """Whether some document has each of them beside the rest of the query."""


def corrections(tokens: Tokens, candidates: Sequence[Candidate], context: Context) -> Mended:
    """For the words that neither the collection nor a dictionary has. If only some can be mended, it is a language."""
    meant = (each for each in candidates if each.kind in TERMS or each.kind is Kind.FUNCTION_WORD)
    known = {place for each in meant for place in range(each.start, each.end)}
    unknown = (token for place, token in enumerate(tokens) if place not in known and _may_be_misspelt(token))
    near = {t.text: nearest(t.text, context) for t in unknown if not t.is_ordinary(context.language)}
    if context.pointer.texts.documents and any(near.values()):
        counts = context.count([exactly(Token(text), context) for text in near])
        near = {text: near[text] for text, is_in_a_picture in zip(near, counts, strict=True) if not is_in_a_picture}
    if context.reads_text and not all(near.values()):
        return Mended({})
    # The word that the owner wrote with the others comes first, or else the commonest.
    pairs = [(text, word) for text, words in near.items() for word in words]
    together = {pair: clause for pair in pairs if (clause := _with_the_rest(*pair, tokens, near, context))}
    support = dict(zip(together, context.count(list(together.values())), strict=True))
    best = {text: max(words, key=lambda word: support.get((text, word), 0)) for text, words in near.items() if words}
    return Mended(best, all(support.get(pair) for pair in best.items()))


def _with_the_rest(text: str, word: str, tokens: Tokens, unknown: Container[str], context: Context) -> Json | None:
    """The documents whose text has the word and a few others of the query, or it and its small words in order."""
    meant = [Token(word) if t.text == text else t for t in tokens if t.text == text or t.text not in unknown]
    return with_all(meant, context) or (in_text(meant, context) if 1 < len(meant) <= MOST_TOGETHER else None)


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


def nearest(token: str, context: Context) -> list[str]:
    """The nearest words, the commonest first, or else two known words that were run together."""
    typed, known = unaccented(token), context.vocabulary.spelled_words
    if len(typed) < SHORTEST or not typed.isalpha():
        return []
    most = 2 if len(typed) >= TWO_ERRORS_FROM else 1
    for form in dict.fromkeys([typed, singular(typed, context.language)]):
        if near := process.extract(form, list(known), scorer=OSA.distance, score_cutoff=most, limit=MOST_NEAR):
            return [known[word] for word, _, _ in near]
    halves = ((typed[:n], typed[n:]) for n in range(SHORTEST_HALF, len(typed) - SHORTEST_HALF + 1))
    tags = {context.lexicon.labels[column] for column in context.lexicon.tag_words}
    return [f"{known[a]} {known[b]}" for a, b in halves if known.get(a) in tags and known.get(b) in tags][:1]

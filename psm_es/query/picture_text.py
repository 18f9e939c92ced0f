"""The text as typed, matched against the text that stands in pictures."""

import math
from collections.abc import Sequence

from psm_es.document.fields import MISREAD, OCR, OCR_LENGTH
from psm_es.engine.dialect import NOTHING, Json, at_least
from psm_es.query.clauses import all_of, any_of, best_of, boolean, constant, phrase
from psm_es.query.context import Context
from psm_es.query.stated import in_text
from psm_es.query.terms import Term
from psm_es.query.text_match import MAX_TOKENS, TextMatch
from psm_es.query.tokens import Token, Tokens, function_words_in, key_of, text_of
from psm_es.text.matching import sequence
from psm_es.text.misreadings import sought_keys

BRIEF = 60
"""In words. A longer text, such as a report's, has many words that it is not about."""


def in_picture(token: Token, context: Context) -> Json:
    """A filter for the documents in whose pictures it stands, perhaps misread."""
    return any_of([exactly(token, context), *_misread(token, context)])


def exactly(token: Token, context: Context) -> Json:
    terms = sequence(token.typed, context.language)
    if terms and token.is_prefix:
        return {"match_phrase_prefix": {OCR: " ".join(terms)}}
    return phrase(OCR, terms) if terms else NOTHING


def telling(tokens: Tokens, context: Context) -> list[Token]:
    """Without function words, and without those that are on most pictures, as a watermark is."""
    small, watermarks = function_words_in(tokens, context.language), set(context.pointer.texts.watermarks)
    kept = (token for place, token in enumerate(tokens[:MAX_TOKENS]) if place not in small)
    return [token for token in kept if not watermarks.issuperset(sequence(token.typed, context.language))]


def picture_match(tokens: Tokens, terms: Sequence[Term], level: float, context: Context) -> TextMatch | None:
    """A hit has one of the words in a picture, and nearly all there, in the owner's text or as words of the model.

    It scores up to `level` above the line: a third each for having all exactly, for their order, and for a brief text.
    """
    if not (words := telling(tokens, context)):
        return None
    misread, third = context.weights.read, level / 3
    gain, lengths = third / (1 - misread), [math.sqrt(len(token.typed)) * token.weight for token in words]
    clauses = []
    for token, length in zip(words, lengths, strict=True):
        points, keys = gain * length / max(sum(lengths), 1e-9), set(key_of([token], context.language).split())
        shown = (term.plainly_in(context) for term in terms if keys <= set(term.key.split()))
        elsewhere = [in_text([token], context), *shown] if words[1:] else []
        loosely = [constant(clause, points * misread) for clause in _misread(token, context)]
        clauses.append(best_of([constant(any_of([exactly(token, context), *elsewhere]), points), *loosely]))
    line = gain * misread * (1 - 1e-3)
    bonuses = [exactly(Token(text_of(tokens[:MAX_TOKENS])), context), {"range": {OCR_LENGTH: {"lte": BRIEF}}}]
    query = boolean(
        must=[at_least(boolean(should=clauses), line)],
        should=[constant(each, third) for each in bonuses],
        filter=[any_of([in_picture(token, context) for token in words])],
    )
    return TextMatch(query, line, gain + 2 * third)


def written_by_owner(tokens: Tokens, context: Context) -> Json:
    return all_of([in_text([token], context) for token in telling(tokens, context)])


def _misread(token: Token, context: Context) -> list[Json]:
    word = "".join(sequence(token.typed, context.language))
    return [{"terms": {MISREAD: sorted(sought_keys(word))}}] if word and not (token.quoted or token.is_prefix) else []

"""Filters for the documents whose owner wrote something."""

from psm_es.document.fields import FOUND, TEXT, TITLE, WRITTEN
from psm_es.engine.dialect import NOTHING, Json
from psm_es.query.clauses import all_of, any_of, none_of, phrase
from psm_es.query.tokens import Tokens, text_of
from psm_es.text.matching import START, joined, sequence, spellings, unaccented

_WITHOUT_POSITIONS = none_of([{"term": {WRITTEN: START}}])


def in_text(span: Tokens, language: str) -> Json:
    """Anywhere in its text, columns or file names. Several words, or a code's pieces, must stand in order."""
    words = [word for token in span for word in token.words]
    if not words:
        return NOTHING
    if span[0].is_prefix:
        return starting_with(span)
    if len(words) == 1 and not span[0].has_digit:
        return _keys({*spellings(words[0], language), *span[0].compounds})
    # Documents keep their words in order from the first run that upgrades them.
    unordered = all_of([*(_keys(spellings(word, language)) for word in words), _WITHOUT_POSITIONS])
    ways = [phrase(WRITTEN, sequence(text_of(span), language)), unordered]
    # Joined, `1.5m` would be `15m`.
    return any_of([*ways, _keys({joined(words, language)})] if words[0][0].isalpha() else ways)


def in_title(span: Tokens, language: str) -> Json:
    terms = sequence(text_of(span), language)
    if terms and span[-1].is_prefix:
        return {"match_phrase_prefix": {TITLE: " ".join(terms)}} if terms[1:] else {"prefix": {TITLE: terms[0]}}
    return phrase(TITLE, terms) if terms else NOTHING


def starting_with(span: Tokens) -> Json:
    start = unaccented("".join(word for token in span for word in token.words))
    return any_of([{"prefix": {path: start}} for path in (TEXT, FOUND)])


def _keys(keys: set[str]) -> Json:
    return any_of([{"terms": {path: sorted(keys)}} for path in (TEXT, FOUND)])

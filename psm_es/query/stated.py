"""Filters for the documents whose owner wrote something. For a viewer they read no field that is not shown."""

from psm_es.document.fields import COLUMNS, FILED, FOUND, SAID, TAGS, TEXT, TITLE, WRITTEN
from psm_es.engine.dialect import NOTHING, Json
from psm_es.query.clauses import all_of, any_of, boolean, none_of, phrase
from psm_es.query.context import Context
from psm_es.query.tokens import Tokens, function_words_in, text_of
from psm_es.text.matching import START, column_mark, joined, needed_keys, sequence, spellings, unaccented
from psm_es.text.rules import keeps_columns_apart

MOST_TOGETHER = 5
"""More words than this are found by their share."""
_WITHOUT_POSITIONS = none_of([{"term": {WRITTEN: START}}])


def in_text(span: Tokens, context: Context) -> Json:
    """Anywhere in its text, columns or file names. Several words, or a code's pieces, must stand in order."""
    words, language = [word for token in span for word in token.words], context.language
    if not words:
        return NOTHING
    if span[0].is_prefix:
        return starting_with(span, context)
    if len(words) == 1 and not span[0].has_digit:
        return _keys({*spellings(words[0], language), *span[0].compounds}, context)
    terms = sequence(text_of(span), language)
    ways = [in_order(terms, context), *(phrase(COLUMNS, [mark + term for term in terms]) for mark in _marks(context))]
    # Documents keep their words in order from the first run that upgrades them.
    if not keeps_columns_apart(context.pointer.edition):
        ways.append(all_of([*(_keys(spellings(word, language), context) for word in words), _WITHOUT_POSITIONS]))
    # Joined, `1.5m` would be `15m`.
    return any_of([*ways, _keys({joined(words, language)}, context)] if words[0][0].isalpha() else ways)


def with_all(tokens: Tokens, context: Context) -> Json | None:
    """The documents that have each of a few words, apart from function words, anywhere in their text."""
    small = function_words_in(tokens, context.language)
    words = [token for place, token in enumerate(tokens) if token.words and place not in small]
    return all_of([in_text([token], context) for token in words]) if 1 < len(words) <= MOST_TOGETHER else None


def tagged(key: str, context: Context) -> Json:
    """With this tag, or a narrower one."""
    narrower = context.lexicon.narrower.get(key)
    return {"terms": {TAGS: [key, *narrower]}} if narrower else {"term": {TAGS: key}}


def in_order(terms: list[str], context: Context) -> Json:
    return phrase(WRITTEN if context.shown is None else SAID, terms)


def in_title(span: Tokens, language: str) -> Json:
    terms = sequence(text_of(span), language)
    if terms and span[-1].is_prefix:
        return {"match_phrase_prefix": {TITLE: " ".join(terms)}} if terms[1:] else {"prefix": {TITLE: terms[0]}}
    return phrase(TITLE, terms) if terms else NOTHING


def starting_with(span: Tokens, context: Context) -> Json:
    start = unaccented("".join(word for token in span for word in token.words))
    marked = ({"prefix": {COLUMNS: mark + start}} for mark in _marks(context))
    return any_of([*({"prefix": {path: start}} for path in _key_paths(context)), *marked])


def in_columns(word: int, context: Context) -> list[Json]:
    """The documents with a word of the model in a column, if there may be any. Its stored score leaves those out.

    A document with tags has had its say on every tag, so `Red Tape` as its brand does not make it red.
    """
    places = [(FILED, "")] if context.shown is None else [(COLUMNS, mark) for mark in _marks(context)]
    ways = [
        all_of([{"term": {path: mark + each}} for each in needed_keys(unaccented(key).split())])
        for key in context.lexicon.telling_keys_of.get(word, ())
        for path, mark in places
    ]
    if ways and word in context.lexicon.tags:
        return [boolean(filter=[any_of(ways)], must_not=[{"exists": {"field": TAGS}}])]
    return ways and [any_of(ways)]


def _keys(keys: set[str], context: Context) -> Json:
    marked = [mark + key for mark in _marks(context) for key in sorted(keys)]
    ways = [{"terms": {path: sorted(keys)}} for path in _key_paths(context)]
    return any_of([*ways, {"terms": {COLUMNS: marked}}] if marked else ways)


def _key_paths(context: Context) -> list[str]:
    if context.shown is None:
        return [TEXT, FOUND, FILED]
    return [TEXT, FOUND] if keeps_columns_apart(context.pointer.edition) else [TEXT]


def _marks(context: Context) -> list[str]:
    """Of the columns that a viewer may search."""
    return [column_mark(name) for name in sorted(context.shown or ())]

"""The model's words, under any spelling."""

from collections.abc import Iterator

from psm_es.query.context import Context
from psm_es.query.meanings.candidate import Candidate, Kind
from psm_es.query.stated import tagged
from psm_es.query.tokens import Tokens, function_words_in, is_whole, key_of, spans
from psm_es.store.lexicon import Lexicon
from psm_es.text.matching import joined, unaccented

LONGEST = 24
"""In tokens, which in scripts without spaces are characters."""


def words(tokens: Tokens, context: Context) -> Iterator[Candidate]:
    lexicon, small = context.lexicon, function_words_in(tokens, context.language)
    for start, end in spans(tokens, min(lexicon.longest, LONGEST)):
        span = tokens[start:end]
        # A broader term that is not predicted still finds its narrower tags.
        if (
            lexicon.narrower
            and (key := key_of(span, context.language)) in lexicon.narrower
            and key not in lexicon.columns
        ):
            yield Candidate(start, end, Kind.LABEL, clause=tagged(key, context))
        if any(token.is_private or token.is_prefix for token in span) or not is_whole(tokens, start, end):
            continue
        # `in door` and `a board` are not one word, but `t shirt` is.
        column = _column(span, lexicon, context.language, may_join=small.isdisjoint(range(start, end)))
        if column is None or (any(token.ends_phrase for token in span[:-1]) and "," not in lexicon.labels[column]):
            continue
        if column in lexicon.tags:
            yield Candidate(start, end, Kind.LABEL, {column: 1.0}, read=lexicon.labels[column])
        elif not small.issuperset(range(start, end)):
            yield Candidate(start, end, Kind.WORD, {column: 1.0}, read=lexicon.labels[column])


def _column(span: Tokens, lexicon: Lexicon, language: str, may_join: bool) -> int | None:
    """A tag comes before a word of running text, and then the exact spelling before a looser one."""
    key = key_of(span, language)
    found = [lexicon.columns.get(key)]
    if may_join and not any(word.isdecimal() for token in span for word in token.words):
        forms = joined([word for token in span for word in token.words], language), unaccented(key).replace(" ", "")
        found += map(lexicon.by_loose_key.get, forms)
    return min((column for column in found if column is not None), key=lambda c: c not in lexicon.tags, default=None)

"""Tokens as part of a description for the encoder, or as nothing."""

from collections.abc import Iterator

from psm_es.query.context import Context
from psm_es.query.meanings.candidate import Candidate, Kind
from psm_es.query.tokens import Tokens, function_words_in
from psm_es.text.restricted import is_code


def description(tokens: Tokens, context: Context) -> Iterator[Candidate]:
    """Every token gets a candidate, so that there is always a reading."""
    small = function_words_in(tokens, context.language)
    for place, token in enumerate(tokens):
        if token.operator:
            continue
        if place in small:
            yield Candidate(place, place + 1, Kind.FUNCTION_WORD)
            continue
        yield Candidate(place, place + 1, Kind.ASIDE)
        if not (token.is_private or token.is_prefix or (token.has_digit and is_code(token.text))):
            yield Candidate(place, place + 1, Kind.DESCRIBED)

"""The owner's text: words, phrases, codes and their starts."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile

from psm_es.query.context import Context
from psm_es.query.meanings.candidate import Candidate, Kind
from psm_es.query.stated import in_text, starting_with
from psm_es.query.tokens import Token, Tokens, function_words_in, is_whole, spans
from psm_es.text.languages import negations
from psm_es.text.matching import unaccented
from psm_es.text.words import is_ordinary, key

LONGEST_PHRASE = 3
SHORT_QUERY = 8
"""In tokens. In a longer query no phrase is looked up but the whole of it."""
SHORTEST_START = 5
SHORTEST_HEAD = 4
MOST_COMPOUNDS = 50


def written(tokens: Tokens, context: Context) -> Iterator[Candidate]:
    language, small, whole = context.language, function_words_in(tokens, context.language), (0, len(tokens))
    longest = LONGEST_PHRASE if len(tokens) <= SHORT_QUERY else 1
    for start, end in spans(tokens, len(tokens)):
        span = tokens[start:end]
        if (len(span) > longest and (start, end) != whole) or small.issuperset(range(start, end)):
            continue
        if (
            len(span) > 1
            and (start, end) != whole
            and not _may_be_a_phrase(span, start in small, end - 1 in small, language)
        ):
            continue
        # Text has a small number by chance.
        if not is_whole(tokens, start, end) or (len(span) == 1 and is_count(span[0])):
            continue
        clause = in_text(span, context)
        # What was asked for in so many words stays a term, though nothing has it.
        is_asked = span[0].is_prefix or (span[0].quoted and (bool(span[0].words[1:]) or not context.reads_text))
        kind = Kind.NAME if is_asked or _is_name(span, context) else Kind.WRITTEN
        yield Candidate(start, end, kind, clause=clause, is_text=True, needs=None if is_asked else clause)
        if len(span) > 1 and not any(token.is_private for token in span):
            yield Candidate(start, end, Kind.DESCRIBED, needs=clause)
        elif span[0].has_digit and span[0].is_plain and len("".join(span[0].words)) >= SHORTEST_START:
            begun = starting_with(span, context)
            yield Candidate(start, end, Kind.WRITTEN, clause=begun, needs=begun, read=f"{span[0].text}*")


def is_count(token: Token) -> bool:
    return token.is_plain and token.text.isdecimal() and len(token.text) <= 2


def with_compounds(token: Token, context: Context) -> Token:
    """`Jacke` also finds `Lederjacke`. English words are left alone, since `ring` does not mean `spring`."""
    word, lexicon = unaccented(key(token.typed, context.language)), context.lexicon
    is_english = context.language == "en"
    if not (token.is_plain and word.isalpha()) or len(word) < SHORTEST_HEAD:
        return token
    if is_english and lexicon.columns.get(word) in lexicon.tags:
        return token
    known, ending = context.vocabulary.reversed_words, word[::-1]
    alike = takewhile(lambda each: each.startswith(ending), islice(known, bisect_left(known, ending), None))
    longer = [each[::-1] for each in alike if len(each) >= len(word) + SHORTEST_HEAD - 1][:MOST_COMPOUNDS]
    if not longer or (is_english and is_ordinary(token.text, "en")):
        return token
    return replace(token, compounds=tuple(longer))


def _may_be_a_phrase(span: Tokens, starts_small: bool, ends_small: bool, language: str) -> bool:
    """A function word at its edge must be one that could be mistaken: `No News`, `vitamin A`, but not `by Turner`."""
    return (not starts_small or span[0].text in negations(language)) and (not ends_small or span[-1].typed.isupper())


def _is_name(span: Tokens, context: Context) -> bool:
    """Whether it is something that the encoder cannot be expected to know: a name, a code or a size."""
    language, columns = context.language, context.lexicon.columns
    if len(span) > 1 and any(token.has_digit or key(token.typed, language) in columns for token in span):
        return False
    return all(token.is_private or not token.is_ordinary(language) for token in span)

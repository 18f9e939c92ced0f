"""The titles that a query may mean without being them: it has one word wrong, or says more around one."""

from itertools import chain, combinations
from typing import NamedTuple

from psm_es.document.fields import FOUND, TITLE
from psm_es.engine.dialect import Json
from psm_es.query.clauses import boolean
from psm_es.query.context import Context
from psm_es.query.stated import in_title
from psm_es.query.tokens import Tokens
from psm_es.text.matching import END, START, sequence, title_key

MISREMEMBERED = range(4, 9)
"""In words. With fewer, one word is too much of a title; with more, it is found without it."""
MOST_AROUND = 4
"""Words beside a title, which has two or more."""
LONGEST = 12


class NearTitle(NamedTuple):
    clause: Json
    places: list[int]
    """Of the tokens that it has."""
    rivals: int = 1
    """The more titles differ in the same word, the less they say: `portrait of a dog` is no `Portrait of a Man`."""


def titles_to_count(tokens: Tokens, language: str) -> list[Json]:
    """What `near_titles` will want to know."""
    within = _within(tokens, language)
    return [*_one_word_off(tokens, language), *([_any_title(within)] if within else [])]


def near_titles(tokens: Tokens, context: Context, with_words_around: bool) -> list[NearTitle]:
    """As far as the engine has counted some. It is not asked where known words say everything."""
    within, places = _within(tokens, context.language) if with_words_around else [], range(len(tokens))
    found = [
        NearTitle(clause, [place for place in places if place != wrong], count)
        for wrong, clause in enumerate(_one_word_off(tokens, context.language))
        if (count := context.counted(clause))
    ]
    if within and context.counted(_any_title(within)):
        found += (NearTitle({"term": {FOUND: key}}, span) for key, span in within)
    return found


def _terms(tokens: Tokens, language: str) -> list[list[str]]:
    """Each token's. None of a query that says exactly what it wants."""
    is_exact = any(token.operator or token.quoted or token.is_prefix for token in tokens)
    return [] if is_exact or not 2 < len(tokens) <= LONGEST else [sequence(token.typed, language) for token in tokens]


def _within(tokens: Tokens, language: str) -> list[tuple[str, list[int]]]:
    terms = _terms(tokens, language)
    return [
        (title_key(chain(*terms[start:end])), list(range(start, end)))
        for start, end in combinations(range(len(terms) + 1), 2)
        if max(len(terms) - MOST_AROUND, 2) <= end - start < len(terms)
    ]


def _any_title(within: list[tuple[str, list[int]]]) -> Json:
    return {"terms": {FOUND: [key for key, _ in within]}}


def _one_word_off(tokens: Tokens, language: str) -> list[Json]:
    """For each word: the titles that are the same but for that one, which they lack or have another for."""
    if len(tokens) not in MISREMEMBERED or not (terms := _terms(tokens, language)):
        return []
    others = (" ".join([START, *chain(*terms[:place], *terms[place + 1 :]), END]) for place in range(len(terms)))
    same = in_title(tokens, language)
    return [boolean(filter=[{"match_phrase": {TITLE: {"query": each, "slop": 1}}}], must_not=[same]) for each in others]

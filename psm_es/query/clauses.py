"""Small pieces of DSL, and the filters for what an owner has stated."""

import regex

from psm_es.document.fields import FOUND, TAGS, TEXT
from psm_es.engine.dialect import NOTHING, Json
from psm_es.query.filters import has_value
from psm_es.query.terms import Term
from psm_es.store.pointer import Pointer
from psm_es.text.matching import joined, pairs, spellings

_YEAR = regex.compile(r"[12]\d{3}")


def any_of(queries: list[Json]) -> Json:
    return queries[0] if len(queries) == 1 else {"bool": {"should": queries}} if queries else NOTHING


def all_of(filters: list[Json]) -> Json:
    return filters[0] if len(filters) == 1 else {"bool": {"filter": filters}} if filters else NOTHING


def none_of(filters: list[Json]) -> Json:
    return {"bool": {"must_not": filters}}


def best_of(queries: list[Json], others: float = 0) -> Json:
    """Scores as the best of them, and a share of the others."""
    return queries[0] if len(queries) == 1 else {"dis_max": {"queries": queries, "tie_breaker": others}}


def constant(query: Json, points: float) -> Json:
    return {"constant_score": {"filter": query, "boost": points}}


def weighted(query: Json, weight: float) -> Json:
    """Not a boost, which the engines pass down to the clauses inside, past any `min_score`."""
    return query if weight == 1 else {"function_score": {"query": query, "weight": weight}}


def in_text(key: str) -> Json:
    return all_of([{"term": {TEXT: stem}} for stem in key.split()])


def labelled(term: Term, pointer: Pointer) -> Json:
    """The documents that have the term as a tag, or as a field's value."""
    fields = pointer.fields
    # A field may have gone, or become a date, since the model was trained.
    held = ((fields.get(name), value) for name, value in term.values)
    values = [has_value(field, value) for field, value in held if field and "date" not in field]
    if _YEAR.fullmatch(term.key):
        values += [
            has_value(field, term.key) for field in fields.values() if "date" in field and "unclear" not in field
        ]
    return any_of([{"term": {TAGS: term.key}}, *values])


def written(term: Term, pointer: Pointer) -> Json:
    """The documents that have the term anywhere in their text, columns or file names."""

    def anywhere(keys: set[str]) -> Json:
        return any_of([{"terms": {path: sorted(keys)}} for path in (TEXT, FOUND)])

    each = [anywhere(spellings(token, pointer.language)) for token in term.tokens]
    # Documents of format 1 have no pairs of characters.
    each += [{"term": {FOUND: pair}} for pair in pairs(term.tokens) if pointer.edition]
    together = [anywhere({joined(term.tokens, pointer.language)})] if len(term.tokens) > 1 else []
    return any_of([all_of(each), *together])


def stated(term: Term, pointer: Pointer) -> Json:
    return any_of([labelled(term, pointer), written(term, pointer)])

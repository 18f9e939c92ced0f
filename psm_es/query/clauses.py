"""Small pieces of DSL."""

from collections.abc import Sequence

from psm_es.engine.dialect import NOTHING, Json


def any_of(queries: list[Json]) -> Json:
    return queries[0] if len(queries) == 1 else {"bool": {"should": queries}} if queries else NOTHING


def all_of(filters: list[Json]) -> Json:
    return filters[0] if len(filters) == 1 else {"bool": {"filter": filters}} if filters else NOTHING


def none_of(filters: list[Json]) -> Json:
    return {"bool": {"must_not": filters}}


def best_of(queries: list[Json]) -> Json:
    return queries[0] if len(queries) == 1 else {"dis_max": {"queries": queries}} if queries else NOTHING


def boolean(
    *,
    must: Sequence[Json] = (),
    should: Sequence[Json] = (),
    filter: Sequence[Json] = (),
    must_not: Sequence[Json] = (),
) -> Json:
    """A filter that only excludes joins `must_not`. On its own, it would first visit every document."""
    excluding = [each for each in filter if must and _only_excludes(each)]
    clauses = {
        "must": must,
        "should": should,
        "filter": [each for each in filter if each not in excluding],
        "must_not": [*must_not, *(inner for each in excluding for inner in each["bool"]["must_not"])],
    }
    return {"bool": {name: list(each) for name, each in clauses.items() if each}}


def _only_excludes(clause: Json) -> bool:
    """In the form that `none_of` gives. A caller's own clause may have any other, and then stays as it is."""
    match clause:
        case {"bool": {"must_not": list(), **others}, **beside}:
            return not (others or beside)
    return False


def constant(query: Json, points: float) -> Json:
    return {"constant_score": {"filter": query, "boost": points}}


def weighted(query: Json, weight: float) -> Json:
    """Not a boost, which the engines pass down to the clauses inside, past any `min_score`."""
    return query if weight == 1 else {"function_score": {"query": query, "weight": weight}}


def phrase(path: str, terms: Sequence[str]) -> Json:
    return {"term": {path: terms[0]}} if len(terms) == 1 else {"match_phrase": {path: " ".join(terms)}}

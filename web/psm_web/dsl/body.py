"""Checks a caller's search body against the grammar, and expands its `psm` clauses."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from psm_es.engine.client import to_json
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_web.dsl.grammar import AGGREGATIONS, QUERIES, SEARCH, Items, Most, Options, Rule, Value

MAX_PSM_CLAUSES = 8
LONGEST = {Value.SHORT: 256, Value.META: 256, Value.PATTERN: 1000, Value.TEXT: 32_766}
"""In characters."""
MAX_REPEATS = 10_000
"""The product of a pattern's counts, as in `a{100}{100}`. The engine builds a state for each."""
_REPEAT = re.compile(r"\{(?:\d*,)?(\d+),?\}")
_REASONS = {
    r"(.*_)?script(ed)?(_.*)?|collate|runtime_mappings": "this endpoint runs no scripts",
    "query_vector_builder|inference_id": "this endpoint calls none of the cluster's models",
    "indexed_shape|index|_index|a terms lookup|more_like_this|percolate": "it could read another index",
    "wrapper|source": "what it holds cannot be checked",
    "scroll|pit": "it would hold the cluster's resources between requests. Page with search_after",
}
_UNKNOWN = "it is misspelled, or not among what this endpoint knows to be safe. The engine itself may take it"


def _reason_against(name: str) -> str | None:
    return next((reason for names, reason in _REASONS.items() if re.fullmatch(names, name)), None)


class Refused(PsmError):
    """The body could read another index or run a script, or is not known not to."""

    def __init__(self, what: str, reason: str = "") -> None:
        super().__init__(f"[{what}] is not allowed here: {reason or _reason_against(what) or _UNKNOWN}.")


class UnknownOption(PsmError):
    """Most likely a typing error, which the engine too would answer with a 400."""


@dataclass(frozen=True)
class _Place:
    name: str
    """The key that the value stands under."""
    is_rescoring: bool = False
    beside: Sequence[Json] = ()
    """The filters of the `bool` that it is a scoring clause of."""


def without_psm(queries: list[Json]) -> list[Json]:
    """Checks queries that are the caller's own throughout."""

    def refuse(*_: object) -> Json:
        raise PsmError("Your side of a hybrid cannot hold a psm clause.")

    return list(SearchBody(refuse).rewrite({"query": [_object(query, "a query") for query in queries]})["query"])


def check_value(name: str, value: Any, kind: Value) -> None:
    if isinstance(value, dict) and kind is not Value.META:
        raise Refused("a terms lookup") if "index" in value else PsmError(f"[{name}] must not be an object.")
    text = to_json(value).decode() if kind is Value.META else str(value)
    if len(text) > LONGEST[kind]:
        raise PsmError(f"[{name}] may have {LONGEST[kind]:,} characters here.")
    if kind is Value.PATTERN and math.prod(max(int(count), 1) for count in _REPEAT.findall(text)) > MAX_REPEATS:
        raise PsmError(f"The counts in the pattern of [{name}] may multiply to {MAX_REPEATS:,} here.")


@dataclass
class SearchBody:
    expand: Callable[[Json, bool, list[Json]], Json]
    """Turns a `psm` clause into DSL, given whether it rescores, and the filters beside it."""
    inner_hits: list[Json] = field(default_factory=list)
    """The options of each request for inner hits that was met."""
    _clauses: int = 0

    def rewrite(self, body: Json) -> Json:
        if unknown := body.keys() - SEARCH.known.keys():
            raise Refused(min(unknown))
        return self._options(body, SEARCH, _Place("the search"))

    def _checked(self, value: Any, rule: Rule, place: _Place) -> Any:
        if isinstance(rule, Items):
            if isinstance(value, list | dict) and len(value) > rule.limit and _is_listed(value, rule.rule):
                raise PsmError(f"[{place.name}] may have {rule.limit:,} items here.")
            # `filters` has a list of queries, or an object of them by their labels.
            is_unlabelled = isinstance(value, list) and getattr(rule.rule, "named", None) is Value.QUERY
            return self._checked(value, Value.QUERY if is_unlabelled else rule.rule, place)
        if isinstance(value, list):
            return [self._checked(item, rule, place) for item in value]
        if isinstance(rule, Options):
            is_object = isinstance(value, dict)
            return self._options(value, rule, place) if is_object else self._checked(value, rule.bare, place)
        if isinstance(rule, Most):
            return _at_most(place.name, value, rule.limit)
        if rule is Value.QUERY:
            return self._query(_object(value, place.name), place)
        if rule is Value.AGGREGATIONS:
            for label in _object(value, place.name):
                check_value("an aggregation's name", label, Value.SHORT)
            return {label: self._aggregation(_object(each, label), place) for label, each in value.items()}
        check_value(place.name, value, rule)
        return value

    def _options(self, given: Json, options: Options, place: _Place) -> Json:
        checked: Json = {}
        # Vector search must know of its siblings' filters, or they would thin out its nearest hits afterwards.
        for name in sorted(given, key=lambda name: name != "filter") if options is QUERIES["bool"] else given:
            if not (rule := options.known.get(name, options.named)) or name == "_script":
                raise Refused(name) if _reason_against(name) else UnknownOption(f"[{place.name}] has no [{name}] here.")
            filters = checked.get("filter", []) if name in ("must", "should") else []
            beside = filters if isinstance(filters, list) else [filters]
            is_rescoring = name == "rescore_query" or (place.is_rescoring and name != "filter")
            if name == "inner_hits":
                self.inner_hits += given[name] if isinstance(given[name], list) else [given[name]]
            checked[name] = self._checked(given[name], rule, _Place(name, is_rescoring, beside))
        return checked

    def _query(self, query: Json, place: _Place) -> Json:
        if len(query) > 1:
            raise PsmError(f"A query has one type, and this one has {', '.join(query)}.")
        for kind, inner in query.items():
            if kind == "psm":
                return self._psm(_object(inner, kind), place)
            if kind not in QUERIES:
                raise Refused(kind)
            return {kind: self._options(_object(inner, kind), QUERIES[kind], replace(place, name=kind))}
        return query

    def _psm(self, clause: Json, place: _Place) -> Json:
        self._clauses += 1
        if self._clauses > MAX_PSM_CLAUSES:
            raise PsmError(f"A search may have {MAX_PSM_CLAUSES} psm clauses.")
        if "hybrid" in clause:
            [theirs] = without_psm([clause["hybrid"]])
            # Once more, to note its inner hits.
            clause = clause | {"hybrid": self._query(theirs, _Place("hybrid"))}
        return self.expand(clause, place.is_rescoring, list(place.beside))

    def _aggregation(self, aggregation: Json, place: _Place) -> Json:
        if unknown := aggregation.keys() - _AGGREGATION.known.keys():
            raise Refused(min(unknown))
        return self._options(aggregation, _AGGREGATION, place)


_AGGREGATION = Options({**AGGREGATIONS, "aggs": Value.AGGREGATIONS, "aggregations": Value.AGGREGATIONS})
_AGGREGATION |= Options({"meta": Value.META})


def _is_listed(value: object, rule: Rule) -> bool:
    """Whether its length counts items, and not the options of a single one."""
    return isinstance(value, list) or bool(isinstance(rule, Options) and rule.named)


def _at_most(name: str, value: Any, limit: int) -> Any:
    """The engines also take a number as a string. `null` leaves their default."""
    with suppress(TypeError, ValueError):
        if value is None or 0 <= float(value) <= limit:
            return value
    raise PsmError(f"[{name}] must be a number from 0 to {limit:,} here.")


def _object(value: Any, what: str) -> Json:
    if not isinstance(value, dict):
        raise PsmError(f"[{what}] must be an object.")
    return value

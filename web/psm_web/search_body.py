"""Checks a caller's search body against what is known to be safe, and expands its `psm` clauses."""

import re
from collections.abc import Callable
from typing import Any

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError

MAX_DEPTH = 60
MAX_PSM_CLAUSES = 8


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SECTIONS = _names(
    "query post_filter rescore aggs aggregations knn size from sort search_after _source fields docvalue_fields "
    "stored_fields highlight collapse suggest track_total_hits track_scores min_score explain version "
    "seq_no_primary_term timeout terminate_after profile"
)
# Their first level is a field's name, which may be any word.
_FIELD_QUERIES = _names(
    "match match_phrase match_phrase_prefix match_bool_prefix term terms range prefix wildcard regexp fuzzy "
    "geo_distance geo_bounding_box"
)
_OTHER_QUERIES = _names(
    "bool dis_max boosting constant_score nested function_score knn match_all match_none multi_match exists ids "
    "combined_fields query_string simple_query_string rank_feature distance_feature sparse_vector"
)
_AGGREGATIONS = _names(
    "terms multi_terms rare_terms significant_terms filter filters range date_range histogram date_histogram "
    "auto_date_histogram composite missing nested reverse_nested global sampler top_hits min max sum avg stats "
    "extended_stats cardinality value_count percentiles percentile_ranks weighted_avg geo_distance geohash_grid "
    "geotile_grid geo_bounds geo_centroid bucket_sort derivative cumulative_sum max_bucket min_bucket avg_bucket "
    "sum_bucket"
)
_HOLD_QUERIES = _names(
    "query filter must should must_not queries positive negative post_filter rescore_query highlight_query "
    "background_filter nested_filter mustNot"
)
_SCRIPTS = r"(.*_)?script(ed)?(_.*)?|collate"
_MODELS = r"query_vector_builder|inference_id"
_LOOKUPS = r"indexed_shape|index|_index"
_REFUSED = re.compile("|".join([_SCRIPTS, _MODELS, _LOOKUPS, "wrapper"]))
"""Keys that are refused wherever they stand."""
_REASONS = {
    f"{_SCRIPTS}|runtime_mappings": "this endpoint runs no scripts",
    _MODELS: "this endpoint calls none of the cluster's models",
    f"{_LOOKUPS}|a terms lookup|more_like_this|percolate": "it could read another index",
    "wrapper|source": "what it holds cannot be checked",
    "scroll|pit": "it would hold the cluster's resources between requests. Page with search_after",
}
_UNKNOWN = "it is misspelled, or not among what this endpoint knows to be safe. The engine itself may take it"


class Refused(PsmError):
    """The body could read another index or run a script, or is not known not to."""

    def __init__(self, what: str) -> None:
        reason = next((reason for names, reason in _REASONS.items() if re.fullmatch(names, what)), _UNKNOWN)
        super().__init__(f"[{what}] is not allowed here: {reason}.")


def without_psm(queries: list[Json]) -> list[Json]:
    """Checks queries that are the caller's own throughout."""

    def refuse(*_: object) -> Json:
        raise PsmError("Your side of a hybrid cannot hold a psm clause.")

    return list(SearchBody(refuse).rewrite({"query": [_object(query, "a query") for query in queries]})["query"])


class SearchBody:
    def __init__(self, expand: Callable[[Json, bool, list[Json]], Json]) -> None:
        """`expand` turns a `psm` clause into DSL, given whether it rescores, and the filters beside it."""
        self._expand = expand
        self._clauses = 0

    def rewrite(self, body: Json) -> Json:
        _check_depth(body, 0)
        if unknown := body.keys() - _SECTIONS:
            raise Refused(min(unknown))
        rescore = body.get("rescore", [])
        rewritten: Json = self._options({name: value for name, value in body.items() if name != "rescore"}, False)
        stages = [self._rescorer(stage) for stage in (rescore if isinstance(rescore, list) else [rescore])]
        return rewritten | ({"rescore": stages} if stages else {})

    def _rescorer(self, stage: Any) -> Json:
        if not isinstance(stage, dict) or stage.keys() - {"window_size", "query"}:
            raise Refused("a rescorer other than query")
        return {name: self._options(value, True) for name, value in stage.items()}

    def _options(self, value: Any, rescoring: bool, beside: list[Json] | None = None) -> Any:
        if isinstance(value, list):
            return [self._options(item, rescoring) for item in value]
        if not isinstance(value, dict):
            return value
        rewritten = {}
        for name, inner in value.items():
            if _REFUSED.fullmatch(name):
                raise Refused(name)
            if name in ("aggs", "aggregations"):
                rewritten[name] = {label: self._aggregation(each) for label, each in _object(inner, name).items()}
            elif name in _HOLD_QUERIES:
                rewritten[name] = self._query(inner, rescoring, beside if name in ("must", "should") else None)
            else:
                rewritten[name] = self._options(inner, rescoring)
        return rewritten

    def _query(self, query: Any, rescoring: bool, beside: list[Json] | None = None) -> Any:
        if isinstance(query, list):
            return [self._query(item, rescoring, beside) for item in query]
        if not isinstance(query, dict) or not query:
            return query
        if len(query) > 1:
            raise PsmError(f"A query has one type, and this one has {', '.join(query)}.")
        [(kind, inner)] = query.items()
        inner = _object(inner, kind)
        if kind == "psm":
            self._clauses += 1
            if self._clauses > MAX_PSM_CLAUSES:
                raise PsmError(f"A search may have {MAX_PSM_CLAUSES} psm clauses.")
            if "hybrid" in inner:
                inner = inner | {"hybrid": without_psm([inner["hybrid"]])[0]}
            return self._expand(inner, rescoring, beside or [])
        if kind == "terms" and any(isinstance(values, dict) for values in inner.values()):
            raise Refused("a terms lookup")
        # Where the engine expects a named source of values and not a query, this is a script and not a field.
        if kind == "terms" and "script" in inner:
            raise Refused("script")
        if kind in _FIELD_QUERIES:
            return {kind: {field: self._options(value, rescoring) for field, value in inner.items()}}
        if kind not in _OTHER_QUERIES:
            raise Refused(kind)
        if kind != "bool" or "filter" not in inner:
            return {kind: self._options(inner, rescoring)}
        # Vector search must know of its siblings' filters, or they would thin out its nearest hits afterwards.
        filters = self._query(inner["filter"] if isinstance(inner["filter"], list) else [inner["filter"]], False)
        others = {name: value for name, value in inner.items() if name != "filter"}
        return {kind: self._options(others, rescoring, filters) | {"filter": filters}}

    def _aggregation(self, aggregation: Any) -> Json:
        if unknown := _object(aggregation, "an aggregation").keys() - _AGGREGATIONS - {"aggs", "aggregations", "meta"}:
            raise Refused(min(unknown))
        rewritten: Json = self._options(
            {name: value for name, value in aggregation.items() if name != "filters"}, False
        )
        if "filters" in aggregation:
            options = dict(_object(aggregation["filters"], "filters"))
            named = options.pop("filters", [])
            each = (
                {name: self._query(q, False) for name, q in named.items()}
                if isinstance(named, dict)
                else self._query(named, False)
            )
            rewritten["filters"] = self._options(options, False) | {"filters": each}
        return rewritten


def _object(value: Any, what: str) -> Json:
    if not isinstance(value, dict):
        raise PsmError(f"[{what}] must be an object.")
    return value


def _check_depth(value: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise PsmError(f"The body is nested more than {MAX_DEPTH} deep.")
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _check_depth(inner, depth + 1)

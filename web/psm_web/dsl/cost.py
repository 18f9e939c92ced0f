"""What a checked search could make the engine hold at once. The engines die of some requests that they accept.

The unit is a bucket, or about 200 bytes.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError

MAX_COST = 250_000
MAX_HISTOGRAM = 65_535
HIT = 10
_DEFAULT_SIZES = {"terms": 10, "multi_terms": 10, "significant_terms": 10, "composite": 10}
_DEFAULT_SIZES |= {"geohash_grid": 10_000, "geotile_grid": 10_000}
_MILLISECONDS = {"ms": 1, "s": 1e3, "m": 6e4, "h": 36e5, "d": 864e5, "w": 6048e5, "M": 24192e5, "q": 7776e6, "y": 315e8}
_UNITS = {"second": "s", "minute": "m", "hour": "h", "day": "d", "week": "w", "month": "M", "quarter": "q", "year": "y"}


@dataclass(frozen=True)
class _Within:
    """The buckets above an aggregation."""

    query: Json | None
    returned: float = 1
    collected: float = 1
    """While documents are counted, some kinds have a bucket for every value."""
    path: str = ""
    """Of the nested objects that it is over."""


@dataclass(frozen=True)
class Costs:
    documents: int
    search: Callable[[Json], Json]
    """Asked once for each histogram, for the range of its values."""

    def check(self, body: Json, parameters: dict[str, str], inner_hits: Sequence[Json]) -> float:
        hits = _number(parameters.get("size", body.get("size")), 10)
        cost = hits * sum(_hits(each) for each in inner_hits if isinstance(each, dict))
        cost += self._of_all(body, _Within(None if "knn" in body or "q" in parameters else body.get("query")))
        if cost > MAX_COST:
            raise PsmError(
                f"This search could take the memory of {cost:,.0f} buckets, and {MAX_COST:,} are allowed here. "
                "Ask for smaller sizes, or page with a composite aggregation."
            )
        return cost

    def _of_all(self, parent: Json, within: _Within) -> float:
        labelled = (parent.get(name, {}) for name in ("aggs", "aggregations"))
        return sum(self._of(each, within) for children in labelled for each in _objects(children).values())

    def _of(self, aggregation: Json, within: _Within) -> float:
        kinds = aggregation.keys() - {"aggs", "aggregations", "meta"}
        if len(kinds) != 1:
            raise PsmError("An aggregation has exactly one type.")
        options = _objects(aggregation[kind := kinds.pop()])
        if weight := _weight(kind, options):
            # The engine's own guard on memory sees the sketches of `cardinality`, and not the others.
            return weight * (within.returned if kind == "cardinality" else max(within.returned, within.collected))
        returned, collected = self._buckets(kind, options, within)
        within = replace(within, returned=within.returned * returned, collected=within.collected * collected)
        within = replace(within, query=None) if kind == "global" else within
        within = replace(within, path=options.get("path", "")) if kind.endswith("nested") else within
        return within.returned if within.returned > MAX_COST else within.returned + self._of_all(aggregation, within)

    def _buckets(self, kind: str, options: Json, within: _Within) -> tuple[float, float]:
        """How many it returns, and how many it may have while it counts."""
        if kind in _DEFAULT_SIZES:
            size = max(_number(options.get("size"), _DEFAULT_SIZES[kind]), _number(options.get("shard_size"), 1))
            is_ordered_inside = any(not key.startswith("_") for key in _keys(options.get("order")))
            is_pruned_first = "terms" in kind and options.get("collect_mode") != "depth_first" and not is_ordered_inside
            return size, size if is_pruned_first else max(size, self.documents)
        if kind == "rare_terms":
            return min(self.documents, MAX_HISTOGRAM), self.documents
        if kind in ("histogram", "date_histogram"):
            count = self._histogram(kind, options, within)
        elif kind == "auto_date_histogram":
            count = _number(options.get("buckets"), 10)
            return count, 30 * count
        else:
            listed = options.get("filters" if kind == "filters" else "ranges") if kind != "filter" else None
            count = len(listed) + 1 if isinstance(listed, list | dict) else 1
        return count, count

    def _histogram(self, kind: str, options: Json, within: _Within) -> float:
        """Unless it is told otherwise, the engine makes every empty bucket between the ends."""
        reading = {name: options[name] for name in ("field", "missing", "format") if name in options}
        probes: Json = {"values": {"stats": reading}}
        extended = _objects(options.get("extended_bounds", {}))
        if bounds := [{"from": end} for end in extended.values() if end is not None]:
            probes["bounds"] = {"range" if kind == "histogram" else "date_range": reading | {"ranges": bounds}}
        inside: Json = {"nested": {"path": within.path}} if within.path else {"filter": {"match_all": {}}}
        body = {"size": 0, "query": within.query or {"match_all": {}}, "aggs": {"inside": inside | {"aggs": probes}}}
        found = self.search(body)["aggregations"]["inside"]
        ends = [found["values"]["min"], found["values"]["max"]] if found["values"]["count"] else []
        ends += [float(each.get("from", -math.inf)) for each in found.get("bounds", {}).get("buckets", ())]
        count = (max(ends, default=0) - min(ends, default=0)) / _interval(options) + 2
        if _number(options.get("min_doc_count"), 0) >= 1:
            return float(min(count, found["values"]["count"]))
        if not count <= MAX_HISTOGRAM:
            raise PsmError(f"This {kind} would have over {MAX_HISTOGRAM:,} buckets. Give it a larger interval.")
        return float(count)


def _weight(kind: str, options: Json) -> float:
    """Of a metric that holds more than a few numbers in each bucket."""
    if kind == "top_hits":
        return _hits(options)
    if kind == "cardinality":
        return 1 + _number(options.get("precision_threshold"), 3000) / 40
    if kind.startswith("percentile"):
        compression = _number(_objects(options.get("tdigest", {})).get("compression"), 0)
        return 2000 if "hdr" in options else max(compression, 100)
    return 0


def _hits(options: Json) -> float:
    return HIT * max(_number(options.get("size"), 3) + _number(options.get("from"), 0), 1)


def _interval(options: Json) -> float:
    """In the field's unit, which for dates is a millisecond."""
    given = [options[name] for name in ("interval", "fixed_interval", "calendar_interval") if name in options]
    text = str(given[0]).strip() if len(given) == 1 else ""
    timed = re.fullmatch(r"(\d{1,9})?(ms|[smhdwMqy])", _UNITS.get(text, text))
    interval = int(timed[1] or 1) * _MILLISECONDS[timed[2]] if timed else _number(text, 0)
    if not interval > 0:
        raise PsmError("A histogram needs one interval above zero, such as 50, 1d or month.")
    return interval


def _number(value: Any, default: float) -> float:
    try:
        return float(value) if math.isfinite(float(value)) else default
    except (TypeError, ValueError):
        return default


def _keys(order: Any) -> list[str]:
    return [key for each in (order if isinstance(order, list) else [order]) if isinstance(each, dict) for key in each]


def _objects(value: Any) -> Json:
    if not isinstance(value, dict):
        raise PsmError("An aggregation and its options must be objects.")
    return value

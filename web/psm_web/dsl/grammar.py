"""Every section, query, aggregation and option that a caller's search may have, each with its bound."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Union

Rule = Union["Value", "Most", "Items", "Options"]
"""A list is checked item by item. What is well-formed here and misplaced is left for the engine to refuse."""


class Value(Enum):
    SHORT = auto()
    """A number, a truth value, or a short string such as a field's name."""
    TEXT = auto()
    PATTERN = auto()
    """Text that the engine parses, or makes an automaton of."""
    QUERY = auto()
    AGGREGATIONS = auto()
    META = auto()


@dataclass(frozen=True)
class Most:
    """A number up to this."""

    limit: int


@dataclass(frozen=True)
class Items:
    """A list, or an object with the caller's own keys, of up to so many."""

    limit: int
    rule: Rule


@dataclass(frozen=True)
class Options:
    known: Mapping[str, Rule]
    named: Rule | None = None
    """For any other key, which is then a field's name or the caller's label."""
    bare: Rule = Value.SHORT
    """For a value that stands in place of the object."""

    def __or__(self, other: "Options") -> "Options":
        return Options({**self.known, **other.known}, other.named or self.named, other.bare)


SHORT, TEXT, PATTERN, QUERY = Value.SHORT, Value.TEXT, Value.PATTERN, Value.QUERY
WINDOW, BUCKETS, EXPANSIONS = Most(10_000), Most(65_535), Most(1024)


def _options(short: str = "", /, **others: Rule) -> Options:
    return Options(dict.fromkeys(short.split(), SHORT) | others)


def _named(rule: Rule) -> Options:
    return Options({}, rule)


def _on_field(options: Options, bare: Rule = TEXT) -> Options:
    return _named(Options((options | _BOOSTED).known, bare=bare))


_BOOSTED = _options("boost _name")
_POINT = _options("lat lon type coordinates")
_BOX = _options("top left bottom right wkt") | Options(
    dict.fromkeys(("top_left", "bottom_right", "top_right", "bottom_left"), _POINT)
)
_GEO = _options("distance distance_type validation_method ignore_unmapped")
_NESTED_SORT = _options("path max_children", filter=QUERY, nested=_options("path max_children", filter=QUERY))
_SORT_KEY = _options("order mode missing unmapped_type numeric_type format nested_path", nested_filter=QUERY)
_SORT_KEY |= _options(nested=_NESTED_SORT)
_SORT = Items(32, Options({"_geo_distance": _SORT_KEY | _GEO | _options("unit") | _named(_POINT)}, _SORT_KEY))
_FIELDS = Items(100, _options("field format include_unmapped"))
_HIGHLIGHTING = _options(
    "type encoder fragmenter order boundary_scanner boundary_scanner_locale boundary_chars tags_schema force_source "
    "require_field_match highlight_filter fragment_offset matched_fields pre_tags post_tags",
    **dict.fromkeys(("fragment_size", "no_match_size", "boundary_max_scan"), WINDOW),
    **dict.fromkeys(("max_analyzed_offset", "max_analyzer_offset"), Most(1_000_000)),
    number_of_fragments=Most(100),
    phrase_limit=EXPANSIONS,
    highlight_query=QUERY,
)
_FETCHING = _options(
    "explain version seq_no_primary_term track_scores stored_fields",
    sort=_SORT,
    _source=_options("includes excludes include exclude exclude_vectors"),
    fields=_FIELDS,
    docvalue_fields=_FIELDS,
    highlight=_HIGHLIGHTING | _options(fields=Items(100, _named(_HIGHLIGHTING))),
)
_SOME_HITS = _FETCHING | _options("name ignore_unmapped", size=Most(100), **{"from": Most(100)})
_INNER_HITS = Items(8, _SOME_HITS | _options(collapse=_options("field")))

_FUZZY = _options("fuzziness prefix_length fuzzy_transpositions fuzzy_rewrite", max_expansions=EXPANSIONS)
_MATCHING = _options("analyzer operator minimum_should_match lenient zero_terms_query cutoff_frequency", query=TEXT)
_MATCHING |= _FUZZY | _options("auto_generate_synonyms_phrase_query", slop=Most(1000))
_ACROSS = _MATCHING | _options("type tie_breaker", fields=Items(1024, SHORT))
_PARSING = _ACROSS | _options(
    "default_field default_operator analyze_wildcard allow_leading_wildcard quote_analyzer quote_field_suffix flags "
    "fuzzy_prefix_length enable_position_increments escape rewrite time_zone",
    query=PATTERN,
    fuzzy_max_expansions=EXPANSIONS,
    phrase_slop=Most(1000),
    max_determinized_states=WINDOW,
)
_PATTERNED = _options("case_insensitive rewrite flags transpositions", value=PATTERN, wildcard=PATTERN)
_DECAY = _options("multi_value_mode") | _named(_options("scale offset decay", origin=_POINT))
_FUNCTION = _options(
    "weight _name",
    filter=QUERY,
    random_score=_options("seed field"),
    field_value_factor=_options("field factor modifier missing"),
    **dict.fromkeys(("gauss", "exp", "linear"), _DECAY),
)
_NEAREST = _BOOSTED | _options(
    "field vector similarity min_score max_distance ignore_unmapped expand_nested_docs visit_percentage",
    query_vector=TEXT,
    k=WINDOW,
    num_candidates=WINDOW,
    filter=QUERY,
    inner_hits=_INNER_HITS,
    method_parameters=_options(ef_search=WINDOW, nprobes=WINDOW),
    **dict.fromkeys(("rescore", "rescore_vector"), _options(oversample=Most(100), oversample_factor=Most(100))),
)
_COMPOUND = {
    "bool": _options(
        "minimum_should_match adjust_pure_negative", **dict.fromkeys(("must", "should", "filter", "must_not"), QUERY)
    )
    | _options(mustNot=QUERY),
    "dis_max": _options("tie_breaker", queries=QUERY),
    "boosting": _options("negative_boost", positive=QUERY, negative=QUERY),
    "constant_score": _options(filter=QUERY),
    "nested": _options("path score_mode ignore_unmapped", query=QUERY, inner_hits=_INNER_HITS),
    "function_score": _FUNCTION
    | _options("score_mode boost_mode max_boost min_score", query=QUERY, functions=Items(1024, _FUNCTION)),
    "knn": _NEAREST | _named(_NEAREST),
    **dict.fromkeys(("match_all", "match_none"), _options()),
    **dict.fromkeys(("multi_match", "combined_fields"), _ACROSS),
    **dict.fromkeys(("query_string", "simple_query_string"), _PARSING),
    "exists": _options("field"),
    "ids": _options(values=TEXT),
    "terms": _options("value_type") | _named(TEXT),
    "rank_feature": _options("field")
    | Options(
        dict.fromkeys(("saturation", "log", "sigmoid", "linear"), _options("pivot scaling_factor exponent")),
    ),
    "distance_feature": _options("field pivot", origin=_POINT),
    "sparse_vector": _options(
        "field prune",
        query_vector=Items(1024, _named(SHORT)),
        pruning_config=_options("tokens_freq_ratio_threshold tokens_weight_threshold only_score_pruned_tokens"),
    ),
    "geo_distance": _GEO | _named(_POINT),
    "geo_bounding_box": _GEO | _options("type") | _named(_BOX),
}
QUERIES: dict[str, Options] = {
    **{name: _BOOSTED | options for name, options in _COMPOUND.items()},
    **dict.fromkeys(("match", "match_phrase", "match_phrase_prefix", "match_bool_prefix"), _on_field(_MATCHING)),
    "term": _on_field(_options("case_insensitive", value=TEXT)),
    "range": _on_field(_options("gt gte lt lte from to include_lower include_upper format relation time_zone")),
    **dict.fromkeys(
        ("prefix", "wildcard", "regexp", "fuzzy"),
        _on_field(_PATTERNED | _FUZZY | _options(max_determinized_states=WINDOW), PATTERN),
    ),
}

_VALUES = _options("field missing format value_type time_zone keyed")
_ORDER = Items(32, _named(SHORT))
_SELECTED = Options(_options("partition num_partitions").known, bare=PATTERN)
_TERMS = _VALUES | _options(
    "min_doc_count shard_min_doc_count show_term_doc_count_error collect_mode execution_hint",
    size=BUCKETS,
    shard_size=BUCKETS,
    order=_ORDER,
    include=_SELECTED,
    exclude=_SELECTED,
)
_RANGES = _VALUES | _options(ranges=Items(1024, _options("key from to")))
_HISTOGRAM = _VALUES | _options(
    "interval calendar_interval fixed_interval offset min_doc_count",
    order=_ORDER,
    **dict.fromkeys(("extended_bounds", "hard_bounds"), _options("min max")),
)
_GRID = _VALUES | _options("precision", size=BUCKETS, shard_size=BUCKETS, bounds=_BOX)
_SOURCE = _HISTOGRAM | _GRID | _options("order missing_bucket missing_order")
_SOURCES = Options(dict.fromkeys(("terms", "histogram", "date_histogram", "geotile_grid"), _SOURCE))
_SIGNIFICANCE = _options("include_negatives background_is_superset")
_PERCENTILES = _VALUES | _options(
    tdigest=_options("execution_hint", compression=Most(1000)),
    hdr=_options(number_of_significant_value_digits=Most(3)),
    **dict.fromkeys(("percents", "values"), Items(100, SHORT)),
)
_PIPELINE = _options("buckets_path gap_policy format unit")
AGGREGATIONS: dict[str, Rule] = {
    "terms": _TERMS,
    "multi_terms": _TERMS | _options(terms=Items(8, _TERMS)),
    "rare_terms": _TERMS | _options("precision", max_doc_count=Most(100)),
    "significant_terms": _TERMS
    | _options(background_filter=QUERY)
    | Options(dict.fromkeys(("jlh", "mutual_information", "chi_square", "gnd", "percentage"), _SIGNIFICANCE)),
    "filter": QUERY,
    "filters": _options("other_bucket other_bucket_key keyed", filters=Items(1024, _named(QUERY))),
    **dict.fromkeys(("range", "date_range"), _RANGES),
    "geo_distance": _RANGES | _options("unit distance_type", origin=_POINT),
    **dict.fromkeys(("histogram", "date_histogram"), _HISTOGRAM),
    "auto_date_histogram": _VALUES | _options("minimum_interval", buckets=Most(1000)),
    **dict.fromkeys(("geohash_grid", "geotile_grid"), _GRID),
    "composite": _options(size=WINDOW, sources=Items(8, _named(_SOURCES)), after=Items(8, _named(TEXT))),
    **dict.fromkeys(("nested", "reverse_nested"), _options("path")),
    "global": _options(),
    "sampler": _options(shard_size=WINDOW),
    "top_hits": _SOME_HITS,
    **dict.fromkeys(("missing", "min", "max", "sum", "avg", "stats", "value_count", "geo_centroid"), _VALUES),
    "extended_stats": _VALUES | _options("sigma"),
    "geo_bounds": _VALUES | _options("wrap_longitude"),
    "cardinality": _VALUES | _options("execution_hint", precision_threshold=Most(40_000)),
    **dict.fromkeys(("percentiles", "percentile_ranks"), _PERCENTILES),
    "weighted_avg": _options("format value_type", value=_VALUES, weight=_VALUES),
    "bucket_sort": _options("gap_policy", sort=_SORT, size=BUCKETS, **{"from": BUCKETS}),
    **dict.fromkeys(("derivative", "cumulative_sum"), _PIPELINE),
    **dict.fromkeys(("max_bucket", "min_bucket", "avg_bucket", "sum_bucket"), _PIPELINE),
}

_CANDIDATES = _options(
    "field analyzer sort suggest_mode max_edits prefix_length min_word_length min_doc_freq max_term_freq accuracy "
    "string_distance lowercase_terms pre_filter post_filter",
    size=Most(100),
    shard_size=Most(1000),
    max_inspections=Most(100),
)
_SMOOTHING = _options("discount alpha trigram_lambda bigram_lambda unigram_lambda")
_SUGGESTION = _options(
    text=PATTERN,
    prefix=PATTERN,
    regex=PATTERN,
    term=_CANDIDATES,
    phrase=_CANDIDATES
    | _options(
        "real_word_error_likelihood confidence separator force_unigrams",
        gram_size=Most(5),
        max_errors=Most(3),
        token_limit=Most(20),
        highlight=_options("pre_tag post_tag"),
        direct_generator=Items(4, _CANDIDATES),
        smoothing=Options(dict.fromkeys(("stupid_backoff", "laplace", "linear"), _SMOOTHING)),
    ),
    completion=_CANDIDATES
    | _options(
        "skip_duplicates",
        fuzzy=_options("fuzziness transpositions min_length prefix_length unicode_aware"),
        regex=_options("flags", max_determinized_states=WINDOW),
        contexts=Items(8, _named(_POINT | _options("boost prefix precision neighbours", context=_POINT))),
    ),
)
_RESCORER = _options("query_weight rescore_query_weight score_mode", rescore_query=QUERY)
SEARCH = _FETCHING | _options(
    "track_total_hits min_score timeout terminate_after profile",
    query=QUERY,
    post_filter=QUERY,
    size=WINDOW,
    search_after=TEXT,
    rescore=Items(8, _options(window_size=WINDOW, query=_RESCORER)),
    knn=Items(8, _NEAREST),
    collapse=_options("field", inner_hits=_INNER_HITS, max_concurrent_group_searches=Most(16)),
    suggest=Items(16, _options(text=PATTERN) | _named(_SUGGESTION)),
    **dict.fromkeys(("aggs", "aggregations"), Value.AGGREGATIONS),
    **{"from": WINDOW},
)

"""Every option that reaches the engine through `/NAME/_search` is known and bounded."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psm_es import PsmError
from psm_web.app import create_app
from psm_web.dsl import grammar
from psm_web.dsl.body import SearchBody
from psm_web.dsl.cost import Costs

DRAW, WORDS = {"field": "psm.draw"}, {"field": "psm.words"}


def aggregation(*levels):
    """Each inside the one before."""
    first, *inner = levels
    return {"aggs": {"a": first | (aggregation(*inner) if inner else {})}}


def too_much(date):
    return [
        aggregation({"percentiles": DRAW | {"tdigest": {"compression": 1e8}}}),
        aggregation({"percentiles": DRAW | {"tdigest": {"compression": "100000000"}}}),
        aggregation({"percentile_ranks": DRAW | {"values": [1], "hdr": {"number_of_significant_value_digits": 5}}}),
        aggregation({"percentiles": DRAW | {"percents": [50] * 1000}}),
        aggregation({"histogram": DRAW | {"interval": 1e-6}}),
        aggregation({"histogram": DRAW | {"interval": 1, "extended_bounds": {"min": 0, "max": "1e9"}}}),
        aggregation(
            {"histogram": {"field": "psm.unread", "interval": 1, "missing": 0, "extended_bounds": {"max": 9e8}}}
        ),
        aggregation({"histogram": DRAW | {"interval": "NaN"}}),
        aggregation({"date_histogram": {"field": date, "fixed_interval": "1s"}}),
        aggregation({"date_histogram": {"field": date, "calendar_interval": "minute"}}),
        aggregation(
            {"date_histogram": {"field": date, "fixed_interval": "1d", "extended_bounds": {"max": "now+900y"}}}
        ),
        aggregation(*[{"histogram": DRAW | {"interval": 1e-3}}] * 3),
        aggregation(*[{"terms": WORDS}] * 9),
        aggregation({"terms": WORDS | {"size": 2**31 - 1}}),
        aggregation({"terms": WORDS | {"size": 10_000}}, {"top_hits": {"size": 100}}),
        aggregation({"terms": WORDS | {"include": "a{1000}{1000}{1000}"}}),
        aggregation({"composite": {"size": 10**9, "sources": [{"w": {"terms": WORDS}}]}}),
        aggregation({"terms": WORDS, "meta": {"x": "y" * 10_000}}),
        {"query": {"match_none": {}}} | aggregation({"global": {}}, {"histogram": DRAW | {"interval": 1e-6}}),
        {"query": {"regexp": {"tags": {"value": "a", "max_determinized_states": 10**9}}}},
        {"query": {"prefix": {"tags": "a" * 5000}}},
        {"query": {"query_string": {"query": "(" * 5000 + "a" + ")" * 5000}}},
        {"query": {"match": {"tags": {"query": "a", "fuzziness": 2, "max_expansions": 10**9}}}},
        {"query": {"psm": {"text": "red", "hybrid": {"fuzzy": {"tags": {"value": "a", "max_expansions": 10**9}}}}}},
        {"size": 10_000, "collapse": {"field": "psm.fold", "inner_hits": {"name": "a", "size": 100}}},
        {"sort": ["psm.id"] * 1000},
        {"suggest": {"a": {"text": "b", "term": {"field": "tags", "size": 10**9}}}},
        {"highlight": {"fields": {"tags": {"number_of_fragments": 10**9}}}},
        aggregation({"terms": WORDS | {"an_option_of_a_later_engine": 1}}),
    ]


def usual(date):
    by_year = {"date_histogram": {"field": date, "calendar_interval": "year", "format": "yyyy"}}
    by_year["date_histogram"]["extended_bounds"] = {"min": "2000", "max": "now"}
    narrow = {"query": {"range": {date: {"gte": "2011-06-01", "lt": "2011-06-02"}}}}
    decay = {"gauss": {date: {"origin": "now", "scale": "300d"}}}
    return [
        aggregation(by_year, {"terms": WORDS | {"size": 50}}, {"avg": DRAW}),
        narrow | aggregation({"date_histogram": {"field": date, "calendar_interval": "1m"}}),
        aggregation({"histogram": DRAW | {"interval": 1e-6, "min_doc_count": 1}}),
        aggregation({"terms": WORDS | {"size": 100, "order": {"_key": "asc"}}}, {"percentiles": DRAW}),
        aggregation({"terms": WORDS | {"include": "r.*", "exclude": "x"}}, {"top_hits": {"size": 3, "_source": False}}),
        aggregation({"range": DRAW | {"ranges": [{"to": 0.5}, {"key": "b", "from": 0.5}]}}, {"cardinality": WORDS}),
        aggregation({"filters": {"filters": [{"psm": {"text": "red"}}, {"match_all": {}}]}, "meta": {"a": [1]}}),
        aggregation({"composite": {"size": 500, "sources": [{"w": {"terms": WORDS}}], "after": {"w": "a"}}}),
        {"query": {"function_score": {"query": {"terms": {"tags": ["red"], "boost": 2}}, "functions": [decay]}}},
        {"query": {"multi_match": {"query": "red", "fields": ["tags^2"], "fuzziness": "AUTO"}}, "from": 5, "size": "9"},
        {"query": {"query_string": {"query": "tags:/re{1,2}d/"}}, "highlight": {"fields": {"tags": {}}}},
        {"sort": [{date: {"order": "desc"}}, "psm.id"], "_source": {"includes": ["tags"]}, "search_after": [0, "a"]},
        {"collapse": {"field": "psm.fold", "inner_hits": {"name": "a", "size": 2}}, "track_total_hits": True},
    ]


def test_what_could_exhaust_the_engine_is_refused_and_the_usual_passes(shared, home):
    web, path = create_app(shared.collection, home).test_client(), f"/{shared.name}/_search"
    date = shared.collection.pointer().fields["date"]["date"]
    for body in too_much(date):
        reply = web.post(path, json=body)
        reason = reply.json["error"]["reason"]
        assert (reply.status_code, " here" in reason or "histogram" in reason) == (400, True), (body, reason)
    assert web.post(path, query_string={"q": "/a{999}{999}/"}).status_code == 400
    for body in usual(date):
        reply = web.post(path, json=body)
        assert reply.status_code == 200, (body, reply.json)


def test_a_deep_body_is_refused_on_every_route(shared, home):
    web, deep = create_app(shared.collection, home).test_client(), '{"bool":{"must":' * 450 + "{}" + "}}" * 450
    for path in ("/api/dsl", "/api/hybrid", "/api/enrich", "/api/teach", f"/{shared.name}/_count"):
        reply = web.post(path, data=f'{{"filter": [{deep}]}}')
        assert (reply.status_code, "60 deep" in reply.text) == (400, True)


NAMES = sorted(
    {*grammar.SEARCH.known, *grammar.QUERIES, *grammar.AGGREGATIONS, "order", "ranges", "interval", "tdigest"}
)
BODIES = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 10**12) | st.sampled_from(["", "a", "1d", "NaN"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=2),
    max_leaves=6,
)


@pytest.mark.quick
@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.sampled_from(sorted(grammar.AGGREGATIONS)), st.sampled_from(sorted(grammar.SEARCH.known)), BODIES)
def test_any_body_is_refused_with_a_message_or_passed_on_as_it_is(kind, section, value):
    costs = Costs(100, lambda _: {"aggregations": {"inside": {"values": {"count": 0}}}})
    for body in ({section: value}, aggregation({kind: value})):
        checker, sent = SearchBody(dict), json.dumps(body, sort_keys=True)
        with suppress(PsmError):
            assert json.dumps(checker.rewrite(body), sort_keys=True) == sent
            assert costs.check(body, {}, checker.inner_hits) >= 0

"""`/NAME/_search`, `_count` and `_msearch`: the engine's own, in which `{"psm": {...}}` may stand for a query."""

import time
from collections.abc import Collection, Mapping
from contextlib import ExitStack, nullcontext
from functools import cache, partial

from flask import Blueprint, Response, jsonify, request

from psm_es.engine.client import path_of
from psm_es.engine.dialect import Json
from psm_es.errors import NotFound, PsmError
from psm_es.query.cutoff import DEFAULT_STRICTNESS
from psm_es.ranker import Live, Ranker, Searched
from psm_web import failures
from psm_web.bodies import json_body, json_lines, strings, typed
from psm_web.dsl import private
from psm_web.dsl.body import Refused, SearchBody, check_value
from psm_web.dsl.cost import Costs
from psm_web.dsl.grammar import Value
from psm_web.metrics import count_search
from psm_web.security import check_may_use_dsl, visitor
from psm_web.service import service

COUNT_PARAMETERS = {"q", "df", "default_operator", "routing", "preference", "terminate_after", "pretty"}
HEADER_PARAMETERS = {"routing", "preference", "search_type", "request_cache"}
"""What the line before each search of an `_msearch` may have, beside `index`."""
MULTIPLE_PARAMETERS = {"typed_keys", "rest_total_hits_as_int", "pretty", "routing", "search_type"}
PARAMETERS = {
    *COUNT_PARAMETERS | HEADER_PARAMETERS | MULTIPLE_PARAMETERS,
    *("size", "from", "sort", "_source", "_source_includes", "_source_excludes", "track_total_hits", "filter_path"),
    *("explain", "timeout", "include_named_queries_score"),
}
CLAUSE_KEYS = {"text", "like", "region", "all", "strictness", "literal", "hybrid", "boost", "_name"}
MAX_SEARCHES = 20
"""In one `_msearch`."""
COSTLY = 10_000
"""From this cost, a search waits its turn with the slow ones."""

proxy = Blueprint("proxy", __name__)
proxy.before_request(check_may_use_dsl)


@proxy.route("/<name>/_search", methods=["GET", "POST"])
def search(name: str) -> Response:
    _check_index(name)
    return jsonify(_search(json_body(), _known(request.args, PARAMETERS)))


@proxy.route("/<name>/_count", methods=["GET", "POST"])
def count(name: str) -> Json:
    _check_index(name)
    if unknown := (body := json_body()).keys() - {"query"}:
        raise PsmError(f"A count does not support [{min(unknown)}]")
    reply = _search(body | {"size": 0, "track_total_hits": True}, _known(request.args, COUNT_PARAMETERS))
    return {"count": reply["hits"]["total"]["value"], "_shards": reply["_shards"]}


@proxy.route("/<name>/_msearch", methods=["GET", "POST"])
def search_several(name: str) -> Json:
    """As in the engine, one search that fails does not fail the others."""
    _check_index(name)
    began, lines, shared = time.perf_counter(), json_lines(), _known(request.args, MULTIPLE_PARAMETERS)
    if len(lines) % 2 or not 0 < len(lines) <= 2 * MAX_SEARCHES:
        raise PsmError(f"Send a line of options and a line with the body, for each of 1 to {MAX_SEARCHES} searches.")
    responses = []
    for header, body in zip(lines[::2], lines[1::2], strict=True):
        try:
            for index in strings(header.pop("index", name), "index"):
                _check_index(index)
            responses.append(_search(body, shared | _known(header, HEADER_PARAMETERS)) | {"status": 200})
        except PsmError as error:
            responses.append(failures.respond(error).get_json())
    return {"took": round(1000 * (time.perf_counter() - began)), "responses": responses}


@proxy.after_request
def identify(response: Response) -> Response:
    """Elasticsearch's clients refuse a reply without this."""
    response.headers["X-Elastic-Product"] = "Elasticsearch"
    return response


def _check_index(name: str) -> None:
    if name != service().collection.name:
        raise NotFound(f"no such index [{name}]")


def _known(given: Mapping[str, object], allowed: Collection[str]) -> dict[str, str]:
    if unknown := given.keys() - allowed:
        raise Refused(min(unknown))
    for name, value in given.items():
        check_value(name, value, Value.PATTERN if name in ("q", "filter_path", "_source_includes") else Value.SHORT)
    return {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in given.items()}


def _search(body: Json, parameters: dict[str, str]) -> Json:
    ranker, began = service().owners_ranker, time.perf_counter()
    parameters["allow_partial_search_results"] = "false"
    # OpenSearch's client would take this parameter for its own socket's.
    if timeout := parameters.pop("timeout", None):
        body["timeout"] = timeout

    def run(live: Live) -> Json:
        pinned, held = ranker.pinned(live), ExitStack()
        # The first clause that needs vectors takes the lane, and keeps it until the engine has compared them.
        take_lane = cache(lambda: held.enter_context(ranker.slow_lane()))
        pinned.slow_lane = lambda: nullcontext(take_lane())
        with held:
            checker = SearchBody(lambda *clause: _expand(pinned, *clause))
            rewritten = checker.rewrite(body)
            hidden = private.hidden_paths(live.pointer, visitor().is_owner)
            private.check_not_named([rewritten, parameters], hidden)
            costs = Costs(live.pointer.documents, partial(ranker.engine.search, live.pointer.index))
            if costs.check(rewritten, parameters, checker.inner_hits) > COSTLY:
                take_lane()
            reply = dict(ranker.engine.request("POST", path_of(live.pointer.index, "_search"), rewritten, **parameters))
            return dict(private.without(reply, hidden)) if hidden else reply

    reply = ranker.consistently(run)
    total = reply.get("hits", {}).get("total")
    is_empty = (total.get("value") if isinstance(total, dict) else total) == 0
    count_search(Searched(ranker.collection.name, "dsl", time.perf_counter() - began, is_empty))
    return reply


def _expand(ranker: Ranker, clause: Json, rescoring: bool, filters: list[Json]) -> Json:
    if unknown := clause.keys() - CLAUSE_KEYS:
        raise PsmError(f"[psm] query does not support [{min(unknown)}]")
    asked = typed(clause, "text", ""), strings(clause.get("like", []), "like")
    shared: Json = {"strictness": typed(clause, "strictness", DEFAULT_STRICTNESS), "filter": filters}
    shared |= {"literal": typed(clause, "literal", False), "region": clause.get("region")}
    if "hybrid" in clause:
        if "all" in clause:
            raise PsmError("[psm] query takes [hybrid] or [all], not both")
        query = ranker.hybrid(clause["hybrid"], *asked, **shared)
    elif rescoring:
        query = ranker.rescore(*asked, **shared)["query"]["rescore_query"]
    else:
        query = ranker.query(*asked, all=typed(clause, "all", False), **shared)
    return {"bool": {"must": query} | {name: clause[name] for name in ("boost", "_name") if name in clause}}

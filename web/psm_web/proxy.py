"""`POST /NAME/_search`: the engine's own search, in which `{"psm": {...}}` may stand for a query."""

from contextlib import ExitStack, nullcontext
from functools import cache

from flask import Blueprint, Response, jsonify, request

from psm_es.engine.client import path_of
from psm_es.engine.dialect import Json
from psm_es.errors import NotFound, PsmError
from psm_es.query.plan import DEFAULT_STRICTNESS
from psm_es.ranker import Live
from psm_web.bodies import json_body, strings, typed
from psm_web.search_body import Refused, SearchBody
from psm_web.service import service

PARAMETERS = {
    *("size", "from", "q", "df", "default_operator", "sort", "_source", "_source_includes", "_source_excludes"),
    *("track_total_hits", "rest_total_hits_as_int", "typed_keys", "filter_path", "pretty", "explain", "routing"),
    *("preference", "timeout", "terminate_after", "search_type", "request_cache", "include_named_queries_score"),
}

proxy = Blueprint("proxy", __name__)


@proxy.route("/<name>/_search", methods=["GET", "POST"])
def search(name: str) -> Response:
    ranker, body = service().ranker, json_body()
    if name != ranker.collection.name:
        raise NotFound(f"no such index [{name}]")
    if unknown := request.args.keys() - PARAMETERS:
        raise Refused(min(unknown))

    parameters = request.args.to_dict() | {"allow_partial_search_results": "false"}
    # OpenSearch's client would take this parameter for its own socket's.
    if timeout := parameters.pop("timeout", None):
        body["timeout"] = timeout

    def run(live: Live) -> object:
        pinned, held = ranker.pinned(live), ExitStack()
        # The first clause that needs vectors takes the lane, and keeps it until the engine has compared them.
        take_lane = cache(lambda: held.enter_context(ranker.slow_lane()))
        pinned.slow_lane = lambda: nullcontext(take_lane())

        def expand(clause: Json, rescoring: bool, filters: list[Json]) -> Json:
            if unknown := clause.keys() - {"text", "like", "all", "strictness", "literal", "boost"}:
                raise PsmError(f"[psm] query does not support [{min(unknown)}]")
            asked = typed(clause, "text", ""), strings(clause.get("like", []), "like")
            shared: Json = {"strictness": typed(clause, "strictness", DEFAULT_STRICTNESS), "filter": filters}
            shared["literal"] = typed(clause, "literal", False)
            if rescoring:
                query = pinned.rescore(*asked, **shared)["query"]["rescore_query"]
            else:
                query = pinned.query(*asked, all=typed(clause, "all", False), **shared)
            return {"bool": {"must": query, "boost": clause.get("boost", 1)}}

        path = path_of(live.pointer.index, "_search")
        with held:
            return ranker.engine.request("POST", path, SearchBody(expand).rewrite(body), **parameters)

    return jsonify(ranker.consistently(run))


@proxy.after_request
def identify(response: Response) -> Response:
    """Elasticsearch's clients refuse a reply without this."""
    response.headers["X-Elastic-Product"] = "Elasticsearch"
    return response

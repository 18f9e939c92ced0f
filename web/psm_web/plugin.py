"""The routes for an owner's own programs: a hybrid query, and our field for a document."""

from flask import Blueprint

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.query.cutoff import DEFAULT_STRICTNESS
from psm_es.ranker import Live
from psm_indexer.enrich import Enriched, Enricher
from psm_web.bodies import json_body, only_keys, strings, typed
from psm_web.dsl import private
from psm_web.dsl.body import without_psm
from psm_web.security import check_may_use_dsl, owner, visitor
from psm_web.service import service

plugin = Blueprint("plugin", __name__)


@plugin.post("/api/hybrid")
def hybrid() -> Json:
    check_may_use_dsl()
    body = only_keys(json_body(), "query", "text", "like", "region", "strictness", "literal", "filter")
    theirs: Json = typed(body, "query", {})
    if not theirs:
        raise PsmError("Give your own query clause as `query`.")
    # The engine runs these, so they get the checks of `_search`.
    theirs, *filters = without_psm([theirs, *typed(body, "filter", list[Json]())])
    text, like, literal = typed(body, "text", ""), strings(body.get("like", []), "like"), typed(body, "literal", False)
    strictness = typed(body, "strictness", DEFAULT_STRICTNESS)

    def build(live: Live) -> Json:
        ranker = service().owners_ranker.pinned(live)
        query = ranker.hybrid(
            theirs, text, like, region=body.get("region"), strictness=strictness, literal=literal, filter=filters
        )
        private.check_not_named(query, private.hidden_paths(live.pointer, visitor().is_owner))
        return {"query": query, "read_as": ranker.read_as(text, literal=literal)}

    return service().owners_ranker.consistently(build)


@plugin.post("/api/enrich")
def enrich() -> Enriched:
    owner()
    body, ranker = only_keys(json_body(), "id", "document"), service().ranker
    if "document" not in body:
        raise PsmError("Give the document's source as `document`, and its id as `id`.")
    enricher = Enricher(ranker.engine, ranker.collection.name, service().home)
    # The service's collection has the models loaded already.
    enricher.collection = ranker.collection
    # Not the lane of slow searches, which would then wait for somebody's image server.
    with service().pictures.enter():
        return enricher.enrich(typed(body, "id", ""), typed(body, "document", {}))

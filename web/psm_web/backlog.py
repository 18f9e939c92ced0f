"""The queue of pictures that wait for a cataloguer, one at a time."""

from flask import Blueprint, redirect, render_template, request
from werkzeug.wrappers import Response

from psm_es.document.fields import PICTURED
from psm_es.engine.dialect import Json
from psm_es.query.results.page import MAX_DEPTH
from psm_indexer.writing import reviews, teaching
from psm_web.bodies import json_body, strings
from psm_web.search_state import SearchState
from psm_web.security import owner
from psm_web.service import number, service

UNTAGGED = "-has:tags"

backlog = Blueprint("backlog", __name__)


def waiting(query: str, offset: int, size: int) -> Json:
    """The hits that nobody has reviewed. Without a query, the pictures that have no tags."""
    unreviewed = {"bool": {"must_not": reviews.among(reviews.reviewed_ids(service().collection))}}
    filters = [PICTURED, unreviewed]
    found = service().ranker.search(
        query or UNTAGGED, size=size, offset=offset, filter=filters, facets=True, near=False
    )
    return {"hits": found["hits"], "total": found["total"]}


@backlog.get("/backlog")
def next_picture() -> Response | str:
    owner()
    state, skipped = SearchState.from_request(), number("skipped", 0, MAX_DEPTH - 1)
    found = waiting(state.query, skipped, 1)
    for hit in found["hits"]:
        return redirect(state.url("pages.image", id=hit["id"], waiting=found["total"], skipped=skipped))
    return render_template("backlog.html", left=found["total"])


@backlog.get("/api/backlog")
def listed() -> Json:
    owner()
    return waiting(request.args.get("q", ""), number("offset", 0), number("size", 20))


@backlog.post("/api/reviewed")
def reviewed() -> Json:
    by = owner().name
    return {"count": teaching.mark_reviewed(service().collection, strings(json_body().get("ids", []), "ids"), by)}

"""Running a plan: one page of hits, with copies folded, facets and reasons."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from psm_es.document import fields
from psm_es.document.schema import Document
from psm_es.document.shown import CARDS, read_card
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.query.compile import compile_plan
from psm_es.query.context import Context
from psm_es.query.explain import explain, matching_picture
from psm_es.query.facets import facet_aggregations, read_facets
from psm_es.query.filters import sort_order
from psm_es.query.plan import Plan
from psm_es.results import Hit, Results

MAX_DEPTH = 10_000
EXACT_COUNT = 10_000


@dataclass(frozen=True)
class Page:
    """Which hits are wanted, and what with them."""

    size: int
    offset: int
    sort: str | None
    filters: Sequence[Json]
    facets: bool
    explain: bool

    def __post_init__(self) -> None:
        if self.size < 0 or self.offset < 0 or self.size + self.offset > MAX_DEPTH:
            raise PsmError(f"size and offset must not be negative, and may add up to {MAX_DEPTH:,}.")


def has_hits(plan: Plan, context: Context, filters: Sequence[Json]) -> bool:
    return context.engine.count(context.pointer.index, compile_plan(plan, context, filters).clause()) > 0


def run_search(plan: Plan, context: Context, page: Page) -> Results:
    pointer, folds = context.pointer, plan.strictness is not None
    compiled = compile_plan(plan, context, page.filters, page.size)
    matching = {"query": compiled.query} | ({"min_score": compiled.least} if compiled.least else {})
    body = {
        **matching,
        "from": page.offset,
        "size": min(page.size + 1, MAX_DEPTH - page.offset),
        "sort": sort_order(pointer.fields, page.sort),
        **CARDS,
        "track_total_hits": page.facets,
        **({"aggs": facet_aggregations(pointer, folded=False)} if page.facets else {}),
    }
    reply = _fetch(context, body, folds)
    found = reply["hits"]["hits"]
    hits = [cast(Hit, {**read_card(hit), "score": compiled.score(hit["sort"][-2])}) for hit in found[: page.size]]
    _add_details(hits, plan, context, page.explain)
    results: Results = {
        "hits": hits,
        "more": len(found) > page.size,
        "generation": pointer.generation,
        "read_as": plan.reading.steps,
    }
    if page.facets:
        counts, total = reply["aggregations"], reply["hits"]["total"]["value"]
        if folds and counts["distinct"]["value"] < total <= EXACT_COUNT:
            again = {**matching, "size": 0, "aggs": facet_aggregations(pointer, folded=True)}
            counts = context.engine.search(pointer.index, again)["aggregations"]
        results["total"] = min(counts["distinct"]["value"], total) if folds else total
        results["facets"] = read_facets(pointer, counts)
    return results


def _fetch(context: Context, body: Json, folds: bool) -> Json:
    """Folding makes the engine score every match. A first page without copies is the same without it."""
    engine, index = context.engine, context.pointer.index
    if not (folds and body["from"]):
        reply = engine.search(index, body)
        keys = [hit["fields"][fields.COPIES][0] for hit in reply["hits"]["hits"]]
        if not folds or len(set(keys)) == len(keys):
            return reply
    return engine.search(index, body | {"collapse": {"field": fields.COPIES}})


def _add_details(hits: list[Hit], plan: Plan, context: Context, with_reasons: bool) -> None:
    """What needs the whole document, which is fetched only for the hits that need it."""
    if not (wanted := {hit["id"]: hit for hit in hits if with_reasons or "picture" in hit}):
        return
    fetched = context.engine.by_ids(context.pointer.index, list(wanted), {"_source": fields.GIVEN})
    documents = [document for document in map(Document.of, fetched) if document]
    for document in (document for document in documents if len(document.images) > 1):
        wanted[document.id]["picture"] = matching_picture(plan, document, context.generation)
    if with_reasons:
        scores = [wanted[document.id]["score"] for document in documents]
        for document, reasons in zip(documents, explain(plan, documents, scores, context), strict=True):
            wanted[document.id]["why"] = reasons

"""Running a plan: one page of hits and the next best after them, with copies folded, facets and reasons."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from psm_es.document import fields
from psm_es.document.schema import Document
from psm_es.document.shown import CARDS, read_card
from psm_es.engine.dialect import Json
from psm_es.engine.nearness import MOST_NEIGHBOURS, NEIGHBOURS
from psm_es.errors import PsmError
from psm_es.query.clauses import boolean
from psm_es.query.compile import SCORE_AT_CUT_OFF, Compiled, compile_plan
from psm_es.query.context import Context
from psm_es.query.cutoff import HEAD, Look, Plan, Reach
from psm_es.query.filters import sort_order
from psm_es.query.results.facets import facet_aggregations, read_digest, read_facets
from psm_es.query.results.reasons import explain, matching_picture
from psm_es.results import Hit, Results

MAX_DEPTH = 10_000
EXACT_COUNT = 10_000
FEW_DOCUMENTS = 20_000
"""Up to so many, ranking all that have a word takes less than a second request for those under the line, and a deep
vector search is fast enough."""


@dataclass(frozen=True)
class Page:
    """Which hits are wanted, and what with them."""

    size: int
    offset: int
    sort: str | None
    filters: Sequence[Json]
    facets: bool
    explain: bool
    near: bool

    def __post_init__(self) -> None:
        if self.size < 0 or self.offset < 0 or self.size + self.offset > MAX_DEPTH:
            raise PsmError(f"size and offset must not be negative, and may add up to {MAX_DEPTH:,}.")


@dataclass(frozen=True)
class Found:
    """The engine's answer to a plan."""

    plan: Plan
    compiled: Compiled
    reply: Json
    above: list[Json]
    """The page's hits, and one more if there is one."""
    under: list[Json] | None
    """What follows them under the line. None if that was not fetched with them."""


def find_hits(plan: Plan, page: Page, context: Context) -> Found:
    """A deep vector search is slow, so a large collection's first hits, its head, come from a shallow one.

    The head does not depend on the page. Later hits are those of the deep search, held under the head's last score.
    """
    if page.sort or not page.size or not _has_head(plan, context):
        return _search(plan, page, context, Reach.HITS)
    head = _search(
        plan, replace(page, offset=0, size=HEAD, facets=False, near=page.near and not page.offset), context, Reach.HEAD
    )
    end, is_full = page.offset + page.size, len(head.above) > HEAD
    has_all = not is_full and all(2 * look.depth <= look.neighbours(Reach.HEAD) for look in _looks(plan))
    if (is_full or has_all) and end <= HEAD and not page.facets:
        return replace(head, above=head.above[page.offset : end + 1])
    return _search(plan, page, context, Reach.HEAD if has_all else Reach.HITS, head.above if is_full else ())


def _search(plan: Plan, page: Page, context: Context, reach: Reach, head: Sequence[Json] = ()) -> Found:
    """A vector search is as deep as the landmarks say that it must be. If that proves too little, it runs again."""
    is_plain = _wants_near(plan, page) and not (page.facets or page.sort)
    whole = is_plain and context.pointer.documents <= FEW_DOCUMENTS and _is_one_word(plan, context)
    reach = Reach.MOST if plan.strictness is None and page.offset + page.size > NEIGHBOURS else reach
    compiled = compile_plan(plan, context, page.filters, whole=whole, reach=reach)
    if head:
        compiled = replace(compiled, query=_after(head, compiled))
    # Without terms, the query for the hits also ranks what is under the line.
    is_one_pass = whole or (is_plain and _is_all_looks(plan))
    is_counted = page.facets or bool(page.sort and compiled.neighbours)
    body = {
        **_matching(compiled, cuts=not is_one_pass),
        "from": page.offset,
        "size": min(page.size + 1, MAX_DEPTH - page.offset),
        "sort": sort_order(context.pointer.fields, page.sort),
        **CARDS,
        "track_total_hits": is_counted,
        **({"aggs": facet_aggregations(context.pointer, folded=False)} if page.facets else {}),
    }
    reply = _fetch(context, body, folds=plan.strictness is not None)
    ranked = reply["hits"]["hits"]
    above = ranked[: bisect(ranked, -compiled.least, key=lambda hit: -_points(hit))] if is_one_pass else ranked
    seen = reply["hits"]["total"]["value"] if is_counted else page.offset + len(above)
    is_too_shallow = plan.strictness is not None and 0 < compiled.neighbours <= min(seen, MOST_NEIGHBOURS - 1)
    if is_too_shallow and reach is Reach.HITS:
        return _search(plan, page, context, Reach.MOST, head)
    return Found(plan, compiled, reply, above, ranked[len(above) :] if is_one_pass else None)


def _has_head(plan: Plan, context: Context) -> bool:
    is_slow = context.pointer.documents > FEW_DOCUMENTS and not context.nearness.scans
    return is_slow and plan.strictness is not None and bool(_looks(plan))


def _looks(plan: Plan) -> list[Look]:
    return [each.look for branch in plan.branches for each in branch.requirements if each.look]


def _after(head: Sequence[Json], compiled: Compiled) -> Json:
    """The query, with any other document's points held just under those of the head's last."""
    most = max(float(np.nextafter(np.float32(_points(head[-1])), 0)), compiled.least)
    functions = [{"filter": _copies_of(head), "weight": _points(head[0]) + 1}, {"weight": most}]
    return {
        "function_score": {"query": compiled.query, "functions": functions, "score_mode": "max", "boost_mode": "min"}
    }


def _copies_of(hits: Sequence[Json]) -> Json:
    return {"terms": {fields.COPIES: [hit["fields"][fields.COPIES][0] for hit in hits]}}


def has_hits(found: Found, page: Page, context: Context) -> bool:
    """On any page. Those confirmed since training do not count, or a first Yes would take the less sure hits away."""
    if not (found.above or page.offset):
        return False
    terms = [
        term for each in found.plan.branches for first in each.requirements[:1] for term in first.terms if term.words
    ]
    untagged = [term.key for term in terms if context.lexicon.tags.isdisjoint(term.words)]
    if untagged and not context.landmarks.showing([term.words for term in terms]).any():
        others = boolean(must=[found.compiled.clause()], must_not=[{"terms": {fields.TAGS: untagged}}])
        return bool(context.count([others])[0])
    return bool(found.above or context.count([found.compiled.clause()])[0])


def results_of(found: Found, page: Page, context: Context) -> Results:
    plan, compiled = found.plan, found.compiled
    hits = [_hit(each, compiled.score(_points(each))) for each in found.above[: page.size]]
    # Under the line, scores run from that of the cut-off down to zero.
    shares = ((each, min(_points(each) / max(compiled.line, 1e-6), 0.99)) for each in _near(found, page, context))
    near = [_hit(each, SCORE_AT_CUT_OFF * share) for each, share in shares]
    _add_details([*hits, *near], plan, context, page.explain)
    results: Results = {
        "hits": hits,
        "near": near,
        "more": len(found.above) > page.size,
        "generation": context.pointer.generation,
        "read_as": plan.query.steps,
    }
    if page.facets:
        counts, total, folds = (
            found.reply["aggregations"],
            found.reply["hits"]["total"]["value"],
            plan.strictness is not None,
        )
        if folds and counts["distinct"]["value"] < total <= EXACT_COUNT:
            again = {**_matching(compiled), "size": 0, "aggs": facet_aggregations(context.pointer, folded=True)}
            counts = context.engine.search(context.pointer.index, again)["aggregations"]
        results["total"] = min(counts["distinct"]["value"], total) if folds else total
        results["total_relation"] = "gte" if folds and 0 < compiled.neighbours <= total else "eq"
        results["digest"] = read_digest(counts)
        results["facets"] = read_facets(context.pointer, counts)
    return results


def _wants_near(plan: Plan, page: Page) -> bool:
    return page.near and not page.offset and plan.strictness is not None


def _is_all_looks(plan: Plan) -> bool:
    firsts = [branch.requirements[0] for branch in plan.branches if branch.requirements]
    return bool(firsts) and not _has_bonus(plan) and all(each.decides and not each.terms for each in firsts)


def _is_one_word(plan: Plan, context: Context) -> bool:
    wanted = [each for branch in plan.branches for each in branch.requirements]
    is_lone = len(plan.branches) == len(wanted) == 1 and len(wanted[0].terms) == 1
    return is_lone and not (wanted[0].look or _has_bonus(plan)) and context.generation.scale.thresholds is not None


def _has_bonus(plan: Plan) -> bool:
    return bool(plan.query.concepts) or any(branch.unwanted for branch in plan.branches)


def _near(found: Found, page: Page, context: Context) -> list[Json]:
    """The best of the rest, by relevance whatever the sort."""
    room = page.size - len(found.above)
    if room <= 0 or not _wants_near(found.plan, page) or not (found.plan.query.has_text or found.plan.examples):
        return []
    if found.under is not None:
        return found.under[:room]
    reach = Reach.HEAD if page.size <= HEAD and _has_head(found.plan, context) else Reach.HITS
    ranked = compile_plan(found.plan, context, page.filters, whole=True, reach=reach)
    query = boolean(must=[ranked.query], must_not=[_copies_of(found.above)])
    body = {"query": query, "from": 0, "size": room, "sort": sort_order({}, None), **CARDS, "track_total_hits": False}
    return list(_fetch(context, body, folds=True)["hits"]["hits"])


def _matching(compiled: Compiled, cuts: bool = True) -> Json:
    """Cutting by the request's `min_score` lets the engine skip what cannot reach the top."""
    return {"query": compiled.query} | ({"min_score": compiled.least} if cuts and compiled.least else {})


def _points(hit: Json) -> float:
    return float(hit["sort"][-2])


def _hit(hit: Json, score: float) -> Hit:
    card = cast(Hit, read_card(hit))
    card["score"] = score
    return card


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
        image = document.images[place := matching_picture(plan, document, context)]
        wanted[document.id].update(cast(Hit, {"picture": place, **image.position}))
    if with_reasons:
        scores = [wanted[document.id]["score"] for document in documents]
        for document, reasons in zip(documents, explain(plan, documents, scores, context), strict=True):
            wanted[document.id]["why"] = reasons

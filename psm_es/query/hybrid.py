"""An owner's own query and ours as one: the hits of both, on one scale."""

from collections.abc import Sequence

from psm_es.document.fields import OURS
from psm_es.engine.dialect import Json
from psm_es.query.clauses import any_of, best_of, boolean, none_of
from psm_es.query.context import Context
from psm_es.query.reader import Query

AFTER = 0.01
"""What the owner's best hit scores where we have seen all that their query can. That is under any hit of ours."""
ALONE = 1.1
"""What it adds to our score of 0 to 1 where we have not, and on a document that lacks our field. Over 1, so that it
comes before a hit that is only ours."""
MOST_FIELDS = 100


def hybrid(theirs: Json, ours: Json, query: Query, context: Context, filters: Sequence[Json]) -> Json:
    """BM25 has no scale of its own, so the engine is first asked for the best score that `theirs` gives."""
    probe = {"query": {"bool": {"must": theirs, "filter": list(filters)}}, "size": 1, "_source": False}
    best = context.engine.search(context.pointer.index, probe | {"track_total_hits": False})["hits"]["max_score"] or 1
    is_unsure = not query.examples and any(each.wanted.is_unsure for each in query.alternatives)
    knows_more = is_unsure and _may_know_more(query, context)
    weights = [
        {"filter": none_of([OURS]), "weight": ALONE / best},
        {"weight": (ALONE if knows_more else AFTER) / best},
    ]
    scaled = {"function_score": {"query": theirs, "functions": weights, "score_mode": "max"}}
    return boolean(must=[(any_of if knows_more else best_of)([ours, scaled])], filter=filters)


def _may_know_more(query: Query, context: Context) -> bool:
    """Whether the query has a code that we lack, or a word that only stands in a field that we do not read."""
    unmatched = [token for each in query.alternatives for token in each.wanted.unmatched]
    if any(token.has_digit for token in unmatched):
        return True
    if not context.pointer.attached:  # We read every column of our own.
        return False
    unread = (field for field in context.pointer.fields.values() if not field.get("words"))
    paths = [path for field in unread if (path := field.get("text") or field.get("exact"))][:MOST_FIELDS]
    probes = [{"multi_match": {"query": token.typed, "fields": paths, "lenient": True}} for token in unmatched]
    return bool(paths) and any(context.count(probes))

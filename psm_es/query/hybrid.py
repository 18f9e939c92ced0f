"""An owner's own query and ours as one: the hits of both, on one scale."""

from collections.abc import Sequence

from psm_es.document.fields import OURS
from psm_es.engine.dialect import Json
from psm_es.query.clauses import none_of
from psm_es.query.context import Context
from psm_es.query.reading import Reading

BESIDE = 0.05
"""What the owner's best hit adds to our score of 0 to 1, where we know every word of the query."""
ALONE = 1.0
"""The same where we do not, since the owner's query may, and on a document that lacks our field."""
_UNKNOWN = ("description", "set aside")


def hybrid(theirs: Json, ours: Json, reading: Reading, context: Context, filters: Sequence[Json]) -> Json:
    """BM25 has no scale of its own, so the engine is first asked for the best score that `theirs` gives."""
    probe = {"query": {"bool": {"must": theirs, "filter": list(filters)}}, "size": 1, "_source": False}
    best = context.engine.search(context.pointer.index, probe | {"track_total_hits": False})["hits"]["max_score"] or 1
    knows_all = bool(reading.examples) or not any(step["kind"] in _UNKNOWN for step in reading.steps)
    weights = [{"filter": none_of([OURS]), "weight": ALONE / best}, {"weight": (BESIDE if knows_all else ALONE) / best}]
    scaled = {"function_score": {"query": theirs, "functions": weights, "score_mode": "max"}}
    return {"bool": {"should": [ours, scaled], "minimum_should_match": 1, "filter": list(filters)}}

"""An owner's own query and ours as one: the hits of both, on one scale."""

from collections.abc import Sequence

from psm_es.document.fields import OURS
from psm_es.engine.dialect import Json
from psm_es.query.clauses import none_of
from psm_es.query.context import Context
from psm_es.query.reading import Reading
from psm_es.query.terms import Role

BESIDE = 0.05
"""What the owner's best hit adds to our score of 0 to 1, where we understand every word of the query."""
ALONE = 1.1
"""The same where we do not, since the owner's query may, and on a document that lacks our field.
Over 1, so that it comes before a hit that is only ours."""


def hybrid(theirs: Json, ours: Json, reading: Reading, context: Context, filters: Sequence[Json]) -> Json:
    """BM25 has no scale of its own, so the engine is first asked for the best score that `theirs` gives."""
    probe = {"query": {"bool": {"must": theirs, "filter": list(filters)}}, "size": 1, "_source": False}
    best = context.engine.search(context.pointer.index, probe | {"track_total_hits": False})["hits"]["max_score"] or 1
    share = BESIDE if _is_understood(reading, context.pointer.language) else ALONE
    weights = [{"filter": none_of([OURS]), "weight": ALONE / best}, {"weight": share / best}]
    scaled = {"function_score": {"query": theirs, "functions": weights, "score_mode": "max"}}
    return {"bool": {"should": [ours, scaled], "minimum_should_match": 1, "filter": list(filters)}}


def _is_understood(reading: Reading, language: str) -> bool:
    """Not if a word was set aside, or is one that the text encoder can only guess at, such as a product's code."""
    if reading.examples:  # The owner's query cannot see the picture.
        return True
    if any(step["kind"] == "set aside" for step in reading.steps):
        return False
    return all(term.is_known or term.is_ordinary(language) for term in reading.content if term.role is Role.LOOSE)

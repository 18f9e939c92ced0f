"""What the model discovered: each concept with its words and typical images."""

from psm_es.document import fields
from psm_es.document.shown import IDS, concept_words, id_of
from psm_es.engine.dialect import Json
from psm_es.query.results.facets import DISTINCT
from psm_es.ranker import Live, Ranker

TYPICAL = 4


def list_concepts(ranker: Ranker, offset: int = 0, size: int = 1000) -> Json:
    """Those that have members, the largest first. `count` is the number of hits for `concept:N`."""
    engine = ranker.engine

    def members(live: Live, concept: int) -> Json:
        return fields.is_member(engine.dialect, live.generation.number, concept)

    def typical(live: Live, concept: int) -> Json:
        posterior = engine.dialect.feature(fields.CONCEPTS, fields.concept_name(live.generation.number, concept), 1)
        query = {"bool": {"must": posterior, "filter": members(live, concept)}}
        return {"query": query, "size": TYPICAL, **IDS, "collapse": {"field": fields.COPIES}}

    def page(live: Live) -> Json:
        each = [members(live, concept) for concept in range(len(live.generation.model.mixture.priors))]
        body = {"size": 0, "aggs": {"each": {"filters": {"filters": each}, "aggs": DISTINCT}}}
        buckets = engine.search(live.pointer.index, body)["aggregations"]["each"]["buckets"]
        counts = [bucket["distinct"]["value"] for bucket in buckets]
        order = sorted((concept for concept, count in enumerate(counts) if count), key=lambda concept: -counts[concept])
        listed = order[offset : offset + size]
        replies = engine.search_each(live.pointer.index, [typical(live, concept) for concept in listed])
        concepts = [
            {
                "concept": concept,
                "count": counts[concept],
                "share": round(counts[concept] / sum(counts), 4),
                "words": concept_words(live.generation, concept),
                "images": list(map(id_of, reply["hits"]["hits"])),
            }
            for concept, reply in zip(listed, replies, strict=True)
        ]
        return {"concepts": concepts, "more": offset + size < len(order), "generation": live.generation.number}

    return ranker.consistently(page)

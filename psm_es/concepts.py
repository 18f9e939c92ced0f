"""What the model discovered: each concept with its words and typical images."""

import numpy as np

from psm_es.document.fields import concept_name
from psm_es.document.shown import concept_words
from psm_es.engine.dialect import Json
from psm_es.ranker import Live, Ranker

TYPICAL = 4


def list_concepts(ranker: Ranker, offset: int = 0, size: int = 1000) -> Json:
    """The largest first."""

    def describe(live: Live, concept: int) -> Json:
        query = ranker.engine.dialect.feature("psm.concepts", concept_name(live.generation.number, concept), 1)
        body = {"query": query, "size": TYPICAL, "_source": False, "collapse": {"field": "psm.fold"}}
        return {
            "concept": concept,
            "share": round(float(live.generation.model.mixture.priors[concept]), 4),
            "words": concept_words(live.generation, concept),
            "images": [hit["_id"] for hit in ranker.engine.search(live.pointer.index, body)["hits"]["hits"]],
        }

    def page(live: Live) -> Json:
        order = np.argsort(-live.generation.model.mixture.priors, kind="stable").tolist()
        concepts = [describe(live, concept) for concept in order[offset : offset + size]]
        return {"concepts": concepts, "more": offset + size < len(order), "generation": live.generation.number}

    return ranker.consistently(page)

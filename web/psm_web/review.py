"""The images about which the model is least sure of a word."""

import math
from statistics import fmean

from psm_es.document import shown
from psm_es.document.fields import PICTURED, PICTURES
from psm_es.engine.dialect import Json
from psm_es.model.semantic import CONFIDENT
from psm_es.query.clauses import constant
from psm_es.query.results.page import MAX_DEPTH
from psm_es.query.syntax import Part
from psm_es.ranker import Live, Ranker
from psm_es.text.words import key

EXAMPLES = 8
SURE = 0.9
"""An image is not worth asking about if the model is this sure of a yes, or of a no."""


def least_sure(ranker: Ranker, word: str, size: int) -> Json:
    def find(live: Live) -> Json:
        word_key = key(word, live.pointer.language)
        column = live.generation.lexicon.columns.get(word_key)
        if column is None:
            return {
                "word": word,
                "learned": False,
                "hits": _candidates(ranker.pinned(live), live, word, word_key, size),
            }
        return {"word": word, "learned": True, "hits": _around_even_odds(ranker, live, column, word_key, size)}

    return ranker.consistently(find)


def likely_pictures(ranker: Ranker, word: str) -> Json:
    """The ids of those that have the word or likely show it, and the mean of their probabilities."""

    def find(live: Live) -> Json:
        word_key, generation = key(word, live.pointer.language), live.generation
        query, certain = constant({"term": {"psm.tags": word_key}}, 1), 1.0
        if (column := generation.lexicon.columns.get(word_key)) is not None:
            label, certain = generation.lexicon.labels[column], float(generation.scale.certain(column))
            query = ranker.engine.dialect.feature(f"{live.pointer.live_prefix}.scores", label, 1)
        body = {"query": query, "min_score": max(certain + math.log(CONFIDENT), 0), "size": MAX_DEPTH, **shown.IDS}
        hits = ranker.engine.search(live.pointer.index, body)["hits"]["hits"]
        chances = [min(math.exp(hit["_score"] - certain), 1) for hit in hits]
        return {"ids": list(map(shown.id_of, hits)), "expected": round(fmean(chances), 3) if hits else 0}

    return ranker.consistently(find)


def _around_even_odds(ranker: Ranker, live: Live, column: int, word_key: str, size: int) -> list[Json]:
    """The stored score gives the probability, so the engine can page outward from one half, both ways."""
    scale, label = live.generation.scale, live.generation.lexicon.labels[column]
    certain = scale.certain(column)
    score = ranker.engine.dialect.feature(f"{live.pointer.live_prefix}.scores", label, 1)
    own = [{"term": {"psm.tags": word_key}}, {"term": {"psm.text": word_key}}]
    hits: list[Json] = []
    for order in ("desc", "asc"):
        body = {
            "query": {"bool": {"must": score, "must_not": own}},
            "sort": [{"_score": order}, {"psm.id": "asc"}],
            "search_after": [certain + math.log(CONFIDENT), ""],
            "size": size,
            **shown.CARDS,
        }
        for hit in ranker.engine.search(live.pointer.index, body)["hits"]["hits"]:
            hits.append(
                dict(shown.read_card(hit)) | {"probability": round(min(math.exp(hit["sort"][0] - certain), 1), 3)}
            )
    unsure = {hit["id"]: hit for hit in hits if 1 - SURE < hit["probability"] < SURE}
    return sorted(unsure.values(), key=lambda hit: abs(hit["probability"] - CONFIDENT))[:size]


def _candidates(ranker: Ranker, live: Live, word: str, word_key: str, size: int) -> list[Json]:
    """For a word that the model has not learned: images like its examples or, without any, like its name."""
    tagged = {"term": {"psm.tags": word_key}}
    body = {
        "query": {"bool": {"filter": [tagged, PICTURED], "must_not": {"term": {PICTURES: 0}}}},
        "size": EXAMPLES,
        "_source": False,
    }
    examples = [hit["_id"] for hit in ranker.engine.search(live.pointer.index, body)["hits"]["hits"]]
    unjudged = {"bool": {"must_not": [tagged, {"term": {"psm.refused": word_key}}]}}
    text = "" if examples else str(Part(word, quoted=True))
    return [dict(hit) for hit in ranker.search(text, examples, size=size, all=True, filter=[unjudged])["hits"]]

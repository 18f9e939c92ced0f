"""Hits, documents and concepts as the commands and the API present them."""

import base64
from urllib.parse import unquote

import numpy as np
import orjson

from psm_es.documents import KEPT_CONCEPTS, assess, psm_of
from psm_es.engine.client import to_json
from psm_es.engine.dialect import Json
from psm_es.model.semantic import CONFIDENT
from psm_es.store.generation import Generation
from psm_es.vectors import Floats

SHOWN_WORDS = 10
CARDS: Json = {"stored_fields": "_none_", "docvalue_fields": ["psm.card", "psm.fold"]}
"""How to fetch hits. Unpacking `_source` for a page of them would take several times as long as finding them."""


def summary(psm: Json) -> Json:
    record = psm["record"]
    described = {"id": psm["id"], "title": record.get("title", ""), "tags": record.get("tags", [])}
    return described | {name: record.get(name) for name in ("width", "height", "page")}


def card(psm: Json) -> str:
    """The summary, as a document stores it."""
    return base64.b64encode(to_json(summary(psm))).decode()


def read_card(hit: Json) -> Json:
    # OpenSearch leaves the padding off.
    return dict(orjson.loads(base64.b64decode(hit["fields"]["psm.card"][0] + "==")))


def word_list(probabilities: Floats, generation: Generation, size: int = SHOWN_WORDS) -> list[Json]:
    """The likeliest `size` words, and any others that are confident."""
    order = np.argsort(-probabilities, kind="stable")[: max(size, int((probabilities >= CONFIDENT).sum()))]
    labels = generation.lexicon.labels
    return [
        {"word": labels[w], "probability": round(float(probabilities[w]), 4)} for w in order if probabilities[w] > 0
    ]


def concept_words(generation: Generation, concept: int, size: int = 5) -> list[str]:
    """The words that set it apart most or, where its images have none, the words predicted at its centre."""
    model = generation.model
    weights = model.mixture.words[concept]
    if weights.sum() < 0.5 and model.blend is not None:
        centre = model.mean + model.mixture.means[concept] @ np.linalg.pinv(model.projection)
        weights = model.predict(centre[None].astype(np.float32)).probabilities[0]
    elif len(model.mixture.priors) > 1:
        usual = model.mixture.priors @ model.mixture.words
        weights = weights * np.log1p(weights / (usual + 1e-12)) ** 2
    return [
        generation.lexicon.labels[w]
        for w in np.argsort(-weights, kind="stable")[:size]
        if weights[w] > 0.02 * weights.max()
    ]


def details(hit: Json, generation: Generation, attached: bool) -> Json:
    psm = psm_of(hit)
    assessment = assess([psm], generation)
    posteriors = assessment.prediction.concepts[0]
    source = {name: value for name, value in hit["_source"].items() if name != "psm"}
    return summary(psm) | {
        "captions": psm["record"].get("captions", []),
        "words": word_list(assessment.prediction.probabilities[0] * (assessment.evidence[0] >= 0), generation),
        "concepts": [
            {"concept": int(k), "probability": round(float(posteriors[k]), 4), "words": concept_words(generation, k)}
            for k in np.argsort(-posteriors)[:KEPT_CONCEPTS]
            if posteriors[k] >= 0.01
        ],
        "corrections": list(psm.get("corrections", {}).values()),
        "fields": source if attached else {unquote(name): value for name, value in source.get("fields", {}).items()},
        "generation": generation.number,
    }

"""Hits, documents and concepts as the commands and the API present them."""

import base64
import binascii
from collections.abc import Iterable, Mapping
from typing import Any, cast
from urllib.parse import unquote

import numpy as np
import orjson

from psm_es.document import fields
from psm_es.document.addresses import without_secrets
from psm_es.document.predicted import KEPT_CONCEPTS, assess
from psm_es.document.schema import Document, psm_of
from psm_es.document.values import values_at
from psm_es.engine.client import to_json
from psm_es.engine.dialect import Json
from psm_es.fieldtypes import TYPES, type_of
from psm_es.model.semantic import CONFIDENT
from psm_es.results import Details, PredictedWord, Summary
from psm_es.store.generation import Generation
from psm_es.store.pointer import Pointer
from psm_es.store.source import image_fields
from psm_es.text.words import key
from psm_es.vectors import Floats

SHOWN_WORDS = 10
LEAST_SHOWN_CONCEPT = 0.01
LEAST_NAMING = 0.4
"""A further word of a concept's name must name it this well, against the first."""
CARDS: Json = {"stored_fields": "_none_", "docvalue_fields": [fields.CARD, fields.COPIES]}
"""How to fetch hits. Unpacking `_source` for a page of them would take several times as long as finding them."""
IDS: Json = CARDS | {"docvalue_fields": [fields.ID, fields.COPIES]}
"""The same for their ids alone. `_id` is packed with `_source`, and takes as long."""


def summary(document: Document) -> Summary:
    said, image = document.description, next(iter(document.read_images), None)
    return {
        "id": document.id,
        "title": said.title,
        "tags": said.tags,
        "width": image.width if image else None,
        "height": image.height if image else None,
        "page": said.page or None,
    }


def current_tags(document: Document, language: str) -> list[str]:
    """The owner's tags that nobody has judged, and then those that people confirmed or added."""
    tags, verdicts = document.description.tags, document.corrections
    if not verdicts:
        return tags
    confirmed = [verdict["word"] for verdict in verdicts.values() if verdict["verdict"] == "yes"]
    return [tag for tag in tags if key(tag, language) not in verdicts] + confirmed


def card(document: Document, language: str) -> str:
    """The summary, as a document stores it. With several images it has a `picture`, which a search then sets."""
    several = {"picture": 0} if len(document.images) > 1 else {}
    position = document.images[0].position if document.images else {}
    return base64.b64encode(
        to_json({**summary(document), "tags": current_tags(document, language), **several, **position})
    ).decode()


def id_of(hit: Json) -> str:
    return str(hit["fields"][fields.ID][0])


def read_card(hit: Json) -> Summary:
    # OpenSearch leaves the padding off.
    return cast(Summary, orjson.loads(binascii.a2b_base64(hit["fields"][fields.CARD][0] + "==")))


def where(position: Mapping[str, Any]) -> str:
    """`1:05` in a video, and `page 3` in a PDF."""
    if (seconds := position.get("at_seconds")) is None:
        return f"page {position['at_page']}" if position.get("at_page") else ""
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def word_list(probabilities: Floats, generation: Generation, size: int = SHOWN_WORDS) -> list[PredictedWord]:
    """Of the words that may be suggested: the likeliest `size`, and any others that are confident."""
    spelled = generation.lexicon.suggestions or generation.lexicon.labels
    probabilities = probabilities * np.fromiter(map(bool, spelled), bool)
    order = np.argsort(-probabilities, kind="stable")[: max(size, int((probabilities >= CONFIDENT).sum()))]
    return [
        {"word": spelled[w], "probability": round(float(probabilities[w]), 4)} for w in order if probabilities[w] > 0
    ]


def concept_words(generation: Generation, concept: int, size: int = 5) -> list[str]:
    """The words that set its members apart, the best first."""
    weights = generation.concept_naming[concept]
    best = np.argsort(-weights, kind="stable")[:size]
    return [generation.lexicon.labels[w] for w in best if weights[w] > LEAST_NAMING * weights.max()]


def for_viewers(pointer: Pointer, names: Iterable[str]) -> Pointer:
    """With only these fields, and never with one of a private type."""
    named = pointer.showing(names).fields
    return pointer.with_fields({name: field for name, field in named.items() if not type_of(field).is_private})


def details(document: Document, source: Json, generation: Generation, pointer: Pointer, is_owner: bool) -> Details:
    """`source` is the whole of the engine's document. A viewer gets only the fields that the pointer lists."""
    assessment = assess([document], generation)
    posteriors = assessment.prediction.concepts[0]
    return {
        **summary(document),
        "captions": document.description.captions,
        "ocr": [
            {"picture": n, **each.position, "lines": each.lines} for n, each in enumerate(document.images) if each.lines
        ],
        "words": word_list(assessment.prediction.probabilities[0] * (assessment.evidence[0] >= 0), generation),
        "concepts": [
            {"concept": int(k), "probability": round(float(posteriors[k]), 4), "words": concept_words(generation, k)}
            for k in np.argsort(-posteriors)[:KEPT_CONCEPTS]
            if posteriors[k] >= LEAST_SHOWN_CONCEPT
        ],
        "corrections": list(document.corrections.values()),
        "fields": owners_fields(source, pointer, is_owner),
        "generation": generation.number,
    }


def owners_fields(source: Json, pointer: Pointer, is_owner: bool) -> Json:
    if not pointer.attached:
        holders = ["fields", *(each.holder for each in TYPES.values() if each.is_private)]
        columns = {unquote(name): value for holder in holders for name, value in source.get(holder, {}).items()}
        return {name: value for name, value in columns.items() if is_owner or name in pointer.fields}
    owners = {name: value for name, value in source.items() if name != "psm"}
    owners = psm_of({"_source": source}).get("place", {}) | owners
    if not is_owner:
        listed = ((path, list(values_at(owners, path))) for path in pointer.fields)
        owners = {path: values if values[1:] else values[0] for path, values in listed if values}
    roots = {path.partition(".")[0] for path in image_fields(pointer.source)}
    return owners | {name: _without_secrets(owners[name]) for name in owners if name.partition(".")[0] in roots}


def _without_secrets(value: object) -> object:
    if isinstance(value, dict):
        return {name: _without_secrets(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_without_secrets(inner) for inner in value]
    return without_secrets(value) if isinstance(value, str) else value

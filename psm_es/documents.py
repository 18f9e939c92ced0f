"""The `psm` object of a document: its mapping, and the part of it that a model predicts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from psm_es.engine.dialect import Dialect, Json, feature_name
from psm_es.model.metrics import top_mask
from psm_es.model.semantic import CONFIDENT, Prediction
from psm_es.store.generation import Generation
from psm_es.store.lexicon import Lexicon
from psm_es.vectors import Codes, Floats, Mask, unit, unpack

SLOTS = ("a", "b")
KEPT_CONCEPTS = 6
AT_ONCE = 250
"""Documents to assess in one call. Its arrays have a column for every word."""
NO_PICTURE = "id:"
"""How `fold` starts where there is no picture, or only a placeholder."""
MENTIONED = 0.3
"""The evidence of a word that is only part of a tag, or that the tagger passed over."""
PASSED_OVER = 0.1
"""That of a mention where the owner tagged the image and left this tag out: `red` in `Red Tape brown shoes`."""
GIVEN = (
    "format",
    "id",
    "draw",
    "stamp",
    "urls",
    "hash",
    "embedding",
    "record",
    "corrections",
    "refused",
    "terms",
    "tags",
    "text",
    "people",
)
"""The keys that do not depend on a model."""
GIVEN_SOURCE = [f"psm.{name}" for name in GIVEN]
OURS: Json = {"exists": {"field": "psm.id"}}
PICTURED: Json = {"exists": {"field": "psm.hash"}}
WORDED: Json = {"exists": {"field": "psm.text"}}


def mark_of(name: str) -> str:
    """As much of a collection's name as a field's `meta` may hold."""
    return name[:50]


def mapping(dialect: Dialect, dimensions: int, name: str, attached: bool) -> Json:
    lookup = {"type": "keyword", "doc_values": False}
    counted = {"type": "keyword"}
    kept = {"type": "object", "enabled": False}
    predicted = {"scores": dialect.sparse, "likely": lookup, "words": counted}
    properties = {
        "id": counted | {"meta": {"psm_es": mark_of(name)}},
        "stamp": counted | {"index": False},
        "generation": {"type": "integer"},
        "draw": {"type": "float"},
        "corrected": {"type": "boolean"},
        "refused": lookup,
        "hash": lookup,
        "urls": lookup,
        "fold": counted,
        "card": {"type": "binary", "doc_values": True},
        "tags": counted,
        "text": counted,
        "people": counted,
        "record": kept,
        "terms": kept,
        "corrections": kept,
        "concepts": dialect.sparse,
        **predicted,
        **dialect.vector_mapping(dimensions),
    }
    if attached:
        properties |= {slot: {"properties": predicted | {"generation": {"type": "integer"}}} for slot in SLOTS}
    return {"dynamic": False, "properties": properties}


def psm_of(hit: Json) -> Json:
    """Attached documents hold the object in a list of one, because an update merges objects but replaces lists."""
    value = hit.get("_source", {}).get("psm")
    value = value[0] if isinstance(value, list) and value else value
    return value if isinstance(value, dict) else {}


def concept_name(generation: int, concept: int) -> str:
    """With its generation, so that a kept query matches nothing after a switch instead of the wrong thing."""
    return f"{generation}_{concept}"


def codes_of(psm: Json, lexicon: Lexicon) -> Codes:
    """(n, D) the document's images, without placeholders."""
    codes = unpack(psm.get("embedding", ""), len(lexicon.image_centre))
    if lexicon.placeholders and len(codes):
        return codes[[group not in lexicon.placeholder_groups for group in psm["record"]["groups"]]]
    return codes


@dataclass(frozen=True)
class Assessment:
    """N documents under one model, their owners' words included."""

    prediction: Prediction
    """From the pictures alone."""
    evidence: Floats
    """(N, M) 1 for the owner's tag, less for a mention, -1 for a word that a person rejected."""
    scores: Floats
    """(N, M) in nats above each word's floor; zero where the document keeps none."""
    likely: Mask
    confident: Mask


def assess(documents: Sequence[Json], generation: Generation) -> Assessment:
    scale = generation.scale
    prediction, pictured = _predict([codes_of(psm, generation.lexicon) for psm in documents], generation)
    evidence = _evidence(documents, generation.lexicon)
    kept, likely = scale.select(prediction)
    allowed, own = pictured[:, None] & (evidence >= 0), evidence > 0

    log_scores = prediction.log_scores.copy()
    at = np.nonzero(own)
    # The owner's word sets a lower bound, and the picture orders the images that have it.
    stated = scale.ceilings[at[1]] + np.log(evidence[at])
    log_scores[at] = np.maximum(log_scores[at], stated) + evidence[at] * prediction.probabilities[at]
    scores = np.maximum(log_scores - scale.floors, 0.01) * (kept & allowed | own)
    likely = likely & allowed | own
    return Assessment(
        prediction, evidence, scores, likely, likely & (prediction.probabilities >= CONFIDENT) | (evidence == 1)
    )


def predicted_fields(documents: Sequence[Json], generation: Generation) -> list[Json]:
    """For each document: `generation`, `scores`, `likely`, `words` and `concepts`."""
    assessment = assess(documents, generation)
    labels = np.array(generation.lexicon.labels, object)
    features = np.array([feature_name(label) for label in labels], object)
    posteriors = assessment.prediction.concepts
    concepts = np.array([concept_name(generation.number, k) for k in range(posteriors.shape[1])], object)
    rows = zip(
        _named_values(assessment.scores, assessment.scores > 0, features, 3),
        _named_values(posteriors, top_mask(posteriors, KEPT_CONCEPTS) & (posteriors >= 1e-5), concepts, 5),
        _names(assessment.likely, labels),
        _names(assessment.confident, labels),
        strict=True,
    )
    return [
        {"generation": generation.number, "scores": scores, "concepts": themes, "likely": likely, "words": words}
        for scores, themes, likely, words in rows
    ]


def _predict(codes: list[Codes], generation: Generation) -> tuple[Prediction, Mask]:
    """With several images in a document, each word and concept takes its best image's value."""
    sizes = np.array([len(images) for images in codes])
    stand_in = generation.lexicon.image_centre[None]
    prediction = generation.model.predict(unit(np.concatenate([c if len(c) else stand_in for c in codes])))
    if (sizes != 1).any():
        starts = np.cumsum(np.maximum(sizes, 1)) - np.maximum(sizes, 1)
        prediction = Prediction(*(np.maximum.reduceat(values, starts) for values in vars(prediction).values()))
        prediction.concepts[sizes == 0] = prediction.probabilities[sizes == 0] = 0
        prediction.log_scores[sizes == 0] = generation.scale.floors
    return prediction, sizes > 0


def _evidence(documents: Sequence[Json], lexicon: Lexicon) -> Floats:
    evidence = np.zeros((len(documents), len(lexicon.labels)), np.float32)
    columns, tag_words = lexicon.columns, set(lexicon.tag_words)
    for row, psm in zip(evidence, documents, strict=True):
        said = dict.fromkeys(psm.get("text", ()), MENTIONED)
        # `Options for the "Crop" tool` mentions the phrase `crop tool`, though the tagger did not see it.
        begun = (phrase for word in said for phrase in lexicon.phrases.get(word, ()))
        said |= {phrase: MENTIONED for phrase in begun if all(word in said for word in phrase.split())}
        for word, weight in (said | psm.get("terms", {})).items():
            if word in columns:
                passed_over = weight < 1 and "tags" in psm and columns[word] in tag_words
                row[columns[word]] = max(row[columns[word]], min(weight, PASSED_OVER) if passed_over else weight)
        for word, correction in psm.get("corrections", {}).items():
            if word in columns and correction["verdict"] == "no":
                row[columns[word]] = -1
    return evidence


def _names(chosen: Mask, names: "np.ndarray[tuple[int], np.dtype[np.object_]]") -> list[list[str]]:
    flat, ends = names[np.flatnonzero(chosen) % max(len(names), 1)].tolist(), chosen.sum(axis=1).cumsum().tolist()
    return [flat[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _named_values(
    values: Floats, chosen: Mask, names: "np.ndarray[tuple[int], np.dtype[np.object_]]", decimals: int
) -> list[dict[str, float]]:
    numbers = iter(values[chosen].astype(np.float64).round(decimals).tolist())
    return [dict(zip(row, numbers, strict=False)) for row in _names(chosen, names)]

"""The part of the `psm` object that a model predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, groupby

import numpy as np

from psm_es.document.attributes import ruled_out
from psm_es.document.fields import concept_name, member_name
from psm_es.document.record import record_of
from psm_es.document.schema import Document
from psm_es.engine.dialect import Json, feature_name
from psm_es.model.metrics import top_mask
from psm_es.model.naming import memberships
from psm_es.model.semantic import CONFIDENT, Prediction
from psm_es.store.generation import Generation
from psm_es.store.lexicon import Lexicon
from psm_es.text.matching import needed_keys
from psm_es.vectors import Codes, Floats, Mask, unit

KEPT_CONCEPTS = 6
AT_ONCE = 250
"""Documents to assess in one call. Its arrays have a column for every word."""
MENTIONED = 0.3
"""Evidence for a word that is only part of a tag or a path, or that the tagger passed over."""
BELIEF_POWER = 0.15
"""Evidence to this power is the belief that the word applies: 0.95 for a caption, and 0.83 for a mention."""
PASSED_OVER = 1e-7
"""Evidence for a word that is in a tagged image's text but is not one of its tags: `red` in `Red Tape brown shoes`.
The belief is then 0.09."""
LEAST_SCORE = 0.01
"""The engines store no zero."""
SURE = 0.9
"""The engines keep nine bits of a score, under which all probabilities near one are the same. From this one up, a
word also gets a place in `sure`: its log-odds above this one's."""


def real_codes(document: Document, generation: Generation) -> Codes:
    """(n, D) the document's images as this model sees them, without placeholders."""
    return document.codes(generation.suffix, generation.space.dimensions, generation.lexicon.placeholder_pictures)


@dataclass(frozen=True)
class Assessment:
    """N documents under one model, their owners' words included."""

    prediction: Prediction
    """From the pictures, text and fields, without the tags."""
    evidence: Floats
    """(N, M) 1 for the owner's tag, less for a mention, -1 for a word that a person rejected."""
    beliefs: Floats
    """(N, M) the probability that each word applies, from the pictures and the owner's words together."""
    scores: Floats
    """(N, M) log-probabilities above each word's floor; zero where the document keeps none."""
    likely: Mask
    confident: Mask


def assess(documents: Sequence[Document], generation: Generation) -> Assessment:
    scale, lexicon = generation.scale, generation.lexicon
    prediction, pictured = _predict(documents, generation)
    evidence = _evidence(documents, lexicon)
    evidence[ruled_out(documents, lexicon)] = -1
    kept, likely = scale.select(prediction)
    allowed, own = pictured[:, None] & (evidence >= 0), evidence > 0
    beliefs, log_scores = prediction.probabilities * allowed, prediction.log_scores.copy()

    if scale.left_out is not None:
        # What the owner stated outranks a guess.
        tagged = [row for row, document in enumerate(documents) if _has_own_tags(document, lexicon)]
        at = np.ix_(tagged, lexicon.tag_words)
        discounts = np.where(evidence[at] == 1, 1, scale.left_out[lexicon.tag_words])
        beliefs[at] *= discounts
        log_scores[at] += np.log(discounts)

    # The owner's word sets a lower bound, and the picture orders the images that have it.
    at = np.nonzero(own)
    stated = evidence[at] ** BELIEF_POWER
    if scale.weighs_text is not None:
        # The model knows what such a mention is worth. It still makes a hit.
        stated = np.where(scale.weighs_text[at[1]] & (evidence[at] < 1), np.minimum(stated, CONFIDENT), stated)
    beliefs[at] = np.maximum(beliefs[at], stated)
    order = scale.picture_order * evidence[at] * prediction.probabilities[at]
    log_scores[at] = np.maximum(log_scores[at], scale.ceilings[at[1]] + np.log(stated)) + order
    scores = np.maximum(log_scores - scale.floors, LEAST_SCORE) * (kept & allowed | own)
    likely = likely & (beliefs >= scale.cut_offs) | own
    confident = likely & (np.minimum(beliefs, prediction.probabilities) >= CONFIDENT) | (evidence == 1)
    return Assessment(prediction, evidence, beliefs, scores, likely, confident)


def _has_own_tags(document: Document, lexicon: Lexicon) -> bool:
    """A name, a date or a taught word does not show that the owner has gone through the vocabulary for this image."""
    return any(tag in lexicon.columns and tag not in document.corrections for tag in document.words.tags)


def predicted_fields(documents: Sequence[Document], generation: Generation) -> list[Json]:
    """For each document: `generation`, `scores`, `sure`, `likely`, `words` and `concepts`."""
    assessment = assess(documents, generation)
    labels = np.array(generation.lexicon.labels, object)
    features = np.array([feature_name(label) for label in labels], object)
    posteriors = assessment.prediction.concepts
    concepts = np.array([concept_name(generation.number, k) for k in range(posteriors.shape[1])], object)
    posteriors = posteriors * (top_mask(posteriors, KEPT_CONCEPTS) & (posteriors >= 1e-5))
    themes = _named_values(posteriors, posteriors > 0, concepts, 5)
    for kept, concept in zip(themes, memberships(posteriors, generation.model.mixture.priors), strict=True):
        if kept:
            kept[member_name(generation.number, concept)] = 1
    probabilities = np.clip(assessment.prediction.probabilities, SURE, 1 - 1e-7)
    surer = np.log(probabilities / (1 - probabilities) * (1 - SURE) / SURE)
    rows = zip(
        _named_values(assessment.scores, assessment.scores > 0, features, 2),
        _named_values(surer, (surer >= 0.1) & assessment.confident, features, 1),
        themes,
        _names(assessment.likely, labels),
        _names(assessment.confident, labels),
        strict=True,
    )
    names = ("scores", "sure", "concepts", "likely", "words")
    return [{"generation": generation.number, **dict(zip(names, row, strict=True))} for row in rows]


def _predict(documents: Sequence[Document], generation: Generation) -> tuple[Prediction, Mask]:
    """For each document, and whether it has a picture at all."""
    codes = [real_codes(document, generation) for document in documents]
    sizes = np.array([len(images) for images in codes])
    stand_in = generation.lexicon.image_centre[None]
    records = [record_of(document, generation.language) for document in documents]
    parts = []
    # A document has what its best picture has. Long PDFs must not all be in memory at once.
    for _, group in groupby(range(len(documents)), ((sizes.cumsum() - 1) // (4 * AT_ONCE)).__getitem__):
        rows = list(group)
        vectors = unit(np.concatenate([codes[row] if sizes[row] else stand_in for row in rows]))
        counts = np.maximum(sizes[rows], 1)
        each = generation.model.predict(vectors, [records[row] for row in np.repeat(rows, counts)])
        starts = counts.cumsum() - counts
        parts.append([np.maximum.reduceat(v, starts) if len(v) > len(rows) else v for v in each])
    prediction = Prediction(*map(np.concatenate, zip(*parts, strict=True)))
    prediction.concepts[sizes == 0] = prediction.probabilities[sizes == 0] = 0
    prediction.log_scores[sizes == 0] = generation.scale.floors
    return prediction, sizes > 0


def _evidence(documents: Sequence[Document], lexicon: Lexicon) -> Floats:
    evidence = np.zeros((len(documents), len(lexicon.labels)), np.float32)
    columns, tag_words = lexicon.columns, set(lexicon.tag_words)
    for row, document in zip(evidence, documents, strict=True):
        words = document.words
        said = dict.fromkeys(words.text, MENTIONED)
        # `Options for the "Crop" tool` mentions the phrase `crop tool`, though the tagger did not see it.
        begun = [phrase for word in said for phrase in lexicon.phrases.get(word, ())]
        written = {*said, *words.found} if begun else set()
        said |= {phrase: MENTIONED for phrase in begun if written.issuperset(needed_keys(phrase.split()))}
        said |= {word: MENTIONED for found in words.found if (word := lexicon.telling_keys.get(found))}
        is_tagged = _has_own_tags(document, lexicon)
        implied = ((each, weight) for word, weight in words.terms.items() for each in lexicon.broader.get(word, ()))
        for word, weight in chain((said | words.terms).items(), implied):
            if word in columns:
                passed_over = weight < 1 and is_tagged and columns[word] in tag_words
                row[columns[word]] = max(row[columns[word]], PASSED_OVER if passed_over else weight)
        for word, correction in document.corrections.items():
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

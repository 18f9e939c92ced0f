"""Why a hit scored as it did. The points add up to the engine's score, to the precision that it stores."""

from collections.abc import Iterator, Sequence

from psm_es.document.predicted import AT_ONCE, Assessment, assess, real_codes
from psm_es.document.schema import Document
from psm_es.engine.dialect import Dialect, Json
from psm_es.model.numerics import blocks
from psm_es.query.compile import CONCEPT_NATS, IMAGELESS_COSINE, TEXT_SHARE
from psm_es.query.plan import Plan, Similarity
from psm_es.store.generation import Generation
from psm_es.vectors import unit


def explain(plan: Plan, documents: Sequence[Document], generation: Generation, dialect: Dialect) -> list[list[Json]]:
    """For each document, a list of `{"kind", "name", "points", ...}`, the largest first."""
    parts = (documents[rows] for rows in blocks(len(documents), AT_ONCE))
    return [reasons for part in parts for reasons in _explained(plan, part, generation, dialect)]


def _explained(
    plan: Plan, documents: Sequence[Document], generation: Generation, dialect: Dialect
) -> Iterator[list[Json]]:
    assessment = assess(documents, generation)
    for row, psm in enumerate(documents):
        reasons = [*_words(plan, assessment, row, generation), *_mentions(plan, psm)]
        for part in plan.reading.concepts:
            if not part.negated:
                posterior = float(assessment.prediction.concepts[row, int(part.value)])
                reasons.append(_reason("concept", part.value, CONCEPT_NATS * part.weight * posterior))
        if plan.similarity:
            reasons += _likeness(plan, plan.similarity, psm, assessment, row, generation, dialect)
        yield sorted(reasons, key=lambda reason: (reason["kind"] == "base", -reason["points"]))


def _reason(kind: str, name: str, points: float, **details: object) -> Json:
    return {"kind": kind, "name": name, "points": round(float(points), 3), **details}


def _words(plan: Plan, assessment: Assessment, row: int, generation: Generation) -> Iterator[Json]:
    for word in plan.words:
        evidence = assessment.evidence[row, word.column]
        through = assessment.prediction.concepts[row] * generation.model.mixture.words[:, word.column]
        shares = through / max(float(through.sum()), 1e-30)
        yield _reason(
            "tag" if evidence == 1 else "caption" if evidence > 0 else "word",
            generation.lexicon.labels[word.column],
            word.weight * assessment.scores[row, word.column],
            probability=round(float(assessment.prediction.probabilities[row, word.column]), 3),
            concepts=[
                {"concept": int(k), "share": round(float(shares[k]), 2)}
                for k in (-shares).argsort()[:3]
                if shares[k] >= 0.1
            ],
        )


def _mentions(plan: Plan, psm: Document) -> Iterator[Json]:
    for mention in [*plan.mentions, *([plan.whole] if plan.whole else [])]:
        if mention.key in psm.words.tags:
            yield _reason("tag", mention.text, mention.points)
        elif mention.stems and set(mention.stems) <= set(psm.words.text):
            yield _reason("caption", mention.text, TEXT_SHARE * mention.points)


def _likeness(
    plan: Plan,
    similarity: Similarity,
    psm: Document,
    assessment: Assessment,
    row: int,
    generation: Generation,
    dialect: Dialect,
) -> Iterator[Json]:
    codes = real_codes(psm, generation)
    if len(codes):
        images = unit(dialect.compared(codes))
        cosines = images @ unit(similarity.codes)
        parts = [float(pull.vector @ images[cosines.argmax()]) for pull in plan.pulls]
        yield from (_reason(pull.kind, pull.name, points) for pull, points in zip(plan.pulls, parts, strict=True))
        yield _reason("base", "similarity", similarity.weight * (1 + cosines.max()) - sum(parts))
        return
    likely = {generation.lexicon.labels[column] for column in assessment.likely[row].nonzero()[0]}
    if shared := [word for word in plan.example_words if word in likely]:
        yield from (_reason("example word", word, plan.example_words[word]) for word in shared)
        yield _reason("base", "no image", similarity.weight * (1 + IMAGELESS_COSINE))

"""Why a hit scored as it did, and which of its pictures matched."""

from collections.abc import Sequence

import numpy as np

from psm_es.document.predicted import AT_ONCE, Assessment, assess
from psm_es.document.schema import Document
from psm_es.model.numerics import blocks
from psm_es.query.clauses import labelled
from psm_es.query.compile import Compiled, Part, compile_plan
from psm_es.query.context import Context
from psm_es.query.plan import Plan
from psm_es.results import Reason
from psm_es.store.generation import Generation
from psm_es.vectors import unit

SHOWN_CONCEPTS = 3
LEAST_SHARE = 0.1


def explain(plan: Plan, documents: Sequence[Document], scores: Sequence[float], context: Context) -> list[list[Reason]]:
    """For each document its reasons, the largest first. The engine scores each part, and `base` makes up the sum."""
    found: list[list[Reason]] = []
    for rows in blocks(len(documents), AT_ONCE):
        ids = {"ids": {"values": [document.id for document in documents[rows]]}}
        compiled, assessment = compile_plan(plan, context, [ids]), assess(documents[rows], context.generation)
        points = [_points(part.query, ids, context) for part in compiled.parts]
        tagged = {
            term.text: _points(labelled(term, context.pointer), ids, context)
            for term in plan.required
            if not term.words
        }
        for row, (document, score) in enumerate(zip(documents[rows], scores[rows], strict=True)):
            reasons = [
                _reason(part, each[document.id], compiled, assessment, row, context.generation)
                for part, each in zip(compiled.parts, points, strict=True)
                if each.get(document.id)
            ]
            for reason in reasons:
                if reason["name"] in tagged and document.id not in tagged[reason["name"]]:
                    reason["kind"] = "caption"
            reasons.sort(key=lambda reason: -reason["points"])
            rest = round(score - sum(reason["points"] for reason in reasons), 4)
            found.append([*reasons, {"kind": "base", "name": "cut-off", "points": rest}])
    return found


def matching_picture(plan: Plan, document: Document, generation: Generation) -> int:
    """The place, among the document's images, of the one that fits the query best."""
    codes = document.codes(generation.suffix, generation.space.dimensions)
    if not len(codes):
        return 0
    vectors = unit(codes)
    log_scores = generation.model.predict(vectors).log_scores
    points = np.zeros(len(codes))
    for term in (term for term in plan.required if term.words):
        points += term.weight * log_scores[:, list(term.words)].max(axis=1)
    if plan.look:
        points += plan.look.similarity.weight * vectors @ unit(plan.look.similarity.codes)
    points[[image.picture in generation.lexicon.placeholder_pictures for image in document.images]] = -np.inf
    return int(points.argmax())


def _points(query: object, ids: object, context: Context) -> dict[str, float]:
    body = {"query": {"bool": {"must": query, "filter": ids}}, "size": AT_ONCE, "_source": False}
    return {hit["_id"]: hit["_score"] for hit in context.engine.search(context.pointer.index, body)["hits"]["hits"]}


def _reason(
    part: Part, points: float, compiled: Compiled, assessment: Assessment, row: int, generation: Generation
) -> Reason:
    reason: Reason = {"kind": part.kind, "name": part.name, "points": round(points / compiled.span, 4)}
    if part.words:
        column = max(part.words, key=lambda column: assessment.beliefs[row, column])
        evidence = assessment.evidence[row, column]
        if part.kind == "word":
            reason["kind"] = "tag" if evidence == 1 else "caption" if evidence > 0 else "word"
        through = assessment.prediction.concepts[row] * generation.model.mixture.words[:, column]
        shares = through / max(float(through.sum()), 1e-30)
        reason["name"] = generation.lexicon.labels[column]
        reason["probability"] = round(float(assessment.prediction.probabilities[row, column]), 3)
        reason["concepts"] = [
            {"concept": int(k), "share": round(float(shares[k]), 2)}
            for k in (-shares).argsort()[:SHOWN_CONCEPTS]
            if shares[k] >= LEAST_SHARE
        ]
    return reason

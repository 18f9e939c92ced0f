"""Why a hit scored as it did, and which of its pictures matched."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from psm_es.document.picture_text import Line, best_line
from psm_es.document.predicted import AT_ONCE, Assessment, assess
from psm_es.document.schema import Document
from psm_es.document.shown import IDS, id_of
from psm_es.engine.dialect import Json
from psm_es.model.numerics import blocks
from psm_es.query.compile import Compiled, compile_plan
from psm_es.query.context import Context
from psm_es.query.cutoff import Plan
from psm_es.query.parts import Part
from psm_es.query.picture_text import telling
from psm_es.results import Reason
from psm_es.text.matching import column_mark, sequence
from psm_es.vectors import unit

SHOWN_CONCEPTS = 3
LEAST_SHARE = 0.1


def explain(plan: Plan, documents: Sequence[Document], scores: Sequence[float], context: Context) -> list[list[Reason]]:
    """For each document its reasons, the largest first. The engine scores each part, and `base` makes up the sum."""
    found: list[list[Reason]] = []
    for rows in blocks(len(documents), AT_ONCE):
        ids = {"ids": {"values": [document.id for document in documents[rows]]}}
        compiled, assessment = (
            compile_plan(plan, context, [ids], whole=True),
            assess(documents[rows], context.generation),
        )
        parts = [*(part for ranking in compiled.rankings for part in ranking.parts), *compiled.bonuses]
        points = dict(zip(map(id, parts), _points([part.query for part in parts], ids, context), strict=True))
        for row, (document, score) in enumerate(zip(documents[rows], scores[rows], strict=True)):
            scored = _best_reading(compiled, {part: each.get(document.id, 0) for part, each in points.items()})
            reasons = [_reason(part, each / compiled.span, document, assessment, row, context) for part, each in scored]
            reasons = _with_quote(reasons, plan, document, context)
            reasons.sort(key=lambda reason: -reason["points"])
            rest = round(score - sum(reason["points"] for reason in reasons), 4)
            found.append([*reasons, {"kind": "base", "name": "cut-off", "points": rest}])
    return found


def matching_picture(plan: Plan, document: Document, context: Context) -> int:
    """The place, among the document's images, of the one that fits the query best."""
    line, generation = _found_line(plan, document, context), context.generation
    if line and (line.share >= 0.5 or plan.query.pictured) and not plan.examples:
        return line.picture
    codes = document.codes(generation.suffix, generation.space.dimensions)
    if not len(codes):
        return 0
    vectors = unit(codes)
    log_scores = cache(lambda: generation.model.predict(vectors).log_scores)
    fits = []
    for wanted in (branch.requirements[0] for branch in plan.branches if branch.requirements):
        points = np.zeros(len(codes))
        for term in (term for term in wanted.terms if term.words):
            points += term.weight * log_scores()[:, list(term.words)].max(axis=1)
        if look := wanted.look:
            points += (
                look.similarity.weight * (vectors @ unit(look.similarity.codes) - look.similarity.least) - look.good
            )
        fits.append(points)
    best = np.max(fits or [np.zeros(len(codes))], axis=0)
    best[[image.picture in generation.lexicon.placeholder_pictures for image in document.images]] = -np.inf
    return int(best.argmax())


def _found_line(plan: Plan, document: Document, context: Context) -> Line | None:
    if not any(image.texts for image in document.images):
        return None
    typed = ([token.typed for token in telling(each.typed, context)] for each in plan.query.alternatives)
    sought = (set(sequence(" ".join(words), context.language)) for words in [plan.query.pictured, *typed])
    lines = (line for words in sought if words and (line := best_line(document, words, context.language)))
    return max(lines, key=lambda line: line.share, default=None)


def _with_quote(reasons: list[Reason], plan: Plan, document: Document, context: Context) -> list[Reason]:
    """Text in a picture is named by the line as it was read, also where it only filters."""
    read = [reason["points"] for reason in reasons if reason["kind"] == "ocr"]
    if not (line := (read or plan.query.pictured) and _found_line(plan, document, context)):
        return reasons
    return [
        *(each for each in reasons if each["kind"] != "ocr"),
        {"kind": "ocr", "name": line.text, "points": sum(read)},
    ]


def _points(queries: Sequence[Json], ids: Json, context: Context) -> list[dict[str, float]]:
    bodies = [{"query": {"bool": {"must": query, "filter": ids}}, "size": AT_ONCE, **IDS} for query in queries]
    replies = context.engine.search_each(context.pointer.index, bodies)
    return [{id_of(hit): hit["_score"] for hit in reply["hits"]["hits"]} for reply in replies]


def _best_reading(compiled: Compiled, points: dict[int, float]) -> list[tuple[Part, float]]:
    """The parts of the reading that gave a document its points, which share that reading's shift, and the bonuses."""
    scored = [(ranking, sum(points[id(part)] for part in ranking.parts)) for ranking in compiled.rankings]
    found = [(part, points[id(part)]) for part in compiled.bonuses]
    if matched := [(ranking, total) for ranking, total in scored if total]:
        ranking, total = max(matched, key=lambda pair: pair[1] + pair[0].shift)
        found += [(part, points[id(part)] * max(1 + ranking.shift / total, 0)) for part in ranking.parts]
    return [(part, each) for part, each in found if each]


def _is_filed(document: Document, word: int, context: Context) -> bool:
    """Whether it has the word in a column that the asker may read."""
    words, keys = document.words, context.lexicon.telling_keys_of.get(word, ())
    if context.shown is None:
        held = set(words.filed)
    else:
        marked, marks = " ".join(words.columns).split(), map(column_mark, context.shown)
        held = {term.removeprefix(mark) for mark in marks for term in marked if term.startswith(mark)}
    return any(held.issuperset(key.split()) for key in keys) and not (words.tags and word in context.lexicon.tags)


def _reason(
    part: Part, points: float, document: Document, assessment: Assessment, row: int, context: Context
) -> Reason:
    generation = context.generation
    reason: Reason = {"kind": part.kind, "name": part.name, "points": round(points, 4)}
    if part.key and part.key not in document.words.tags:
        reason["kind"] = "caption"
    if part.words:
        column = max(part.words, key=lambda column: assessment.beliefs[row, column])
        evidence = assessment.evidence[row, column]
        if part.kind == "word":
            is_written = evidence > 0 or _is_filed(document, column, context)
            reason["kind"] = "tag" if evidence == 1 else "caption" if is_written else "word"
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

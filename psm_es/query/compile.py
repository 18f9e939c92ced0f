"""The one place where a plan becomes engine DSL."""

from collections.abc import Sequence
from dataclasses import dataclass

from psm_es.document.fields import OURS, PICTURED, concept_name, vector_fields
from psm_es.engine.dialect import NOTHING, Dialect, Json
from psm_es.query.plan import Mention, Plan, Similarity, Word
from psm_es.query.reading import Term
from psm_es.store.pointer import Pointer

TEXT_SHARE = 0.7
"""Of a mention's points, for a caption instead of a tag."""
IMAGELESS_COSINE = 0.7
"""A document without an image ranks among images of about this likeness, if it has an example's words."""
CONCEPT_NATS = 10.0


@dataclass(frozen=True)
class Target:
    dialect: Dialect
    pointer: Pointer
    labels: Sequence[str]

    def term(self, field: str, word: str) -> Json:
        return {"term": {f"{self.pointer.live_prefix}.{field}": word}}

    def concept(self, number: int, boost: float) -> Json:
        return self.dialect.feature("psm.concepts", concept_name(self.pointer.generation, number), boost)


def compile_plan(plan: Plan, target: Target, everything: bool, filters: Sequence[Json] = (), depth: int = 0) -> Json:
    """`everything` lifts the relevance cut-off. `depth` is the most hits that one request will ask for."""
    reading = plan.reading
    must: list[Json] = []
    should = [_scored(mention) for mention in plan.mentions]
    relevant = [_said(mention.key, mention.stems) for mention in plan.mentions if mention.firm]
    for word in plan.words:
        score = target.dialect.feature(f"{target.pointer.live_prefix}.scores", target.labels[word.column], word.weight)
        # As a required clause, the score lets the engine skip blocks of documents that cannot reach the top.
        (must if word.firm and not everything and len(word.term.stems) < 2 else should).append(score)
        relevant += [_likely(word, target)] if word.firm else []

    must_not = [*reading.negated_filters, *_excluded(plan, target, everything)]
    for part in reading.concepts:
        (must_not if part.negated else must).append(target.concept(int(part.value), CONCEPT_NATS * part.weight))
    keywords = [_has(term, target) for term in reading.keywords]
    required = [*reading.filters, *keywords, *filters, *([] if everything else relevant)]

    if plan.similarity:
        alike = _alike(plan, plan.similarity, target, everything, required, relevant, must_not, depth)
        must.append(_any(alike))
    elif not must:
        required.append(OURS)
    clauses = {"must": must, "should": should, "filter": required, "must_not": must_not}
    return {"bool": {name: queries for name, queries in clauses.items() if queries}}


def _alike(
    plan: Plan,
    similarity: Similarity,
    target: Target,
    everything: bool,
    required: list[Json],
    relevant: list[Json],
    must_not: list[Json],
    depth: int,
) -> list[Json]:
    """The ways in which a document can answer the query's text and examples."""
    dialect = target.dialect

    def nearest(among: list[Json]) -> Json:
        return dialect.similarity(
            vector_fields(target.pointer.suffix(target.pointer.space)),
            similarity.codes,
            similarity.weight,
            -1 if everything else similarity.least,
            among,
            depth,
        )

    # A scan is only run on what the rest of the query lets through. A graph search must be told.
    among = [] if dialect.scans else [*required, *({"bool": {"must_not": [clause]}} for clause in must_not)]
    if plan.example_concepts and not required and not everything:
        among.append(_any([target.concept(number, 1) for number in plan.example_concepts]))
    ways = [nearest(among)]
    if everything and relevant and not dialect.scans:
        # The best hits may be the nearest of all, or the nearest of those that have the words.
        ways = [{"dis_max": {"queries": [*ways, nearest(among + relevant)]}}]
    if plan.whole:
        ways.append(_scored(plan.whole))
        each = [_likely(word, target) for word in plan.words] + [_said(m.key, m.stems) for m in plan.mentions]
        ways.append(_constant({"bool": {"filter": each}}, 0))
    if plan.example_words:
        shared = [_constant(target.term("likely", word), points) for word, points in plan.example_words.items()]
        imageless = _constant({"bool": {"must_not": PICTURED}}, similarity.weight * (1 + IMAGELESS_COSINE))
        ways.append({"bool": {"must": [imageless, _any(shared)]}})
    return ways


def _excluded(plan: Plan, target: Target, everything: bool) -> list[Json]:
    clauses = [
        target.dialect.similarity(
            vector_fields(target.pointer.suffix(target.pointer.space)), unlike.codes, 1, unlike.least, [], 10_000
        )
        for unlike in plan.unlike
    ]
    clauses += [_has(term, target) for term in plan.reading.excluded]
    # A rejected word is gone from a document's scores, but its text or its likeness to the text could still match.
    if plan.reading.text or any(len(term.stems) > 1 for term in plan.reading.terms):
        said = [term.key for term in plan.reading.terms]
        clauses.append({"terms": {"psm.refused": [*said, " ".join(said)]}})
    for example in plan.examples:
        if example.id:
            clauses.append({"ids": {"values": [example.id]}})
        if example.hashes and not (example.id and everything):
            clauses.append({"terms": {"psm.hash": list(example.hashes)}})
        if example.fold and not everything:
            clauses.append({"term": {"psm.fold": example.fold}})
    return clauses


def _has(term: Term, target: Target) -> Json:
    """Tagged, or confidently predicted."""
    return _said(term.key, term.stems) if term.column is None else target.term("words", target.labels[term.column])


def _likely(word: Word, target: Target) -> Json:
    likely = target.term("likely", target.labels[word.column])
    return likely if len(word.term.stems) < 2 else _any([likely, _in_text(word.term.stems)])


def _in_text(stems: Sequence[str]) -> Json:
    return {"bool": {"filter": [{"term": {"psm.text": stem}} for stem in stems]}} if stems else NOTHING


def _said(key: str, stems: Sequence[str]) -> Json:
    return _any([{"term": {"psm.tags": key}}, _in_text(stems)])


def _scored(mention: Mention) -> Json:
    tagged = _constant({"term": {"psm.tags": mention.key}}, mention.points)
    return {"dis_max": {"queries": [tagged, _constant(_in_text(mention.stems), TEXT_SHARE * mention.points)]}}


def _constant(query: Json, points: float) -> Json:
    return {"constant_score": {"filter": query, "boost": points}}


def _any(queries: list[Json]) -> Json:
    return queries[0] if len(queries) == 1 else {"bool": {"should": queries}}

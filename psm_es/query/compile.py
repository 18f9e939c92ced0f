"""The one place where a plan becomes engine DSL.

The engine adds up points, which are log-probabilities. A query's score is then where the sum lies between its cut-off
and the most that it can reach.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from psm_es.document import fields
from psm_es.engine.dialect import NOTHING, Json, at_least, less
from psm_es.engine.nearness import MOST_NEIGHBOURS, NEIGHBOURS
from psm_es.query.clauses import all_of, any_of, best_of, constant, labelled, none_of, stated, weighted, written
from psm_es.query.context import Context
from psm_es.query.examples import near_concepts
from psm_es.query.filters import has_field
from psm_es.query.look import Look
from psm_es.query.plan import DEFAULT_STRICTNESS, Plan
from psm_es.query.terms import Role, Term
from psm_es.store.landmarks import LEAST_PROBABILITY

SCORE_AT_CUT_OFF = 0.05
STATED_POINTS = 6.0
"""What a term that is never guessed scores as a tag, against none where it is absent."""
AS_VALUE = 0.95
IN_TEXT = 0.9
"""The probability that such a term applies, where it is a field's value, and where only the text has it."""
LOOSE_POINTS = 0.2
"""For a term that is not required, where the owner has stated it."""
CLEAR_POINTS = 0.4
"""For an image in which an unwanted word is not even likely."""
SURE_POINTS = 0.001
"""For each unit of log-odds: too little to matter to anything but ties."""
TIE_SHARE = 0.3
"""Images that come first by their text, or as copies, are ordered by this share of their look."""
IMAGELESS_SHARE = 0.7
"""A document without an image must have this share of what an example's words can give."""
SCAN_LIMIT = 50_000
"""Up to this many documents, an engine without vector search compares an example with all of them."""
CANDIDATE_CONCEPTS = 6
CROWDED = 250_000
EXAMPLE_NEIGHBOURS = 4000
"""An example's words share in the ranking, so in a CROWDED collection its best hits are not all among the nearest."""


@dataclass(frozen=True)
class Part:
    """One summand of the points."""

    kind: str
    name: str
    query: Json
    best: float
    certain: float = 0.0
    """Its points at a probability of one, if it is a required term."""
    words: Sequence[int] = ()


@dataclass(frozen=True)
class Compiled:
    query: Json
    """Scores in points. Hits under `least` are not all left out yet."""
    least: float
    best: float
    parts: list[Part]

    @property
    def zero(self) -> float:
        """The points that score 0."""
        return max(self.least - SCORE_AT_CUT_OFF / (1 - SCORE_AT_CUT_OFF) * (self.best - self.least), 0)

    @property
    def span(self) -> float:
        return self.best - self.zero

    def score(self, points: float) -> float:
        return min((points - self.zero) / self.span, 1) if self.span > 0 else 1.0

    def clause(self) -> Json:
        """The same as a clause that stands anywhere, cuts off by itself and scores from 0 to 1."""
        if self.span <= 0:
            return constant(self.query, 1)
        above = less(at_least(self.query, self.least), self.zero) if self.least else self.query
        capped = {"function_score": {"query": weighted(above, 1 / self.span), "weight": 1, "boost_mode": "min"}}
        # A caller's boost would reach the clauses inside, and move the cut-off. `boosting` applies it from outside.
        return {"boosting": {"positive": capped, "negative": NOTHING, "negative_boost": 1}}


def compile_plan(plan: Plan, context: Context, filters: Sequence[Json] = (), depth: int = 0) -> Compiled:
    """`filters` are the caller's own. `depth` is the most hits that one request will ask for."""
    return _Compiler(plan, context, depth).compiled(list(filters))


class _Compiler:
    def __init__(self, plan: Plan, context: Context, depth: int) -> None:
        self.plan, self.reading, self.context = plan, plan.reading, context
        usual = EXAMPLE_NEIGHBOURS if plan.examples and context.pointer.documents > CROWDED else NEIGHBOURS
        self.nearness, self.neighbours = context.nearness, usual if depth <= usual else MOST_NEIGHBOURS
        self.pointer, self.dialect = context.pointer, context.engine.dialect
        self.scale, self.labels = context.generation.scale, context.lexicon.labels
        self.paths = fields.Predicted(self.pointer.live_prefix)
        self.vectors = fields.vector_fields(context.generation.suffix)
        self.cuts = plan.strictness is not None

    def compiled(self, filters: list[Json]) -> Compiled:
        plan = self.plan
        filters += [condition.way for condition in self.reading.conditions if not condition.negated]
        filters += [self._keyword(term) for term in self.reading.keywords]
        filters += [self._member(int(part.value)) for part in self.reading.concepts if self.cuts and not part.negated]
        excluded = self._excluded()

        terms = [self._term(term) for term in plan.required]
        if len(terms) == 1 and len(terms[0].words) == 1 and not plan.look:
            terms = [self._untied(terms[0])]
        least, gates = 0.0, list[tuple[Json, float]]()
        if terms and self.cuts:
            filters += self._likely()
            if self.scale.thresholds is not None:
                least = max(sum(part.certain for part in terms) - plan.allowance, 0)
            gates.append(({"bool": {"must": [part.query for part in terms]}}, least))
        looks = []
        if plan.look:
            passing = [*filters, *(at_least(*gate) for gate in gates), *([none_of(excluded)] if excluded else [])]
            looks = self._look(plan.look, passing)
            if plan.look.least or (self.cuts and self._look_decides()):
                gates.append(
                    ({"bool": {"must": looks[0].query, "should": [p.query for p in looks[1:]]}}, plan.look.least)
                )
        concepts, bonuses = self._concepts(), self._bonuses()

        gated = (terms if self.cuts else []) + (looks if len(gates) > bool(terms and self.cuts) else [])
        parts = [*terms, *looks, *concepts, *bonuses]
        should = [part.query for part in parts if not any(part is other for other in gated + concepts)]
        # A lone gate is cut by the request's `min_score`, which lets the engine skip what cannot reach the top.
        is_alone = len(gates) == 1 and not should and not concepts
        must = [query if is_alone or not points else at_least(query, points) for query, points in gates]
        must += [part.query for part in concepts]
        clauses = {
            "must": must,
            "should": should,
            "filter": filters if must else [*filters, fields.OURS],
            "must_not": excluded,
        }
        query: Json = {"bool": {name: each for name, each in clauses.items() if each}}
        return Compiled(query, sum(points for _, points in gates), sum(part.best for part in parts), parts)

    # Terms.

    def _feature(self, column: int, weight: float = 1) -> Json:
        return self.dialect.feature(self.paths.scores, self.labels[column], weight)

    def _term(self, term: Term) -> Part:
        """Its log-probability above a floor: the best of what the owner stated and what the model predicts."""
        pointer, weight = self.pointer, term.weight
        if not term.words:
            certain = top = STATED_POINTS * weight
            in_text = constant(written(term, pointer), certain + weight * math.log(IN_TEXT))
            as_value = constant(labelled(term, pointer), certain + weight * math.log(AS_VALUE))
            as_tag = constant({"term": {fields.TAGS: term.key}}, certain)
            return Part("tag", term.text, best_of([as_tag, as_value, in_text]), top, certain)

        # Each word has its own floor, so all are raised to meet the one that is deepest.
        depths = {column: self.scale.certain(column) - math.log(sure) for column, sure in term.words.items()}
        deepest = max(depths.values())
        ways = []
        for column, depth in depths.items():
            raised = {
                "must": self._feature(column, weight),
                "should": constant(fields.OURS, weight * (deepest - depth)),
            }
            ways.append(raised["must"] if depth == deepest else {"bool": raised})
        certain, top = weight * deepest, weight * (deepest + self.scale.picture_order)
        if owners := [has_field(pointer.fields[name]) for name, _ in term.values if name in pointer.fields]:
            # What the owner stated outranks a guess, which counts only where the field is empty.
            ways = [{"bool": {"must": best_of(ways), "must_not": owners}}, constant(labelled(term, pointer), top)]
        elif term.guessed and term.tokens:
            ways.append(constant(stated(term, pointer), top))
        name = self.labels[next(iter(term.words))]
        return Part("word", name, best_of(ways), top, certain, list(term.words))

    def _untied(self, part: Part) -> Part:
        """A lone word's surest images have equal scores, and nothing else would order them."""
        surest = self.dialect.feature(self.paths.sure, part.name, SURE_POINTS * self.plan.required[0].weight)
        return replace(part, query={"bool": {"must": part.query, "should": surest}})

    def _likely(self) -> list[Json]:
        """Cheap filters that the cut-off implies, or that stand in for it where scores are not probabilities."""
        if (self.plan.strictness or 0) < DEFAULT_STRICTNESS:
            return []
        plain = (term for term in self.plan.required if len(term.words) == 1 and not (term.values or term.guessed))
        return [{"term": {self.paths.likely: self.labels[column]}} for term in plain for column in term.words]

    def _keyword(self, term: Term) -> Json:
        """Tagged, or confidently predicted."""
        words = [{"term": {self.paths.words: self.labels[column]}} for column in term.words]
        return any_of(words) if words else stated(term, self.pointer)

    def _has(self, term: Term) -> Json:
        """The images that would be hits for the term alone."""
        thresholds = self.scale.thresholds
        if not term.words or thresholds is None:
            return self._keyword(term)
        part = self._term(Term(term.tokens, term.key, term.words, term.values, guessed=term.guessed))
        return at_least(part.query, part.certain + math.log(thresholds[next(iter(term.words))]))

    def _excluded(self) -> list[Json]:
        reading = self.reading
        clauses = [condition.way for condition in reading.conditions if condition.negated]
        clauses += [self._member(int(part.value)) for part in reading.concepts if part.negated]
        for phrase in reading.unwanted:
            clauses.append(all_of([self._has(term) for term in phrase if term.role is not Role.FILLER]))
        clauses += [self.nearness.query(self.vectors, unlike, [], MOST_NEIGHBOURS) for unlike in self.plan.unlike]
        # A rejected word is gone from a document's scores, but its text or its look could still match.
        if said := [term.key for term in reading.content if reading.text or not term.words]:
            clauses.append({"terms": {fields.REFUSED: [*said, " ".join(said)]}})
        for example in (example for example in self.plan.examples if example.id):
            clauses += [{"ids": {"values": [example.id]}}, *(example.itself if self.cuts else [])]
        return clauses

    def _concept(self, number: int, weight: float) -> Json:
        return self.dialect.feature(fields.CONCEPTS, fields.concept_name(self.pointer.generation, number), weight)

    def _member(self, number: int) -> Json:
        return fields.is_member(self.dialect, self.pointer.generation, number)

    def _concepts(self) -> list[Part]:
        wanted = (part for part in self.reading.concepts if not part.negated)
        return [
            Part("concept", part.value, self._concept(int(part.value), part.weight), part.weight) for part in wanted
        ]

    def _bonuses(self) -> list[Part]:
        """What orders the hits without deciding which there are."""
        loose = (term for term in self.reading.content if term.role is Role.LOOSE and not term.words)
        parts = [
            Part("caption", term.text, constant(stated(term, self.pointer), points), points)
            for term in loose
            if (points := LOOSE_POINTS * term.weight)
        ]
        for phrase in (phrase for phrase in self.reading.unwanted if len(phrase) == 1 and phrase[0].words):
            likely = [{"term": {self.paths.likely: self.labels[column]}} for column in phrase[0].words]
            parts.append(Part("negation", phrase[0].text, constant(none_of(likely), CLEAR_POINTS), CLEAR_POINTS))
        return parts

    # The look.

    def _look_decides(self) -> bool:
        return self.reading.text_decides or any(not part.negated for part in self.reading.examples)

    def _look(self, look: Look, passing: list[Json]) -> list[Part]:
        """The vector's part, then those of its words."""
        words = []
        for column, weight in look.words.items():
            floor = max(self.scale.certain(column) + math.log(LEAST_PROBABILITY), 0)
            best = weight * (self.scale.certain(column) + self.scale.picture_order - floor)
            kind = "example word" if self.reading.examples else "word"
            words.append(
                Part(kind, self.labels[column], less(self._feature(column, weight), weight * floor), best, 0, [column])
            )
        most_words = sum(part.best for part in words)
        best = look.best

        ways = [self._similar(look, passing)]
        if self.reading.examples and self.pointer.imageless and words:
            needed = max(look.least - IMAGELESS_SHARE * most_words, 0)
            ways = [best_of([*ways, constant(none_of([fields.PICTURED]), needed)])]
        if firsts := self._firsts():
            # With all the points that words can add, so that nothing overtakes them.
            ways.append(constant(any_of(firsts), best + most_words))
            best += TIE_SHARE * best + most_words
        names = [part.value for part in self.reading.examples] or [self.reading.text]
        kind = "example" if self.reading.examples else "text"
        return [Part(kind, ", ".join(names), best_of(ways, TIE_SHARE), best), *words]

    def _firsts(self) -> list[Json]:
        """What comes before any likeness: the owner's own use of the whole text, or the very picture."""
        reading = self.reading
        if reading.examples:
            return [clause for example in self.plan.examples if not example.id for clause in example.itself]
        loose = [term for term in reading.content if term.role is Role.LOOSE]
        return [all_of([stated(term, self.pointer) for term in loose])] if reading.text_decides and loose else []

    def _similar(self, look: Look, passing: list[Json]) -> Json:
        nearness, plan = self.nearness, self.plan
        # A scan is only run on what the rest of the query lets through. A graph search must be told.
        among = [none_of([{"term": {fields.PICTURES: 0}}])] if nearness.scans else passing
        is_lone = len(plan.examples) == 1 and not self.reading.examples[0].negated and not self.reading.terms
        if nearness.scans and self.cuts and is_lone and self.pointer.documents > SCAN_LIMIT:
            among = [*among, near_concepts(plan.examples[0].concepts, CANDIDATE_CONCEPTS, self.context)]
        ways = [nearness.query(self.vectors, look.similarity, among, self.neighbours)]
        if plan.required and not self.cuts and not nearness.scans:
            # The best hits may be the nearest of all, or the nearest of those that have the words.
            having = [self._has(term) for term in plan.required]
            ways.append(nearness.query(self.vectors, look.similarity, [*among, *having], self.neighbours))
        return best_of(ways)

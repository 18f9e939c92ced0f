"""The one place where a plan becomes engine DSL.

Each reading is a sum of points with a line of its own. They are shifted until their lines meet, and a document takes
its best. A score is then where its points lie between the line and the most that the query can give.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from psm_es.document import fields
from psm_es.engine.dialect import NOTHING, Json, at_least, at_most, less
from psm_es.query.clauses import all_of, any_of, best_of, boolean, constant, none_of, weighted
from psm_es.query.context import Context
from psm_es.query.cutoff import ALLOWANCE, Branch, Plan, Reach
from psm_es.query.parts import Part
from psm_es.query.rankings import Ranking, Rankings
from psm_es.query.reader import MAX_WORDS
from psm_es.query.tokens import key_of, text_of
from psm_es.text.matching import sequence, title_key

SCORE_AT_CUT_OFF = 0.05
TITLE_POINTS = 0.02
"""Just over what breaks ties."""


@dataclass(frozen=True)
class Compiled:
    query: Json
    """Scores in points. Documents under `least` are not all left out yet."""
    line: float
    least: float
    """The line, or 0 without a cut-off."""
    best: float
    rankings: Sequence[Ranking]
    bonuses: Sequence[Part]
    neighbours: int
    """The most that a vector search returns; 0 without one."""

    @cached_property
    def zero(self) -> float:
        """The points that score 0."""
        return max(self.least - SCORE_AT_CUT_OFF / (1 - SCORE_AT_CUT_OFF) * (self.best - self.least), 0)

    @cached_property
    def span(self) -> float:
        return self.best - self.zero

    def score(self, points: float) -> float:
        return min(max(points - self.zero, 0) / self.span, 1) if self.span > 0 else 1.0

    def clause(self) -> Json:
        """The same as a clause that stands anywhere, cuts off by itself and scores from 0 to 1."""
        if self.span <= 0:
            return constant(self.query, 1)
        above = less(at_least(self.query, self.least), self.zero) if self.least else self.query
        capped = at_most(weighted(above, 1 / self.span), 1)
        # A caller's boost would reach the clauses inside, and move the cut-off. `boosting` applies it from outside.
        return {"boosting": {"positive": capped, "negative": NOTHING, "negative_boost": 1}}


def compile_plan(
    plan: Plan, context: Context, filters: Sequence[Json] = (), *, whole: bool = False, reach: Reach = Reach.HITS
) -> Compiled:
    """`filters` are the caller's own. `whole` and `reach` are as for `Rankings`."""
    cuts = plan.strictness is not None
    rankings = Rankings(context, plan.examples, plan.strictness, whole or not cuts, reach)
    unrefused = [_unrefused(branch, context) for branch in plan.branches]
    limits = [[*_limits(branch, context), *own] for branch, own in zip(plan.branches, unrefused, strict=True)]
    # What all alternatives share stands once, because the engines limit a query's clauses.
    shared = [each for each in limits[0] if all(each in own for own in limits)]
    limits = [[each for each in own if each not in shared] for own in limits]
    filters = [*filters, *_whole_query_filters(plan, context), *shared]

    # A vector search is slower with any filter, so it is not told of one that leaves out next to nothing.
    few = [each for own in unrefused for each in own]
    passing = ([each for each in [*filters, *own] if each not in few] for own in limits)
    found = list(map(rankings.of, plan.branches, passing))
    line = next((readings[0].line for readings in found if readings), 0.0)
    found = [[replace(each, shift=each.shift + line - each.line) for each in readings] for readings in found]
    best = max((each.best + each.shift for readings in found for each in readings), default=line)
    best = max(best, line + ALLOWANCE) if len(found) > 1 or plan.query.has_text else best
    concepts, bonuses = _concepts(plan, context), _bonuses(plan, context)
    extra, least = sum(part.best for part in [*concepts, *bonuses]), line if cuts else 0.0
    # An upload's own copy stands far above its look-alikes. A document with the very title comes just before the rest.
    copies = [clause for _, example in plan.examples if not example.id for clause in example.itself]
    best += (best - least) * bool(copies)
    for branch, readings in zip(plan.branches, found, strict=True):
        readings += _firsts(branch, copies, plan, best + extra + TITLE_POINTS, context)

    ranked = best_of([_within(*each, best) for each in zip(plan.branches, found, limits, strict=True)])
    must, should = [part.query for part in concepts], [part.query for part in bonuses]
    if cuts:
        must.append(at_least(ranked, least) if least and extra and not whole else ranked)
    else:
        should.append(ranked)
        filters.append(any_of([all_of([fields.OURS, *own]) for own in limits]))
    looks = [each.look for branch in plan.branches for each in branch.requirements if each.look and each.decides]
    neighbours = max((look.neighbours(reach) for look in looks), default=0)
    return Compiled(
        boolean(must=must, should=should, filter=filters),
        line,
        least,
        best + extra,
        [each for readings in found for each in readings],
        [*concepts, *bonuses],
        0 if context.nearness.scans else neighbours,
    )


def _within(branch: Branch, readings: list[Ranking], limits: list[Json], best: float) -> Json:
    """An alternative that has nothing but filters is as good as any, for all that pass them."""
    ways = [each.shifted for each in readings]
    if not (branch.requirements or branch.alternative.wanted.tokens):
        ways.append(constant(fields.OURS, best))
    return boolean(must=[best_of(ways)], filter=limits) if limits else best_of(ways)


def _firsts(branch: Branch, copies: list[Json], plan: Plan, points: float, context: Context) -> list[Ranking]:
    """Of several titles, the longest comes first: all of `Coast or River Scenes`, and then either side."""
    typed = branch.alternative.typed
    if copies:
        kind, name, clause = "example", plan.examples[0][0].value, any_of(copies)
    elif typed and not plan.examples and not any(token.is_prefix for token in typed):
        kind, name = "title", text_of(typed)
        clause = {"term": {fields.FOUND: title_key(sequence(name, context.language))}}
        points += TITLE_POINTS * len(typed) / MAX_WORDS
    else:
        return []
    return [Ranking(query := constant(clause, points), [Part(kind, name, query, points)], 0, points)]


def _whole_query_filters(plan: Plan, context: Context) -> list[Json]:
    cuts, dialect = plan.strictness is not None, context.engine.dialect
    found = [none_of(itself) for _, example in plan.examples if (itself := example.left_out(with_copies=cuts))]
    for part in (part for part in plan.query.concepts if part.negated or cuts):
        is_member = fields.is_member(dialect, context.pointer.generation, int(part.value))
        found.append(none_of([is_member]) if part.negated else is_member)
    return found


def _limits(branch: Branch, context: Context) -> list[Json]:
    """What holds for all of an alternative's readings, above the line and under it."""
    excluded = [
        boolean(filter=[_hits(unwanted, context)], must_not=[spared] if spared else [])
        for unwanted, spared in branch.unwanted
    ]
    return [*branch.alternative.filters, *(none_of([each]) for each in excluded)]


def _unrefused(branch: Branch, context: Context) -> list[Json]:
    """A rejected word is gone from a document's scores, but its text or its look could still match."""
    if not (wanted := branch.alternative.wanted).tokens:
        return []
    loose = [[token] for token in wanted.tokens if wanted.description or not wanted.terms]
    said = {*(key_of(span, context.language) for span in [wanted.tokens, *loose]), *(t.key for t in wanted.terms)}
    return [none_of([{"terms": {fields.REFUSED: sorted(said)}}])]


def _hits(branch: Branch, context: Context) -> Json:
    """A filter for what would be hits for it alone."""
    if not (wanted := branch.alternative.wanted).tokens:
        return all_of(list(branch.alternative.filters))
    if context.generation.scale.thresholds is None and not wanted.is_described:
        return all_of([term.plainly_in(context) for term in wanted.terms])
    return any_of([at_least(each.query, each.line - each.shift) for each in Rankings(context).of(branch, [])])


def _concepts(plan: Plan, context: Context) -> list[Part]:
    found = []
    for part in (part for part in plan.query.concepts if not part.negated):
        name = fields.concept_name(context.pointer.generation, int(part.value))
        query = context.engine.dialect.feature(fields.CONCEPTS, name, part.weight)
        found.append(Part("concept", part.value, query, part.weight))
    return found


def _bonuses(plan: Plan, context: Context) -> list[Part]:
    """Among the hits, an image in which an unwanted word is not even likely comes first."""
    phrases = (unwanted.alternative.wanted.terms for branch in plan.branches for unwanted, _ in branch.unwanted)
    words = {terms[0].text: terms[0].likely_in(context) for terms in phrases if len(terms) == 1 and terms[0].words}
    points = ALLOWANCE / 2
    return [Part("negation", text, constant(none_of([likely]), points), points) for text, likely in words.items()]

"""The summands of a reading's points: its terms, and its look."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from psm_es.document import fields
from psm_es.document.predicted import BELIEF_POWER, MENTIONED
from psm_es.engine.dialect import Json, at_most, less, more
from psm_es.query.clauses import best_of, boolean, constant, none_of
from psm_es.query.context import Context
from psm_es.query.cutoff import Look, Reach
from psm_es.query.examples import near_concepts
from psm_es.query.stated import in_columns
from psm_es.query.terms import Term
from psm_es.query.vectors import Examples
from psm_es.store.landmarks import LEAST_PROBABILITY

STATED_POINTS = 12.0
"""What a term that is never guessed scores where it is stated, against none where it is not. That is more than
any word can lack, so under the line a name counts before a guess."""
TIE_POINTS = 0.001
"""For each unit of log-odds: too little to matter to anything but ties."""
SCAN_LIMIT = 50_000
"""Up to this many documents, an engine without vector search compares an example with all of them."""
CANDIDATE_CONCEPTS = 6


@dataclass(frozen=True)
class Part:
    kind: str
    name: str
    query: Json
    best: float
    certain: float = 0.0
    """Its points at a probability of one, if it is a term."""
    words: Sequence[int] = ()
    is_optional: bool = False
    key: str = ""
    """Of the tag that would state it."""


def term_part(term: Term, context: Context, break_ties: bool = False) -> Part:
    """Its log-probability above a floor: the best of what the owner stated and what the model predicts."""
    scale, weight, labels = context.generation.scale, term.weight, context.lexicon.labels
    # Each word has its own floor, so all are raised to meet the one that is deepest.
    depth = max((scale.certain(column) - math.log(sure) for column, sure in term.words.items()), default=STATED_POINTS)
    if term.stated:
        depth = max(depth, STATED_POINTS)
    ways = [
        more(_feature(column, weight, context), weight * (depth + math.log(sure) - scale.certain(column)))
        for column, sure in term.words.items()
    ]
    ways += [
        constant(clause, weight * max(depth + math.log(sure * MENTIONED**BELIEF_POWER), 0))
        for column, sure in term.words.items()
        for clause in in_columns(column, context)
    ]
    if ways and term.decided_by:
        ways = [boolean(must=[best_of(ways)], must_not=term.decided_by)]
    # What the owner stated outranks a guess.
    order = scale.picture_order * bool(term.words)
    points = ((clause, weight * (depth + order + math.log(sure))) for clause, sure in term.stated)
    query = best_of([*ways, *(constant(clause, each) for clause, each in points if each >= 0)])
    certain, best = weight * depth, weight * (depth + scale.picture_order)
    if not term.words:
        return Part("tag", term.text, query, best, certain, key=term.key)
    name = labels[next(iter(term.words))]
    if break_ties and len(term.words) == 1:
        # A lone word's surest images have equal scores, and nothing else would order them.
        sure = context.engine.dialect.feature(
            fields.Predicted(context.pointer.live_prefix).sure, name, TIE_POINTS * weight
        )
        query = boolean(must=[query], should=[sure])
    return Part("word", name, query, best, certain, list(term.words))


def look_parts(
    look: Look,
    text: str,
    examples: Examples,
    amongs: list[list[Json]],
    context: Context,
    may_narrow: bool,
    reach: Reach,
) -> list[Part]:
    """The vector's part, then those of its words. The nearest are looked for among each list of filters.

    With `may_narrow`, the scan of a large collection keeps to the first example's concepts.
    """
    scale, nearness = context.generation.scale, context.nearness
    words = []
    for column, weight in look.words.items():
        floor = max(scale.certain(column) + math.log(LEAST_PROBABILITY), 0)
        query, best = less(_feature(column, weight, context), weight * floor), weight * (scale.certain(column) - floor)
        if look.surest < 1:
            query = at_most(query, best := best + weight * math.log(look.surest))
        kind = "example word" if examples else "word"
        words.append(Part(kind, context.lexicon.labels[column], query, best, words=[column], is_optional=True))

    if nearness.scans:
        # A scan is only run on what the rest of the query lets through. A graph search must be told.
        amongs = [[none_of([{"term": {fields.PICTURES: 0}}])]]
        if may_narrow and context.pointer.documents > SCAN_LIMIT:
            amongs[0].append(near_concepts(examples[0][1].concepts, CANDIDATE_CONCEPTS, context))
    names, neighbours = fields.vector_fields(context.generation.suffix), look.neighbours(reach)
    ways = [nearness.query(names, look.similarity, among, neighbours) for among in amongs]
    if examples and words and context.pointer.imageless:
        # A document without an image is a hit if it has nearly all of the example's words.
        ways.append(constant(none_of([fields.PICTURED]), max(look.good - sum(part.best for part in words), 0)))
    name = ", ".join(part.value for part, _ in examples) or text
    return [
        Part("example" if examples else "text", name, best_of(ways), look.best - sum(part.best for part in words)),
        *words,
    ]


def _feature(column: int, weight: float, context: Context) -> Json:
    path = fields.Predicted(context.pointer.live_prefix).scores
    return context.engine.dialect.feature(path, context.lexicon.labels[column], weight)

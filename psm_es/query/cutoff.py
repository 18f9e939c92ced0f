"""Where the line between hits and the rest goes.

Points are log-probabilities. A hit may fall short of a certain one by an allowance, which its terms and its look
share. Cosines mean nothing by themselves, so a vector is scaled by trying it on the model's landmarks.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from psm_es.engine.dialect import Json
from psm_es.engine.nearness import MOST_NEIGHBOURS, NEIGHBOURS, Similarity
from psm_es.errors import PsmError
from psm_es.model.scale import HIT_RANGE
from psm_es.query.clauses import all_of
from psm_es.query.context import Context
from psm_es.query.examples import EncodedExample
from psm_es.query.reader import Alternative, Query
from psm_es.query.terms import Term
from psm_es.query.vectors import SAME_PICTURE, Examples, VectorQuery, best_few, lack_of, vector_query
from psm_es.vectors import quantise

DEFAULT_STRICTNESS = 0.5
LOOSER = 0.25
"""The strictness of a second try, when known words find nothing."""
ALLOWANCE = -math.log(HIT_RANGE[1])
STRICTNESS_RANGE = 16.0
"""From strictness 0 to 1, the allowance shrinks by this factor, or by its root where a look decides."""
LEAST_MARGIN = 0.01
"""For a collection whose pictures are all alike."""
HEAD = 60
"""So many of the best hits of a large collection come from a vector search that is only deep enough for them."""
LEAST_NEIGHBOURS = 128
FEWEST_IN_HEAD = 4
"""Landmarks. An example's words weigh much, so fewer say too little of how far its best lie."""
DEEPEST_HEAD = 1.25
"""Times the root of the documents. Past that, a picture is among the best for its words alone."""


class Reach(Enum):
    """What a vector search must be deep enough for."""

    HEAD = auto()
    HITS = auto()
    MOST = auto()


@dataclass(frozen=True)
class Look:
    """A vector query in points, under which no picture scores less than zero."""

    similarity: Similarity
    words: Mapping[int, float]
    surest: float
    good: float
    """The points of the best few pictures, or those that it would take if the subject is absent."""
    best: float
    """About the most that it scores."""
    is_absent: bool
    depth: int
    """About how many of the nearest documents it takes to have every hit."""
    head_depth: int
    """The same for the best HEAD. The more its words weigh, the further its best lie from its nearest."""

    def neighbours(self, reach: Reach) -> int:
        """They do not depend on the page, so that pages never overlap."""
        for_hits = min(max(2 * self.depth, NEIGHBOURS), MOST_NEIGHBOURS)
        if reach is Reach.HEAD:
            return min(max(2 * self.head_depth, LEAST_NEIGHBOURS), for_hits)
        return for_hits if reach is Reach.HITS else MOST_NEIGHBOURS


@dataclass(frozen=True)
class Requirement:
    """One way to be a hit: to have the terms and, if it `decides`, the look."""

    terms: Sequence[Term]
    look: Look | None
    decides: bool
    allowance: float
    doubt: float = 0.0
    """The points that it loses for not being the best reading."""


@dataclass(frozen=True)
class Branch:
    alternative: Alternative
    requirements: Sequence[Requirement]
    """The best reading first. Empty if it only filters, or if all of it was set aside."""
    text_doubt: float
    """The points that the owner's text loses for not being the best reading."""
    unwanted: Sequence[tuple["Branch", Json | None]]


@dataclass(frozen=True)
class Plan:
    """A query with its numbers. It does not yet have an engine's form."""

    query: Query
    examples: Examples
    branches: Sequence[Branch]
    strictness: float | None
    """None if there is no cut-off."""

    @property
    def may_loosen(self) -> bool:
        """Whether it has known words or a look beside a name, and no subject that is absent."""
        firsts = [branch.requirements[0] for branch in self.branches if branch.requirements]
        guessed = (each for each in firsts if any(term.words or each.decides for term in each.terms))
        return any(not (each.look and each.look.is_absent) for each in guessed)


def make_plan(query: Query, examples: Examples, context: Context, strictness: float | None) -> Plan:
    if strictness is not None and not 0 <= strictness <= 1:
        raise PsmError("strictness must be from 0 to 1.")
    factor = STRICTNESS_RANGE ** (0 if strictness is None else DEFAULT_STRICTNESS - strictness)
    return Plan(query, examples, [_branch(each, examples, context, factor) for each in query.alternatives], strictness)


def _branch(alternative: Alternative, examples: Examples, context: Context, factor: float) -> Branch:
    unwanted = [(_branch(each, (), context, 1), spared) for each, spared in alternative.unwanted]
    wanted = alternative.wanted
    against = [each.wanted.description for each, _ in alternative.unwanted if each.wanted.is_described]
    liked = [example for part, example in examples if not part.negated]

    def requirement(terms: Sequence[Term], text: str, decides: bool, loss: float = 0.0) -> Requirement:
        allowance = _allowance(terms, context) * (math.sqrt(factor) if decides else factor)
        look = None
        if text or examples:
            context.before_slow_work()
            required = [term.words for term in terms if term.words]
            asked = vector_query(text, wanted.mentioned, against, examples, required, context)
            lack = lack_of(context.encode(text), context) if text and not liked else 0
            look = _look(asked, terms, lack, factor, loss, liked, context)
        return Requirement(terms, look, decides and look is not None, allowance, loss)

    def doubt(lead: float) -> float:
        """What a reading loses for the best one's lead in score."""
        return wanted.support * context.weights.doubt * math.tanh(lead / context.weights.label) / factor

    found = []
    if wanted.terms or wanted.is_described or examples:
        text = wanted.description if wanted.is_described or wanted.is_ordered else ""
        found.append(requirement(wanted.terms, text, wanted.is_described or bool(liked)))
    if wanted.description and len(wanted.terms) > len(wanted.unseen):
        found.append(requirement(wanted.unseen, wanted.description, True, doubt(wanted.description_lead)))
    return Branch(alternative, found, doubt(wanted.lead), unwanted)


def _allowance(terms: Sequence[Term], context: Context) -> float:
    """That of the word which is hardest to predict, at the terms' mean weight."""
    thresholds = context.generation.scale.thresholds
    firsts = [next(iter(term.words)) for term in terms if term.words]
    least = HIT_RANGE[1] if thresholds is None else float(thresholds[firsts].min(initial=HIT_RANGE[1]))
    return -math.log(least) * (sum(term.weight for term in terms) / len(terms) if terms else 1)


def _look(
    asked: VectorQuery,
    terms: Sequence[Term],
    lack: float,
    factor: float,
    doubt: float,
    liked: Sequence[EncodedExample],
    context: Context,
) -> Look | None:
    """Scaled so that a picture at the usual cut-off has lost ALLOWANCE against the best few."""
    if (length := float(np.linalg.norm(asked.vector))) < 1e-6 or not len(context.landmarks.codes):
        return None
    landmarks, weights = context.landmarks, context.weights
    products, points = asked.on_landmarks(context)
    members = landmarks.showing([term.words for term in terms if term.words])
    among = members if members.any() else ~members
    for picture in (picture for each in liked for picture in (each.vector, *each.fellows)):
        among = among & (landmarks.products(picture) < SAME_PICTURE)
    # The landmarks do not know what the owner stated, so a random share of them stands in for the documents that do.
    stated = [term.plainly_in(context) for term in terms if not term.words]
    share = context.count([all_of(stated)])[0] / max(context.pointer.documents, 1) if stated else 1

    good, top = best_few(points[among]), float(points[among].max(initial=points.mean()))
    if liked:
        margin = (1 - weights.example_cut) * (good - float(points.mean()))
    else:
        # One picture that stands far out is what was meant, and its runners-up are not.
        good, margin = (good + top) / 2, weights.margin * float(points.std())
    margin = max(margin, LEAST_MARGIN)
    if factor > 1 and share < 1:
        good = best_few(points[among], share)
    lack -= asked.is_worded * float(points.max() - products.max()) / weights.text
    if lack > 0:
        good = float(points.max()) + weights.text * lack + margin * (1 + len(terms))

    # In a larger collection some pictures do better than any landmark, and one may be the example over again.
    lowest, highest = max(float(products.min()) - margin, -length), max(top, good) + margin
    if liked and not terms:
        highest = max(
            highest, max(float(asked.vector @ each.vector) for each in liked) + float((points - products).max())
        )

    def depth_for(least: float) -> int:
        """How many documents lie as near as the furthest that has so many points."""
        furthest = products[members & (points >= least)].min(initial=np.inf)
        return math.ceil(np.count_nonzero(members & (products >= furthest)) * each_stands_for)

    gain, each_stands_for = ALLOWANCE / margin, share * context.pointer.documents / len(points)
    line = good - margin * (1 + bool(terms) / 2) * math.sqrt(factor) + doubt / gain
    in_head = max(math.ceil(HEAD / max(each_stands_for, 1e-9)), FEWEST_IN_HEAD if liked else 1)
    last_of_head = np.sort(points[members])[-in_head:].min(initial=np.inf)
    depths = depth_for(line), min(depth_for(last_of_head), round(DEEPEST_HEAD * math.sqrt(context.pointer.documents)))
    similarity = Similarity(quantise(asked.vector), gain * length, lowest / length)
    words = {column: gain * weight for column, weight in asked.words.items()}
    return Look(similarity, words, asked.surest, gain * (good - lowest), gain * (highest - lowest), lack > 0, *depths)

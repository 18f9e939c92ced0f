"""A resolved reading with its numbers: the cut-offs, and the look. It does not yet have an engine's form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from psm_es.engine.nearness import Similarity
from psm_es.errors import PsmError
from psm_es.query.context import Context
from psm_es.query.examples import Shown
from psm_es.query.look import PRESENT, Look, find_look
from psm_es.query.reading import Reading
from psm_es.query.terms import Role, Term
from psm_es.vectors import quantise

DEFAULT_STRICTNESS = 0.5
STATED_THRESHOLD = 0.4
"""The cut-off of a query whose terms can only be stated, and are never guessed."""
WORD_STRICTNESS = 16.0
"""From strictness 0 to 1, the log-probability that a hit may lack shrinks by this factor."""
LOOK_STRICTNESS = 0.5
"""Over the same range, the look's cut-off moves by this share of the way to the best pictures."""
MOST_UNLIKE = 4


@dataclass(frozen=True)
class Plan:
    reading: Reading
    examples: Sequence[Shown]
    strictness: float | None
    """None if there is no cut-off."""
    required: list[Term]
    allowance: float
    """How far under certain, in log-probability, the required terms may be together."""
    look: Look | None
    unlike: list[Similarity]
    """Unwanted text that the model has no words for."""


def make_plan(reading: Reading, examples: Sequence[Shown], context: Context, strictness: float | None) -> Plan:
    if strictness is not None and not 0 <= strictness <= 1:
        raise PsmError("strictness must be from 0 to 1.")
    extra = (strictness or 0) - DEFAULT_STRICTNESS
    required = [term for term in reading.content if term.role is Role.REQUIRED]
    thresholds = context.generation.scale.thresholds
    firsts = [next(iter(term.words)) for term in required if term.words]
    threshold = STATED_THRESHOLD if thresholds is None else float(thresholds[firsts].min(initial=STATED_THRESHOLD))
    weight = sum(term.weight for term in required) / max(len(required), 1)
    allowance = -math.log(threshold) * weight * WORD_STRICTNESS**-extra
    look = find_look(reading, examples, context, None if strictness is None else LOOK_STRICTNESS * extra)
    return Plan(reading, examples, strictness, required, allowance, look, _unlike(reading, context))


def loosened(plan: Plan, strictness: float) -> Plan:
    """The same with a lower cut-off for its words. The look's stays, so an absent subject stays absent."""
    factor = WORD_STRICTNESS ** ((plan.strictness or 0) - strictness)
    return replace(plan, strictness=strictness, allowance=factor * plan.allowance)


def _unlike(reading: Reading, context: Context) -> list[Similarity]:
    language, found = context.pointer.language, list[Similarity]()
    for phrase in reading.unwanted if context.generation.space.reads_text else ():
        is_seen = all(not term.private and (term.words or term.is_ordinary(language)) for term in phrase)
        if is_seen and not all(term.is_known for term in phrase) and len(found) < MOST_UNLIKE:
            vector = context.encode(" ".join(term.text for term in phrase))
            found.append(Similarity(quantise(vector), 1, min(PRESENT / float(np.linalg.norm(vector)), 0.99), 0))
    return found

"""How far `not` and `or` reach, in a reading that has them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from psm_es.query.context import Context
from psm_es.query.meanings.candidate import Candidate, Kind
from psm_es.query.tokens import Token, Tokens, parts_of_speech
from psm_es.text.languages import conjunctions

MAX_TOKENS = 64
"""Of all alternatives together. Past it, an `or` is passed over, as in any long description."""
WIDEST = 4
"""The most units on one side of an `or`."""
SMALL = (Kind.FUNCTION_WORD, Kind.NOT, Kind.OR)


@dataclass(frozen=True)
class Unit:
    """A step of a reading, with its tokens and the part of speech of the last."""

    candidate: Candidate
    tokens: Tokens
    part_of_speech: str

    @property
    def kind(self) -> Kind:
        return self.candidate.kind

    @property
    def is_known(self) -> bool:
        return bool(self.candidate.words or self.candidate.fields) or self.kind is Kind.FILTER


@dataclass
class Clause:
    """One alternative of a query."""

    units: Sequence[Unit]
    wanted: list[Unit] = field(default_factory=list)
    unwanted: list[tuple[list[Unit], list[Unit]]] = field(default_factory=list)
    """Each negated phrase, and the same with the words that lead to it."""


def clauses_of(path: Sequence[Candidate], tokens: Tokens, context: Context) -> list[Clause]:
    has_connective = any(step.kind in (Kind.NOT, Kind.OR) for step in path)
    tags = parts_of_speech(tokens, context.language) if has_connective else [""] * len(tokens)
    units = [
        Unit(step, tokens[step.start : step.end], "FILTER" if step.kind is Kind.FILTER else tags[step.end - 1])
        for step in path
    ]
    return [_split_negations(each, context.language)[0] for each in _alternatives(units, context)]


def tokens_in(units: Sequence[Unit]) -> list[Token]:
    """Where something was left out between two units, a phrase ends."""
    found: list[Token] = []
    for place, unit in enumerate(units):
        if place and units[place - 1].candidate.end != unit.candidate.start:
            found[-1] = replace(found[-1], after=", " if found[-1].ends_phrase else " ")
        found += unit.tokens
    return found


# Negation.


def _split_negations(units: Sequence[Unit], language: str) -> tuple[Clause, set[int]]:
    """Also the places of all that is negated."""
    clause, place, taken = Clause(units), 0, set[int]()
    while place < len(units):
        end, has_subject = place, any(unit.kind not in (*SMALL, Kind.FILTER) for unit in clause.wanted)
        is_negating = units[place].kind is Kind.NOT
        while is_negating and (reach := _phrase_after(units, end, has_subject)):
            clause.unwanted.append((list(units[reach]), list(units[place : reach.stop])))
            end, is_negating = reach.stop, _carries_on(units, reach.stop, language)
        if end == place:
            clause.wanted.append(units[place])
        taken.update(range(place, end))
        place = max(end, place + 1)
    return clause, taken


def _phrase_after(units: Sequence[Unit], place: int, has_subject: bool) -> slice | None:
    """It runs from adjectives to their noun. A verb before an object is passed over: `not wearing a helmet`."""
    start = place + 1
    while start < len(units) and (units[start].kind in SMALL or _is_transitive(units, start)):
        start += 1
    if start == len(units):
        return None
    end = start + 1
    while end < len(units) and _goes_on(units[end - 1], units[end], has_subject):
        end += 1
    return slice(start, end)


def _is_transitive(units: Sequence[Unit], place: int) -> bool:
    unit, following = units[place], units[place + 1 : place + 2]
    is_verb = unit.part_of_speech == "VERB" and unit.kind is not Kind.LABEL and not unit.tokens[-1].ends_phrase
    return is_verb and any(each.part_of_speech in ("DET", "NOUN", "ADJ", "PRON") for each in following)


def _goes_on(last: Unit, following: Unit, has_subject: bool) -> bool:
    """In `not red shirts` the noun is the subject, and is wanted."""
    if following.kind in (*SMALL, Kind.FILTER) or last.kind is Kind.FILTER or last.tokens[-1].ends_phrase:
        return False
    is_compound = not (last.is_known or following.is_known) and last.part_of_speech == following.part_of_speech
    return is_compound or (has_subject and last.part_of_speech in ("ADJ", ""))


def _carries_on(units: Sequence[Unit], place: int, language: str) -> bool:
    """`without cars or people` leaves out both, and `without people and with boats` does not."""
    if place + 1 >= len(units):
        return False
    joint, following = units[place], units[place + 1]
    is_joint = joint.kind is Kind.OR or (joint.kind in SMALL and joint.tokens[0].text in conjunctions(language))
    return is_joint and (following.kind not in SMALL or following.part_of_speech == "DET")


# Alternatives.


def _alternatives(units: list[Unit], context: Context) -> list[list[Unit]]:
    """`red or blue shirts` gives `red shirts` and `blue shirts`."""
    done, pending = list[list[Unit]](), [units]
    while pending:
        each = pending.pop(0)
        negated = _split_negations(each, context.language)[1]
        joints = (place for place, unit in enumerate(each) if unit.kind is Kind.OR and place not in negated)
        split = _split_at(each, next(joints, 0), context)
        if split and sum(len(unit.tokens) for other in (*done, *pending, *split) for unit in other) <= MAX_TOKENS:
            pending[:0] = split
        else:
            done.append(each)
    return done


def _split_at(units: list[Unit], joint: int, context: Context) -> list[list[Unit]]:
    """What lies outside the sides of an `or` belongs to each. A list may go on both ways: `a, b or c or d`."""
    if not (ends := _reach(units, joint, _side(units, range(joint - 1, -1, -1)), context)):
        return []
    first, last = ends
    sides = [units[first:joint], units[joint + 1 : last + 1]]
    while [unit.kind for unit in units[last + 1 : last + 2]] == [Kind.OR]:
        if not (ends := _reach(units, last + 1, [last + 1 - len(sides[-1])], context)):
            break
        sides.append(units[last + 2 : ends[1] + 1])
        last = ends[1]
    while first and units[first - 1].tokens[-1].ends_phrase and _likeness(units[first - 1], units[first], context):
        first -= 1
        sides.insert(0, [replace(units[first], tokens=_without_comma(units[first].tokens))])
    return [[*units[:first], *side, *units[last + 1 :]] for side in sides]


def _reach(units: Sequence[Unit], joint: int, starts: list[int], context: Context) -> tuple[int, int] | None:
    """Where the two sides start and end: as near as makes them most alike at both ends."""
    ends, before = _side(units, range(joint + 1, len(units))), _side(units, range(joint - 1, -1, -1))

    def merit(reach: tuple[int, int]) -> int:
        first, last = reach
        likeness = _likeness(units[first], units[ends[0]], context) + _likeness(units[before[0]], units[last], context)
        return likeness if _is_edge(units, first - 1, first) and _is_edge(units, last, last + 1) else -1

    reaches = sorted(product(starts, ends), key=lambda reach: reach[1] - reach[0])
    return max(reaches, key=merit) if reaches and before else None


def _side(units: Sequence[Unit], outward: range) -> list[int]:
    """The places where a side may end."""
    found: list[int] = []
    for place in outward:
        inner = min(place, place - outward.step)
        if units[place].kind in (Kind.OR, Kind.NOT) or (found and units[inner].tokens[-1].ends_phrase):
            break
        found += [] if units[place].kind in SMALL else [place]
    return found[:WIDEST]


def _is_edge(units: Sequence[Unit], left: int, right: int) -> bool:
    """Not between two nouns that the collection does not know: `ice cream`."""
    pair = [units[place] for place in (left, right) if 0 <= place < len(units)]
    are_nouns = all(not unit.is_known and unit.part_of_speech == "NOUN" for unit in pair)
    return len(pair) < 2 or not are_nouns or pair[0].tokens[-1].ends_phrase


def _likeness(first: Unit, second: Unit, context: Context) -> int:
    """One for the same part of speech, and one if a picture has either and seldom both."""
    one, other = first.candidate, second.candidate
    are_rivals = not set(one.fields).isdisjoint(other.fields)
    if one.words and other.words:
        are_rivals = one.words == other.words or context.landmarks.lift(one.words, other.words) < 1
    return (first.part_of_speech == second.part_of_speech) + are_rivals


def _without_comma(tokens: Tokens) -> list[Token]:
    return [*tokens[:-1], replace(tokens[-1], after=" ")]

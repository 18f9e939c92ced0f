"""What words without operators ask for: the terms that a hit must have, and a description for the encoder."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from psm_es.query.clauses import all_of
from psm_es.query.context import Context
from psm_es.query.meanings.candidate import TERMS, Candidate, Kind
from psm_es.query.meanings.written import is_count
from psm_es.query.reading import Reading, best_reading, prior
from psm_es.query.terms import Term, term_of
from psm_es.query.tokens import Tokens
from psm_es.results import Step

ENOUGH = 5
"""Pictures that bear a reading out. Without even one, known words are read as a description too."""
PAIR = 2
"""So few known words are meant as they are, whether or not a picture has both."""


@dataclass(frozen=True)
class Interpretation:
    tokens: Tokens = ()
    terms: Sequence[Term] = ()
    description: str = ""
    """What the encoder reads. Empty if the terms speak for themselves."""
    is_described: bool = False
    """Whether a hit must fit the description."""
    is_ordered: bool = False
    """Whether the description only orders the hits."""
    mentioned: Sequence[int] = ()
    """The model's words that stand in the description, by their columns."""
    unseen: Sequence[Term] = ()
    """The terms that the description leaves out."""
    support: float = 1.0
    """From 0 to 1: how far the collection has pictures that show all of its words together."""
    lead: float = 0.0
    """By how much this reading scores better than the text as typed."""
    description_lead: float = 0.0
    """The same against the reading that requires only the `unseen` terms, and describes the rest."""
    unmatched: Tokens = ()
    """The tokens that nothing in the collection has."""
    steps: Sequence[Step] = ()

    @property
    def is_unsure(self) -> bool:
        """Whether its terms leave some of it unexplained."""
        return self.is_described or bool(self.unmatched)

    def noting(self, kind: str, typed: str, read: str = "") -> "Interpretation":
        return replace(self, steps=[*self.steps, step(kind, typed, read)])


def step(kind: str, typed: str, read: str = "") -> Step:
    return {"kind": kind, "typed": typed, "read": read}


def interpretation(tokens: Tokens, candidates: Sequence[Candidate], context: Context) -> Interpretation:
    """Of the best reading."""
    usable = [each for each in candidates if context.reads_text or each.kind is not Kind.DESCRIBED]
    reading = _best_supported(usable, tokens, context)
    chosen = reading.of_kind(*TERMS)
    private = {place for place, token in enumerate(tokens) if token.is_private}
    if private >= _places(chosen) and private & _places(reading.of_kind(Kind.ASIDE)):
        chosen = []  # Half of `asian woman` is not what was asked for.
    terms = [term_of(each, candidates, tokens, context) for each in chosen]

    guessed = [term.words for term in terms if term.words]
    support = _support(guessed, context) if guessed and (reading.described or len(guessed) > PAIR) else 1.0
    is_idle = support < 1 / ENOUGH

    # The encoder does not know the owner's values and jargon, and must not read what is private.
    jargon = set() if is_idle else set(context.lexicon.jargon)
    unseen = [
        each
        for each in chosen
        if _is_stated(each, candidates)
        or not jargon.isdisjoint(each.words)
        or tokens[each.start].is_prefix
        or each.start in private
    ]
    hidden = _places(unseen) | private
    # That the owner wrote a word on some pictures does not show that the others lack the thing.
    seen = ((each, term) for each, term in zip(chosen, terms, strict=True) if each not in unseen)
    is_open = is_idle or any(not (term.words or tokens[each.start].has_digit) for each, term in seen)
    visible = (token.typed + token.after for place, token in enumerate(tokens) if place not in hidden)

    aside = [tokens[place] for place in sorted(_places(reading.of_kind(Kind.ASIDE)))]
    loose = _places(reading.of_kind(Kind.ASIDE, Kind.DESCRIBED)) - _places(c for c in candidates if c.kind in TERMS)
    named = (each for each in candidates if hidden.isdisjoint(each.span))
    lead = _lead(reading, [], candidates, context)
    return Interpretation(
        tokens,
        terms,
        description="".join(visible).strip(" ,") if context.reads_text and (reading.described or is_open) else "",
        is_described=bool(reading.described),
        mentioned=list(dict.fromkeys(column for each in named for column in each.words)),
        unseen=[term for each, term in zip(chosen, terms, strict=True) if each in unseen],
        support=support,
        lead=lead,
        description_lead=_lead(reading, unseen, candidates, context) if unseen else lead,
        unmatched=[tokens[place] for place in sorted(loose - hidden) if not is_count(tokens[place])],
        steps=[
            *(step("filter", term.text, term.read) for term in terms if term.read),
            *(step("withheld", token.text) for token in tokens if token.is_private),
            *(step("set aside", token.text) for token in aside if token.is_private or not reading.described),
        ],
    )


def _support(words: Sequence[Iterable[int]], context: Context) -> float:
    shown = context.landmarks.of_terms(words)
    return min(float(shown.mean()) * context.pointer.documents / ENOUGH, 1) if len(shown) else 1.0


def _best_supported(candidates: Sequence[Candidate], tokens: Tokens, context: Context) -> Reading:
    """The best reading whose terms some document has together. Tags and values on their own need not show that."""
    weights = context.weights
    reading = best_reading(candidates, len(tokens), weights) or Reading()
    while len(chosen := reading.of_kind(*TERMS)) > 1 and any(each.kind is not Kind.LABEL for each in chosen):
        together = all_of([term_of(each, candidates, tokens, context).plainly_in(context) for each in chosen])
        if context.count([together])[0]:
            break
        # The surest of the owner's values is never given up, and neither is a person.
        stated = sorted((c for c in chosen if _is_stated(c, candidates)), key=lambda each: -prior(each, weights))
        kept = [*stated[:1], *(each for each in stated if each.kind is Kind.LABEL or not each.fields)]
        spans = [each.span for each in chosen if each not in kept]
        fewer = ([each for each in candidates if each.kind not in TERMS or each.span != span] for span in spans)
        others = [(other, rest) for rest in fewer if (other := best_reading(rest, len(tokens), weights))]
        if not others:
            break
        reading, candidates = max(others, key=lambda pair: pair[0].score(weights))
    return reading


def _is_stated(chosen: Candidate, candidates: Sequence[Candidate]) -> bool:
    """Whether it is a field's value or a person, or part of one."""
    same = (each for each in candidates if each.span == chosen.span and each.kind is chosen.kind)
    return chosen.kind in (Kind.LABEL, Kind.NAME) and any(each.clause and not each.is_text for each in same)


def _lead(reading: Reading, kept: Sequence[Candidate], candidates: Sequence[Candidate], context: Context) -> float:
    """Over the reading that describes all but the `kept` terms. What is set aside counts against neither."""
    weights, length, taken = context.weights, reading.path[-1].end, _places(kept)
    singles = [Candidate(place, place + 1, Kind.DESCRIBED) for place in range(length)]
    free = (each for each in [*singles, *candidates] if each.kind is Kind.DESCRIBED and taken.isdisjoint(each.span))
    other = best_reading([*kept, *free], length, weights) or reading
    return max(reading.score(weights) - weights.aside * len(reading.of_kind(Kind.ASIDE)) - other.score(weights), 0)


def _places(candidates: Iterable[Candidate]) -> set[int]:
    return {place for each in candidates for place in each.span}

"""What a query's parts say, as far as the model's words tell. No encoder and no engine is needed for this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from psm_es.document.fields import TAGS
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.query.bounds import take_ranges
from psm_es.query.filters import field_filters, find_field, has_value
from psm_es.query.negation import split_negations
from psm_es.query.parse import Part
from psm_es.query.ranges import range_filter
from psm_es.query.terms import BREAK, Role, Term, split_terms
from psm_es.results import Step
from psm_es.store.lexicon import Lexicon
from psm_es.store.source import FieldSpec
from psm_es.text.matching import unaccented
from psm_es.text.words import key, tokens

MAX_TOKENS = 100
MAX_EXAMPLES = 16
MAX_FILTERS = 64
SHORT = 4
"""More terms than this are a sentence, which the text encoder reads better than its words add up."""
_SIGNS = {"lt": "<", "lte": "<=", "gt": ">", "gte": ">="}


@dataclass
class Condition:
    """A filter on the owner's fields or tags."""

    way: Json
    negated: bool = False
    ways: Sequence[Json] = ()
    """The other ways to read it, the strictest first. `resolving` takes the first that any document passes."""


@dataclass
class Reading:
    terms: list[Term] = field(default_factory=list)
    """What is wanted, in order and with the fillers."""
    unwanted: list[list[Term]] = field(default_factory=list)
    keywords: list[Term] = field(default_factory=list)
    """From `word:`: a filter on tags and confident words."""
    examples: list[Part] = field(default_factory=list)
    concepts: list[Part] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    typed: str = ""
    """The wanted words with their punctuation, if nothing was taken from among them."""
    steps: list[Step] = field(default_factory=list)
    """What the reply's `read_as` says."""

    # Set by `resolving`.
    text: str = ""
    """What the text encoder is to read; empty if the terms speak for themselves."""
    text_decides: bool = False
    """Whether a hit must fit that text. If not, the text only orders the hits."""

    @property
    def content(self) -> list[Term]:
        return [term for term in self.terms if term.role is not Role.FILLER]

    @property
    def is_sentence(self) -> bool:
        return len(self.content) > SHORT

    @property
    def is_prose(self) -> bool:
        """Whether it is long, or has small words between its terms."""
        return self.is_sentence or len(self.terms) > len(self.content)

    def note(self, kind: str, typed: str, read: str = "") -> None:
        self.steps.append({"kind": kind, "typed": typed, "read": read})


def read(parts: Sequence[Part], lexicon: Lexicon, fields: Mapping[str, FieldSpec], language: str) -> Reading:
    reading = Reading()
    _check("words", sum(max(1, len(tokens(part.value))) for part in parts if _is_worded(part, fields)), MAX_TOKENS)
    words = [part for part in parts if not _take_operator(reading, part, lexicon, fields, language)]
    words = [replace(part, value=f"{part.field}:{part.value}") if part.field else part for part in words]
    _check("example images", len(reading.examples), MAX_EXAMPLES)
    _check("filters", len(parts) - len(words), MAX_FILTERS)

    # Neighbouring plain words are read together, so that `polar bear` finds the tag without quotes.
    for is_plain, run in groupby(words, lambda part: not (part.negated or part.quoted or part.weight != 1)):
        for part in [Part(" ".join(part.value for part in run))] if is_plain else run:
            text = _take_ranges(reading, part.value, fields) if is_plain else part.value
            terms = split_terms(text, lexicon, language)
            if not is_plain:
                terms = [replace(term, quoted=part.quoted, weight=part.weight) for term in _kept_whole(terms)]
            if part.negated:
                reading.unwanted += [terms] if terms else []
            else:
                reading.terms += terms
    reading.terms, said = split_negations(_without_field_names(reading.terms), language)
    reading.unwanted += said
    reading.terms = _kept_whole(reading.terms) if len(parts) == len(words) and not reading.unwanted else reading.terms
    if not said and not reading.steps:
        reading.typed = " ".join(part.value for part in words if not part.negated)
    return reading


def _check(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise PsmError(f"A query may have {limit} {what}, and this one has {count}.")


def _is_worded(part: Part, fields: Mapping[str, FieldSpec]) -> bool:
    return part.field.lower() not in ("like", "tag") and not find_field(fields, part.field)


def _take_operator(
    reading: Reading, part: Part, lexicon: Lexicon, fields: Mapping[str, FieldSpec], language: str
) -> bool:
    """Adds a part of the form `name:value` to the reading. False if it is only words."""
    kind = part.field.lower()
    if not kind:
        return False
    if kind == "like":
        reading.examples.append(part)
    elif kind == "tag":
        reading.conditions.append(Condition({"term": {TAGS: key(part.value, language)}}, part.negated))
    elif described := find_field(fields, part.field):
        ways = field_filters(described, part.value, part.quoted)
        usual = lexicon.values.get(unaccented(key(part.value, language)), ())
        is_usual = any(name.lower() == kind and value.lower() == part.value.lower() for name, value in usual)
        reading.conditions.append(
            Condition(
                has_value(described, part.value) if len(ways) > 1 else ways[0],
                part.negated,
                () if is_usual and part.value.isascii() else ways,
            )
        )
    elif kind == "word":
        column = lexicon.columns.get(word := key(part.value, language))
        term = Term(tokens(part.value), word, {} if column is None else {column: 1.0}, private=True, quoted=True)
        reading.unwanted.append([term]) if part.negated else reading.keywords.append(term)
    elif kind == "concept" and part.value.isdecimal() and len(part.value) < 6:
        reading.concepts.append(part)
    else:
        return False
    if kind != "like" and not (kind == "word" and part.negated):
        reading.note("filter", str(part), str(part))
    return True


def _take_ranges(reading: Reading, text: str, fields: Mapping[str, FieldSpec]) -> str:
    rest, ranges = take_ranges(text, fields)
    for said in ranges:
        try:
            way = range_filter(find_field(fields, said.field) or {}, said.bounds)
        except PsmError:  # There is no such field, or its values cannot be compared with this.
            reading.note("set aside", said.typed)
            continue
        reading.conditions.append(Condition(way))
        parts = (Part(_SIGNS[side] + bound, said.field) for side, bound in said.bounds.items())
        reading.note("filter", said.typed, " ".join(map(str, parts)))
    return rest


def _kept_whole(terms: list[Term]) -> list[Term]:
    """Words that are nothing but fillers are meant after all: `the who`, `"no"`."""
    if any(term.role is not Role.FILLER for term in terms):
        return terms
    return [replace(term, role=Role.REQUIRED) for term in terms if term.key != BREAK]


def _without_field_names(terms: list[Term]) -> list[Term]:
    """In `year 2011` and `brand clarks`, the first word only says which field has the second."""
    for name, term in pairwise(terms):
        if named := [pair for pair in term.values if pair[0].lower() == name.text]:
            name.role, term.values = Role.FILLER, named
    return terms

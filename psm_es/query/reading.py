"""What a query's parts mean under a model's vocabulary. No encoder and no engine is needed for this."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.query.fields import field_filter, find_field
from psm_es.query.parse import Part
from psm_es.store.lexicon import Lexicon
from psm_es.store.source import FieldSpec
from psm_es.text.restricted import is_code, is_restricted, is_trait_pair
from psm_es.text.words import function_words, key, label, singular, tokens, verb_root

MAX_TOKENS = 100
MAX_EXAMPLES = 16
MAX_FILTERS = 64
LONGEST_PHRASE = 24
"""In tokens, which in scripts without spaces are characters."""
SHORT = 4
"""More terms than this are a sentence."""


@dataclass(frozen=True)
class Term:
    """A word or phrase of the query."""

    text: str
    key: str
    stems: tuple[str, ...]
    column: int | None
    """Its place in the lexicon, if the model predicts it."""
    inflected: bool
    tag_only: bool
    weight: float
    explicit: bool
    """Quoted or weighted, so meant as a keyword even within a sentence."""


@dataclass
class Reading:
    terms: list[Term] = field(default_factory=list)
    excluded: list[Term] = field(default_factory=list)
    keywords: list[Term] = field(default_factory=list)
    """From `word:`: a filter on tags and confident words."""
    examples: list[Part] = field(default_factory=list)
    concepts: list[Part] = field(default_factory=list)
    filters: list[Json] = field(default_factory=list)
    negated_filters: list[Json] = field(default_factory=list)
    text: str = ""
    """What the text tower is to read; empty if the words speak for themselves."""
    is_sentence: bool = False
    reads_text: bool = False

    def is_firm(self, term: Term, lexicon: Lexicon) -> bool:
        """Whether a hit must have the term. Beside the text tower, most terms only add to the score."""
        if not self.text:
            return True
        return term.tag_only or (term.column is not None and (term.explicit or term.column in lexicon.jargon))

    @property
    def excluded_texts(self) -> list[Term]:
        unknown = [term for term in self.excluded if term.column is None and not term.tag_only]
        return unknown[:4] if self.reads_text else []

    @property
    def needs_vectors(self) -> bool:
        return bool(self.text or self.examples or self.excluded_texts)


def read(
    parts: Sequence[Part], lexicon: Lexicon, fields: Mapping[str, FieldSpec], language: str, reads_text: bool
) -> Reading:
    reading = Reading(reads_text=reads_text)
    words = []
    for part in parts:
        kind = part.field.lower()
        filters = reading.negated_filters if part.negated else reading.filters
        if kind == "like":
            reading.examples.append(part)
        elif kind == "tag":
            filters.append({"term": {"psm.tags": key(part.value, language)}})
        elif described := find_field(fields, part.field):
            filters.append(field_filter(described, part.value, part.quoted))
        elif kind == "word":
            (reading.excluded if part.negated else reading.keywords).extend(
                _terms(replace(part, negated=True), lexicon, language)
            )
        elif kind == "concept" and part.value.isdecimal() and len(part.value) < 6:
            reading.concepts.append(part)
        else:
            words.append(replace(part, value=f"{part.field}:{part.value}") if part.field else part)
    _check("example images", len(reading.examples), MAX_EXAMPLES)
    _check("filters", len(parts) - len(words), MAX_FILTERS)
    keywords = sum(len(term.stems) for term in reading.keywords + reading.excluded)
    _check("words", keywords + sum(max(1, len(tokens(part.value))) for part in words), MAX_TOKENS)

    typed = []
    # Neighbouring plain words are read together, so that `polar bear` finds the tag without quotes.
    for plain, run in groupby(words, lambda part: not (part.negated or part.quoted or part.weight != 1)):
        for part in [Part(" ".join(part.value for part in run))] if plain else run:
            terms = list(_terms(part, lexicon, language))
            (reading.excluded if part.negated else reading.terms).extend(terms)
            typed += [] if part.negated else [part.value]
    _choose_text(reading, " ".join(typed), lexicon, language)
    return reading


def _check(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise PsmError(f"A query may have {limit} {what}, and this one has {count}.")


def _terms(part: Part, lexicon: Lexicon, language: str) -> Iterator[Term]:
    found = tokens(part.value)
    keys = [singular(token, language) for token in found]

    def term(start: int, end: int) -> Term:
        word = " ".join(keys[start:end]) or label(part.value)
        withheld = word in lexicon.withheld_keys
        column = None if withheld else lexicon.columns.get(word)
        # The next word counts: `african` is a trait, and `african elephant` an animal.
        restricted = column is None and is_restricted(word) and is_restricted(" ".join(keys[start : end + 1]))
        # Captions teach verbs by their root. But `training` may not mean `train`, so the text tower has its say too.
        root = None if column is not None or withheld else lexicon.columns.get(verb_root(word, language))
        inflected = root is not None and root not in lexicon.tag_words
        return Term(
            text=" ".join(found[start:end]) or word,
            key=word,
            stems=tuple(keys[start:end]),
            column=root if inflected else column,
            inflected=inflected,
            tag_only=withheld or restricted or not found,
            weight=part.weight,
            explicit=part.quoted or part.weight != 1,
        )

    if part.negated or not found:
        # A tag may be all punctuation.
        yield from [term(0, len(found))] if part.value.strip() else []
        return
    start = 0
    while start < len(found):
        ends = range(min(start + LONGEST_PHRASE, len(found)), start + 1, -1)
        end = next((end for end in ends if _is_one_term(keys[start:end], lexicon)), start + 1)
        yield term(start, end)
        start = end


def _is_one_term(keys: list[str], lexicon: Lexicon) -> bool:
    if (phrase := " ".join(keys)) in lexicon.columns or phrase in lexicon.withheld_keys:
        return True
    # In a shop that knows both words, `black men shoes` is about shoes.
    return len(keys) == 2 and is_trait_pair(*keys) and not all(key in lexicon.columns for key in keys)


def _choose_text(reading: Reading, typed: str, lexicon: Lexicon, language: str) -> None:
    """Drops function words from the terms, and decides whether the text tower is needed."""
    ignored = function_words(language) | function_words("en")
    everything = reading.terms
    meant = [t for t in everything if t.stems and (t.column is not None or t.tag_only or t.text not in ignored)]
    # The text tower would read `beach without people` as a beach with people.
    if 1 < len(meant) <= SHORT and "without" in (keys := [term.key for term in everything]):
        place = keys.index("without")
        reading.excluded += [term for term in everything[place:] if term in meant]
        everything = everything[:place]
        meant, typed = [term for term in everything if term in meant], " ".join(term.text for term in everything)
    reading.terms = meant or everything
    reading.is_sentence = len(reading.terms) > SHORT or any(t.stems and t not in reading.terms for t in everything)
    if reading.is_sentence:
        reading.terms = [replace(t, tag_only=_stays_a_tag(t, len(meant), lexicon)) for t in reading.terms]

    hidden = {term.key for term in reading.terms if term.tag_only or term.column in lexicon.jargon}
    visible = [term for term in reading.terms if term.key not in hidden]
    uncertain = reading.is_sentence or any(term.column is None or term.inflected for term in visible)
    if reading.reads_text and visible and uncertain:
        reading.text = " ".join(term.text for term in everything if term.key not in hidden) if hidden else typed


def _stays_a_tag(term: Term, terms: int, lexicon: Lexicon) -> bool:
    """In a sentence a number is description, and so is a trait in a long one. A name is a tag wherever it stands."""
    return term.key in lexicon.withheld_keys or (term.tag_only and terms <= 2 and not is_code(term.key))

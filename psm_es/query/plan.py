"""A reading with its vectors and weights: everything that scores, in nats, before it takes an engine's form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from psm_es.query.reading import Reading, Term
from psm_es.store.lexicon import Lexicon
from psm_es.vectors import Codes, Floats, quantise

TEXT_NATS = 100.0
IMAGE_NATS = 30.0
"""Per unit of cosine. Cosines to text vary less than those between images."""
NEGATED_SHARE = 0.6
SENTENCE_WORD_WEIGHT = 0.15
PHRASE_WORD_WEIGHT = 0.3
MENTION_NATS = 6.0
TEXT_SLACK = 0.015
"""How far below the collection's level a text match may be, and still be shown."""


@dataclass(frozen=True)
class Example:
    """An example image."""

    vector: Floats
    id: str = ""
    """Set if it is a document of the collection."""
    hashes: Sequence[str] = ()
    fold: str = ""
    encoder: str = ""


@dataclass(frozen=True)
class Word:
    """Scores `weight` times the document's stored score."""

    term: Term
    column: int
    weight: float
    firm: bool


@dataclass(frozen=True)
class Mention:
    """Scores `points` for the owner's tag, and a share of them if all its stems are in the owner's text."""

    text: str
    key: str
    stems: tuple[str, ...]
    points: float
    firm: bool = False


@dataclass(frozen=True)
class Pull:
    """One part of the query's vector, already weighted."""

    kind: str
    name: str
    vector: Floats


@dataclass(frozen=True)
class Similarity:
    """Scores `weight * (1 + cosine)`."""

    codes: Codes
    weight: float
    least: float
    """The cosine from which a hit is shown."""

    @staticmethod
    def of(vector: Floats, least_product: float) -> "Similarity":
        weight = float(np.linalg.norm(vector))
        return Similarity(quantise(vector), weight, float(np.clip(least_product / weight, -1, 0.98)))


@dataclass
class Plan:
    reading: Reading
    words: list[Word] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    whole: Mention | None = None
    """All of the text among the owner's own words, which outranks any likeness."""
    pulls: list[Pull] = field(default_factory=list)
    similarity: Similarity | None = None
    least_best: float = 0.0
    """If no hit scores this much, the subject is absent, and the lesser hits are noise too."""
    unlike: list[Similarity] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    example_words: dict[str, float] = field(default_factory=dict)
    """The examples' confident words, by which documents without an image are found."""
    example_concepts: list[int] = field(default_factory=list)
    """Where to look for the examples' neighbours, if a scan of everything would be slow."""


def make_plan(reading: Reading, lexicon: Lexicon, examples: Sequence[Example], embed: Callable[[str], Floats]) -> Plan:
    """`examples` are the images of `reading.examples`, and `embed` is the text tower."""
    plan = Plan(reading, examples=list(examples))
    soft = SENTENCE_WORD_WEIGHT if reading.is_sentence else PHRASE_WORD_WEIGHT
    for term in reading.terms:
        firm = reading.is_firm(term, lexicon)
        if term.column is not None:
            plan.words.append(Word(term, term.column, term.weight * (1 if firm else soft), firm))
        else:
            points = term.weight * (1 if reading.is_sentence and not firm and not _has_digit(term) else MENTION_NATS)
            plan.mentions.append(Mention(term.text, term.key, term.stems, points, firm))

    def word_vector(text: str) -> Floats:
        return embed(f"a photo of {text}.") - lexicon.text_centre

    plan.unlike = [Similarity.of(word_vector(term.text), lexicon.word_level) for term in reading.excluded_texts]
    level = lexicon.sentence_level if reading.is_sentence else lexicon.word_level
    strength = TEXT_NATS * max((term.weight for term in reading.terms if term.column is None), default=1)
    if reading.text:
        text = embed(reading.text) if reading.is_sentence else word_vector(reading.text)
        plan.pulls.append(Pull("text", reading.text, strength * text))
    for part, example in zip(reading.examples, examples, strict=True):
        # A negated example pushes against what sets it apart, not against being a picture at all.
        vector = -NEGATED_SHARE * (example.vector - lexicon.image_centre) if part.negated else example.vector
        plan.pulls.append(Pull("example", part.value, IMAGE_NATS * part.weight * vector))

    total = np.sum([pull.vector for pull in plan.pulls], axis=0)
    if np.linalg.norm(total) < 1e-6:
        return plan
    least = strength * (level - TEXT_SLACK)
    if examples:
        # More alike than the average image, unless words or filters already say which images are wanted.
        narrowed = (reading.terms and not reading.text) or reading.keywords or reading.filters
        least = -np.inf if narrowed else float(total @ lexicon.image_centre) - 1e-3
    plan.similarity = Similarity.of(total, least)
    if reading.text:
        stems = tuple(stem for term in reading.terms for stem in term.stems)
        whole = " ".join(term.key for term in reading.terms)
        plan.whole = Mention(reading.text, whole, stems, 3 * plan.similarity.weight)
    if reading.text and not examples and not plan.words:
        # The more images are tagged, the less likely is a subject for which the owner has no word at all.
        doubt = 0.02 * lexicon.tagged_images / (lexicon.tagged_images + 500)
        plan.least_best = plan.similarity.weight + strength * (level - 0.01 + doubt)
    return plan


def _has_digit(term: Term) -> bool:
    return any(character.isdigit() for character in term.key)

"""The images that a model is trained on, streamed from the engine. The engine draws the sample."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from psm_es.document.fields import CORRECTED, PICTURED, WORDED
from psm_es.document.record import record_of
from psm_es.document.schema import Document, Verdict, draw_of
from psm_es.document.shown import current_tags
from psm_es.encoders import Space
from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.engine.paging import read_ahead
from psm_es.model.estimator import Record
from psm_es.store.pointer import Pointer
from psm_es.text.extraction import MAX_TEXT
from psm_es.text.words import MAX_WORD, key, label, singular, tokens, verb_root
from psm_es.vectors import Codes
from psm_indexer.progress import Progress
from psm_indexer.sources.cleaning import tidy
from psm_indexer.training.people import all_people, homonyms, name_parts
from psm_indexer.writing.reviews import among
from psm_indexer.writing.targets import target_of

WITH_WORDS = 20_000
WITHOUT_WORDS = 8_000
RARE_EXAMPLES = 3
"""A tag that the sample would miss gets about this many images of its own."""
COUNTED_WORDS = 10_000
SENTENCES = 32
"""How many of the owner's captions or titles stand for what a query is like."""
IDLE_SHARE = 0.2
"""A word in the columns or file names of more documents than this says nothing about their pictures."""


@dataclass
class Picture:
    """One distinct image, with the words of every document that shows it."""

    ids: list[str]
    codes: Codes
    represents: float
    terms: dict[str, float] = field(default_factory=dict)
    confirmed: set[str] = field(default_factory=set)
    rejected: set[str] = field(default_factory=set)
    named: set[str] = field(default_factory=set)
    """The words of the names of its people."""
    record: Record = field(default_factory=Record)


@dataclass
class Sample:
    pictures: list[Picture]
    spellings: dict[str, list[str]]
    """The ways in which the owner writes each key, the usual one first. A tag's spellings come before the text's."""
    people: list[str]
    placeholders: list[str]
    idle: list[str]
    homonyms: set[str] = field(default_factory=set)
    """Words that are learned although somebody is called so. Pictures of that person do not have them as terms."""
    sentences: list[str] = field(default_factory=list)
    typed: dict[str, str] = field(default_factory=dict)
    """Each tag's usual spelling, with its capitals."""
    broader: set[tuple[str, str]] = field(default_factory=set)
    """From hierarchical keywords: the key of a tag, and of the one above it."""


@dataclass(frozen=True)
class _Drawn:
    """The little of a document that training keeps in memory."""

    id: str
    pictures: list[str]
    files: list[str]
    """Empty names in an attached index, where each product may have its own copy of a placeholder."""
    codes: Codes
    terms: dict[str, float]
    corrections: dict[str, Verdict]
    chance: float
    people: list[str]
    sentence: str
    record: Record

    @staticmethod
    def of(document: Document, suffix: str, space: Space, chance: float, pointer: Pointer) -> "_Drawn":
        pictures, codes = [image.picture for image in document.images], document.codes(suffix, space.dimensions)
        files = ["" if pointer.attached else image.location for image in document.images]
        words, said = document.words, document.description
        sentence = next(iter(said.captions), said.title)[:MAX_WORD]
        rest = chance, words.people, sentence, record_of(document, pointer.language)
        return _Drawn(document.id, pictures, files, codes, words.terms, document.corrections, *rest)


def word_counts(engine: Engine, index: str, fields: Sequence[str] = ("tags", "text")) -> dict[str, dict[str, int]]:
    aggregations = {name: {"terms": {"field": f"psm.{name}", "size": COUNTED_WORDS}} for name in fields}
    found = engine.search(index, {"size": 0, "aggs": aggregations})["aggregations"]
    return {name: {bucket["key"]: bucket["doc_count"] for bucket in found[name]["buckets"]} for name in fields}


def draw_sample(engine: Engine, pointer: Pointer, space: Space, progress: Progress, also: Sequence[str] = ()) -> Sample:
    """Every image up to the caps, a repeatable sample past them, and the ids in `also`."""
    index = pointer.index
    engine.refresh(index)
    with_words = engine.count(index, {"bool": {"filter": [PICTURED, WORDED]}})
    rate = min(1, WITH_WORDS / max(with_words, 1))
    wordless_rate = min(1, WITHOUT_WORDS / max(engine.count(index, PICTURED) - with_words, 1))
    counts = word_counts(engine, index, ("tags",))
    # Rounded to powers of two, so that the query has a few clauses and not one for each word.
    boosts = {word: 2.0 ** -max(0, (count // RARE_EXAMPLES).bit_length() - 1) for word, count in counts["tags"].items()}
    boosts = {word: boost for word, boost in boosts.items() if boost > rate}

    def drawn(query: Json, chance: float) -> Json:
        return {"bool": {"filter": [query, {"range": {"psm.draw": {"lt": chance}}}]}}

    either = [
        drawn(WORDED, rate),
        drawn({"bool": {"must_not": WORDED}}, wordless_rate),
        {"term": {CORRECTED: True}},
    ]
    for chance in set(boosts.values()):
        either.append(drawn({"terms": {"psm.tags": [word for word in boosts if boosts[word] == chance]}}, chance))
    either.append(among(also))
    query = {"bool": {"filter": [PICTURED, {"bool": {"should": either}}]}}

    total = engine.count(index, query)
    target, suffix = target_of(pointer), pointer.suffix(space)
    drawn_documents: list[_Drawn] = []
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    written, found, broader = Counter[str](), Counter[str](), set[tuple[str, str]]()
    for hits in read_ahead(engine.scan(index, {"query": query, "_source": target.source})):
        for document in filter(None, map(target.document, hits)):
            if suffix not in document.suffixes:
                continue
            # A verdict's spelling replaces the source's, which is how a renaming mends one.
            refused = (verdict["word"] for verdict in document.corrections.values() if verdict["verdict"] == "no")
            for tag in [*current_tags(document, pointer.language), *refused]:
                spellings[key(tag, pointer.language)][tidy(tag)] += 1
            words, said = document.words, document.description
            for text in (said.title, *said.captions, *(text for text, _ in said.context)):
                written.update(tokens(text[:MAX_TEXT]))
            broader |= {(key(low, pointer.language), key(high, pointer.language)) for low, high in said.broader}
            found.update([*words.found, *words.filed])
            chances = [rate if words.text else wordless_rate, *(boosts.get(word, 0) for word in words.terms)]
            chance = 1 if document.corrections else max(chances)
            drawn_documents.append(_Drawn.of(document, suffix, space, chance, pointer))
        progress("Reading features", len(drawn_documents), total)

    # The engine's order is arbitrary, and a model must be repeatable.
    drawn_documents.sort(key=lambda document: (draw_of(document.id), document.id))
    placeholders = _placeholders(drawn_documents)
    usual, typed = _usual_spellings(spellings, written, pointer.language)
    idle = sorted(word for word, count in found.items() if count > max(IDLE_SHARE * len(drawn_documents), 1))
    pictures = _distinct(drawn_documents, placeholders)
    things = homonyms(
        [p.codes for p in pictures], [p.terms for p in pictures], [p.named for p in pictures], pointer.language
    )
    for picture in pictures:
        for word in picture.named & things:
            picture.terms.pop(word, None)
    sentences = list(dict.fromkeys(document.sentence for document in drawn_documents if document.sentence))[:SENTENCES]
    return Sample(
        pictures, usual, all_people(engine, index), sorted(placeholders), idle, things, sentences, typed, broader
    )


def _usual_spellings(
    tags: dict[str, Counter[str]], written: Counter[str], language: str
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """For `Sample.spellings` and `Sample.typed`."""

    def commonest(uses: Counter[str]) -> list[str]:
        return sorted(uses, key=lambda spelling: (-uses[spelling], spelling))

    usual = {word: commonest(Counter(map(label, uses.elements()))) for word, uses in tags.items()}
    for token in commonest(written):
        usual.setdefault(singular(token, language), []).append(token)
    # The root that a dictionary gives a verb need not be a word, so one that nobody wrote is not shown.
    for token in commonest(written):
        usual.setdefault(verb_root(token, language), [token])
    return usual, {word: commonest(uses)[0] for word, uses in tags.items()}


def _placeholders(documents: list[_Drawn]) -> set[str]:
    """One file on many documents whose words disagree. A product's sizes share a picture too, but they agree."""
    words: defaultdict[tuple[str, str], list[dict[str, float]]] = defaultdict(list)
    for document in documents:
        for file in set(zip(document.pictures, document.files, strict=True)):
            words[file].append(document.terms)
    found = set()
    for (picture, _), lists in words.items():
        uses, worded = Counter(word for terms in lists for word in terms), sum(map(bool, lists))
        agreement = sum(count * count for count in uses.values()) / max(uses.total() * worded, 1)
        if (worded >= 5 and agreement < 0.5) or (len(lists) >= 50 and agreement < 0.75):
            found.add(picture)
    return found


def _distinct(documents: list[_Drawn], placeholders: set[str]) -> list[Picture]:
    pictures: dict[str, Picture] = {}
    for document in documents:
        # A document's words are about its first real image.
        place = next((place for place, name in enumerate(document.pictures) if name not in placeholders), 0)
        name = document.pictures[place]
        picture = pictures.setdefault(name, Picture([], document.codes[place], 1 / document.chance))
        picture.ids.append(document.id)
        picture.named |= name_parts(document.people)
        if name not in placeholders:
            picture.record = max(picture.record, document.record, key=lambda record: len(record.text) + any(record))
            for word, weight in document.terms.items():
                picture.terms[word] = max(weight, picture.terms.get(word, 0))
            for word, correction in document.corrections.items():
                (picture.confirmed if correction["verdict"] == "yes" else picture.rejected).add(word)
    return list(pictures.values())

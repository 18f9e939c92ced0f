"""The part of a document that comes from its owner: pictures, description, and the words derived from them."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

from psm_es.document.addresses import without_secrets
from psm_es.document.attributes import ATTRIBUTE_WEIGHT
from psm_es.document.schema import Description, Document, Image, Words, is_url
from psm_es.text.extraction import MAX_TEXT, words_from
from psm_es.text.matching import END, START, search_keys, sequence, title_key, unaccented
from psm_es.text.words import key, stems
from psm_indexer.features.cache import Features
from psm_indexer.features.locations import shown
from psm_indexer.sources.record import Note, Record

CAPTION = 0.7
CONTEXT = 0.6
"""The weights of running text, against 1 for a tag."""
MOST_FOR_TEXT = 0.95
"""However often a word is mentioned, it stays below a tag."""
MAX_TERMS = 2000
MAX_FOUND = 10_000


def describe(
    record: Record, pictures: Mapping[str, Features], suffix: str, stamp: str, notes: Sequence[Note] = ()
) -> Document:
    """`pictures` has each usable image under its stored location, encoded by the encoder with this `suffix`."""
    images = [
        Image(
            found.hash, found.picture, location, found.width, found.height, {suffix: found.codes} if found.codes else {}
        )
        for location, found in pictures.items()
    ]
    reasons = [(note.kind, note.reason) for note in notes]
    said = Description(record.title, record.tags, record.captions, record.people, record.context, record.page, reasons)
    return Document(record.id, stamp, images, said)


def words_of(document: Document, language: str, edition: str) -> Words:
    """From the description and the corrections alone, so that a correction can be undone."""
    description, corrections = document.description, document.corrections
    refused = {word for word, correction in corrections.items() if correction["verdict"] == "no"}
    given = [*description.tags, *(correction["word"] for correction in corrections.values())]
    tags = [tag for tag in given if key(tag, language) not in refused][:MAX_TERMS]
    keys = list(dict.fromkeys(key(tag, language) for tag in tags))

    weighted = _running_text(description)
    values = [value[:MAX_TEXT] for values in description.attributes.values() for value in values][:MAX_TERMS]
    attributes = {word: ATTRIBUTE_WEIGHT for value in values if (word := key(value, language)) not in refused}
    texts = [text[:MAX_TEXT] for text in [*tags, *values, *(text for text, _ in weighted)]]
    said = dict.fromkeys(stem for text in texts for stem in stems(text, language) if stem not in refused)
    cells = (without_secrets(value)[:MAX_TEXT] for values in document.columns.values() for value in values)
    paths = _paths(document)
    others = [*texts, *(value[:MAX_TEXT] for value in description.matched), *(f for p in paths for f in p.parent.parts)]
    others += cells
    known = {*said, *refused, *map(unaccented, refused)}
    searched = [*(path.stem for path in paths), *others]
    found = dict.fromkeys(word for text in searched for word in search_keys(text, language) if word not in known)
    title = description.title[:MAX_TEXT]
    return Words(
        edition=edition,
        tags=keys,
        text=list(said),
        found=[*([title_key(title, language)] if title else []), *found][:MAX_FOUND],
        title="".join(_in_order([title], refused, language)),
        written=_in_order(
            [*(path.name for path in paths), *(text for text in others if text != title)], refused, language
        ),
        terms=_terms(weighted, refused, language) | attributes | dict.fromkeys(keys, 1.0),
        people=[key(name, language) for name in description.people],
        refused=sorted(refused),
    )


def _in_order(texts: list[str], refused: set[str], language: str) -> list[str]:
    """Each distinct text's terms between their marks, up to MAX_FOUND in all. A refused word leaves a gap."""
    values, room, gaps = [], MAX_FOUND, dict.fromkeys(map(unaccented, refused), "_")
    for text in dict.fromkeys(texts):
        if terms := sequence(text, language)[:room]:
            values.append(" ".join([START, *(gaps.get(term, term) for term in terms), END]))
            room -= len(terms)
    return values


def _running_text(description: Description) -> list[tuple[str, float]]:
    texts = [(text, CAPTION) for text in description.captions]
    texts += [(text, CONTEXT * weight) for text, weight in description.context]
    if description.title and all(description.title != text for text, _ in texts):
        texts.append((description.title, CAPTION))
    return texts


def _terms(texts: list[tuple[str, float]], refused: set[str], language: str) -> dict[str, float]:
    terms: dict[str, float] = {}
    for text, weight in texts:
        for word, share in words_from(text, language).items():
            # Each further mention removes some of the doubt that is left.
            terms[word] = round(min(1 - (1 - terms.get(word, 0)) * (1 - weight * share), MOST_FOR_TEXT), 2)
    heaviest = sorted(terms, key=lambda word: -terms[word])[:MAX_TERMS]
    return {word: terms[word] for word in heaviest if word not in refused}


def _paths(document: Document) -> list[PurePosixPath]:
    """Of each image, within the collection. A URL or an absolute path gives its file's name alone."""
    paths = ((PurePosixPath(unquote(shown(image.location))), image.location) for image in document.images)
    return [PurePosixPath(path.name) if is_url(location) or path.is_absolute() else path for path, location in paths]

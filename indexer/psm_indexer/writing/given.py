"""The part of a document that comes from its owner: pictures, description, and the words derived from them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from urllib.parse import unquote

from psm_es.document.addresses import without_secrets
from psm_es.document.attributes import ATTRIBUTE_WEIGHT
from psm_es.document.schema import Description, Document, Image, Words, is_url
from psm_es.text.extraction import MAX_TEXT, words_from
from psm_es.text.matching import END, START, column_mark, search_keys, sequence, title_key, unaccented
from psm_es.text.words import key, stems
from psm_indexer.features.locations import shown
from psm_indexer.sources.record import Note, Record

CAPTION = 0.7
CONTEXT = 0.6
"""The weights of running text, against 1 for a tag."""
MOST_FOR_TEXT = 0.95
"""However often a word is mentioned, it stays below a tag."""
MAX_TERMS = 2000
MAX_FOUND = 10_000


def describe(record: Record, images: Iterable[Image], stamp: str, notes: Sequence[Note] = ()) -> Document:
    reasons = [(note.kind, note.reason) for note in notes]
    said = Description(record.title, record.tags, record.captions, record.people, record.context, record.page, reasons)
    said.broader, said.attributes = record.broader, record.attributes
    return Document(record.id, stamp, [replace(image) for image in images], said)


def unread_image(reference: str) -> Image:
    """It gives a document its file's name, while the file itself cannot be used."""
    return Image("", "", reference, 0, 0)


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
    columns = sorted(document.columns.items())
    cells = {name: [without_secrets(value)[:MAX_TEXT] for value in values] for name, values in columns}
    # A path that is the document's id is no secret.
    paths, is_named = _paths(document), not document.has_own_id
    found, public = _searched(texts, paths if is_named else [], language)
    filed, private = _searched([*chain(*cells.values())], [] if is_named else paths, language)
    known, title = {*said, *refused, *map(unaccented, refused)}, description.title[:MAX_TEXT]
    in_order, listed = partial(_in_order, refused=refused, language=language), {title, *public}
    return Words(
        edition=edition,
        tags=keys,
        text=list(said),
        found=[*([title_key(sequence(title, language))] if title else []), *(w for w in found if w not in known)][
            :MAX_FOUND
        ],
        filed=[word for word in filed if word not in known and word not in found][:MAX_FOUND],
        title="".join(in_order([("", title)])),
        said=in_order(("", text) for text in public if text != title),
        written=in_order(("", text) for text in private if text not in listed),
        columns=in_order((column_mark(name), value) for name, values in cells.items() for value in values),
        terms=_terms(weighted, refused, language) | attributes | dict.fromkeys(keys, 1.0),
        people=[key(name, language) for name in description.people],
        refused=sorted(refused),
    )


def _searched(texts: list[str], paths: list[PurePosixPath], language: str) -> tuple[dict[str, None], list[str]]:
    """The keys that find the texts and paths, and the values whose order counts."""
    texts = [*texts, *(folder for path in paths for folder in path.parent.parts)]
    keys = (word for text in [*(path.stem for path in paths), *texts] for word in search_keys(text, language))
    return dict.fromkeys(keys), [*(path.name for path in paths), *texts]


def _in_order(texts: Iterable[tuple[str, str]], refused: set[str], language: str) -> list[str]:
    """Each distinct text's terms, up to MAX_FOUND in all. A refused word leaves a gap.

    A text that comes with a mark has that before each term. Any other stands between START and END.
    """
    values, room, gaps = [], MAX_FOUND, dict.fromkeys(map(unaccented, refused), "_")
    for mark, text in dict.fromkeys(texts):
        if terms := [mark + gaps.get(term, term) for term in sequence(text, language)[:room]]:
            values.append(" ".join(terms if mark else [START, *terms, END]))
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
    paths = ((PurePosixPath(unquote(shown(location))), location) for location in document.files)
    return [PurePosixPath(path.name) if is_url(location) or path.is_absolute() else path for path, location in paths]

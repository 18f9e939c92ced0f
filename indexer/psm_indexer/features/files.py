"""What is known of one file, as the pictures of a document: from the cache, or from the index."""

from collections.abc import Iterable
from dataclasses import replace

from psm_es.document import fields
from psm_es.document.schema import OWN_TEXT, Document, Image
from psm_es.encoders import Space
from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.images.media import PDF, VIDEO
from psm_es.images.parts import can_read
from psm_es.store.pointer import Pointer
from psm_es.store.source import SourceSpec
from psm_indexer.analysers import analysers_of
from psm_indexer.features.cache import PARTS, Cache

READING = 1
"""Raise this when more is read from files. The next run then reads them again, and encodes none."""


def reading_edition(source: SourceSpec) -> list[object]:
    """What a document depends on, besides its source and its files."""
    return [READING, *analysers_of(source)]


def part_hash(hash: str, place: int) -> str:
    return f"{hash}-{place}" if place else hash


def cached_images(hash: str, space: Space, suffix: str, cache: Cache) -> list[Image]:
    """Without their location. Empty unless the encoder has read every one."""
    contents, images = cache.result(PARTS, hash) or {}, []
    for place, part in enumerate(contents.get("parts", [{}])):
        if not (found := cache.features(space, part_hash(hash, place))):
            return []
        image = Image(found.hash, found.picture, "", found.width, found.height, {suffix: found.codes})
        if part and contents["media"] == PDF:
            image.at_page, image.texts = int(part["position"]), {OWN_TEXT: part["lines"]} if part["lines"] else {}
        elif part:
            image.at_seconds = part["position"]
        images.append(image)
    return images


def indexed_images(query: Json, size: int, suffix: str, pointer: Pointer, engine: Engine) -> list[list[Image]]:
    """For a machine whose cache is empty: each file of the live documents that the query finds."""
    body, files = {"query": query, "size": size, "_source": fields.GIVEN}, list[list[Image]]()
    for document in map(Document.of, engine.search(pointer.index, body, ignore_unavailable="true")["hits"]["hits"]):
        files += document.files.values() if document and suffix in document.suffixes else ()
    return [[replace(image, codes={suffix: image.codes[suffix]}) for image in images] for images in files]


def with_texts(images: Iterable[Image], location: str, pointer: Pointer, space: Space, cache: Cache) -> list[Image]:
    """At this location, with what the collection's analysers have found, and with those that have yet to look."""
    analysers, found = analysers_of(pointer.source), []
    for image in images:
        cached = {name: lines for name in analysers if (lines := cache.result(name, image.hash)) is not None}
        texts = cached | {name: lines for name, lines in image.texts.items() if name in (OWN_TEXT, *analysers)}
        codes, is_readable = image.codes[pointer.suffix(space)], image.at_seconds is None or can_read(VIDEO)
        unread = (name for name in analysers if name not in texts and is_readable)
        pending = [name for name in unread if analysers[name].wants(image, codes, space)]
        found.append(replace(image, location=location, codes=dict(image.codes), texts=texts, pending=pending))
    return found

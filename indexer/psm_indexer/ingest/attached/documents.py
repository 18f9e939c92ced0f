"""An owner's document and what was read of its images, as a document of ours."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from psm_es.document.fields import PLACE, PLACE_NAMES
from psm_es.document.schema import Document, Image, by_location
from psm_es.engine.dialect import Json
from psm_es.query.filters import find_field
from psm_es.store.pointer import Pointer
from psm_es.store.source import FieldSpec
from psm_es.text.words import MAX_WORD
from psm_indexer.features.extraction import Outcome
from psm_indexer.features.locations import Locations
from psm_indexer.ingest.attached.records import image_locations, record_of, values_by_field
from psm_indexer.metadata import with_metadata
from psm_indexer.metadata.head import is_file
from psm_indexer.sources.record import Record
from psm_indexer.sources.roles import Role
from psm_indexer.writing.given import describe, unread_image


def document_of(hit: Json, pointer: Pointer, stamp: str, seen: Mapping[str, Outcome]) -> Document:
    """`stamp` is the hit's from before its images were read, and `seen` has the outcome for each."""
    places = Locations.of(pointer)
    locations = image_locations(hit, pointer.source, places)
    read = [at for at in locations if seen[at].images]
    pictures = [image for at in read for image in seen[at].images]
    # A document with a failed image is tried on every run, and written only if the outcome differs.
    stamp += f"!{len(read)}" if (unread := len(locations) - len(read)) else ""
    named = [unread_image(places.reference(at)) for at in locations if seen[at].lacks_extra]
    document = describe(record_of(hit, pointer.source, pointer.fields), pictures or named, stamp)
    place = _place(read[0], seen[read[0]], pointer) if read and is_file(read[0]) else {}
    attributes = values_by_field(hit, pointer.source, Role.ATTRIBUTE)
    columns = values_by_field(hit, pointer.source, Role.MATCH) | {name: [value] for name, value in place.items()}
    described = replace(document.description, attributes=attributes, place=place)
    return replace(document, description=described, columns=columns, unread=unread)


def place_fields(owners: Mapping[str, FieldSpec], names: Iterable[str]) -> dict[str, FieldSpec]:
    """For the pointer: those of the names that are a place's, unless the owner has a field of that name."""
    free = (name for name in names if name in PLACE_NAMES and not find_field(owners, name))
    return {name: {"exact": f"{PLACE}.{name}"} for name in free}


def _place(path: str, outcome: Outcome, pointer: Pointer) -> dict[str, str]:
    """Its names alone. The owner's programs may hand whole documents to anyone, so they get no coordinates."""
    owners = {name: field for name, field in pointer.fields.items() if field.get("exact") != f"{PLACE}.{name}"}
    found = with_metadata(Record("", path), outcome.data, said=outcome.contents.get("said"))[0].fields
    return {name: str(found[name])[:MAX_WORD] for name in place_fields(owners, found)}


def keep_unread_images(document: Document, hit: Json, pointer: Pointer, earlier: Iterable[Image]) -> None:
    """An image that cannot be read now keeps what its document knew of it: its share or server may only be down."""
    places = Locations.of(pointer)
    before, now = by_location(image for image in earlier if image.hash), by_location(document.read_images)
    references, known = map(places.reference, image_locations(hit, pointer.source, places)), before | now
    document.images = [image for reference in references for image in known.get(reference, ())] or document.images

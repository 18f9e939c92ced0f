"""An owner's document and what was read of its images, as a document of ours."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from psm_es.document.schema import Document, Image
from psm_es.engine.dialect import Json
from psm_es.store.pointer import Pointer
from psm_indexer.features.extraction import Outcome
from psm_indexer.features.locations import Locations
from psm_indexer.ingest.attached.records import image_locations, record_of, values_by_field
from psm_indexer.sources.roles import Role
from psm_indexer.writing.given import describe


def document_of(hit: Json, pointer: Pointer, stamp: str, seen: Mapping[str, Outcome]) -> Document:
    """`stamp` is the hit's from before its images were read, and `seen` has the outcome for each."""
    places = Locations.of(pointer)
    locations = image_locations(hit, pointer.source, places)
    pictures = {places.reference(at): features for at in locations if (features := seen[at].features)}
    unread = sum(not seen[location].features for location in locations)
    # A document with a failed image is tried on every run, and written only if the outcome differs.
    stamp += f"!{len(pictures)}" if unread else ""
    document = describe(record_of(hit, pointer.source, pointer.fields), pictures, pointer.suffix(pointer.space), stamp)
    described = replace(document.description, attributes=values_by_field(hit, pointer.source, Role.ATTRIBUTE))
    columns = values_by_field(hit, pointer.source, Role.MATCH)
    return replace(document, description=described, columns=columns, unread=unread)


def keep_unread_images(document: Document, hit: Json, pointer: Pointer, earlier: Iterable[Image]) -> None:
    """An image that cannot be read now keeps what its document knew of it: its share or server may only be down."""
    places = Locations.of(pointer)
    known = {image.location: image for image in [*earlier, *document.images]}
    references = map(places.reference, image_locations(hit, pointer.source, places))
    document.images = [known[reference] for reference in references if reference in known]

"""Which of an owner's documents are new or changed since we wrote to them."""

from collections.abc import Iterator

from psm_es.document.fields import ID, STAMP
from psm_es.document.schema import is_url, psm_of
from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.store.pointer import Pointer
from psm_es.store.source import SourceSpec
from psm_indexer.features.files import reading_edition
from psm_indexer.features.locations import Locations, file_stamp
from psm_indexer.ingest.attached.records import image_locations, record_of, values_by_field
from psm_indexer.ingest.own.listing import stamp_of
from psm_indexer.sources.roles import Role, field_roles
from psm_indexer.writing.builder import VERSIONED

SCAN_SIZE = 500


def read_fields(source: SourceSpec) -> list[str]:
    return list(field_roles(source, {}))


def worded_fields(source: SourceSpec) -> list[str]:
    """Those that hold images or words, and so make poor facets."""
    return [path for path, role in field_roles(source, {}).items() if role not in (Role.ATTRIBUTE, Role.UPDATED)]


def hit_request(pointer: Pointer) -> Json:
    return VERSIONED | {"_source": [*read_fields(pointer.source), STAMP, ID, "psm.a.generation", "psm.b.generation"]}


def scan_documents(engine: Engine, index: str, pointer: Pointer, query: Json) -> Iterator[list[Json]]:
    return engine.scan(index, hit_request(pointer) | {"query": query}, SCAN_SIZE)


def stamp_now(hit: Json, pointer: Pointer) -> str:
    locations = image_locations(hit, pointer.source, Locations.of(pointer))
    files = [file_stamp(location) for location in locations if not is_url(location)]
    record = record_of(hit, pointer.source, pointer.fields).facts
    others = {
        role: found for role in (Role.MATCH, Role.ATTRIBUTE) if (found := values_by_field(hit, pointer.source, role))
    }
    return stamp_of(pointer.uid, record | others, locations, files, reading_edition(pointer.source))


def holds(hit: Json, pointer: Pointer, stamp: str) -> bool:
    psm = psm_of(hit)
    return psm.get("stamp") == stamp and psm.get(pointer.slot, {}).get("generation", 0) == pointer.generation


def is_due(hit: Json, pointer: Pointer) -> bool:
    return not holds(hit, pointer, stamp_now(hit, pointer))

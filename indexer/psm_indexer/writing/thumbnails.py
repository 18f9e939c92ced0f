"""Erasing the thumbnails of pictures that a collection no longer has."""

from collections.abc import Iterator
from pathlib import Path

from psm_es.document import fields
from psm_es.engine.client import Engine
from psm_es.store.pointer import Pointer
from psm_indexer.features.cache import open_cache
from psm_indexer.writing.targets import target_of

SCAN_SIZE = 5000


def prune_thumbnails(engine: Engine, pointer: Pointer, home: Path) -> None:
    """A thumbnail stays while any collection of the home shows its picture."""

    def pictures() -> Iterator[str]:
        body = {"stored_fields": "_none_", "docvalue_fields": [fields.PICTURE_IDS]}
        for index in target_of(pointer).indices(engine, pointer):
            for hits in engine.scan(index, body, SCAN_SIZE):
                yield from (picture for hit in hits for picture in hit.get("fields", {}).get(fields.PICTURE_IDS, ()))

    with open_cache(home) as cache:
        cache.release(pointer.uid, pictures())

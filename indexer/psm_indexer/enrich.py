"""The Python API for an owner's pipeline: our field for a document that its owner is about to write."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from psm_es import paths
from psm_es.document import fields
from psm_es.document.schema import Document
from psm_es.document.upgrade import current_edition
from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.store.collection import Collection
from psm_indexer.features.cache import open_cache
from psm_indexer.features.extraction import extract
from psm_indexer.features.locations import Locations, shown
from psm_indexer.ingest.attached.changes import stamp_now
from psm_indexer.ingest.attached.documents import document_of, keep_unread_images
from psm_indexer.ingest.attached.records import image_locations
from psm_indexer.writing.targets import writer_for


class Enriched(TypedDict):
    psm: Json
    """The value of the document's field `psm`."""
    skipped: list[Json]
    """The images that could not be read, each with its `path` and the `reason`."""


class Enricher:
    """Makes the `psm` object for documents of an attached index. It is thread-safe, and only reads from the engine."""

    def __init__(self, client: Any, name: str, home: Path | None = None) -> None:
        """Makes no request yet.

        Args:
            client: Your own client, as for `Ranker`.
            name: The collection: the index that was attached, or its `--name`.
            home: Where encoded images are cached. The default is `PSM_ES_HOME`.
        """
        self.collection = Collection(client if isinstance(client, Engine) else Engine(client), name)
        self._home = home or paths.home()

    def enrich(self, id: str, document: Mapping[str, Any]) -> Enriched:
        """Returns what `attach` would write to the document, which `attach` then leaves alone.

        Args:
            id: The `_id` that it will be written under.
            document: Its source, as JSON values.
        """
        collection, pointer = self.collection, self.collection.pointer()
        if not isinstance(id, str) or not id or not isinstance(document, Mapping):
            raise PsmError("Give the document's id as a string, and the document as an object.")
        if not pointer.attached:
            raise PsmError(f"{collection.name} was made by `psm-es index`. Only an attached index can be enriched.")
        if not pointer.generation or pointer.edition != current_edition(pointer.language):
            raise PsmError(f"Run `psm-es attach {pointer.index} --name {collection.name}` to its end first.")
        hit = {"_id": id, "_source": dict(document)}
        stamp, locations = stamp_now(hit, pointer), image_locations(hit, pointer.source, Locations.of(pointer))
        with open_cache(self._home) as cache:
            seen = extract(locations, pointer.space, pointer, collection.engine, cache)
        ours = document_of(hit, pointer, stamp, seen)
        for stored in collection.engine.by_ids(pointer.index, [id], {"_source": fields.GIVEN}) if ours.unread else ():
            if earlier := Document.of(stored):
                keep_unread_images(ours, hit, pointer, earlier.images)
        [psm] = writer_for(collection, pointer, only=[ours]).build([ours])
        skipped = [{"path": shown(at), "reason": seen[at].reason} for at in locations if not seen[at].images]
        return {"psm": psm, "skipped": skipped}

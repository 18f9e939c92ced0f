"""`drop`: removes all that a collection has, once its corrections are safe in a file."""

import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path

from psm_es.document import fields
from psm_es.document.schema import psm_of
from psm_es.engine.client import path_of
from psm_es.engine.dialect import Json
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_indexer.features.cache import open_cache
from psm_indexer.ingest.attached.detach import remove_field
from psm_indexer.ingest.attached.survey import Survey
from psm_indexer.progress import Progress
from psm_indexer.state import corrections, housekeeping
from psm_indexer.state.backups import Backup
from psm_indexer.state.lease import leased
from psm_indexer.writing.targets import target_of

_NOTE = "dropping"


def drop(collection: Collection, home: Path, progress: Progress) -> Json:
    """An attached index only loses our field. The pointer goes last, so that a killed run can be repeated."""
    begun = Path(collection.read(_NOTE).get("backup", ""))
    name = f"{collection.name}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}.json"
    path = begun if begun.is_file() else home / "backups" / name
    if not collection.find_pointer():
        return _remove_the_rest(collection, home, path) | {"detached": []}
    with leased(collection) as lease:
        pointer, engine = lease.pointer, lease.engine
        _back_up(collection, path)
        _erase_thumbnails(collection, pointer, home)
        deleted, detached = [], []
        if pointer.attached:
            for index in target_of(pointer).indices(engine, pointer):
                # The owner's alias may have moved to an index that is another collection's.
                if Survey.of(engine, index).attached_names() == {fields.mark_of(collection.name)}:
                    detached.append(remove_field(engine, index, lease, progress)["index"])
        else:
            names = engine.request("GET", path_of(f"{collection.prefix}.images-*", "_mapping"))
            deleted = [name for name in sorted(names) if _delete(collection, name, pointer.uid)]
        rest = _remove_the_rest(collection, home, path)
    return rest | {"deleted": deleted + rest["deleted"], "detached": detached}


def _back_up(collection: Collection, path: Path) -> Backup:
    """Adds to the file, since a killed run may have deleted the corrections already."""
    backup = Backup.of(collection)
    backup = backup.joined(Backup.read(path)) if path.is_file() else backup
    backup.write(path)
    if housekeeping.owner_of(collection.engine, collection.state_index):
        collection.save(_NOTE, {"backup": str(path)})
    return backup


def _erase_thumbnails(collection: Collection, pointer: Pointer, home: Path) -> None:
    with open_cache(home) as cache:
        # A collection of format 1 has not told the cache which files it shows.
        if not pointer.edition and housekeeping.owner_of(collection.engine, pointer.index) is not None:
            for hits in collection.engine.scan(pointer.index, {"query": fields.PICTURED, "_source": [fields.HASH]}):
                cache.claim(pointer.uid, ((hash, hash) for hit in hits for hash in psm_of(hit)["hash"]))
        cache.release(pointer.uid)


def _remove_the_rest(collection: Collection, home: Path, path: Path) -> Json:
    # Written again, with any verdict that was given while the documents went.
    backup = _back_up(collection, path)
    with suppress(FileNotFoundError):
        shutil.rmtree(home / "uploads" / collection.name)
    (home / "reports" / f"{collection.name}.html").unlink(missing_ok=True)
    marks = {collection.corrections_index: corrections.MARK, collection.state_index: housekeeping.STATE_MARK}
    deleted = [name for name, mark in marks.items() if _delete(collection, name, mark)]
    return {"name": collection.name, "backup": str(path), "verdicts": backup.verdicts, "deleted": deleted}


def _delete(collection: Collection, index: str, mark: str) -> bool:
    """Whether the index was ours, and so was deleted."""
    if is_ours := housekeeping.owner_of(collection.engine, index) == mark:
        collection.engine.find("DELETE", path_of(index))
    return is_ours

"""`restore`: adds a backup's corrections and options to a collection, or keeps them for one that is yet to be made."""

from psm_es.engine.dialect import Json
from psm_es.store.collection import Collection
from psm_indexer.progress import Progress
from psm_indexer.state.backups import Backup
from psm_indexer.state.corrections import store
from psm_indexer.state.housekeeping import ensure_state_index
from psm_indexer.state.options import ModelOptions, next_options, request_options, requested_options
from psm_indexer.training.refit import is_requested, refit
from psm_indexer.writing.passes import abandon_copy
from psm_indexer.writing.switch import writing_run
from psm_indexer.writing.targets import target_of, writer_for
from psm_indexer.writing.teaching import follow_new_ids, unmatched_verdicts


def restore(collection: Collection, backup: Backup, progress: Progress) -> Json:
    """Nothing is removed: of two verdicts on one word and picture, the later one counts. It is safe to repeat."""
    summary: Json = {"name": collection.name, "verdicts": backup.verdicts, "unmatched": [], "refitted": False}
    if not collection.find_pointer():
        ensure_state_index(collection)
        _keep(collection, backup)
        return summary | {"exists": False, "made_with": backup.made_with}
    with writing_run(collection, progress) as lease:
        _keep(collection, backup)
        # A half-made copy would replay only recent verdicts.
        abandon_copy(lease)
        writer = writer_for(collection, lease.pointer)
        for index in target_of(lease.pointer).indices(lease.engine, lease.pointer):
            writer.replay(index, since=0)
            follow_new_ids(collection, lease.pointer, index)
        if lease.pointer.generation and is_requested(collection, lease.pointer):
            summary["refitted"] = not refit(lease, progress)["held_back"]
        unmatched = [
            {"path": note.path, "reason": note.reason} for note in unmatched_verdicts(collection, lease.pointer)
        ]
    return summary | {"exists": True, "unmatched": unmatched}


def _keep(collection: Collection, backup: Backup) -> None:
    if backup.corrections:
        store(collection, backup.corrections)
    if backup.options:
        pointer = collection.find_pointer()
        present = next_options(collection, pointer) if pointer else requested_options(collection) or ModelOptions()
        # What the owner has barred since the backup stays barred.
        barred = list(dict.fromkeys([*present.never_predict, *backup.options.never_predict]))
        request_options(collection, vars(backup.options) | {"never_predict": barred})

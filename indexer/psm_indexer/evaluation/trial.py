"""A passing copy of a collection under its newest model, so that the model can be searched before it is live."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from psm_es.engine.client import path_of
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_indexer.progress import Progress
from psm_indexer.state.housekeeping import ensure_index, owner_of
from psm_indexer.writing.passes import copy_documents
from psm_indexer.writing.switch import writing_run
from psm_indexer.writing.targets import writer_for

_NEEDED_SETTINGS = ("analysis.", "similarity.", "mapping.", "max_ngram_diff", "max_shingle_diff", "knn")
"""How the names of the settings that a mapping may depend on begin."""


@contextmanager
def trial_of_newest(collection: Collection, progress: Progress) -> Iterator[Pointer]:
    """A pointer to the copy, which is never stored. A copy that a killed run left is replaced."""
    engine, name = collection.engine, f"{collection.prefix}.trial"
    with writing_run(collection, progress) as lease:
        live = lease.pointer
        trial = replace(live, index=name, generation=live.trained, previous=0, building=None)
        writer = writer_for(collection, trial)

        def remove() -> None:
            if owner_of(engine, name) == live.uid:
                engine.request("DELETE", path_of(name))

        original = next(iter(engine.request("GET", path_of(live.index), flat_settings="true").values()))
        settings = original["settings"].items()
        needed = {key: value for key, value in settings if key.removeprefix("index.").startswith(_NEEDED_SETTINGS)}
        remove()
        try:
            ensure_index(
                engine, name, live.uid, {"dynamic": False, "properties": original["mappings"]["properties"]}, needed
            )
            copy_documents(lease, writer, name, progress)
            engine.refresh(name)
            yield trial
        finally:
            remove()

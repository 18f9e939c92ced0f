"""The record of the last complete pass over an attached index."""

import time

from psm_es.engine.dialect import Json
from psm_es.store.collection import Collection

_NOTE = "last-pass"


def save_pass(collection: Collection, mark: Json) -> None:
    """`mark` has the time at which the pass `began`, and whatever the next one needs."""
    collection.save(_NOTE, mark)


def last_pass(collection: Collection) -> Json:
    return collection.read(_NOTE)


def lag_seconds(collection: Collection) -> float | None:
    """The age that a change can have reached without being seen. None if no pass has been completed."""
    mark = last_pass(collection)
    return round(max(time.time() - mark["began"], 0), 1) if mark else None

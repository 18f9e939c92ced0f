"""How long-running work reports to whoever started it."""

import time
from collections.abc import Callable
from contextlib import suppress

from psm_es.errors import PsmError
from psm_es.store.collection import Collection

NOTE = "progress"
NOTE_SECONDS = 3.0

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the items done, and their total (0 if unknown)."""


def silent(stage: str, done: int, total: int) -> None:
    """For callers that do not watch."""


def published(progress: Progress, collection: Collection, token: str) -> Progress:
    """Also keeps a note in the engine, from which a page in another process can tell how far the run is.

    `token` is that of the run's lease, so that a note left by an earlier run is not believed.
    """
    saved_at = time.monotonic()
    first = "", saved_at, 0

    def report(stage: str, done: int, total: int) -> None:
        nonlocal first, saved_at
        progress(stage, done, total)
        now = time.monotonic()
        if stage != first[0]:
            first = stage, now, done
        if now - saved_at >= NOTE_SECONDS:
            saved_at, advanced = now, done - first[2]
            left = round((now - first[1]) * (total - done) / advanced) if total and advanced > 0 else None
            with suppress(PsmError):
                collection.save(NOTE, {"token": token, "stage": stage, "done": done, "total": total, "left": left})

    return report

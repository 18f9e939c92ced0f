"""What a server does in the background: cleaning up, following the local engine, and `--watch`."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from psm_es.encoders import load_text_encoder
from psm_es.engine import local
from psm_es.engine.connect import connect
from psm_es.errors import Busy, PsmError
from psm_es.store.files import decoded
from psm_indexer.ingest.attached.attach import catch_up
from psm_indexer.ingest.own.synchronise import IndexOptions, index_source
from psm_indexer.state.lease import is_active
from psm_indexer.writing.thumbnails import prune_thumbnails
from psm_web.service import Service

SWEEP_SECONDS = 600
FOLLOW_SECONDS = 2
WATCH_SECONDS = 10
WATCH_REST = 10
"""A pass that found nothing is followed by a pause this many times as long, so that a large source costs little."""

log = logging.getLogger(__name__)


def start_upkeep(service: Service, watch: bool) -> None:
    jobs: list[Callable[[Service], None]] = [_keep_house]
    if service.collection.engine.address == _local_address():
        jobs.append(_follow_local_engine)
    if watch:
        jobs.append(_watch)
    for job in jobs:
        threading.Thread(target=job, args=[service], daemon=True).start()


def _keep_house(service: Service) -> None:
    """Loads the text tower before the first sentence asks for it, then deletes what is no longer needed."""
    with suppress(PsmError, OSError):
        if (space := service.owners_ranker.live().pointer.space).reads_text:
            load_text_encoder(space).texts([""], alone=True)
    collection, pruned_at = service.collection, None
    while True:
        service.uploads.expire()
        # The run that deleted a picture may have had another home, on another machine.
        with suppress(PsmError):
            stored, pointer = collection.stored("pointer"), collection.pointer()
            if stored and stored["_seq_no"] != pruned_at and pointer.edition and not is_active(pointer.lease):
                prune_thumbnails(collection.engine, pointer, service.home)
                pruned_at = stored["_seq_no"]
        time.sleep(SWEEP_SECONDS)


def _local_address() -> str | None:
    port = local.running_port()
    return f"http://127.0.0.1:{port}" if port else None


def _follow_local_engine(service: Service) -> None:
    """It comes back on another port if its own was taken. One that was stopped is left stopped."""
    while True:
        time.sleep(FOLLOW_SECONDS)
        if _local_address() not in (None, service.owners_ranker.engine.address):
            with suppress(PsmError, OSError):
                moved = connect(None)
                for engine in (service.collection.engine, service.owners_ranker.engine):
                    engine.client, engine.address, engine.reconnect = moved.client, moved.address, moved.reconnect


def _watch(service: Service) -> None:
    idle = deque([0.0], 3)
    while True:
        started = time.monotonic()
        is_idle = not watch_once(service) and not service.watch_error
        idle += [time.monotonic() - started] * is_idle
        # The shortest, since a pass may have waited for an engine that hung.
        time.sleep(max(WATCH_SECONDS, WATCH_REST * min(idle) * is_idle))


def watch_once(service: Service) -> bool:
    """Brings the collection into line with its source, and says whether that changed it. The page shows a failure."""
    collection, summary, failure = service.collection, None, ""
    try:
        with service.writing, suppress(Busy):
            if (pointer := collection.pointer()).attached:
                summary = catch_up(collection, service.home)
            else:
                path, options = Path(decoded(pointer.source["path"])), IndexOptions(is_watching=True)
                summary = index_source(collection, path, options, service.home)
    except (PsmError, OSError) as error:
        failure = str(error)
    except Exception:
        log.exception("A pass of --watch failed")
        failure = "The server's log says why."
    if failure and failure != service.watch_error:
        log.warning("%s is not being kept up to date: %s", collection.name, failure)
    service.watch_error = failure
    if summary:
        kept = (note for note in summary["skipped"] if "--shrunk" in note["reason"])
        service.watch_notes = [f"{note['path']}: {note['reason']}" for note in kept]
    return bool(summary and (summary["written"] or summary["removed"]))

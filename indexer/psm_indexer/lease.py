"""One run at a time. The lease lives in the pointer, so a run that has lost it cannot commit."""

import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from typing import Any

import psutil

from psm_es.engine.client import path_of
from psm_es.engine.dialect import Json
from psm_es.errors import Busy, EngineError, PsmError
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer

LEASE_SECONDS = 60.0
_finished: set[str] = set()
"""Tokens of this process's runs that ended while the engine could not be told."""


class Lease:
    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self.engine = collection.engine
        self.pointer = collection.pointer()
        process = psutil.Process()
        self.token = secrets.token_hex(8)
        self._holder = {"token": self.token, "host": socket.gethostname(), "pid": process.pid}
        self._holder["started"] = process.create_time()
        self._lock = threading.Lock()
        self._held = False

    def commit(self, **changes: Any) -> Pointer:
        """Changes the pointer and renews the lease, or raises `Busy`."""
        with self._lock:
            while True:
                stored = self.collection.stored("pointer")
                if not stored:
                    raise Busy(f"{self.collection.name} was removed during this run.")
                current = Pointer(**stored["_source"])
                self._check(current.lease)
                renewed: dict[str, Any] = {"lease": self._holder | {"until": time.time() + LEASE_SECONDS}}
                changed = replace(current, **(renewed | changes))
                version = {"if_seq_no": stored["_seq_no"], "if_primary_term": stored["_primary_term"]}
                try:
                    path = path_of(self.collection.state_index, "_doc", "pointer")
                    self.engine.request("PUT", path, asdict(changed), **version)
                except EngineError as error:
                    if error.status != 409:
                        raise
                else:
                    self.pointer, self._held = changed, True
                    return changed

    def confirm(self) -> None:
        """Call before each write: a run that was suspended may have been replaced."""
        if (self.pointer.lease or {}).get("until", 0) - time.time() < LEASE_SECONDS / 2:
            self.commit()

    def _check(self, lease: Json | None) -> None:
        if lease and lease["token"] == self.token:
            return
        if self._held:
            raise Busy(f"Another run took over {self.collection.name}. This one stopped without switching anything.")
        if lease and is_active(lease):
            raise Busy(
                f"Another run is writing to {self.collection.name} (process {lease['pid']} on {lease['host']}). "
                f"Wait for it to finish; if it has died, try again in {LEASE_SECONDS:.0f} seconds."
            )


def is_active(lease: Json | None) -> bool:
    if not lease or lease["until"] < time.time() or lease["token"] in _finished:
        return False
    if lease["host"] != socket.gethostname():
        return True
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(lease["pid"])
        return bool(abs(process.create_time() - lease["started"]) < 2) and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def leased(collection: Collection) -> Iterator[Lease]:
    lease = Lease(collection)
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 6):
            with suppress(PsmError):
                lease.commit()

    heartbeat = threading.Thread(target=renew, daemon=True)
    heartbeat.start()
    try:
        lease.commit()
        yield lease
    finally:
        done.set()
        heartbeat.join()
        try:
            lease.commit(lease=None)
        except PsmError:
            _finished.add(lease.token)

"""One run at a time. The lease lives in the pointer, so a run that has lost it cannot commit."""

import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Concatenate, ParamSpec

import psutil

from psm_es.engine.client import path_of
from psm_es.errors import Busy, EngineError, PsmError
from psm_es.store.collection import Collection
from psm_es.store.pointer import Holder, Pointer

P = ParamSpec("P")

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
        self._holder = Holder(self.token, socket.gethostname(), process.pid, process.create_time(), until=0)
        self._lock = threading.Lock()
        self._held = False

    def commit(
        self, transition: Callable[Concatenate[Pointer, P], Pointer], *args: P.args, **kwargs: P.kwargs
    ) -> Pointer:
        """Applies one of the pointer's transitions and renews the lease, or raises `Busy`."""
        with self._lock:
            changed = None
            while True:
                stored = self.collection.stored("pointer")
                if not stored:
                    raise Busy(f"{self.collection.name} was removed during this run.")
                current = Pointer.read(stored["_source"], f"The pointer of {self.collection.name}")
                # A client that lost the reply sends the write again, and is told that it conflicts with itself.
                if changed and current.lease == changed.lease:
                    break
                self._check(current.lease)
                renewed = current.held_by(replace(self._holder, until=time.time() + LEASE_SECONDS))
                changed = transition(renewed, *args, **kwargs)
                version = {"if_seq_no": stored["_seq_no"], "if_primary_term": stored["_primary_term"]}
                try:
                    path = path_of(self.collection.state_index, "_doc", "pointer")
                    self.engine.request("PUT", path, changed.stored(), **version)
                except EngineError as error:
                    if error.status != 409:
                        raise
                else:
                    break
            self.pointer, self._held = changed, True
            return changed

    def renew(self) -> None:
        self.commit(lambda pointer: pointer)

    def confirm(self) -> None:
        """Call before each write: a run that was suspended may have been replaced."""
        if not self.pointer.lease or self.pointer.lease.until - time.time() < LEASE_SECONDS / 2:
            self.renew()

    def _check(self, lease: Holder | None) -> None:
        if lease and lease.token == self.token:
            return
        if self._held:
            raise _taken_over(self.collection)
        if lease and is_active(lease):
            raise Busy(
                f"Another run is writing to {self.collection.name} (process {lease.pid} on {lease.host}). "
                f"Wait for it to finish; if it has died, try again in {LEASE_SECONDS:.0f} seconds."
            )


def check_held(collection: Collection, token: str) -> None:
    """For a run's workers, before each write: the run may have been killed or replaced."""
    lease = collection.pointer().lease
    if not (lease and lease.token == token and _is_alive(lease)):
        raise _taken_over(collection)


def _taken_over(collection: Collection) -> Busy:
    return Busy(f"Another run took over {collection.name}. This one stopped without switching anything.")


def is_active(lease: Holder | None) -> bool:
    return lease is not None and lease.until >= time.time() and _is_alive(lease)


def _is_alive(lease: Holder) -> bool:
    if lease.token in _finished:
        return False
    if lease.host != socket.gethostname():
        return True
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(lease.pid)
        return bool(abs(process.create_time() - lease.started) < 2) and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def leased(collection: Collection) -> Iterator[Lease]:
    lease = Lease(collection)
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 6):
            with suppress(PsmError):
                lease.renew()

    heartbeat = threading.Thread(target=renew, daemon=True)
    heartbeat.start()
    try:
        lease.renew()
        yield lease
    finally:
        done.set()
        heartbeat.join()
        try:
            lease.commit(Pointer.held_by, None)
        except PsmError:
            _finished.add(lease.token)

"""Telling an engine that hangs from one that is working on a slow request."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from psm_es.errors import EngineHangs

SLOW_SECONDS = 1.0
"""After this long without a reply, the engine is asked whether it is alive."""
PROBE_SECONDS = 5.0
"""A working engine answers a trivial request within this time, however busy it is."""
T = TypeVar("T")
IDLE_SECONDS = 30
_idle: dict[tuple[int, int], SimpleQueue[Callable[[], None]]] = {}
"""The inboxes of the threads that wait for work, by process and thread. Starting one takes longer than a hand-over."""


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Starts work that may be given up on. A pool's thread would keep the process from ending."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    with suppress(KeyError):
        (process, _), inbox = _idle.popitem()
        if process == os.getpid():
            inbox.put(run)
            return result
    (inbox := SimpleQueue[Callable[[], None]]()).put(run)
    threading.Thread(target=_serve, args=[inbox], daemon=True).start()
    return result


def _serve(inbox: SimpleQueue[Callable[[], None]]) -> None:
    name = os.getpid(), threading.get_ident()
    while True:
        try:
            inbox.get(timeout=IDLE_SECONDS)()
            _idle[name] = inbox
        except Empty:
            # If its inbox has just been taken, work is on its way.
            if _idle.pop(name, None):
                return


class Watchdog:
    """Waits for a request as long as the engine answers `probe`, a trivial one. Any outcome counts as an answer."""

    def __init__(self, address: str, probe: Callable[[], object]) -> None:
        self._address = address
        self._probe = probe
        self._pending: tuple[Future[Any], float] | None = None
        self._lock = threading.Lock()

    def call(self, request: Callable[[], T]) -> T:
        self._check()
        reply = in_thread(request)
        while not wait([reply], SLOW_SECONDS).done:
            probe, deadline = self._ask()
            wait([reply, probe], max(deadline - time.monotonic(), 0), FIRST_COMPLETED)
            if not reply.done():
                self._check()
        return reply.result()

    def _ask(self) -> tuple[Future[Any], float]:
        """The one probe that all waiting requests share, and when it is overdue."""
        with self._lock:
            if not self._pending or self._pending[0].done():
                self._pending = in_thread(self._probe), time.monotonic() + PROBE_SECONDS
            return self._pending

    def _check(self) -> None:
        """While a probe is overdue, requests fail at once, so that they do not pile up."""
        if (pending := self._pending) and not pending[0].done() and time.monotonic() >= pending[1]:
            raise EngineHangs(self._address)

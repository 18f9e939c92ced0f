"""Bounded lanes, so that slow requests cannot hold up quick ones, and overload is refused at once."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from psm_es.errors import Busy
from psm_web.public import Allowances

THREADS = 96
REQUESTS = 80
"""At a time. The server's other threads are left to refuse the rest."""
SLOW_REQUESTS = 24
PICTURE_REQUESTS = 24
WAIT_SECONDS = 30


class Lane:
    """Runs `running` requests at a time, and holds no more than `admitted`, waiting ones included."""

    def __init__(self, running: int, admitted: int) -> None:
        self._running = threading.Semaphore(running)
        self._admitted = threading.Semaphore(admitted)

    @contextmanager
    def enter(self) -> Iterator[None]:
        with _holding(self._admitted, 0), _holding(self._running, WAIT_SECONDS):
            yield


class Lanes:
    """Those of one server, which all its collections share."""

    def __init__(self) -> None:
        # Half the cores at most go to encoders and vector scans, so that word queries always find one free.
        share = max(1, (os.cpu_count() or 2) // 2)
        self.allowances = Allowances()
        self.requests = Lane(REQUESTS, REQUESTS)
        self.slow = Lane(share, SLOW_REQUESTS)
        self.pictures = Lane(share + 1, PICTURE_REQUESTS)


@contextmanager
def _holding(semaphore: threading.Semaphore, wait: float) -> Iterator[None]:
    if not semaphore.acquire(timeout=wait):
        raise Busy("The server is at its capacity. Try again in a moment.")
    try:
        yield
    finally:
        semaphore.release()

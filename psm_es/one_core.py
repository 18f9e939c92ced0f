"""Keeping NumPy's matrix library to one thread, while the cores have other work."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@contextmanager
def one_core() -> Iterator[None]:
    """Its other threads spin after each product, which halves the speed of an encoder or engine beside them.

    The limit is the whole process's, so the first to come sets it, and the last to leave lifts it.
    """
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()

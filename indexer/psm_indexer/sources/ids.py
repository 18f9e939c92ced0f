"""Ids that the engine accepts."""

import sqlite3

from psm_indexer.sources.urls import digest

MAX_ID_BYTES = 512


def path_id(path: str) -> str:
    """The path itself. One that is too long or is not UTF-8 ends in a digest, which keeps it distinct."""
    raw = path.encode("utf-8", "surrogatepass")
    readable = printable(path)
    if readable == path and len(raw) <= MAX_ID_BYTES:
        return path
    suffix = digest(path)
    return readable.encode()[: MAX_ID_BYTES - len(suffix)].decode("utf-8", "ignore") + suffix


def printable(path: str) -> str:
    """With a question mark for each byte that is not UTF-8."""
    return path.encode("utf-8", "replace").decode()


def scratch_database() -> sqlite3.Connection:
    """Spills to a temporary file as it grows, and is deleted when closed."""
    # A generator may be advanced or closed by another thread than the one that started it.
    return sqlite3.connect("", check_same_thread=False)

"""Ids that the engine accepts, and the check that none is used twice."""

import hashlib
import sqlite3

from psm_es.errors import PsmError

MAX_ID_BYTES = 512


def path_id(path: str) -> str:
    """The path itself. One that is too long or is not UTF-8 ends in a digest, which keeps it distinct."""
    raw = path.encode("utf-8", "surrogatepass")
    readable = printable(path)
    if readable == path and len(raw) <= MAX_ID_BYTES:
        return path
    suffix = "~" + hashlib.sha256(raw).hexdigest()[:16]
    return readable.encode()[: MAX_ID_BYTES - len(suffix)].decode("utf-8", "ignore") + suffix


def printable(path: str) -> str:
    """With a question mark for each byte that is not UTF-8."""
    return path.encode("utf-8", "replace").decode()


def scratch_database() -> sqlite3.Connection:
    """Spills to a temporary file as it grows, and is deleted when closed."""
    # A generator may be advanced or closed by another thread than the one that started it.
    return sqlite3.connect("", check_same_thread=False)


class Ids:
    """The ids that the rows of one file have used so far."""

    def __init__(self, database: sqlite3.Connection, file: str) -> None:
        self._database, self._file = database, file
        database.execute("CREATE TABLE ids (id TEXT PRIMARY KEY, line INTEGER) WITHOUT ROWID")

    def claim(self, identifier: str, line: int) -> None:
        if not self._database.execute("INSERT OR IGNORE INTO ids VALUES (?, ?)", (identifier, line)).rowcount:
            raise PsmError(
                f"{self._file}, line {line}: the id {identifier!r} is repeated from line {self.line_of(identifier)}. "
                "Merge the rows, or give each its own id."
            )

    def line_of(self, identifier: str) -> int | None:
        found = self._database.execute("SELECT line FROM ids WHERE id = ?", (identifier,)).fetchone()
        return int(found[0]) if found else None

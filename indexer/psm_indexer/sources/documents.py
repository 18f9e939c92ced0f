"""Rows gathered into documents: a product's further images and variations, and an image's further captions."""

import marshal
import sqlite3
from collections.abc import Iterator

from psm_es.errors import PsmError
from psm_indexer.sources.ids import path_id
from psm_indexer.sources.record import Record, united
from psm_indexer.sources.rows import Entry
from psm_indexer.sources.urls import digest

_SCHEMA = """
    CREATE TABLE firsts (id TEXT UNIQUE, line INTEGER, record BLOB);
    CREATE TABLE others (id TEXT, record BLOB);
    CREATE INDEX by_id ON others (id);
    CREATE TABLE aliases (alias TEXT PRIMARY KEY, id TEXT) WITHOUT ROWID;
"""


class Documents:
    """Kept in a scratch database, because the rows of one document may lie anywhere in a file."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.executescript(_SCHEMA)

    def add(self, file: str, entry: Entry, default_id: str) -> None:
        record, is_named = entry.record, bool(entry.record.id)
        record.id = record.id or default_id
        query = "SELECT id FROM aliases WHERE alias = ?"
        if entry.parent and (parent := self._database.execute(query, (entry.parent,)).fetchone()):
            self._continue(parent[0], record)
            return
        for alias in entry.aliases:
            self._database.execute("REPLACE INTO aliases VALUES (?, ?)", (alias, record.id))
        while not self._database.execute(
            "INSERT OR IGNORE INTO firsts VALUES (?, ?, ?)", (record.id, entry.line, packed(record))
        ).rowcount:
            query = "SELECT line, record FROM firsts WHERE id = ?"
            line, stored = self._database.execute(query, (record.id,)).fetchone()
            first = unpacked(stored)
            if _continues(first, record, is_named):
                self._continue(record.id, record)
                return
            if is_named or (first.title, first.locations) == (record.title, record.locations):
                raise PsmError(
                    f"{file}, line {entry.line}: the id {record.id!r} is repeated from line {line}. "
                    "Merge the rows, or give each its own id."
                )
            # Two products share a picture, or two addresses differ only in what is not shown.
            record.id = path_id(
                record.id + digest(repr((record.title, first.location != record.location and record.location)))
            )

    def __iter__(self) -> Iterator[Record]:
        """In the order of their first rows."""
        has_others = self._database.execute("SELECT 1 FROM others LIMIT 1").fetchone()
        for id, first in self._database.execute("SELECT id, record FROM firsts ORDER BY rowid"):
            query = "SELECT record FROM others WHERE id = ? ORDER BY rowid"
            others = self._database.execute(query, (id,)) if has_others else ()
            yield united([unpacked(first), *(unpacked(other) for (other,) in others)])

    def _continue(self, id: str, record: Record) -> None:
        self._database.execute("INSERT INTO others VALUES (?, ?)", (id, packed(record)))


def packed(record: Record) -> bytes:
    """For a scratch database only. Unlike JSON, this keeps tuples and file names that are not UTF-8, and is quick."""
    return marshal.dumps(vars(record))


def unpacked(data: bytes) -> Record:
    return Record(**marshal.loads(data))


def _continues(first: Record, later: Record, is_named: bool) -> bool:
    """Whether a row with an earlier row's id adds to it, and is not another thing under the same id."""
    if later.title not in ("", first.title):
        return False
    return (is_named and bool(first.title)) or (bool(later.captions) and later.location == first.location)

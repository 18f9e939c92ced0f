"""Rows gathered into documents: a product's further images and variations, and an image's further captions."""

import marshal
import sqlite3
from collections.abc import Iterator
from itertools import takewhile

from psm_es.errors import PsmError
from psm_indexer.sources.ids import path_id
from psm_indexer.sources.record import Record, united
from psm_indexer.sources.rows import Entry
from psm_indexer.sources.urls import digest

VARIANT_ID = "variant id"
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
        record, family, is_named = entry.record, entry.family, bool(entry.record.id)
        if family.group:
            record.fields |= {VARIANT_ID: record.id} if is_named else {}
            record.id, is_named = path_id(family.group), True
        if product := self._product_of(entry):
            self._continue(product, record)
            return
        record.id = record.id or default_id
        self._add_first(file, entry, is_named)
        names = [*family.aliases, family.key and f"key:{family.key}", family.group and f"group:{record.id}"]
        self._database.executemany("REPLACE INTO aliases VALUES (?, ?)", ((name, record.id) for name in names if name))

    def _product_of(self, entry: Entry) -> str:
        """The id of the earlier row whose variant this is."""
        record, family = entry.record, entry.family
        if family.group:
            return record.id if self._first(record.id) else ""
        if not (product := self._aliased(family.parent)) and family.key:
            product = self._aliased(f"key:{family.key}")
            first = self._first(product)
            return product if first and record.id in ("", product) and record.location in ("", first.location) else ""
        return product

    def _aliased(self, alias: str) -> str:
        found = alias and self._database.execute("SELECT id FROM aliases WHERE alias = ?", (alias,)).fetchone()
        return str(found[0]) if found else ""

    def _first(self, id: str) -> Record | None:
        found = id and self._database.execute("SELECT record FROM firsts WHERE id = ?", (id,)).fetchone()
        return unpacked(found[0]) if found else None

    def _add_first(self, file: str, entry: Entry, is_named: bool) -> None:
        record = entry.record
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
            rows = [unpacked(first), *(unpacked(other) for (other,) in others)]
            whole = united(rows)
            if len(rows) > 1 and self._aliased(f"group:{id}"):
                whole.title = _shared_start([row.title for row in rows if row.title])
            yield whole

    def _continue(self, id: str, record: Record) -> None:
        self._database.execute("INSERT INTO others VALUES (?, ?)", (id, packed(record)))


def packed(record: Record) -> bytes:
    """For a scratch database only. Unlike JSON, this keeps tuples and file names that are not UTF-8, and is quick."""
    return marshal.dumps(vars(record))


def unpacked(data: bytes) -> Record:
    return Record(**marshal.loads(data))


def _shared_start(titles: list[str]) -> str:
    """`Shirt - S` and `Shirt - M` give `Shirt`. The first title stays if they share less than half of it."""
    words = [title.split() for title in titles] or [[]]
    shared = [first for first, *_ in takewhile(lambda each: len(set(each)) == 1, zip(*words, strict=False))]
    is_enough = len(words[0]) > len(shared) >= len(words[0]) / 2
    return " ".join(shared).rstrip(" ,-–/|:(") if is_enough else " ".join(words[0])


def _continues(first: Record, later: Record, is_named: bool) -> bool:
    """Whether a row with an earlier row's id adds to it, and is not another thing under the same id."""
    if later.title not in ("", first.title):
        return False
    return (is_named and bool(first.title)) or (bool(later.captions) and later.location == first.location)

"""A source's records set against what is indexed, in a temporary database so that memory stays flat."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from psm_es.document.schema import draw_of, is_url
from psm_indexer.features.locations import file_stamp
from psm_indexer.sources.record import Record

INCOMPLETE = "?"
"""Ends the stamp of a document that lacks an image or a sidecar, so that the next run reads it again."""
PENDING = f"pending{INCOMPLETE}"
"""The stamp of a document that has its words, while its images wait to be encoded."""
_BATCH = 1000


def stamp_of(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


class Change(NamedTuple):
    record: Record
    stamp: str
    before: str | None
    """The stamp of its document, if it has one."""

    @property
    def was_complete(self) -> bool:
        """It is indexed, with all that its source had then."""
        return self.before is not None and not self.before.endswith(INCOMPLETE)


class Listing:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(
            "create table listed (id text primary key, stamp text, draw real, record text);"
            "create table indexed (id text primary key, stamp text);"
            "create table kept (id text primary key);"
            "create table written (hash text primary key);"
        )
        self._edition = ""
        self.count = 0
        self.images = 0
        self.indexed = 0

    def add(self, record: Record) -> list[str]:
        """Takes the files that do not exist out of the record, and returns them. Without any left, it is not listed."""
        files = {path: file_stamp(path) for path in record.locations if not is_url(path)}
        if missing := [path for path, stamp in files.items() if stamp is None]:
            record.locations = [location for location in record.locations if location not in missing]
            if not record.location:
                return missing
        text = json.dumps(record.facts)
        stamp = stamp_of(text, *files.values(), *map(file_stamp, record.sidecars))
        self._database.execute("insert into listed values (?, ?, ?, ?)", (record.id, stamp, draw_of(record.id), text))
        self.count += 1
        self.images += bool(record.location)
        return missing

    def add_indexed(self, stamps: Iterable[tuple[str, str]]) -> None:
        self.indexed += self._database.executemany("replace into indexed values (?, ?)", stamps).rowcount

    def keep(self, id: str) -> None:
        """For a document with a file that is out of reach, which is not the same as deleted."""
        self._database.execute("replace into kept values (?)", (id,))

    def add_written(self, hashes: Iterable[str]) -> None:
        self._database.executemany("replace into written values (?)", ((hash,) for hash in hashes))

    def was_written(self, hash: str) -> bool:
        """Whether this run wrote a document with that file."""
        return bool(self._database.execute("select 1 from written where hash = ?", (hash,)).fetchone())

    def first(self, count: int, at_random: bool = False) -> list[Record]:
        """In the source's order, or in a fixed random one."""
        query = f"select record from listed order by {'draw' if at_random else 'rowid'} limit ?"
        return [Record(**json.loads(record)) for (record,) in self._database.execute(query, (count,))]

    def find_changes(self, limit: int | None, edition: str, everything: bool) -> int:
        """Counts the new and changed records, which `changes` then gives.

        `edition` stands for what documents depend on besides their own records, and ends each stamp.
        """
        self._edition = edition
        self._database.execute("drop table if exists due")
        self._database.execute(
            "create table due as select place, indexed.stamp as before"
            " from (select id, stamp, draw, rowid as place from listed order by draw limit ?) as sample"
            " left join indexed using (id)"
            " where indexed.stamp is null or ((? or indexed.stamp != sample.stamp || ?) and id not in kept)"
            " order by draw",
            (limit or -1, everything, edition),
        )
        return int(self._database.execute("select count(*) from due").fetchone()[0])

    def changes(self, only_new: bool = False) -> Iterator[Change]:
        """In a fixed random order: any first part is a fair sample."""
        query = "select record, stamp, before from due join listed on place = listed.rowid"
        query += f"{' where before is null' if only_new else ''} order by due.rowid"
        for record, stamp, before in self._database.execute(query):
            yield Change(Record(**json.loads(record)), stamp + self._edition, before)

    def count_new(self) -> int:
        return int(self._database.execute("select count(*) from due where before is null").fetchone()[0])

    def mark_pending(self) -> None:
        """The new records now have documents, without their pictures."""
        self._database.execute("update due set before = ? where before is null", (PENDING,))

    def gone(self) -> Iterator[list[str]]:
        rows = self._database.execute(
            "select id from indexed where id not in (select id from listed) and id not in kept"
        )
        while batch := rows.fetchmany(_BATCH):
            yield [id for (id,) in batch]

    def close(self) -> None:
        self._database.close()

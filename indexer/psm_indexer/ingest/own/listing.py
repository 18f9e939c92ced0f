"""A source's records set against what is indexed, in a temporary database so that memory stays flat."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator

from psm_es.document.schema import draw_of, is_url
from psm_indexer.features.locations import file_stamp
from psm_indexer.sources.record import Record


def stamp_of(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


class Listing:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(
            "create table listed (id text primary key, stamp text, draw real, record text);"
            "create table indexed (id text primary key, stamp text);"
            "create table kept (id text primary key);"
        )
        self.count = 0
        self.images = 0
        self.indexed = 0
        self._kept_prefixes: list[str] = []

    def add(self, record: Record) -> bool:
        """False, and not listed, if its file does not exist."""
        is_file = bool(record.location) and not is_url(record.location)
        files = [file_stamp(path) for path in [record.location, *record.sidecars]] if is_file else []
        if files and files[0] is None:
            return False
        text = json.dumps(vars(record))
        row = (record.id, stamp_of(text, files), draw_of(record.id), text)
        self._database.execute("insert into listed values (?, ?, ?, ?)", row)
        self.count += 1
        self.images += bool(record.location)
        return True

    def add_indexed(self, stamps: Iterable[tuple[str, str]]) -> None:
        self.indexed += self._database.executemany("replace into indexed values (?, ?)", stamps).rowcount

    def keep(self, id: str) -> None:
        """For a document whose file is out of reach, which is not the same as deleted."""
        self._database.execute("replace into kept values (?)", (id,))

    def keep_under(self, prefix: str) -> None:
        self._kept_prefixes.append(prefix)

    def changed(self, limit: int | None) -> tuple[int, Iterator[tuple[Record, str]]]:
        """New and changed records with their stamps, in a fixed random order: any first part is a fair sample."""
        query = (
            "from (select id, stamp, draw, rowid as place from listed order by draw limit ?) as sample"
            " left join indexed using (id) where indexed.stamp is not sample.stamp"
        )
        self._database.execute(f"create table due as select place {query} order by draw", (limit or -1,))
        count = self._database.execute("select count(*) from due").fetchone()[0]
        rows = self._database.execute(
            "select record, stamp from due join listed on place = listed.rowid order by due.rowid"
        )
        return count, ((Record(**json.loads(record)), stamp) for record, stamp in rows)

    def gone(self) -> Iterator[list[str]]:
        rows = self._database.execute(
            "select id from indexed where id not in (select id from listed) and id not in kept"
        )
        while batch := rows.fetchmany(1000):
            yield [id for (id,) in batch if not id.startswith(tuple(self._kept_prefixes))]

    def close(self) -> None:
        self._database.close()

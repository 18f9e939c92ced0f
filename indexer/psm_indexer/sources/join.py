"""A whole folder, with the words that a sheet gives for some of its files."""

# A Path for every file would cost more than the rest of the join.
# ruff: noqa: PTH100, PTH119, PTH120, PTH122

import json
import os
import sqlite3
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import closing

from psm_es.errors import PsmError
from psm_indexer.sources.cleaning import distinct
from psm_indexer.sources.folder import read_folder
from psm_indexer.sources.ids import Ids, printable, scratch_database
from psm_indexer.sources.manifest import locate
from psm_indexer.sources.record import Note, Record
from psm_indexer.sources.rows import Entry, read_entries

_SCHEMA = """
    CREATE TABLE files (location BLOB UNIQUE, folded TEXT, name TEXT, stem TEXT, file TEXT, line INTEGER, words TEXT);
    CREATE INDEX by_folded ON files (folded);
    CREATE INDEX by_name ON files (name);
    CREATE INDEX by_stem ON files (stem);
"""


def read_joined(folder: str, sheet: str, chosen: Mapping[str, str], folder_tags: bool) -> Iterator[Record | Note]:
    bases = [os.path.abspath(folder), os.path.dirname(os.path.abspath(sheet))]
    with closing(scratch_database()) as database:
        database.executescript(_SCHEMA)
        for item in read_folder(folder, folder_tags):
            if isinstance(item, Note):
                yield item
            else:
                _add_file(database, item)

        ids = Ids(database, sheet)
        for entry in read_entries(sheet, chosen):
            matches = _matches(database, [locate(sheet, entry, base) for base in bases], entry.path)
            if len(matches) == 1:
                _add_words(database, sheet, entry, *matches[0])
                if entry.record.id:
                    ids.claim(entry.record.id, entry.line)
            else:
                cause = "several files match: add the folder to the path" if matches else "no file matches"
                yield Note("unmatched row", printable(entry.path), f"{sheet}, line {entry.line}: {cause}")

        for file, line, words in database.execute("SELECT file, line, words FROM files ORDER BY rowid"):
            record = _joined(_load(file), _load(words)) if words else _load(file)
            if (other := ids.line_of(record.id)) not in (None, line):
                raise PsmError(f"{sheet}, line {other}: the id {record.id!r} is repeated: it is another file's path")
            yield record


def _add_file(database: sqlite3.Connection, record: Record) -> None:
    folded = _folded(record.location)
    name = os.path.basename(folded)
    database.execute(
        "INSERT INTO files VALUES (?, ?, ?, ?, ?, NULL, NULL)",
        (os.fsencode(record.location), folded, name, os.path.splitext(name)[0], json.dumps(vars(record))),
    )


def _matches(database: sqlite3.Connection, locations: list[str], typed: str) -> list[tuple[int, int | None]]:
    """The number of each file that fits best, and the line that described it before, if one did."""
    attempts: list[tuple[str, str | bytes]] = [("location", os.fsencode(location)) for location in locations]
    attempts += [("folded", _folded(location)) for location in locations]
    attempts += [("name", _folded(typed)), ("stem", _folded(typed))]
    for column, value in attempts:
        if found := database.execute(f"SELECT rowid, line FROM files WHERE {column} = ? LIMIT 2", (value,)).fetchall():
            return found
    return []


def _add_words(database: sqlite3.Connection, sheet: str, entry: Entry, number: int, earlier: int | None) -> None:
    if earlier is not None:
        raise PsmError(f"{sheet}, line {entry.line}: {entry.path!r} is repeated from line {earlier}. Merge the rows.")
    words = json.dumps(vars(entry.record))
    database.execute("UPDATE files SET line = ?, words = ? WHERE rowid = ?", (entry.line, words, number))


def _load(text: str) -> Record:
    record = Record(**json.loads(text))
    record.context = [(words, weight) for words, weight in record.context]
    return record


def _joined(file: Record, words: Record) -> Record:
    words.id, words.location, words.sidecars = words.id or file.id, file.location, file.sidecars
    words.tags = distinct(words.tags + file.tags)
    return words


def _folded(path: str) -> str:
    """Sheets are often typed on a system whose file names ignore case and normal form."""
    return unicodedata.normalize("NFC", printable(path)).casefold()

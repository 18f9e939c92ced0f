"""A whole folder, with the words that sheets give for some of its files."""

# A Path for every file would cost more than the rest of the join.
# ruff: noqa: PTH100, PTH119, PTH120, PTH122

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from psm_es.errors import PsmError
from psm_es.images.media import media_by_name
from psm_indexer.sources.documents import packed, unpacked
from psm_indexer.sources.filetypes import RAW, extension_of
from psm_indexer.sources.folder import read_folder
from psm_indexer.sources.ids import printable, scratch_database
from psm_indexer.sources.manifest import locate
from psm_indexer.sources.record import Note, Record, united
from psm_indexer.sources.rows import Entry, read_entries
from psm_indexer.sources.sidecars import folded
from psm_indexer.sources.tables import Table
from psm_indexer.sources.urls import public

# A record has two files if it is a RAW and its JPEG.
_SCHEMA = """
    CREATE TABLE records (record BLOB);
    CREATE TABLE files (record INTEGER, location BLOB UNIQUE, folded TEXT, name TEXT, stem TEXT, line INTEGER);
    CREATE INDEX by_folded ON files (folded);
    CREATE INDEX by_name ON files (name);
    CREATE INDEX by_stem ON files (stem);
    CREATE TABLE words (record INTEGER, place TEXT, words BLOB);
    CREATE INDEX by_record ON words (record);
    CREATE TABLE withdrawn (record INTEGER PRIMARY KEY);
    CREATE TABLE ids (id TEXT PRIMARY KEY, place TEXT) WITHOUT ROWID;
"""
_LAST = "/"
"""Ends the stem of a video or a PDF, which a row names only if no picture has the same."""


def read_joined(folder: str, sheets: Sequence[Table], folder_tags: bool) -> Iterator[Record | Note]:
    with closing(scratch_database()) as database:
        database.executescript(_SCHEMA)
        for item in read_folder(folder, folder_tags):
            if isinstance(item, Note):
                yield item
            else:
                _add_record(database, item)
        if database.execute("SELECT 1 FROM records").fetchone():
            for sheet in sheets:
                yield from _add_sheet(database, sheet, folder)
        for number, stored in database.execute("SELECT rowid, record FROM records ORDER BY rowid"):
            query = "SELECT place, words FROM words WHERE record = ? ORDER BY rowid"
            rows = database.execute(query, (number,)).fetchall()
            if not rows and database.execute("SELECT 1 FROM withdrawn WHERE record = ?", (number,)).fetchone():
                continue
            record = united([*(unpacked(words) for _, words in rows), unpacked(stored)])
            _claim(database, record.id, rows[0][0] if rows else "")
            yield record


def _add_record(database: sqlite3.Connection, record: Record) -> None:
    number = database.execute("INSERT INTO records VALUES (?)", (packed(record),)).lastrowid
    for location in [record.location, *(path for path in record.sidecars if extension_of(path) in RAW)]:
        name = os.path.basename(folded(location))
        stem = os.path.splitext(name)[0] + _LAST * bool(media_by_name(name)) if location == record.location else None
        row = (number, os.fsencode(location), folded(location), name, stem)
        database.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?, NULL)", row)


def _add_sheet(database: sqlite3.Connection, sheet: Table, folder: str) -> Iterator[Note]:
    bases = [os.path.abspath(sheet.folder or folder), os.path.dirname(os.path.abspath(sheet.path))]
    matched, example = 0, ""
    for entry in read_entries(sheet):
        if isinstance(entry, Note):
            yield entry
            continue
        for path in dict.fromkeys(entry.paths or [""]):
            locations = [each for base in bases for each in locate(sheet.path, entry.line, path, base)]
            if len(matches := _matches(database, locations, path)) == 1:
                if entry.withdrawn:
                    database.execute("INSERT OR IGNORE INTO withdrawn VALUES (?)", (matches[0][1],))
                else:
                    _add_words(database, sheet.path, entry, path, *matches[0])
                matched += 1
            elif not entry.withdrawn:
                cause = "several files match: add the folder to the path" if matches else "no file matches"
                example = example or f"line {entry.line}, {printable(public(path))!r}: {cause}"
                yield Note("unmatched row", printable(public(path)), f"{sheet.path}, line {entry.line}: {cause}")
    if not matched:
        # Going on would take the words from every image.
        problem = f"has no row that matches a file ({example})" if example else "has no rows"
        raise PsmError(f"{sheet.path} {problem}. Nothing was changed. To do without a sheet, give --words ''.")


def _matches(database: sqlite3.Connection, locations: list[str], typed: str) -> list[tuple[int, int, int | None]]:
    """The files that fit best: each one's number, its record's, and the line that described it before."""
    attempts: list[tuple[str, str | bytes]] = [("location", os.fsencode(location)) for location in locations]
    attempts += [("folded", folded(location)) for location in locations]
    attempts += [("name", folded(typed)), ("stem", folded(typed)), ("stem", folded(typed) + _LAST)]
    for column, value in attempts:
        query = f"SELECT rowid, record, line FROM files WHERE {column} = ? LIMIT 2"
        if found := database.execute(query, (value,)).fetchall():
            return found
    return []


def _add_words(
    database: sqlite3.Connection, sheet: str, entry: Entry, path: str, file: int, record: int, earlier: int | None
) -> None:
    if earlier is not None and not (entry.record.captions or any(entry.family)):
        raise PsmError(f"{sheet}, line {entry.line}: {path!r} is repeated from line {earlier}. Merge the rows.")
    # Each file of a folder is a document, so a row's id can only be that of its first.
    words = entry.record if path == entry.paths[0] else replace(entry.record, id="")
    database.execute("UPDATE files SET line = ? WHERE rowid = ?", (entry.line, file))
    database.execute(
        "INSERT INTO words VALUES (?, ?, ?)", (record, f"{printable(sheet)}, line {entry.line}", packed(words))
    )


def _claim(database: sqlite3.Connection, id: str, place: str) -> None:
    """`place` is the row that describes the file, if one does."""
    if not database.execute("INSERT OR IGNORE INTO ids VALUES (?, ?)", (id, place)).rowcount:
        (other,) = database.execute("SELECT place FROM ids WHERE id = ?", (id,)).fetchone()
        cause = f"from {other}" if place and other else "as another file's path"
        raise PsmError(f"{place or other}: the id {id!r} is repeated {cause}. Give each file its own id.")

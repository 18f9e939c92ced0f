"""The images that a manifest lists."""

# A Path for every row would cost more than reading the row.
# ruff: noqa: PTH100, PTH118, PTH120

import os
from collections.abc import Iterator
from contextlib import closing
from urllib.parse import unquote, urlsplit

from psm_es.document.schema import is_url
from psm_es.errors import PsmError
from psm_indexer.sources.documents import Documents
from psm_indexer.sources.folder import add_folder_tags
from psm_indexer.sources.ids import path_id, scratch_database
from psm_indexer.sources.names import Names
from psm_indexer.sources.record import Note, Record
from psm_indexer.sources.rows import Entry, read_entries
from psm_indexer.sources.tables import Table
from psm_indexer.sources.urls import public

MAX_IMAGES = 32
"""Of one document."""


def read_manifest(table: Table, folder_tags: bool) -> Iterator[Record | Note]:
    base = os.path.join(os.path.abspath(table.folder or os.path.dirname(table.path)), "")
    real_base = os.path.join(os.path.realpath(base), "")
    with closing(scratch_database()) as database:
        documents, names = Documents(database), Names(database)

        def start_of(path: str) -> str:
            # The parent of a linked folder is that of its target.
            return real_base if path.startswith("..") else base

        def find(entry: Entry, path: str) -> str:
            if is_url(path):
                return path
            spellings = [names.real(each) for each in locate(table.path, entry.line, path, start_of(path))]
            return next(filter(os.path.lexists, spellings), spellings[0]) if len(spellings) > 1 else spellings[0]

        for entry in read_entries(table):
            if isinstance(entry, Note):
                yield entry
                continue
            if entry.withdrawn:
                continue
            record = entry.record
            record.locations = list(dict.fromkeys(find(entry, path) for path in entry.paths))
            if not record.location:
                name = f"row-{entry.line}"
            elif is_url(record.location):
                name = public(record.location)
            else:
                name = _relative(record.location, start_of(entry.paths[0]))
                record.sidecars = names.sidecars(record.location)
                if folder_tags:
                    add_folder_tags(record, name)
            if record.location or record.id or record.title or record.tags or record.captions or record.context:
                documents.add(table.path, entry, path_id(name))
            else:
                yield Note("no image", f"{table.path}, line {entry.line}", "the row has no path")
        for record in documents:
            if not record.location:
                yield Note("no image", f"{table.path}, id {record.id}", "the row has no path")
            if len(record.locations) > MAX_IMAGES:
                yield Note("too many images", record.id, f"only the first {MAX_IMAGES} are read")
                record.locations = record.locations[:MAX_IMAGES]
            yield record


def locate(file: str, line: int, path: str, base: str) -> list[str]:
    """The absolute paths that a cell may mean, though it was written on another system. They need not exist."""
    if path.startswith("file:///"):
        path = unquote(urlsplit(path).path, errors="surrogateescape")
    try:
        os.fsencode(path)
    except UnicodeEncodeError as error:
        raise PsmError(f"{file}, line {line}: {path!a} is not a valid file name") from error
    return [os.path.normpath(os.path.join(base, each)) for each in dict.fromkeys((path.replace("\\", "/"), path))]


def _relative(location: str, base: str) -> str:
    relative = location[len(base) :] if location.startswith(base) else os.path.relpath(location, base)
    return relative.replace(os.sep, "/")

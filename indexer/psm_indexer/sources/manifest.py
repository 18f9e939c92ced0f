"""The images that a manifest lists."""

# A Path for every row would cost more than reading the row.
# ruff: noqa: PTH100, PTH118, PTH120

import os
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import closing
from urllib.parse import unquote, urlsplit

from psm_es.document.schema import is_url
from psm_es.errors import PsmError
from psm_indexer.sources.cleaning import distinct
from psm_indexer.sources.folder import sidecar_stems, tags_of_folders
from psm_indexer.sources.ids import Ids, path_id, scratch_database
from psm_indexer.sources.record import Note, Record
from psm_indexer.sources.rows import Entry, read_entries


def read_manifest(file: str, chosen: Mapping[str, str], folder_tags: bool) -> Iterator[Record | Note]:
    base = os.path.join(os.path.dirname(os.path.abspath(file)), "")
    real_base = os.path.join(os.path.realpath(base), "")
    with closing(scratch_database()) as database:
        ids = Ids(database, file)
        for entry in read_entries(file, chosen):
            record = entry.record
            if is_url(entry.path):
                record.location, record.id = entry.path, record.id or path_id(entry.path)
            elif entry.path:
                # The parent of a linked folder is that of its target.
                start = real_base if entry.path.startswith("..") else base
                _place(record, locate(file, entry, start), start, folder_tags)
            else:
                yield Note("no image", f"{file}, line {entry.line}", "the row has no path")
                if not (record.id or record.title or record.tags or record.captions or record.context):
                    continue
                record.id = record.id or f"row-{entry.line}"
            ids.claim(record.id, entry.line)
            yield record


def locate(file: str, entry: Entry, base: str) -> str:
    """The absolute path that a row means, though it was written on another system. It need not exist."""
    path = entry.path
    if path.startswith("file:///"):
        path = unquote(urlsplit(path).path, errors="surrogateescape")
    slashed = path.replace("\\", "/")
    if slashed == path and path.isascii():
        return os.path.normpath(os.path.join(base, path))
    try:
        os.fsencode(path)
    except UnicodeEncodeError as error:
        raise PsmError(f"{file}, line {entry.line}: {path!a} is not a valid file name") from error
    spellings = (slashed, path, unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed))
    candidates = [os.path.normpath(os.path.join(base, spelling)) for spelling in spellings]
    return next(filter(os.path.lexists, candidates), candidates[0])


def _place(record: Record, location: str, base: str, folder_tags: bool) -> None:
    relative = location[len(base) :] if location.startswith(base) else os.path.relpath(location, base)
    relative = relative.replace(os.sep, "/")
    record.location, record.id = location, record.id or path_id(relative)
    for stem in sidecar_stems(location):
        record.sidecars += [stem + suffix for suffix in (".xmp", ".XMP") if os.access(stem + suffix, os.F_OK)][:1]
    if folder_tags:
        record.tags = distinct(record.tags + tags_of_folders(relative))

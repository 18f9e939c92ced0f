"""Folders and manifests, as one stream of records."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from psm_es.errors import PsmError
from psm_indexer.sources.folder import read_folder
from psm_indexer.sources.join import read_joined
from psm_indexer.sources.manifest import read_manifest
from psm_indexer.sources.record import Note, Record

__all__ = ["Source", "read_source"]


@dataclass(frozen=True)
class Source:
    path: str
    """A folder or a manifest."""
    sheet: str | None = None
    """A manifest about some of the folder's files."""
    folder_tags: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    """The user's column name for any of the roles path, id, tags, title, captions and people."""


def read_source(source: Source) -> Iterator[Record | Note]:
    """Streams in a stable order. A `PsmError` can come at any point, so read to the end before changing anything."""
    empty = True
    for item in _items(source):
        empty = empty and isinstance(item, Note)
        yield item
    if empty and Path(source.path).is_file():
        raise PsmError(f"{source.path} has no images: it needs a row with a path for each")
    if empty:
        raise PsmError(f"{source.path} has no images. If it is on a share or a removable disk, is that mounted?")


def _items(source: Source) -> Iterator[Record | Note]:
    try:
        is_folder = Path(source.path).is_dir()
    except OSError as error:
        raise PsmError(f"{source.path} cannot be read: {error.strerror}") from error
    if not source.path or not Path(source.path).exists():
        raise PsmError(f"{source.path} does not exist. If it is on a share or a removable disk, is that mounted?")
    if not is_folder:
        if source.sheet:
            raise PsmError(f"--words adds a sheet to a folder, but {source.path} is a file")
        return read_manifest(source.path, source.columns, source.folder_tags)
    if source.sheet:
        return read_joined(source.path, source.sheet, source.columns, source.folder_tags)
    if source.columns:
        raise PsmError(f"{source.path} is a folder and has no columns: add --words SHEET")
    return read_folder(source.path, source.folder_tags)

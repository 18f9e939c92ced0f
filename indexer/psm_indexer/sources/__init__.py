"""Folders and manifests, as one stream of records."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from psm_es.errors import PsmError
from psm_indexer.sources import instagram
from psm_indexer.sources.folder import is_clutter, read_folder
from psm_indexer.sources.join import read_joined
from psm_indexer.sources.manifest import read_manifest
from psm_indexer.sources.record import Note, Record
from psm_indexer.sources.tables import Table

__all__ = ["Source", "read_source", "tables_of"]

_FOLDER_SHEETS = [f"{level}metadata.{kind}" for level in ("", "*/") for kind in ("csv", "jsonl")]
"""Where an image folder in Hugging Face's layout has its captions. The path column is `file_name`."""
_FIRST_BYTES = 1 << 16


@dataclass(frozen=True)
class Source:
    path: str
    """A folder or a manifest."""
    sheet: str | None = None
    """A manifest about some of the folder's files."""
    folder_tags: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    """The owner's column names for any of the roles."""
    encoding: str = ""
    image_root: str = ""
    """The folder from which a manifest's paths count, if that is not its own."""
    keeps_drafts: bool = False
    roles: dict[str, str] = field(default_factory=dict)
    """Reading fills this with the role of each column that has one."""
    reasons: dict[str, str] = field(default_factory=dict)
    """And this with what a column's values showed."""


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


def tables_of(path: str, sheet: str) -> list[Path]:
    """The manifest or the sheets that a source is read from."""
    with suppress(OSError):
        return [Path(sheet)] if sheet else _own_sheets(Path(path)) if Path(path).is_dir() else [Path(path)]
    return []


def _items(source: Source) -> Iterator[Record | Note]:
    def table(path: str, folder: str = "") -> Table:
        return Table(path, source.columns, source.encoding, folder, source.keeps_drafts, source.roles, source.reasons)

    try:
        is_folder = Path(source.path).is_dir()
    except OSError as error:
        raise PsmError(f"{source.path} cannot be read: {error.strerror}") from error
    if not source.path or not Path(source.path).exists():
        raise PsmError(f"{source.path} does not exist. If it is on a share or a removable disk, is that mounted?")
    if not is_folder:
        if source.sheet:
            raise PsmError(f"--words adds a sheet to a folder, but {source.path} is a file")
        return read_manifest(table(source.path, source.image_root), source.folder_tags)
    if source.sheet:
        return read_joined(source.path, [table(source.sheet, source.image_root or source.path)], source.folder_tags)
    if sheets := _own_sheets(Path(source.path)):
        return read_joined(source.path, [table(str(each), str(each.parent)) for each in sheets], source.folder_tags)
    if source.columns:
        raise PsmError(f"{source.path} is a folder and has no columns: add --words SHEET")
    return read_folder(source.path, source.folder_tags)


def _own_sheets(folder: Path) -> list[Path]:
    """An empty one counts, so that a failed save stops the run and does not take every word away."""
    sheets = []
    for path in sorted(path for pattern in _FOLDER_SHEETS for path in folder.glob(pattern)):
        if path.is_file() and (path.parent == folder or not is_clutter(path.parent.name)):
            with path.open("rb") as file:
                first = file.readline(_FIRST_BYTES)
            sheets += [path] if not first or b"file_name" in first else []
    return sheets + instagram.posts_in(folder)

"""The file names in the folders that a manifest points to. Each folder is listed once, however the rows are ordered."""

# A Path for every row would cost more than reading the row.
# ruff: noqa: PTH118

import os
import sqlite3
from functools import lru_cache, partial

from psm_indexer.sources import sidecars
from psm_indexer.sources.filetypes import extension_of

_REMEMBERED_FOLDERS = 10_000
_DEEPEST = 100
"""A path with more folders than this is not searched for in other letter cases."""


class Names:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.executescript("""
            CREATE TABLE folders (path BLOB UNIQUE, extensions TEXT);
            CREATE TABLE names (folder INTEGER, folded TEXT, name BLOB,
                PRIMARY KEY (folder, folded, name)) WITHOUT ROWID;
        """)
        self._folder = lru_cache(_REMEMBERED_FOLDERS)(self._list)

    def real(self, path: str) -> str:
        """The path as the disk spells it. One that fits no file, or several, is returned as it is."""
        folder, name = os.path.split(path)
        if not name or os.path.lexists(path) or folder.count(os.sep) > _DEEPEST:
            return path
        folder = self.real(folder)
        found = self._find(folder, name)
        return os.path.join(folder, found) if found else path

    def sidecars(self, path: str) -> list[str]:
        folder, name = os.path.split(path)
        extensions = self._folder(folder)[1]
        found = sidecars.sidecars_of(name, partial(self._find, folder), extensions) if extensions else []
        return [os.path.join(folder, sidecar) for sidecar in found]

    def _find(self, folder: str, name: str) -> str | None:
        number = self._folder(folder)[0]
        if number is None:
            return name if os.path.lexists(os.path.join(folder, name)) else None
        query = "SELECT name FROM names WHERE folder = ? AND folded = ?"
        found = [os.fsdecode(each) for (each,) in self._database.execute(query, (number, sidecars.folded(name)))]
        return name if name in found else found[0] if len(found) == 1 else None

    def _list(self, folder: str) -> tuple[int | None, list[str]]:
        """The folder's number, or None if it cannot be listed, and the extensions of sidecars that it may have."""
        key = os.fsencode(folder)
        if known := self._database.execute("SELECT rowid, extensions FROM folders WHERE path = ?", (key,)).fetchone():
            return known[0], known[1].split()
        try:
            names = os.listdir(folder)  # noqa: PTH208
        except (OSError, ValueError):
            return None, list(sidecars.EXTENSIONS)
        extensions = sorted(set(map(extension_of, names)).intersection(sidecars.EXTENSIONS))
        number = self._database.execute("INSERT INTO folders VALUES (?, ?)", (key, " ".join(extensions))).lastrowid
        rows = ((number, sidecars.folded(name), os.fsencode(name)) for name in names)
        self._database.executemany("INSERT INTO names VALUES (?, ?, ?)", rows)
        return number, extensions

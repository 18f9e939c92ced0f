"""The record of the files that psm-es wrote in a folder, so that it never overwrites anyone else's."""

import hashlib
import os
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from psm_es import paths
from psm_es.errors import PsmError

FILE = ".psm-es-export-1.sqlite"
"""Named for `export`, which was the first to keep one."""
_SCHEMA = """
    pragma synchronous = off;
    create table if not exists written (name blob, digest text, primary key (name, digest));
"""

Fill = Callable[[TextIO], object]


class Ledger:
    """Writes a file only if it is new, or still exactly as psm-es left it. Asking about one creates nothing."""

    def __init__(self, folder: Path, option: str, is_older: Callable[[Path], bool] = lambda _: False) -> None:
        """`option` chooses another place. `is_older` recognises what release 0.1.0 wrote and did not list here."""
        self.folder = folder
        self._option, self._is_older = option, is_older
        self._connection: sqlite3.Connection | None = None

    def may_write(self, name: str) -> bool:
        target = self.folder / name
        if not os.path.lexists(target):
            return True
        if target.is_symlink() or not target.is_file():
            return False
        digests = self._digests(name)
        return _digest(target) in digests if digests else self._is_older(target)

    def check(self, name: str) -> None:
        if not self.may_write(name):
            raise PsmError(
                f"{self.folder / name} is not as psm-es wrote it: it is someone else's, or was edited. "
                f"Move it, or choose another {self._option}."
            )

    def write(self, name: str, fill: Fill) -> Path:
        self.check(name)
        target = self.folder / name
        with paths.replacing(target) as scratch:
            with scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
                fill(file)
            # Both are listed before the swap, so that a kill leaves a file that is known either way.
            versions = [(os.fsencode(name), _digest(path)) for path in (target, scratch) if path.exists()]
            with self._database() as database:
                database.executemany("replace into written values (?, ?)", versions)
        return target

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _digests(self, name: str) -> set[str]:
        if not (self.folder / FILE).exists():
            return set()
        rows = self._database().execute("select digest from written where name = ?", (os.fsencode(name),))
        return {digest for (digest,) in rows}

    def _database(self) -> sqlite3.Connection:
        if not self._connection:
            self._connection = sqlite3.connect(self.folder / FILE)
            self._connection.executescript(_SCHEMA)
        return self._connection


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

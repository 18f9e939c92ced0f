"""A crawl's folder: its images, and an SQLite file of every address met, from which a killed crawl resumes."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import orjson

from psm_es.errors import Busy, PsmError
from psm_es.images.decoding import content_hash
from psm_es.paths import replacing
from psm_indexer.crawl.options import Selectors
from psm_indexer.crawl.page import Page, Sighting
from psm_indexer.ledger import Ledger

MANIFEST = "manifest.jsonl"
REPORT = "crawl-report.jsonl"
STATE = "crawl.sqlite"

_APPLICATION = int.from_bytes(b"psm1")
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION};
CREATE TABLE tasks (
    kind TEXT, url TEXT, depth INTEGER, via TEXT, fallbacks BLOB,
    state TEXT DEFAULT 'queued', tries INTEGER DEFAULT 0, bytes INTEGER DEFAULT 0,
    reason TEXT DEFAULT '', detail TEXT DEFAULT '', file TEXT, PRIMARY KEY (kind, url));
CREATE INDEX queue ON tasks (state, kind, tries, depth);
CREATE TABLE pages (url TEXT PRIMARY KEY, digest TEXT UNIQUE, content BLOB);
CREATE TABLE selectors (json BLOB);
COMMIT;
"""


@dataclass(frozen=True)
class Task:
    kind: str
    """Either "page" or "image"."""
    url: str
    depth: int = 0
    via: str = ""
    fallbacks: Sequence[str] = ()


@dataclass(frozen=True)
class Omission:
    """A line of the report."""

    kind: str
    reason: str
    item: str
    """An address, or for repeated text the text."""
    page: str = ""
    detail: str = ""


class Store:
    def __init__(self, folder: Path, selectors: Selectors | None) -> None:
        """Without `selectors`, call `use_selectors` before the first page is kept."""
        self.folder = folder
        if not (folder / STATE).exists():
            _refuse_foreign_files(Ledger(folder, "--output"))
        folder.mkdir(parents=True, exist_ok=True)
        self._db = _open(folder / STATE)
        self._ledger = Ledger(folder, "--output", self._is_older)
        _refuse_foreign_files(self._ledger)
        if selectors:
            self.use_selectors(selectors)
        with self._db:
            # Failures get another chance, and refusals are judged again by this run's options.
            self._db.execute("UPDATE tasks SET state = 'queued' WHERE state != 'done'")

    def close(self) -> None:
        self._ledger.close()
        self._db.close()

    def use_selectors(self, selectors: Selectors) -> None:
        current = orjson.dumps(selectors)
        if self.totals()[0] and self._db.execute("SELECT json FROM selectors").fetchone() != (current,):
            raise PsmError(f"{self.folder} holds a crawl with other selectors. Repeat them, or change --output.")
        with self._db:
            self._db.execute("REPLACE INTO selectors (rowid, json) VALUES (1, ?)", (current,))

    def add(self, tasks: Iterable[Task]) -> None:
        with self._db:
            self._queue(tasks)

    def take(self, kind: str, max_depth: int) -> Task | None:
        """The shallowest waiting task. Earlier runs' failures come last, so that they cannot use up every run."""
        row = self._db.execute(
            "SELECT url, depth, via, fallbacks FROM tasks WHERE state = 'queued' AND kind = ? AND depth <= ?"
            " ORDER BY tries, depth, rowid LIMIT 1",
            (kind, max_depth),
        ).fetchone()
        if row is None:
            return None
        task = Task(kind, row[0], row[1], row[2], orjson.loads(row[3]))
        with self._db:
            self._mark(task, "active")
        return task

    def keep_page(self, task: Task, page: Page, found: Iterable[Task], size: int) -> None:
        """One transaction, so that no kill leaves a page done and its links forgotten."""
        content = orjson.dumps({"texts": page.texts, "sightings": page.sightings})
        with self._db:
            # One page under two addresses must not count as repetition.
            self._db.execute("INSERT OR IGNORE INTO pages VALUES (?, ?, ?)", (page.url, content_hash(content), content))
            self._queue(found)
            self._mark(task, "done", size=size)

    def keep_image(self, task: Task, data: bytes, suffix: str) -> None:
        file = f"images/{content_hash(data)}.{suffix}"
        if not (self.folder / file).exists():
            with replacing(self.folder / file) as scratch:
                scratch.write_bytes(data)
        with self._db:
            self._mark(task, "done", size=len(data), file=file)

    def drop(self, task: Task, reason: str, detail: str = "") -> None:
        with self._db:
            self._mark(task, "dropped", reason=reason, detail=detail)
            if task.fallbacks:
                self._queue([Task(task.kind, task.fallbacks[0], 0, task.via, task.fallbacks[1:])])

    def write(self, name: str, rows: Iterable[object]) -> None:
        self._ledger.write(name, lambda file: file.writelines(orjson.dumps(row).decode() + "\n" for row in rows))

    def totals(self) -> tuple[int, int]:
        """Pages read and bytes kept so far."""
        query = "SELECT total(kind = 'page'), total(bytes) FROM tasks WHERE state = 'done'"
        pages, size = self._db.execute(query).fetchone()
        return int(pages), int(size)

    def pages(self) -> Iterator[Page]:
        for url, content in self._db.execute("SELECT url, content FROM pages ORDER BY url"):
            stored = orjson.loads(content)
            yield Page(url, stored["texts"], [Sighting(**sighting) for sighting in stored["sightings"]])

    def files(self) -> Mapping[str, str]:
        """Each downloaded address's file, relative to the folder."""
        return dict(self._db.execute("SELECT url, file FROM tasks WHERE file IS NOT NULL"))

    def dropped(self) -> list[Omission]:
        query = "SELECT kind, reason, url, via, detail FROM tasks WHERE state = 'dropped' ORDER BY depth, url"
        return [Omission(*row) for row in self._db.execute(query)]

    def waiting(self) -> list[Task]:
        query = "SELECT kind, url, depth, via FROM tasks WHERE state IN ('queued', 'active') ORDER BY depth, url"
        return [Task(*row) for row in self._db.execute(query)]

    def _queue(self, tasks: Iterable[Task]) -> None:
        self._db.executemany(
            "INSERT INTO tasks (kind, url, depth, via, fallbacks) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (kind, url) DO UPDATE SET depth = excluded.depth WHERE excluded.depth < depth",
            ((task.kind, task.url, task.depth, task.via, orjson.dumps(task.fallbacks)) for task in tasks),
        )

    def _mark(
        self, task: Task, state: str, *, size: int = 0, file: str | None = None, reason: str = "", detail: str = ""
    ) -> None:
        self._db.execute(
            "UPDATE tasks SET state = ?, tries = tries + ?, bytes = ?, file = ?, reason = ?, detail = ?"
            " WHERE kind = ? AND url = ?",
            (state, state == "dropped", size, file, reason, detail, task.kind, task.url),
        )

    def _is_older(self, path: Path) -> bool:
        """Release 0.1.0 listed the digests of its files in a table here."""
        if not self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'written'").fetchone():
            return False
        digest = content_hash(path.read_bytes())
        return bool(self._db.execute("SELECT 1 FROM written WHERE digest = ?", (digest,)).fetchone())


def _refuse_foreign_files(ledger: Ledger) -> None:
    for name in (MANIFEST, REPORT):
        ledger.check(name)


def _open(path: Path) -> sqlite3.Connection:
    foreign = PsmError(f"{path} is not a crawl that this version can resume. Choose another --output.")
    db = sqlite3.connect(path, timeout=0)
    try:
        # The lock is held until the process ends, which keeps a second crawl out of the folder.
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            db.executescript(_SCHEMA)
        if db.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
            raise foreign
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise Busy(f"Another crawl is writing to {path.parent}. Wait for it, or change --output.") from error
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            raise foreign from error
        raise
    return db

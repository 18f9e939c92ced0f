"""Features, texts and thumbnails, keyed by content and shared by a home's collections. A miss rebuilds them."""

import io
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

from PIL import Image

from psm_es import paths
from psm_es.document.addresses import without_secrets
from psm_es.document.schema import url_key
from psm_es.encoders import Space
from psm_es.errors import PsmError
from psm_indexer.features.duplicates import TOLERANCE, Likeness, Sketch
from psm_indexer.features.fetch import Freshness

CACHE_VERSION = 4
"""Kept in the database's `user_version`. The file's name stays, so that an upgrade never moves a file that is open."""
FILE_NAME = "images-1.sqlite"
PARTS = "parts/1"
"""The name of the result that says what a video or a PDF holds."""
NEARBY = 200
COMPARED = 8
"""Of the files with a similar sketch, this many are read, and the nearest few compared closely."""
_SCHEMA = """
create table if not exists features (
    encoder text, hash text, codes blob, width integer, height integer, picture text, primary key (encoder, hash));
create index if not exists files on features (hash);
create table if not exists sketches (hash text primary key, level integer, a real, b real, c real, pixels blob);
create index if not exists nearby on sketches (level, a, b, c);
create table if not exists thumbnails (hash text primary key, jpeg blob);
create table if not exists results (hash text, analyser text, found text, primary key (hash, analyser));
create table if not exists urls (url text primary key, hash text);
create table if not exists freshness (url text primary key, conditions text, checked real, until real);
create table if not exists redirects (url text, target text, primary key (url, target)) without rowid;
create table if not exists uses (hash text, owner text, picture text, primary key (hash, owner)) without rowid
"""


@dataclass(frozen=True)
class Features:
    hash: str
    codes: bytes
    width: int
    height: int
    picture: str
    """What the copies of one picture share: the `picture_id` of the first that was seen."""


class Cache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def features(self, space: Space, hash: str) -> Features | None:
        query = "select hash, codes, width, height, picture from features where encoder = ? and hash = ?"
        row = self.database.execute(query, (space.fingerprint, hash)).fetchone()
        return Features(*row) if row else None

    def picture(self, hash: str) -> str | None:
        row = self.database.execute("select picture from features where hash = ?", (hash,)).fetchone()
        return str(row[0]) if row else None

    def result(self, analyser: str, hash: str) -> Any:
        """What an analyser has found in a file. None if it has not read it."""
        query = "select found from results where hash = ? and analyser = ?"
        row = self.database.execute(query, (hash, analyser)).fetchone()
        return json.loads(row[0]) if row else None

    def add_result(self, analyser: str, hash: str, found: object) -> None:
        self.database.execute("replace into results values (?, ?, ?)", (hash, analyser, json.dumps(found)))

    def hash_at(self, url: str) -> str:
        """Of what the URL gave last. Empty if that is not known."""
        row = self.database.execute("select hash from urls where url = ?", (_url_name(url),)).fetchone()
        return str(row[0]) if row else ""

    def freshness(self, url: str) -> Freshness:
        query = "select conditions, checked, until from freshness where url = ?"
        row = self.database.execute(query, (_url_name(url),)).fetchone()
        return Freshness(json.loads(row[0]), *row[1:]) if row else Freshness()

    def redirects(self, url: str) -> list[str]:
        """The addresses through which a fetched URL led."""
        return [
            row[0] for row in self.database.execute("select target from redirects where url = ?", (_url_name(url),))
        ]

    def add_url(self, url: str, hash: str, redirects: Iterable[str], freshness: Freshness) -> None:
        name = _url_name(url)
        row = (name, json.dumps(freshness.conditions), freshness.checked, freshness.until)
        self.database.execute("replace into freshness values (?, ?, ?, ?)", row)
        self.database.execute("replace into urls values (?, ?)", (name, hash))
        self.database.execute("delete from redirects where url = ?", (name,))
        rows = ((name, without_secrets(target)) for target in redirects)
        self.database.executemany("replace into redirects values (?, ?)", rows)

    def thumbnail(self, hash: str) -> bytes | None:
        row = self.database.execute("select jpeg from thumbnails where hash = ?", (hash,)).fetchone()
        return bytes(row[0]) if row else None

    def add_thumbnail(self, hash: str, jpeg: bytes) -> None:
        self.database.execute("replace into thumbnails values (?, ?)", (hash, jpeg))

    def lost_thumbnail(self, hash: str) -> bool:
        """Whether the file had one, which left the cache when the picture was deleted."""
        query = "select 1 from sketches where hash = ? and hash not in (select hash from thumbnails)"
        return self.database.execute(query, (hash,)).fetchone() is not None

    def add(self, space: Space, features: Features, sketch: Sketch | None, thumbnail: bytes) -> None:
        """A copy of a known picture is stored under that picture's id. Without a sketch, it is no copy and has none."""
        likeness = Likeness(thumbnail, features.width, features.height)
        picture = self.picture(features.hash) or (sketch and self.original_of(sketch, likeness)) or features.picture
        row = (space.fingerprint, *astuple(replace(features, picture=picture)))
        self.database.execute("replace into features values (?, ?, ?, ?, ?, ?)", row)
        if sketch:
            self.add_sketch(features.hash, sketch)
        self.add_thumbnail(features.hash, thumbnail)

    def add_sketch(self, hash: str, sketch: Sketch) -> None:
        level, *others = sketch.coordinates()
        row = (hash, int(level / TOLERANCE), *others, sketch.pixels)
        self.database.execute("replace into sketches values (?, ?, ?, ?, ?, ?)", row)

    def original_of(self, sketch: Sketch, likeness: Likeness) -> str | None:
        """The known picture of which this is a copy, or the closest if there are several."""
        level, *others = sketch.coordinates()
        bounds = [value + side for value in others for side in (-TOLERANCE, TOLERANCE)]
        cell = int(level / TOLERANCE)
        nearby = self.database.execute(
            "select hash, pixels from sketches where level in (?, ?, ?)"
            " and a between ? and ? and b between ? and ? and c between ? and ? limit ?",
            (cell - 1, cell, cell + 1, *bounds, NEARBY),
        )
        distances = ((sketch.distance(Sketch(pixels)), hash) for hash, pixels in nearby)
        files: dict[str, list[Likeness]] = {}
        for _, hash in sorted(pair for pair in distances if pair[0] is not None)[:COMPARED]:
            query = "select picture, jpeg, width, height from features join thumbnails using (hash) where hash = ?"
            if row := self.database.execute(query, (hash,)).fetchone():
                files.setdefault(row[0], []).append(Likeness(*row[1:]))
        matches = []
        for picture, copies in files.items():
            # The copy that shows most decides, or a small one would join two pictures that differ in a detail.
            clearest = max(copies, key=lambda copy: (copy.width == likeness.width, copy.width))
            if (distance := likeness.distance(clearest)) is not None:
                matches.append((distance, picture))
        return min(matches)[1] if matches else None

    def claim(self, owner: str, files: Iterable[tuple[str, str]]) -> None:
        """Notes that a collection shows these files, each a hash with its picture."""
        rows = ((hash, owner, picture) for hash, picture in files)
        self.database.executemany("replace into uses values (?, ?, ?)", rows)
        self.commit()

    def release(self, owner: str, kept: Iterable[str] = ()) -> None:
        """The collection now shows only the `kept` pictures. Thumbnails and texts that nobody shows are erased."""
        run = self.database.execute
        run("create temp table kept (picture text primary key) without rowid")
        self.database.executemany("replace into kept values (?)", ((picture,) for picture in kept))
        self.commit()
        run("pragma secure_delete = on")
        run("create temp table gone as select hash from uses where owner = ? and picture not in kept", (owner,))
        run("delete from uses where owner = ? and hash in gone", (owner,))
        # Without its list of parts, a video's first frame would pass for a still picture.
        parted = "select hash from results where analyser = ? and hash in gone and hash not in (select hash from uses)"
        run(f"delete from features where hash in ({parted})", (PARTS,))
        for table in ("thumbnails", "results"):
            run(f"delete from {table} where hash in gone and hash not in (select hash from uses)")
        self.database.executescript("drop table kept; drop table gone")

    def commit(self) -> None:
        self.database.commit()


def _url_name(url: str) -> str:
    return url if without_secrets(url) == url else url_key(url)


def _upgrade(cache: Cache) -> None:
    """Version 1 kept URLs with their secrets, and took pictures that differ in a detail for copies."""
    database = cache.database
    database.create_function("url_name", 1, _url_name)
    database.execute("update or replace urls set url = url_name(url) where url != url_name(url)")
    query = "select distinct hash, width, height from features where picture != hash"
    for hash, width, height in database.execute(query).fetchall():
        original = None
        if jpeg := cache.thumbnail(hash):
            sketch = Sketch.of(Image.open(io.BytesIO(jpeg)))
            database.execute("delete from sketches where hash = ?", (hash,))
            original = cache.original_of(sketch, Likeness(jpeg, width, height))
            cache.add_sketch(hash, sketch)
        database.execute("update features set picture = ? where hash = ?", (original or hash, hash))


def _prepare(cache: Cache, path: Path) -> None:
    """Makes a new cache, or upgrades an old one, in one transaction."""
    run = cache.database.execute
    run("pragma synchronous = normal")
    if run("pragma user_version").fetchone()[0] == CACHE_VERSION:
        return
    run("pragma journal_mode = wal")
    run("begin immediate")
    if (version := run("pragma user_version").fetchone()[0]) > CACHE_VERSION:
        raise PsmError(f"{path} has version {version}, and this psm-es reads up to {CACHE_VERSION}. Upgrade psm-es.")
    if version < CACHE_VERSION:
        for statement in _SCHEMA.split(";"):
            run(statement)
        if version < 2:
            _upgrade(cache)
        run(f"pragma user_version = {CACHE_VERSION}")
    cache.commit()


@contextmanager
def open_cache(home: Path) -> Iterator[Cache]:
    path = home / "cache" / FILE_NAME
    path.parent.mkdir(parents=True, exist_ok=True, mode=paths.PRIVATE)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            _prepare(cache := Cache(database), path)
            yield cache
            database.commit()
    except sqlite3.DatabaseError as error:
        remedy = "Free some space" if "full" in str(error) or "I/O" in str(error) else "It is safe to delete"
        remedy = "Wait for the run that holds it" if "locked" in str(error) else remedy
        raise PsmError(f"Cannot use the cache {path}: {error}. {remedy}.") from error

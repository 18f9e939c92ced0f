"""Features and thumbnails, keyed by content. Everything here is rebuilt on a miss."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np

from psm_es.encoders import Space
from psm_es.errors import PsmError
from psm_es.vectors import unit
from psm_indexer.features.duplicates import TOLERANCE, Sketch

CACHE_FORMAT = 1
SAME_PICTURE_COSINE = 0.75
_SCHEMA = """
pragma journal_mode = wal;
pragma synchronous = normal;
create table if not exists features (
    encoder text, hash text, codes blob, width integer, height integer, picture text, primary key (encoder, hash));
create table if not exists sketches (hash text primary key, level integer, a real, b real, c real, pixels blob);
create index if not exists nearby on sketches (level, a, b, c);
create table if not exists thumbnails (hash text primary key, jpeg blob);
create table if not exists urls (url text primary key, hash text);
"""


@dataclass(frozen=True)
class Features:
    hash: str
    codes: bytes
    width: int
    height: int
    picture: str
    """The hash of the first file seen with this picture."""


class Cache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def features(self, space: Space, hash: str) -> Features | None:
        query = "select hash, codes, width, height, picture from features where encoder = ? and hash = ?"
        row = self.database.execute(query, (space.fingerprint, hash)).fetchone()
        return Features(*row) if row else None

    def fetched(self, space: Space, url: str) -> Features | None:
        row = self.database.execute("select hash from urls where url = ?", (url,)).fetchone()
        return self.features(space, row[0]) if row else None

    def thumbnail(self, hash: str) -> bytes | None:
        row = self.database.execute("select jpeg from thumbnails where hash = ?", (hash,)).fetchone()
        return bytes(row[0]) if row else None

    def add_thumbnail(self, hash: str, jpeg: bytes) -> None:
        self.database.execute("replace into thumbnails values (?, ?)", (hash, jpeg))

    def add_url(self, url: str, hash: str) -> None:
        self.database.execute("replace into urls values (?, ?)", (url, hash))

    def add(self, space: Space, features: Features, sketch: Sketch) -> Features:
        """Returns the features with their `picture`."""
        level, *others = sketch.coordinates()
        bounds = [value + side for value in others for side in (-TOLERANCE, TOLERANCE)]
        cell = int(level / TOLERANCE)
        nearby = self.database.execute(
            "select hash, pixels from sketches where level in (?, ?, ?)"
            " and a between ? and ? and b between ? and ? and c between ? and ? limit 200",
            (cell - 1, cell, cell + 1, *bounds),
        ).fetchall()
        similar = (self.features(space, hash) for hash, pixels in nearby if sketch.matches(Sketch(pixels)))
        if original := next((other for other in similar if other and _is_copy(features, other)), None):
            features = replace(features, picture=original.picture)
        else:
            row = (features.hash, cell, *others, sketch.pixels)
            self.database.execute("replace into sketches values (?, ?, ?, ?, ?, ?)", row)
        self.database.execute(
            "replace into features values (?, ?, ?, ?, ?, ?)", (space.fingerprint, *astuple(features))
        )
        return features

    def commit(self) -> None:
        self.database.commit()


def _is_copy(one: Features, other: Features) -> bool:
    first, second = (unit(np.frombuffer(features.codes, np.int8)) for features in (one, other))
    same_shape = abs(one.width * other.height / (one.height * other.width) - 1) < 0.03
    # At the same size, a copy differs by compression alone, and the encoder hardly sees that.
    return same_shape and float(first @ second) > (0.9 if one.width == other.width else SAME_PICTURE_COSINE)


@contextmanager
def open_cache(home: Path) -> Iterator[Cache]:
    path = home / "cache" / f"images-{CACHE_FORMAT}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.executescript(_SCHEMA)
            yield Cache(database)
            database.commit()
    except sqlite3.DatabaseError as error:
        remedy = "Free some space" if "full" in str(error) or "I/O" in str(error) else "It is safe to delete"
        raise PsmError(f"Cannot use the cache {path}: {error}. {remedy}.") from error

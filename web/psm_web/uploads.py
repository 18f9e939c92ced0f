"""Example images that people upload. Only a vector and a small copy are kept, and not for long."""

import copy
import re
import secrets
import time
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

import numpy as np

from psm_es import paths
from psm_es.errors import NotFound
from psm_es.images import decoding
from psm_es.query.examples import Example, read_example
from psm_es.query.regions import Region
from psm_es.ranker import Ranker
from psm_web import public
from psm_web.security import visitor

MAX_BYTES = 64 << 20
MAX_PIXELS = 120_000_000
SECONDS = 24 * 3600
MAX_KEPT = 2000
KEPT_SIDE = 1024
"""Enough for a region of it."""
_ID = re.compile(r"upload-[0-9a-f]{24}")


def example_from(
    stream: IO[bytes], ranker: Ranker, max_pixels: int = MAX_PIXELS, region: Region | None = None
) -> Example:
    """The file is read only once it has its turn. Until then the server holds it on disk, not in memory."""
    with ranker.slow_lane():
        holding = copy.copy(ranker)
        holding.slow_lane = nullcontext
        return holding.example(stream.read(), max_pixels, region)


def most_pixels() -> int:
    return public.UPLOAD_PIXELS if visitor().is_anonymous else MAX_PIXELS


def delete_old(files: Iterable[Path], seconds: float, most: int) -> None:
    ages = []
    for path in files:
        with suppress(FileNotFoundError):
            ages.append((time.time() - path.stat().st_mtime, path))
    for place, (age, path) in enumerate(sorted(ages)):
        if age > seconds or place >= most:
            path.unlink(missing_ok=True)


class Uploads:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, stream: IO[bytes], ranker: Ranker) -> str:
        with ranker.slow_lane():
            data, space = stream.read(), ranker.collection.generation(ranker.live().pointer).space
            example = read_example(data, space, None, most_pixels())
            vector, large = example.vector(space), decoding.decode(data, KEPT_SIDE * 2 // 3)
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.expire()
        id = f"upload-{secrets.token_hex(12)}"
        encoder, thumbnail = space.fingerprint, np.frombuffer(decoding.thumbnail(large, KEPT_SIDE), np.uint8)
        with paths.replacing(self.folder / f"{id}.npz") as scratch:
            np.savez(scratch, vector=vector, encoder=encoder, hashes=[example.hash], thumbnail=thumbnail)
        return id

    def example(self, id: str) -> Example | None:
        """None if the id is not an upload's. Under another encoder than it had, its thumbnail is encoded."""
        if not (stored := self._load(id)):
            return None
        picture = decoding.decode(stored["thumbnail"].tobytes(), KEPT_SIDE).image
        return Example(picture, str(stored["hashes"][0]), {str(stored.get("encoder")): stored["vector"]})

    def thumbnail(self, id: str) -> bytes | None:
        stored = self._load(id)
        return stored["thumbnail"].tobytes() if stored else None

    def expire(self) -> None:
        delete_old(self.folder.glob("upload-*.npz"), SECONDS, MAX_KEPT)

    def expiry(self, id: str) -> datetime | None:
        with suppress(FileNotFoundError):
            if _ID.fullmatch(id):
                return datetime.fromtimestamp((self.folder / f"{id}.npz").stat().st_mtime + SECONDS, UTC)
        return None

    def _load(self, id: str) -> dict[str, np.ndarray] | None:
        if not _ID.fullmatch(id):
            return None
        path = self.folder / f"{id}.npz"
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime <= SECONDS:
                with np.load(path) as stored:
                    return dict(stored)
        raise NotFound("That uploaded picture has expired. Remove it from the search, and add it again.")

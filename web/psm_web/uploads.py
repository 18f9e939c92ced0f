"""Example images that people upload. Only a vector and a thumbnail are kept, and not for long."""

import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from psm_es import paths
from psm_es.errors import NotFound
from psm_es.images import decoding
from psm_es.query.plan import Example
from psm_es.ranker import Ranker

MAX_BYTES = 64 << 20
MAX_PIXELS = 120_000_000
SECONDS = 24 * 3600
MAX_KEPT = 2000
_ID = re.compile(r"upload-[0-9a-f]{24}")


class Uploads:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, data: bytes, ranker: Ranker) -> str:
        with ranker.slow_lane():
            picture = decoding.decode(data, max_pixels=MAX_PIXELS)
            example = ranker.encode(picture, decoding.content_hash(data))
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.expire()
        id = f"upload-{secrets.token_hex(12)}"
        thumbnail = np.frombuffer(decoding.thumbnail(picture), np.uint8)
        with paths.replacing(self.folder / f"{id}.npz") as scratch:
            np.savez(scratch, vector=example.vector, hashes=example.hashes, thumbnail=thumbnail)
        return id

    def example(self, id: str) -> Example | None:
        """None if the id is not an upload's."""
        stored = self._load(id)
        return Example(stored["vector"], hashes=stored["hashes"].tolist()) if stored else None

    def thumbnail(self, id: str) -> bytes | None:
        stored = self._load(id)
        return stored["thumbnail"].tobytes() if stored else None

    def expire(self) -> None:
        ages = []
        for path in self.folder.glob("upload-*.npz"):
            with suppress(FileNotFoundError):
                ages.append((time.time() - path.stat().st_mtime, path))
        for place, (age, path) in enumerate(sorted(ages)):
            if age > SECONDS or place >= MAX_KEPT:
                path.unlink(missing_ok=True)

    def _load(self, id: str) -> dict[str, np.ndarray] | None:
        if not _ID.fullmatch(id):
            return None
        path = self.folder / f"{id}.npz"
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime <= SECONDS:
                with np.load(path) as stored:
                    return dict(stored)
        raise NotFound("That uploaded picture has expired. Remove it from the search, and add it again.")

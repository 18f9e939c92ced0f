"""Example images that people upload. Only a vector and a thumbnail are kept, and not for long."""

import copy
import re
import secrets
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO

import numpy as np

from psm_es import paths
from psm_es.errors import NotFound
from psm_es.images import decoding
from psm_es.query.examples import Example
from psm_es.ranker import Ranker

MAX_BYTES = 64 << 20
MAX_PIXELS = 120_000_000
SECONDS = 24 * 3600
MAX_KEPT = 2000
_ID = re.compile(r"upload-[0-9a-f]{24}")


def example_from(stream: IO[bytes], ranker: Ranker) -> Example:
    """The file is read only once it has its turn. Until then the server holds it on disk, not in memory."""
    with ranker.slow_lane():
        holding = copy.copy(ranker)
        holding.slow_lane = nullcontext
        return holding.example(stream.read(), MAX_PIXELS)


class Uploads:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, stream: IO[bytes], ranker: Ranker) -> str:
        example = example_from(stream, ranker)
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self.expire()
        id = f"upload-{secrets.token_hex(12)}"
        [(encoder, vector)] = example.vectors.items()
        thumbnail = np.frombuffer(
            decoding.thumbnail(decoding.Picture(example.picture, *example.picture.size)), np.uint8
        )
        with paths.replacing(self.folder / f"{id}.npz") as scratch:
            np.savez(scratch, vector=vector, encoder=encoder, hashes=[example.hash], thumbnail=thumbnail)
        return id

    def example(self, id: str) -> Example | None:
        """None if the id is not an upload's. Under another encoder than it had, its thumbnail is encoded."""
        if not (stored := self._load(id)):
            return None
        picture = decoding.decode(stored["thumbnail"].tobytes()).image
        return Example(picture, str(stored["hashes"][0]), {str(stored.get("encoder")): stored["vector"]})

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

"""The built-in words: what an untagged collection is annotated with, and the yardstick for a good text match."""

import csv
import hashlib
from functools import cache
from importlib.resources import files

import numpy as np

from psm_es import paths
from psm_es.encoders import Space
from psm_es.encoders.batches import encode_words
from psm_es.vectors import Floats


@cache
def everyday_words(language: str = "en") -> list[str]:
    """The same things in the same order for each language, model-translated. Any other language gets the English."""
    rows = csv.DictReader(files("psm_es.text").joinpath("everyday.csv").read_text("utf-8").splitlines())
    return [row.get(language, row["en"]) for row in rows]


def everyday_vectors(space: Space) -> Floats:
    """(words, dimensions) of the English ones."""
    return kept_vectors(space, "everyday", everyday_words())


def kept_vectors(space: Space, name: str, words: list[str]) -> Floats:
    """Of words that are the same for every collection, and so are kept with the downloads."""
    digest = hashlib.sha256(repr((space.fingerprint, list(map(space.prompt, words)))).encode()).hexdigest()[:16]
    path = paths.downloads() / f"{name}-{digest}.npy"
    if not path.exists():
        vectors = encode_words(space, words)
        with paths.replacing(path) as scratch:
            np.save(scratch, vectors)
    stored: Floats = np.load(path)
    return stored

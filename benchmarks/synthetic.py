"""Large collections made by mixing and perturbing real embeddings. They measure speed, never quality."""

import json
from itertools import product
from pathlib import Path

import numpy as np

from harness import rows_of
from psm_es import paths
from psm_es.encoders import SPACES
from psm_es.images.decoding import content_hash
from psm_es.text.restricted import is_restricted
from psm_es.text.words import key
from psm_es.vectors import quantise, unit
from psm_indexer.features.cache import open_cache
from psm_indexer.features.fetch import Freshness

ENCODER = "siglip"
BATCH = 2000
TAGGED = 0.3


class Mixer:
    def __init__(self, data):
        folders = [data / name for name in ("corel5k", "fashion", "flickr8k")]
        self.real = np.concatenate([np.load(folder / "siglip-int8.npy") for folder in folders]).astype(np.float32)
        listed = [(folder.name, row) for folder in folders for row in rows_of(folder / "manifest.jsonl")]
        self.rows = [row for _, row in listed]
        self.ids = {(name, row["id"]): str(number) for number, (name, row) in enumerate(listed)}
        """Of the mixed image that is mostly this real one."""

    def batches(self, count, first_row=0):
        """Rows and their vectors: mostly one real image, partly another, and noise. Some keep the first's words."""
        for start in range(first_row, count, BATCH):
            rng, size = np.random.default_rng(start), min(BATCH, count - start)
            first, second = rng.integers(len(self.real), size=(2, size))
            numbers = np.arange(start, start + size)
            first = np.where(numbers < len(self.real), numbers, first)
            share = rng.uniform(0.6, 1, (size, 1)).astype(np.float32)
            noise = 0.008 * rng.standard_normal((size, 768), np.float32)
            rows = []
            for number, real, tagged in zip(numbers.tolist(), first, rng.random(size) < TAGGED, strict=True):
                said = self.rows[real] if tagged else {}
                words = {"tags": said.get("tags", []), "title": said.get("title") or ", ".join(said.get("tags", ()))}
                season = {name: value for name, value in self.rows[real].items() if name == "season"}
                rows.append({"id": str(number), **words, **season, "year": 2000 + number % 25})
            yield rows, unit(share * self.real[first] + (1 - share) * self.real[second] + noise)

    def with_rare_words(self, count, words):
        """Every row has tags, and the vocabulary has `words` of them, used by Zipf's law."""
        rng, batches = np.random.default_rng(0), list(self.batches(count))
        real = {key(tag, "en") for rows, _ in batches for row in rows for tag in row["tags"]}
        invented = map("".join, product("bdfgklmnprt", "aeiou", "bdfgklmnprt", "aeiou", "dkmnt"))
        names = [name for name in invented if key(name, "en") == name and name not in real and not is_restricted(name)]
        names = names[: words - sum(not is_restricted(word) for word in real)]
        odds = 1 / np.arange(10, 10 + len(names))
        for rows, vectors in batches:
            for row, picks in zip(rows, rng.choice(len(names), (len(rows), 3), p=odds / odds.sum()), strict=True):
                row |= {
                    "title": "",
                    "tags": [*row["tags"], *(names[pick] for pick in [*picks, int(row["id"]) % len(names)])],
                }
            yield rows, vectors


def hash_of(row, label="mix"):
    return content_hash(f"{label}{row['id']}".encode())


def address_of(row, label="mix"):
    return f"http://127.0.0.1:9/{label}/{row['id']}.jpg"


def write_collection(manifest, batches, label="mix"):
    """A manifest of addresses whose features are put in the cache, so that `index` fetches and encodes nothing."""
    with open_cache(paths.home()) as cache, Path(manifest).open("w") as file:
        for rows, vectors in batches:
            hashes = [hash_of(row, label) for row in rows]
            urls = [address_of(row, label) for row in rows]
            features = [
                (SPACES[ENCODER].fingerprint, h, codes.tobytes(), 640, 480, h)
                for h, codes in zip(hashes, quantise(vectors), strict=True)
            ]
            cache.database.executemany("replace into features values (?, ?, ?, ?, ?, ?)", features)
            for url, hash in zip(urls, hashes, strict=True):
                cache.add_url(url, hash, [], Freshness.of({}))
            cache.commit()
            file.writelines(json.dumps(row | {"path": url}) + "\n" for row, url in zip(rows, urls, strict=True))
    return manifest

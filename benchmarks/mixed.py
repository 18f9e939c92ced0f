"""Mixed collections in an engine, and what an exhaustive search of them would score."""

import time
from dataclasses import replace
from functools import cache

import numpy as np
from joblib import Parallel, delayed

from harness import measured, show
from psm_es import Ranker
from psm_es.document.predicted import AT_ONCE, assess
from psm_es.document.schema import Description, Document, Image
from psm_es.engine import bulk
from psm_es.engine.client import path_of
from psm_es.engine.connect import connect
from psm_es.model.numerics import blocks
from psm_es.store.collection import Collection
from psm_es.vectors import quantise, unit
from psm_indexer.state.housekeeping import ensure_index, ensure_state_index
from psm_indexer.writing.given import words_of
from psm_indexer.writing.targets import writer_for
from synthetic import BATCH, ENCODER, Mixer, address_of, hash_of, write_collection

TASK = 20 * BATCH


def settle(engine):
    """Waits for merges, which would take the cores from whatever is measured next."""
    for _ in range(1800):
        if not engine.request("GET", "/_stats/merge")["_all"]["total"].get("merges", {}).get("current"):
            return
        time.sleep(1)


class Mixed:
    """On the local engine if there is no `url`. One that an earlier run has kept is used as it is."""

    def __init__(self, data, size, url):
        self.data, self.name, self.size, self.url, self.engine = data, f"bench-{size}", size, url, connect(url)
        self.ranker = Ranker(self.engine, self.name)
        self.collection = self.ranker.collection

    @property
    def exists(self):
        pointer = self.collection.find_pointer()
        return bool(pointer and pointer.generation)

    def run(self, *command):
        settle(self.engine)
        return measured(*command, "--name", self.name, *(("--engine", self.url) if self.url else ()))

    def index(self, scratch):
        manifest = write_collection(scratch / f"{self.name}.jsonl", Mixer(self.data).batches(self.size))
        return self.run("index", manifest, "--encoder", ENCODER, "--no-ocr")

    def grow_from(self, smaller):
        """The same documents as `index` would write under the smaller one's model, in a third of the time."""
        engine, source, index = self.engine, smaller.collection, f"{self.collection.prefix}.images-grown"
        pointer = replace(source.pointer(), index=index, documents=self.size, retired=[], previous=0)
        ensure_state_index(self.collection)
        engine.refresh(source.state_index)
        for hit in (hit for hits in engine.scan(source.state_index, {}, 5) for hit in hits):
            if hit["_id"] != "pointer":
                engine.request("PUT", path_of(self.collection.state_index, "_doc", hit["_id"]), hit["_source"])
        [original] = engine.request("GET", path_of(source.pointer().index), flat_settings="true").values()
        kept = ("index.knn", "index.codec")
        settings = {name: value for name, value in original["settings"].items() if name.startswith(kept)}
        ensure_index(engine, index, pointer.uid, original["mappings"], settings | {"refresh_interval": "-1"})
        Parallel(-1)(delayed(_write)(self.data, self.url, self.name, pointer, part) for part in self._tasks())
        engine.request("PUT", path_of(index, "_settings"), {"refresh_interval": None})
        engine.refresh(index)
        engine.request("PUT", path_of(self.collection.state_index, "_doc", "pointer"), pointer.stored())

    def scores(self, columns):
        """(size, len(columns)) the stored scores of these words, worked out anew."""
        tasks = (delayed(_scores)(self.data, self.url, self.name, part, columns) for part in self._tasks())
        return np.concatenate(Parallel(-1)(tasks))

    def cosines(self, vectors):
        """(size, len(vectors))."""
        return np.concatenate([unit(quantise(each)) @ vectors.T for _, each in Mixer(self.data).batches(self.size)])

    def show_size(self):
        index = self.collection.pointer().index
        settle(self.engine)
        # Until both, the files of merged segments stay on the disk.
        self.engine.request("POST", f"/{index}/_flush")
        self.engine.refresh(index)
        size = self.engine.request("GET", f"/{index}/_stats/store")["_all"]["primaries"]["store"]["size_in_bytes"]
        show(
            f"Index size per image at {self.size:,} on {self.engine.dialect.name}", f"{size / self.size / 1024:.2f} KB"
        )

    def _tasks(self):
        return [(min(start + TASK, self.size), start) for start in range(0, self.size, TASK)]


def _documents(data, part, edition):
    """Batches of rows, with their documents."""

    @cache
    def words(title, tags, season, year):
        columns = {"season": [season] if season else [], "year": [str(year)]}
        return words_of(Document("", description=Description(title, list(tags)), columns=columns), "en", edition)

    for rows, vectors in Mixer(data).batches(*part):
        documents = []
        for row, codes in zip(rows, quantise(vectors), strict=True):
            image = Image(hash_of(row), hash_of(row), address_of(row), 640, 480, {"": codes.tobytes()})
            shared = words(row["title"], tuple(row["tags"]), row.get("season", ""), row["year"])
            own = replace(shared, filed=[*shared.filed, row["id"]])
            documents.append(
                Document(row["id"], hash_of(row)[:24], [image], Description(row["title"], row["tags"]), {}, own)
            )
        yield rows, documents


def _write(data, url, name, pointer, part):
    writer = writer_for(Collection(connect(url), name), pointer)
    for rows, documents in _documents(data, part, pointer.edition):
        actions = []
        for row, psm in zip(rows, writer.build(documents), strict=True):
            columns = {
                "fields": {key: str(row[key]) for key in ("season", "year") if key in row},
                "numbers": {"year": row["year"]},
            }
            source = {"title": row["title"], "tags": row["tags"], **columns, "psm": psm}
            actions.append(bulk.Action("index", {"_index": pointer.index, "_id": row["id"]}, source))
        bulk.write(writer.engine, actions)


def _scores(data, url, name, part, columns):
    live, found = Ranker(connect(url), name).live(), []
    for _, documents in _documents(data, part, live.pointer.edition):
        found += [
            assess(documents[rows], live.generation).scores[:, columns] for rows in blocks(len(documents), AT_ONCE)
        ]
    return np.concatenate(found).astype(np.float32)

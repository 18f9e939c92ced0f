"""What people confirmed and rejected. It cannot be rebuilt, so it has its own index, which is never pruned."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace

from psm_es.document.schema import Document, Verdict
from psm_es.engine import bulk
from psm_es.engine.client import path_of
from psm_es.engine.dialect import Json
from psm_es.store.collection import Collection
from psm_es.store.versions import Format, from_stored
from psm_es.text.words import key
from psm_indexer.state.housekeeping import ensure_index

CORRECTION_FORMAT = Format(1)
VERDICTS = ("yes", "no", "none")
_MAPPINGS = {"dynamic": False, "properties": {"id": {"type": "keyword"}, "hash": {"type": "keyword"}}}


@dataclass(frozen=True)
class Correction:
    id: str
    hash: str
    key: str
    word: str
    verdict: str
    """`none` takes an earlier verdict back."""
    at: float
    format: int = CORRECTION_FORMAT.version


class Corrections:
    """A collection's corrections as they were when this was made: all, or those of the documents in `only`."""

    def __init__(self, collection: Collection, language: str, only: Sequence[Document] = ()) -> None:
        self.collection = collection
        self.only = only
        ids, hashes = [document.id for document in only], [image.hash for document in only for image in document.images]
        body = {"query": {"bool": {"should": [{"terms": {"id": ids}}, {"terms": {"hash": hashes}}]}}} if only else {}
        self.all: list[Correction] = []
        engine, index = collection.engine, collection.corrections_index
        if engine.find("POST", path_of(index, "_search"), {"size": 0}):
            for hit in (hit for hits in engine.scan(index, body) for hit in hits):
                correction = from_stored(Correction, CORRECTION_FORMAT.read(hit["_source"], "A correction"))
                # The stored key is that of the word rules of its day.
                self.all.append(replace(correction, key=key(correction.word, language)))
        self._by_id: defaultdict[str, list[Correction]] = defaultdict(list)
        self._by_hash: defaultdict[str, list[Correction]] = defaultdict(list)
        for correction in self.all:
            self._by_id[correction.id].append(correction)
            self._by_hash[correction.hash].append(correction)

    def latest(self, document: Document) -> list[Correction]:
        """The newest verdict for each word, for the document's id or its content."""
        by_content = self._by_hash.get(document.images[0].hash, []) if document.images else []
        found = sorted([*by_content, *self._by_id.get(document.id, [])], key=lambda correction: correction.at)
        return list({correction.key: correction for correction in found}.values())

    def of(self, document: Document) -> dict[str, Verdict]:
        """As a document holds them."""
        return {
            c.key: {"word": c.word, "verdict": "yes" if c.verdict == "yes" else "no"}
            for c in self.latest(document)
            if c.verdict != "none"
        }

    def follow(self, documents: Iterable[Document]) -> None:
        """Ties corrections to a moved file's new id or an edited one's new hash, so they survive the next change."""
        moved = [
            replace(correction, id=document.id, hash=document.images[0].hash)
            for document in documents
            for correction in self.latest(document)
            if correction.hash
            and document.images
            and (correction.id, correction.hash) != (document.id, document.images[0].hash)
        ]
        if moved:
            store(self.collection, moved)


def store(collection: Collection, corrections: Iterable[Correction]) -> None:
    """Only ever adds, so that two writers cannot undo each other."""
    engine, index = collection.engine, collection.corrections_index
    ensure_index(engine, index, "corrections", _MAPPINGS)
    targets = (({"_index": index, "_id": hashlib.sha256(repr(c).encode()).hexdigest()[:32]}, c) for c in corrections)
    bulk.write(engine, (bulk.Action("index", target, asdict(correction)) for target, correction in targets))
    engine.refresh(index)


def concerning(corrections: Sequence[Correction]) -> Json:
    """A query for the documents that these may apply to."""
    ids, hashes = [each.id for each in corrections], [each.hash for each in corrections]
    return {"bool": {"should": [{"ids": {"values": ids}}, {"terms": {"psm.hash": hashes}}]}}

"""What people confirmed and rejected. It cannot be rebuilt, so it has its own index, which is never pruned."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace

from psm_es.document import fields
from psm_es.document.schema import Document, Image, Verdict
from psm_es.engine import bulk
from psm_es.engine.client import path_of
from psm_es.engine.dialect import Json
from psm_es.model.numerics import blocks
from psm_es.store.collection import Collection
from psm_es.store.versions import Format, Stored, from_stored
from psm_es.text.words import key
from psm_indexer.state.housekeeping import ensure_index

CORRECTION_FORMAT = Format(2, lambda stored, version: stored | {"picture": ""})
"""Format 1 did not say which picture a file showed."""
VERDICTS = ("yes", "no", "none")
MARK = "corrections"
AT_ONCE = 1000
"""Corrections in one query."""
_PROPERTIES = {name: {"type": "keyword"} for name in ("id", "hash", "picture")} | {"given": {"type": "double"}}


@dataclass(frozen=True)
class Correction:
    """One verdict on one word, for a picture. On a document without a picture of its own, it is for the id."""

    id: str
    hash: str
    picture: str
    key: str
    word: str
    verdict: str
    """`none` takes an earlier verdict back."""
    at: float
    """Its place in the order of verdicts."""
    format: int = CORRECTION_FORMAT.version
    # Not in the repr, from which a stored correction has its id.
    by: str = field(default="", repr=False)
    """The user name of whoever gave it, if they had one."""
    client: str = field(default="", repr=False)
    """What their browser's tab or program called itself."""
    given: float = field(default=0.0, repr=False)
    """When it was given. All verdicts of one action share it, and one that an undo brings back keeps it."""
    is_bound: bool = field(default=False, repr=False)
    """It was given on a document with an id of its own, such as a product, and applies to no other with the picture."""
    was_shared: bool = field(default=False, repr=False)
    """Another such document had the picture then. So it does not move with the picture if its own has gone."""

    @staticmethod
    def read(stored: Stored) -> "Correction":
        return from_stored(Correction, CORRECTION_FORMAT.read(stored, "A correction"))

    @property
    def names(self) -> set[str]:
        """What its picture is known by: the file's hash, and the id that the file's copies share."""
        return {self.hash, self.picture} - {""}

    @property
    def subject(self) -> str:
        """What it is about, under whatever name."""
        return f"id:{self.id}" if self.was_shared else self.picture or self.hash or self.id

    def image_in(self, document: Document) -> Image | None:
        """The document's image that it was given on. In another document, only the first image counts."""
        is_same_id = document.id == self.id
        images = document.images if is_same_id else [] if self.is_bound else document.images[:1]
        found = next((image for image in images if self.names & {image.hash, image.picture}), None)
        # Format 1 went by id, so a stored document may hold a verdict from before its file was edited.
        if not found and is_same_id and self.hash and not self.picture and self.key in document.corrections:
            return next(iter(images), None)
        return found


class Corrections:
    """A collection's corrections as they were when this was made: all, or those of the documents in `only`."""

    def __init__(self, collection: Collection, language: str, only: Sequence[Document] = ()) -> None:
        self.collection = collection
        self.only = only
        names = [name for document in only for name in _names_in(document)]
        wanted = {"id": [document.id for document in only], "hash": names, "picture": names}
        query = {"bool": {"should": [{"terms": {name: values}} for name, values in wanted.items()]}} if only else None
        # The stored key is that of the word rules of its day.
        self.all = [replace(each, key=key(each.word, language)) for each in read_corrections(collection, query)]
        self._by_id: defaultdict[str, list[Correction]] = defaultdict(list)
        self._by_name: defaultdict[str, list[Correction]] = defaultdict(list)
        for correction in self.all:
            self._by_id[correction.id].append(correction)
            for name in correction.names:
                self._by_name[name].append(correction)

    def on(self, document: Document) -> list[Correction]:
        """Those that apply to the document, the oldest first."""
        by_content = (each for name in _names_in(document) for each in self._by_name.get(name, ()))
        candidates = dict.fromkeys([*by_content, *self._by_id.get(document.id, ())])
        found = (each for each in candidates if not each.hash or each.image_in(document))
        return sorted(found, key=lambda correction: correction.at)

    def newest(self, document: Document) -> dict[str, Correction]:
        """The newest for each word's key."""
        return {correction.key: correction for correction in self.on(document)}

    def in_force(self) -> list[Correction]:
        """The newest for each word and picture, without those that were taken back."""
        newest: dict[tuple[str, str], Correction] = {}
        for each in sorted(self.all, key=lambda each: each.at):
            if (unshared := newest.get((each.key, each.picture))) and unshared.id == each.id:
                del newest[each.key, each.picture]
            newest[each.key, each.subject] = each
        return [correction for correction in newest.values() if correction.verdict != "none"]

    def of(self, document: Document) -> dict[str, Verdict]:
        """The newest verdict for each word, as a document holds them."""
        return {
            c.key: {"word": c.word, "verdict": "yes" if c.verdict == "yes" else "no"}
            for c in self.newest(document).values()
            if c.verdict != "none"
        }

    def follow(self, documents: Iterable[Document]) -> None:
        """Ties verdicts to the id and file that their picture now has, so that they outlive the cache as well."""
        ties = set()
        for document in documents:
            known = self.on(document)
            for correction in self.newest(document).values():
                if image := correction.image_in(document):
                    ties |= {replace(correction, id=document.id, hash=image.hash, picture=image.picture)} - {*known}
        if ties:
            store(self.collection, ties)

    def moved(self, index: str) -> set[Correction]:
        """The bound verdicts whose document has lost its picture or its id, each tied to those that now have it."""
        movable = [each for each in self.all if each.is_bound and not each.was_shared]
        applied: set[Correction] = set()
        holders = defaultdict[str, dict[str, Image]](dict)
        for document in self._documents(movable, index):
            applied.update(self.on(document))
            for image in document.images[:1]:
                holders[image.hash][document.id] = holders[image.picture][document.id] = image
        settled = {(each.word, each.at, name) for each in applied for name in each.names}
        return {
            replace(each, id=id, hash=image.hash, picture=image.picture)
            for each in movable
            if settled.isdisjoint((each.word, each.at, name) for name in each.names)
            for name in each.names
            for id, image in holders[name].items()
        }

    def unmatched(self, index: str) -> list[Correction]:
        """The verdicts in force that apply to no document of the index, each as it was last tied."""
        matched = {each for document in self._documents(self.all, index) for each in self.on(document)}
        lost, seen = [], set[Correction]()
        for correction in self.all:
            if correction not in seen:
                seen |= (related := self._related(correction))
                newest = max(related, key=lambda each: (each.at, each.id))
                if newest.verdict != "none" and matched.isdisjoint(related):
                    lost.append(newest)
        return sorted(lost, key=lambda correction: (correction.id, correction.key))

    def _documents(self, corrections: Sequence[Correction], index: str) -> Iterator[Document]:
        """Those that they may apply to, some perhaps twice."""
        for part in (corrections[rows] for rows in blocks(len(corrections), AT_ONCE)):
            for hits in self.collection.engine.scan(index, {"query": concerning(part), "_source": fields.GIVEN}):
                yield from filter(None, map(Document.of, hits))

    def _related(self, first: Correction) -> set[Correction]:
        """All that was said of one word on one picture, under each of the picture's names."""
        related, pending = {first}, [first]
        while pending:
            one = pending.pop()
            pictured = (other for name in one.names for other in self._by_name[name])
            linked = [other for other in pictured if other.id == one.id or not (one.was_shared or other.was_shared)]
            for other in self._by_id[one.id]:
                is_old_tie = other.at == one.at and not (one.picture and other.picture)
                if is_old_tie or not (one.hash or other.hash):
                    linked.append(other)
            pending += (new := {other for other in linked if other.key == one.key} - related)
            related |= new
        return related


def _names_in(document: Document) -> list[str]:
    return [name for image in document.images for name in (image.hash, image.picture)]


def read_corrections(collection: Collection, query: Json | None = None) -> Iterator[Correction]:
    engine, index = collection.engine, collection.corrections_index
    if engine.find("POST", path_of(index, "_search"), {"size": 0}):
        for hits in engine.scan(index, {"query": query} if query else {}):
            yield from (Correction.read(hit["_source"]) for hit in hits)


def store(collection: Collection, corrections: Iterable[Correction]) -> None:
    """Only ever adds, so that two writers cannot undo each other."""
    engine, index = collection.engine, collection.corrections_index
    ensure_index(engine, index, MARK, {"dynamic": False, "properties": _PROPERTIES})
    engine.request("PUT", path_of(index, "_mapping"), {"properties": _PROPERTIES})
    targets = (({"_index": index, "_id": hashlib.sha256(repr(c).encode()).hexdigest()[:32]}, c) for c in corrections)
    bulk.write(engine, (bulk.Action("index", target, asdict(correction)) for target, correction in targets))
    engine.refresh(index)


def concerning(corrections: Sequence[Correction]) -> Json:
    """A query for the documents that these may apply to."""
    names = [name for each in corrections for name in each.names]
    by_content = ({"terms": {path: names}} for path in (fields.HASH, fields.PICTURE_IDS))
    return {"bool": {"should": [{"ids": {"values": [each.id for each in corrections]}}, *by_content]}}

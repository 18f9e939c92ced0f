"""People confirm, reject and add words. Search shows it at once; the model learns it at the next training."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from psm_es.document import fields
from psm_es.document.schema import Document
from psm_es.engine.dialect import Json
from psm_es.errors import NotFound, PsmError
from psm_es.model.numerics import blocks
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_es.text.words import MAX_WORD, is_ordinary, key, label, tokens
from psm_indexer.sources.cleaning import tidy
from psm_indexer.sources.record import Note
from psm_indexer.state.corrections import (
    AT_ONCE,
    VERDICTS,
    Correction,
    Corrections,
    concerning,
    read_corrections,
    store,
)
from psm_indexer.writing.builder import VERSIONED
from psm_indexer.writing.reviews import REVIEW
from psm_indexer.writing.targets import target_of, writer_for

MAX_IMAGES = 10_000
MAX_WORDS = 20
UNMATCHED = "unmatched verdict"
"""The kind of note for a verdict whose picture is not in the collection."""
TICK = 1e-3
"""Seconds by which a verdict follows another, at least."""

Change = tuple[Document, str, str]
"""A document, a word and the verdict on it."""


@dataclass(frozen=True)
class Action:
    """Verdicts that were given together, and are undone together."""

    given: float
    """What `undo` knows it by."""
    changed: int
    """On how many documents it said something new."""
    before: dict[str, str]
    """Each document's earlier verdict on the last word."""


def teach(collection: Collection, word: str, verdicts: Mapping[str, str]) -> dict[str, str]:
    """`verdicts` gives each id `yes`, `no` or `none`. Returns what they were."""
    return teach_words(collection, [word], verdicts).before


def teach_words(
    collection: Collection, words: Sequence[str], verdicts: Mapping[str, str], by: str = "", client: str = ""
) -> Action:
    """Gives each id its verdict on all the words, in the name of `by`. `client` tells namesakes apart."""
    if not 0 < len(words) <= MAX_WORDS:
        raise PsmError(f"Teach between 1 and {MAX_WORDS} words at a time.")
    words = [_checked(word) for word in words]
    if any(verdict not in VERDICTS for verdict in verdicts.values()):
        raise PsmError(f"A verdict is one of: {', '.join(VERDICTS)}.")

    pointer = collection.pointer()
    documents, changes = _all_of(collection, pointer, list(verdicts)), []
    for word in words:
        proper = _misspelling_of(word, collection, pointer)
        for document in documents:
            verdict = verdicts[document.id]
            if proper and verdict == "no":
                verdict = _rejecting_misspelt(document, word, proper, pointer.language)
            changes.append((document, word, verdict))
    return _record(collection, pointer, changes, by, client)


def mark_reviewed(collection: Collection, ids: Sequence[str], by: str = "") -> int:
    """Returns how many documents there were."""
    pointer = collection.pointer()
    documents = _all_of(collection, pointer, ids)
    _record(collection, pointer, [(document, REVIEW, "none") for document in documents], by)
    return len(documents)


def rename(collection: Collection, word: str, new: str, by: str = "") -> Action:
    """Replaces a tag wherever it is, which merges it if the new one exists. Without a new one, it is removed."""
    pointer, word, new = collection.pointer(), _checked(word), new and _checked(new)
    language, old = pointer.language, key(word, pointer.language)
    having = [{"term": {path: old}} for path in (fields.TAGS, fields.REFUSED if new else fields.TEXT)]
    documents, known = _documents(collection, pointer, {"bool": {"should": having}}), Corrections(collection, language)
    changes: list[Change] = []
    for document in documents:
        rejected, new_key = _rejected(known, document), key(new, language)
        in_source = {key(tag, language) for tag in document.description.tags}
        if old in document.words.refused:
            if old in rejected and new_key not in document.words.tags:
                changes.append((document, new, "no"))
                # Where it overrules the source's own tag, it is still needed.
                changes += [(document, word, "none")] * (old not in in_source and new_key != old)
            continue
        if new_key != old:
            changes.append((document, word, "none" if old in document.corrections and old not in in_source else "no"))
        if new and new_key not in rejected:
            changes.append((document, new, "yes"))
    if not changes:
        raise NotFound(f"No picture is tagged “{word}”. To stop it being predicted, index with `--never-predict`.")
    return _record(collection, pointer, changes, by)


def _rejected(known: Corrections, document: Document) -> set[str]:
    """The keys that somebody said no to. A no that came with a yes only stands for a renaming."""
    renamings = {each.given for each in known.on(document) if each.verdict == "yes" and each.given}
    return {
        each.key for each in known.newest(document).values() if each.verdict == "no" and each.given not in renamings
    }


def undo(collection: Collection, given: float) -> int:
    """Brings back what an action replaced, where nobody has spoken since. Returns on how many documents."""
    # Verdicts from before actions were recorded all have zero.
    if given <= 0:
        raise PsmError("That names no action. Post the `undo` of a reply as it is.")
    pointer = collection.pointer()
    action = list(read_corrections(collection, {"term": {"given": given}}))
    parts = (concerning(action[rows]) for rows in blocks(len(action), AT_ONCE))
    documents = {document.id: document for part in parts for document in _documents(collection, pointer, part)}
    known = Corrections(collection, pointer.language)
    now, restored = _after(known), []
    for document in documents.values():
        for last in (each for each in known.newest(document).values() if each.given == given):
            earlier = [each for each in known.on(document) if each.key == last.key and each.at < given]
            back = earlier[-1] if earlier else replace(last, verdict="none", given=now)
            whose = replace(last, by=back.by, client=back.client, given=back.given or back.at)
            restored.append(replace(whose, word=back.word, verdict=back.verdict, at=now))
    if restored:
        store(collection, restored)
    _show(collection, pointer, action)
    return len({correction.id for correction in restored})


def _checked(word: str) -> str:
    word = tidy(word.encode(errors="replace").decode())
    if not tokens(word) or len(word) > MAX_WORD:
        raise PsmError(f"A word needs a letter or digit, and at most {MAX_WORD} characters.")
    return word


def _all_of(collection: Collection, pointer: Pointer, ids: Sequence[str]) -> list[Document]:
    if not 0 < len(ids) <= MAX_IMAGES:
        raise PsmError(f"Teach between 1 and {MAX_IMAGES:,} images at a time.")
    documents = _documents(collection, pointer, {"ids": {"values": [id for id in ids if id]}})
    if missing := set(ids) - {document.id for document in documents}:
        raise NotFound(f"{collection.name} has no image with the id {min(missing)!r}.")
    return documents


def _documents(collection: Collection, pointer: Pointer, query: Json) -> list[Document]:
    if (count := collection.engine.count(pointer.index, query)) > MAX_IMAGES:
        raise PsmError(f"That would change {count:,} images, and one action may change {MAX_IMAGES:,}.")
    target = target_of(pointer)
    found = collection.engine.search(pointer.index, {"query": query, "size": count, "_source": target.source})
    return list(filter(None, map(target.document, found["hits"]["hits"])))


def _misspelling_of(word: str, collection: Collection, pointer: Pointer) -> str:
    """The collection's proper word that shares this one's key, if this one is in no dictionary."""
    lexicon, language = collection.generation(pointer).lexicon, pointer.language
    column = lexicon.columns.get(key(word, language))
    proper = "" if column is None else lexicon.labels[column]
    spelt_well = [all(is_ordinary(token, language) for token in tokens(each)) for each in (proper, word)]
    return proper if spelt_well == [True, False] and key(proper, language) == key(word, language) else ""


def _rejecting_misspelt(document: Document, word: str, proper: str, language: str) -> str:
    """A rejection would take the proper word away too. So a taught misspelling is only taken back."""
    taught = document.corrections.get(key(word, language))
    if taught and label(taught["word"]) == label(word):
        return "none"
    raise PsmError(
        f"“{word}” counts as “{proper}” here, so rejecting it would reject “{proper}”. "
        f"If you mean that, reject “{proper}”. To mend the spelling, rename it under Words."
    )


def _after(earlier: Corrections) -> float:
    """Now, but later than all others, whatever the clocks of the machines that made them say."""
    return max([time.time(), *(correction.at + TICK for correction in earlier.all)])


def _record(collection: Collection, pointer: Pointer, changes: list[Change], by: str, client: str = "") -> Action:
    documents = list({document.id: document for document, _, _ in changes}.values())
    earlier = Corrections(collection, pointer.language, documents if len(documents) <= AT_ONCE else ())
    placeholders, now = collection.generation(pointer).lexicon.placeholder_pictures, _after(earlier)
    said, new, before, shared = [], [], {}, _shared_pictures(collection, pointer, documents)
    for document, word, verdict in changes:
        # Tied to a placeholder, the word would spread to every document that lacks a picture.
        own = (image for image in document.images if image.picture not in placeholders)
        hash, picture = next(((image.hash, image.picture) for image in own), ("", ""))
        word_key = key(word, pointer.language)
        is_bound = bool(hash) and document.has_own_id
        told = Correction(document.id, hash, picture, word_key, word, verdict, now, by=by, given=now, client=client)
        said.append(replace(told, is_bound=is_bound, was_shared=is_bound and picture in shared))
        last = earlier.newest(document).get(word_key)
        before[document.id] = last.verdict if last else "none"
        if not last or (last.word, last.verdict, last.by, last.client) != (word, verdict, by, client):
            new.append(said[-1])
    if new:
        store(collection, new)
    # All of them, because a first try may have stored them and then failed.
    _show(collection, pointer, said)
    return Action(now, len({correction.id for correction in new}), before)


def _shared_pictures(collection: Collection, pointer: Pointer, documents: list[Document]) -> set[str]:
    """Of those with ids of their own: the pictures that more than one document has."""
    pictures = sorted({image.picture for document in documents if document.has_own_id for image in document.images})
    shared: set[str] = set()
    for part in (pictures[rows] for rows in blocks(len(pictures), AT_ONCE)):
        counts = {"terms": {"field": fields.PICTURE_IDS, "include": part, "size": len(part), "min_doc_count": 2}}
        body = {"size": 0, "query": {"terms": {fields.PICTURE_IDS: part}}, "aggs": {"counts": counts}}
        buckets = collection.engine.search(pointer.index, body)["aggregations"]["counts"]["buckets"]
        shared.update(bucket["key"] for bucket in buckets)
    return shared


def _show(collection: Collection, pointer: Pointer, corrections: list[Correction]) -> None:
    """Rewrites their documents, and again if a re-index began or ended meanwhile."""
    written = None
    while (pointer.switched_at, pointer.building, pointer.next_encoder) != written:
        for rows in blocks(len(corrections), AT_ONCE):
            _apply(collection, pointer, corrections[rows])
        written, pointer = (pointer.switched_at, pointer.building, pointer.next_encoder), collection.pointer()


def follow_new_ids(collection: Collection, pointer: Pointer, index: str) -> None:
    """After a run: a product that has only got another id keeps its verdicts."""
    if moved := list(Corrections(collection, pointer.language).moved(index)):
        store(collection, moved)
        _show(collection, pointer, moved)


def unmatched_verdicts(collection: Collection, pointer: Pointer) -> list[Note]:
    reason = "{0.verdict!r} on {0.word!r} is for a picture that is not here; it is kept, in case that returns"
    lost = Corrections(collection, pointer.language).unmatched(pointer.index)
    return [Note(UNMATCHED, correction.id, reason.format(correction)) for correction in lost]


def _apply(collection: Collection, pointer: Pointer, corrections: list[Correction]) -> None:
    engine, target = collection.engine, target_of(pointer)
    for index in target.indices(engine, pointer):
        for hits in engine.scan(index, VERSIONED | {"_source": target.source, "query": concerning(corrections)}):
            writer_for(collection, pointer, only=[found for hit in hits if (found := Document.of(hit))]).rewrite(hits)
        engine.refresh(index)

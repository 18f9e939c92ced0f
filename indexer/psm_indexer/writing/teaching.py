"""People confirm, reject and add words. Search shows it at once; the model learns it at the next training."""

import time
from collections.abc import Mapping

from psm_es.document.fields import GIVEN
from psm_es.document.schema import Document
from psm_es.errors import NotFound, PsmError
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_es.text.words import MAX_WORD, key, tokens
from psm_indexer.sources.cleaning import tidy
from psm_indexer.sources.record import Note
from psm_indexer.state.corrections import VERDICTS, Correction, Corrections, concerning, store
from psm_indexer.writing.builder import VERSIONED
from psm_indexer.writing.targets import target_of, writer_for

MAX_IMAGES = 1000
UNMATCHED = "unmatched verdict"
"""The kind of note for a verdict whose picture is not in the collection."""


def teach(collection: Collection, word: str, verdicts: Mapping[str, str]) -> dict[str, str]:
    """`verdicts` gives each id `yes`, `no` or `none`. Returns what they were: teaching those undoes this."""
    word = tidy(word.encode(errors="replace").decode())
    if not tokens(word) or len(word) > MAX_WORD:
        raise PsmError(f"A word needs a letter or digit, and at most {MAX_WORD} characters.")
    if not 0 < len(verdicts) <= MAX_IMAGES:
        raise PsmError(f"Teach between 1 and {MAX_IMAGES:,} images at a time.")
    if any(verdict not in VERDICTS for verdict in verdicts.values()):
        raise PsmError(f"A verdict is one of: {', '.join(VERDICTS)}.")

    pointer = collection.pointer()
    generation, word_key = collection.generation(pointer), key(word, pointer.language)
    hits = collection.engine.by_ids(pointer.index, [id for id in verdicts if id], {"_source": GIVEN})
    documents = {hit["_id"]: document for hit in hits if (document := Document.of(hit))}
    if missing := [id for id in verdicts if id not in documents]:
        raise NotFound(f"{collection.name} has no image with the id {missing[0]!r}.")

    earlier = Corrections(collection, pointer.language, list(documents.values()))
    # Later than all others, whatever the clocks of the machines that made them say.
    now = max([time.time(), *(correction.at + 1e-3 for correction in earlier.all)])
    corrections = []
    for id, document in documents.items():
        # Tied to a placeholder, the word would spread to every document that lacks a picture.
        own = (image for image in document.images if image.picture not in generation.lexicon.placeholder_pictures)
        hash, picture = next(((image.hash, image.picture) for image in own), ("", ""))
        corrections.append(Correction(id, hash, picture, word_key, word, verdicts[id], now))
    store(collection, corrections)

    # Again if a re-index began or ended meanwhile, or these documents would be left with the old model's words.
    written = None
    while (pointer.switched_at, pointer.building, pointer.next_encoder) != written:
        _apply(collection, pointer, corrections)
        written, pointer = (pointer.switched_at, pointer.building, pointer.next_encoder), collection.pointer()
    before = {id: earlier.of(document).get(word_key) for id, document in documents.items()}
    return {id: verdict["verdict"] if verdict else "none" for id, verdict in before.items()}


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

"""People confirm, reject and add words. Search shows it at once; the model learns it at the next training."""

import time
from collections.abc import Mapping

from psm_es.documents import GIVEN_SOURCE, codes_of, psm_of
from psm_es.errors import NotFound, PsmError
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_es.text.words import MAX_WORD, key, tokens
from psm_indexer.cleaning import tidy
from psm_indexer.corrections import VERDICTS, Correction, Corrections, concerning, store
from psm_indexer.indices import served_indices
from psm_indexer.writer import Writer, reading_of

MAX_IMAGES = 1000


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
    lexicon, word_key = collection.generation(pointer).lexicon, key(word, pointer.language)
    hits = collection.engine.by_ids(pointer.index, [id for id in verdicts if id], {"_source": GIVEN_SOURCE})
    documents = {hit["_id"]: psm for hit in hits if (psm := psm_of(hit))}
    if missing := [id for id in verdicts if id not in documents]:
        raise NotFound(f"{collection.name} has no image with the id {missing[0]!r}.")

    earlier = Corrections(collection, list(documents.values()))
    # Later than all others, whatever the clocks of the machines that made them say.
    now = max([time.time(), *(correction.at + 1e-3 for correction in earlier.all)])
    corrections = []
    for id, psm in documents.items():
        # By content, a placeholder would spread the word to every document that lacks a picture.
        pictured = "hash" in psm and len(codes_of(psm, lexicon)) == len(psm["hash"])
        corrections.append(Correction(id, psm["hash"][0] if pictured else "", word_key, word, verdicts[id], now))
    store(collection, corrections)

    # Again if a re-index began or ended meanwhile, or these documents would be left with the old model's words.
    written = None
    while (pointer.switched_at, pointer.building) != written:
        _apply(collection, pointer, corrections)
        written, pointer = (pointer.switched_at, pointer.building), collection.pointer()
    return {id: earlier.of(psm).get(word_key, {}).get("verdict", "none") for id, psm in documents.items()}


def _apply(collection: Collection, pointer: Pointer, corrections: list[Correction]) -> None:
    for index in served_indices(collection.engine, pointer):
        for hits in collection.engine.scan(index, reading_of(pointer) | {"query": concerning(corrections)}):
            Writer(collection, pointer, only=[psm for hit in hits if (psm := psm_of(hit))]).rewrite(hits)
        collection.engine.refresh(index)

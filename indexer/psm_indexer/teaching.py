"""People confirm, reject and add words. Search shows it at once; the model learns it at the next training."""

import time
from collections.abc import Mapping

from psm_es.documents import codes_of, psm_of
from psm_es.errors import NotFound, PsmError
from psm_es.store.collection import Collection
from psm_es.text.words import MAX_WORD, key, tokens
from psm_indexer.cleaning import tidy
from psm_indexer.corrections import VERDICTS, Correction, store
from psm_indexer.writer import Writer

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
    writer = Writer(collection, pointer)
    hits = collection.engine.by_ids(pointer.index, [id for id in verdicts if id], writer.reading)
    documents = {hit["_id"]: psm for hit in hits if (psm := psm_of(hit))}
    if missing := [id for id in verdicts if id not in documents]:
        raise NotFound(f"{collection.name} has no image with the id {missing[0]!r}.")

    # Later than all others, whatever the clocks of the machines that made them say.
    now = max([time.time(), *(correction.at + 1e-3 for correction in writer.corrections.all)])
    corrections = []
    for id, psm in documents.items():
        # By content, a placeholder would spread the word to every document that lacks a picture.
        pictured = "hash" in psm and len(codes_of(psm, lexicon)) == len(psm["hash"])
        corrections.append(Correction(id, psm["hash"][0] if pictured else "", word_key, word, verdicts[id], now))
    before = {id: writer.corrections.of(psm).get(word_key, {}).get("verdict", "none") for id, psm in documents.items()}
    store(collection, corrections)

    writer.replay(pointer.index, now)
    # A re-index that began or ended meanwhile would otherwise be left with the old model's words.
    while ((current := collection.pointer()).switched_at, current.building) != (pointer.switched_at, pointer.building):
        pointer, writer = current, Writer(collection, current)
        writer.rewrite(collection.engine.by_ids(pointer.index, list(verdicts), writer.reading))
        writer.replay(pointer.index, now)
    return before

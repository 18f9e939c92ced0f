"""The collection's words with their counts, for the search box."""

import time
from itertools import islice

from psm_es.engine.dialect import Json
from psm_es.ranker import Live, Ranker
from psm_es.text.matching import unaccented
from psm_es.text.words import key, label
from psm_indexer.training.sample import word_counts

FRESH_SECONDS = 20


class Completion:
    def __init__(self, ranker: Ranker) -> None:
        self.ranker = ranker
        self._counted: tuple[float, int, list[tuple[str, int]]] | None = None

    def forget(self) -> None:
        self._counted = None

    def words(self, prefix: str, size: int) -> list[Json]:
        """Those that start with the prefix, then those with a later word that does."""
        start, counts = label(prefix), self.ranker.consistently(self._counts)
        found = sorted(
            (pair for pair in counts if f" {start}" in f" {pair[0]}"), key=lambda pair: not pair[0].startswith(start)
        )
        return [{"word": word, "count": count} for word, count in found[:size]]

    def _counts(self, live: Live) -> list[tuple[str, int]]:
        counted = self._counted
        if not counted or time.monotonic() - counted[0] > FRESH_SECONDS or counted[1] != live.generation.number:
            words = f"{live.pointer.live_prefix}.words".removeprefix("psm.")
            found = word_counts(self.ranker.engine, live.pointer.index, ("tags", words))
            lexicon = live.generation.lexicon
            tags = {
                lexicon.spellings.get(tag, tag): n for tag, n in found["tags"].items() if tag not in lexicon.columns
            }
            ordered = sorted((tags | found[words]).items(), key=lambda pair: (-pair[1], pair[0]))
            self._counted = counted = time.monotonic(), live.generation.number, ordered
        return counted[2]


def values_starting(live: Live, prefix: str, size: int) -> list[Json]:
    """Of the fields that the visitor may read: the values with a word that starts so."""
    start = f" {unaccented(key(prefix, live.pointer.language))}"
    found = (
        {"field": field, "value": value}
        for word, pairs in live.generation.lexicon.values.items()
        if start in f" {word}"
        for field, value in pairs
        if field in live.pointer.fields
    )
    return list(islice(found, size))

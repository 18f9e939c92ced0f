"""What `index` and `attach` share: counting, an early model for a long first run, and refitting at the end."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.store.pointer import Pointer
from psm_indexer.cache import Cache
from psm_indexer.encoding import Seen, see
from psm_indexer.lease import Lease
from psm_indexer.locations import shown
from psm_indexer.progress import Progress
from psm_indexer.record import SKIPPED, Note
from psm_indexer.reindexing import CLOCK_SLACK, abandon_copy, census, reindex, settle
from psm_indexer.sample import word_counts
from psm_indexer.writer import Writer

EARLY_MODEL = 300
CHANGED_WORDS = 0.1
GROWTH = 1.5
LISTED_NOTES = 10_000


@dataclass
class Notes:
    """The first of each kind are listed, and all are counted."""

    listed: list[Note] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, note: Note) -> None:
        self.counts[note.kind] += 1
        if self.counts[note.kind] <= LISTED_NOTES:
            self.listed.append(Note(note.kind, shown(note.path), shown(note.reason)))

    def of_kind(self, kind: str) -> list[Json]:
        return [{"path": note.path, "reason": note.reason} for note in self.listed if note.kind == kind]


def check_same_encoding(pointer: Pointer, name: str, encoder: str | None, language: str | None) -> None:
    for option, had, given in (("--encoder", pointer.space.name, encoder), ("--language", pointer.language, language)):
        if given not in (None, had):
            raise PsmError(f"{name} was made with {option} {had}. For {given}, make a new collection with --name.")


class Run:
    def __init__(self, lease: Lease, notes: Notes, progress: Progress) -> None:
        self.lease = lease
        self.notes = notes
        self.progress = progress
        self.totals: Counter[str] = Counter(dict.fromkeys(("written", "encoded", "unchanged", "removed"), 0))
        self._started = time.time()
        self._writer: Writer | None = None

    @property
    def writer(self) -> Writer:
        """Asking for it marks the collection as being written."""
        if self._writer is None:
            abandon_copy(self.lease)
            self._writer = Writer(self.lease.collection, self.lease.commit(indexing=True))
        self.lease.confirm()
        return self._writer

    def see(self, locations: Iterable[str], cache: Cache) -> dict[str, Seen]:
        seen = see(locations, self.lease.pointer, self.lease.engine, cache)
        self.totals["encoded"] += len({each.features.hash for each in seen.values() if each.encoded and each.features})
        return seen

    def skip(self, path: str, reason: str) -> None:
        self.notes.add(Note(SKIPPED, path, reason))

    def advance(self, done: int, total: int) -> None:
        self.progress("Reading images", done, total)
        if (
            not self.lease.pointer.generation
            and self.totals["encoded"] >= EARLY_MODEL
            and total - done > EARLY_MODEL / 3
        ):
            self._refit(provisional=True)

    def finish(self, index: str, partial: bool = False) -> Json:
        """`partial` says that more images are to come."""
        lease, refitted = self.lease, False
        listed = [asdict(note) for note in self.notes.listed]
        lease.collection.save("report", {"notes": listed, "counts": self.notes.counts})
        if lease.pointer.indexing or lease.pointer.needs_refit or not lease.pointer.generation:
            self.writer.replay(index, self._started - CLOCK_SLACK)
            counted = census(lease, lease.pointer.index)
            if counted["documents"] == counted["imageless"] and not lease.pointer.generation:
                lease.commit(indexing=False)
                first = next(
                    (f": {note.path}: {note.reason}" for note in self.notes.listed if note.kind == SKIPPED), ""
                )
                raise PsmError(f"No image could be read{first}.")
            lease.commit(**counted)
            if refitted := self._is_due():
                self._refit(provisional=partial)
            lease.commit(indexing=False)
        settle(lease)
        return {
            "name": lease.collection.name,
            "count": lease.pointer.documents,
            **self.totals,
            "skipped": self.notes.of_kind(SKIPPED),
            "unmatched": self.notes.of_kind("unmatched row"),
            "notes": dict(self.notes.counts),
            "generation": lease.pointer.generation,
            "refitted": refitted,
            "seconds": round(time.time() - self._started, 1),
        }

    def _is_due(self) -> bool:
        from psm_indexer.training import last_training

        pointer = self.lease.pointer
        last = last_training(self.lease.collection, pointer)
        if pointer.needs_refit or not pointer.generation or not last or pointer.documents > GROWTH * last["documents"]:
            return True
        for name, now in word_counts(self.lease.engine, pointer.index).items():
            before, after = Counter(last["word_counts"][name]), Counter(now)
            if (before - after).total() + (after - before).total() > CHANGED_WORDS * before.total():
                return True
        return False

    def _refit(self, provisional: bool) -> None:
        # SciPy is slow to import, and a run that finds nothing new does not need it.
        from psm_indexer.training import train

        self.lease.commit(needs_refit=True)
        train(self.lease, self.progress)
        reindex(self.lease, self.progress)
        self.lease.commit(needs_refit=provisional)
        self._writer = None

"""What `index` and `attach` share: counting, an early model for a long first run, and refitting at the end."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

from psm_es import paths
from psm_es.document import fields
from psm_es.encoders import Space, load_encoder
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.store.pointer import Counts, Pointer
from psm_indexer.features.cache import Cache, open_cache
from psm_indexer.features.extraction import Outcome, extract_each
from psm_indexer.features.locations import shown
from psm_indexer.ingest.analysing import analyse_pending
from psm_indexer.progress import Progress, published
from psm_indexer.sources.record import SKIPPED, Note
from psm_indexer.state.lease import Lease
from psm_indexer.state.options import request_options
from psm_indexer.training.refit import is_due, is_requested, refit
from psm_indexer.writing.builder import Writer
from psm_indexer.writing.passes import CLOCK_SLACK, abandon_copy, rewrite_until
from psm_indexer.writing.reencoding import encode_missing
from psm_indexer.writing.switch import count_documents, finish_switch
from psm_indexer.writing.targets import target_of, writer_for
from psm_indexer.writing.teaching import follow_new_ids, unmatched_verdicts
from psm_indexer.writing.thumbnails import prune_thumbnails

EARLY_MODEL = 300
LISTED_NOTES = 10_000
T = TypeVar("T")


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


def check_same_language(pointer: Pointer, name: str, language: str | None) -> None:
    if language not in (None, pointer.language):
        raise PsmError(
            f"{name} was made with --language {pointer.language}. For {language}, make a new collection with --name."
        )


def request_model(lease: Lease, space: Space | None, options: dict[str, Any]) -> None:
    """Notes the encoder and the options that were asked for, which the run's refit will use."""
    request_options(lease.collection, options)
    if space and space.fingerprint != lease.pointer.next_encoder:
        load_encoder(space).prepare()
        lease.commit(Pointer.encoding_with, space)
    target_of(lease.pointer).extend_mapping(lease)


class Run:
    def __init__(self, lease: Lease, notes: Notes, progress: Progress) -> None:
        self.lease = lease
        self.notes = notes
        self.progress = published(progress, lease.collection, lease.token)
        self.totals: Counter[str] = Counter(dict.fromkeys(("written", "encoded", "unchanged", "removed"), 0))
        self.started = time.time()
        self._writer: Writer | None = None
        self._held_back = ""

    @property
    def writer(self) -> Writer:
        """Asking for it marks the collection as being written."""
        if self._writer is None:
            abandon_copy(self.lease)
            self._writer = writer_for(self.lease.collection, self.lease.commit(Pointer.writing))
        self.lease.confirm()
        return self._writer

    def extract(
        self, items: Iterable[T], locations_of: Callable[[T], Sequence[str]], cache: Cache
    ) -> Iterator[tuple[list[T], dict[str, Outcome]]]:
        """The items in batches, each with the outcomes of its locations."""
        lease = self.lease
        for batch, seen in extract_each(
            items, locations_of, lease.pointer.space, lambda: lease.pointer, lease.engine, cache
        ):
            self.totals["encoded"] += len(
                {each.images[0].hash for each in seen.values() if each.encoded and each.images}
            )
            for location, outcome in seen.items():
                if outcome.contents.get("left_out"):
                    self.notes.add(Note("over a limit", location, outcome.contents["left_out"]))
            yield batch, seen

    def skip(self, path: str, reason: str) -> None:
        self.notes.add(Note(SKIPPED, path, reason))

    def count_rewritten(self, count: int) -> None:
        """For documents that had been counted as unchanged."""
        self.totals["written"] += count
        self.totals["unchanged"] = max(self.totals["unchanged"] - count, 0)

    def advance(self, done: int, total: int) -> None:
        self.progress("Reading images", done, total)
        if (
            not self.lease.pointer.generation
            and self.totals["encoded"] >= EARLY_MODEL
            and total - done > EARLY_MODEL / 3
        ):
            self._refit(provisional=True)

    def finish(self, index: str, partial: bool = False, is_watching: bool = False) -> Json:
        """`partial` says that more images are to come, and `is_watching` that nobody started the run by hand."""
        lease, refitted = self.lease, False
        self._repair(index)
        # Lost with their vectors, or left over from a change of encoder because they could not be read then.
        for location, reason in encode_missing(lease, lease.pointer.space, self.progress).items():
            self.skip(location, reason)
        follow_new_ids(lease.collection, lease.pointer, index)
        for note in unmatched_verdicts(lease.collection, lease.pointer):
            self.notes.add(note)
        self._save_report()
        # The owner of an attached index may have deleted documents.
        if lease.engine.count(lease.pointer.index, fields.OURS) != lease.pointer.documents:
            lease.commit(Pointer.writing)
        pointer = lease.pointer
        if pointer.indexing or pointer.needs_refit or not pointer.generation or is_requested(lease.collection, pointer):
            self.writer.replay(index, self.started - CLOCK_SLACK)
            counted = count_documents(lease, lease.pointer.index)
            if counted.documents == counted.imageless and not lease.pointer.generation:
                lease.commit(Pointer.counted, Counts(0, 0))
                lease.commit(Pointer.written)
                first = next(
                    (f": {note.path}: {note.reason}" for note in self.notes.listed if note.kind == SKIPPED), ""
                )
                raise PsmError(f"No image could be read{first}.")
            prune_thumbnails(lease.engine, lease.pointer, paths.home())
            lease.commit(Pointer.counted, counted)
            refitted = is_due(lease.collection, lease.pointer) and self._refit(provisional=partial)
            lease.commit(Pointer.written)
        finish_switch(lease)
        self._analyse(index if pointer.attached else lease.pointer.index, is_watching)
        return {
            "name": lease.collection.name,
            "count": lease.pointer.documents,
            **self.totals,
            "skipped": self.notes.of_kind(SKIPPED),
            "unmatched": self.notes.of_kind("unmatched row"),
            "notes": dict(self.notes.counts),
            "with_text": lease.pointer.texts.documents,
            "generation": lease.pointer.generation,
            "refitted": refitted,
            **({"held_back": self._held_back} if self._held_back else {}),
            "seconds": round(time.time() - self.started, 1),
        }

    def _save_report(self) -> None:
        listed = [asdict(note) for note in self.notes.listed]
        self.lease.collection.save("report", {"notes": listed, "counts": self.notes.counts})

    def _analyse(self, index: str, is_watching: bool) -> None:
        """Last, so that the model is live meanwhile. What failed before is no reason for a pass of `--watch`."""
        lease = self.lease
        lease.engine.refresh(index)
        texts, waiting = lease.pointer.texts, lease.engine.count(index, fields.WAITING)
        has_work = waiting != texts.waiting or (waiting and not is_watching)
        if has_work or lease.engine.count(index, fields.WITH_TEXT) != texts.documents:
            self._writer = None
            with open_cache(paths.home()) as cache:
                unread = analyse_pending(lease, self.writer, index, cache, self.progress)
            for note in unread:
                self.notes.add(note)
            self._save_report()
            lease.commit(Pointer.written)

    def _repair(self, index: str) -> None:
        """Rewrites the documents that somebody wrote back without their vectors."""
        engine = self.lease.engine
        engine.refresh(index)
        if damaged := engine.count(index, fields.lost_vectors(engine.dialect)):
            rewrite_until(self.lease, self.writer, index, [], self.progress)
            self.count_rewritten(damaged)

    def _refit(self, provisional: bool) -> bool:
        """Whether the new model went live."""
        result = refit(self.lease, self.progress, provisional)
        self._writer, self._held_back = None, result["held_back"]
        return not self._held_back

"""Refitting: when a new model is due, and "train, then switch" with its guard."""

from collections import Counter
from typing import TypedDict

from psm_es.engine.dialect import Json
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_indexer.progress import Progress
from psm_indexer.state.lease import Lease
from psm_indexer.state.options import drop_request, next_options, options_of
from psm_indexer.training.history import training_record
from psm_indexer.training.sample import word_counts
from psm_indexer.writing.switch import finish_switch, reindex

CHANGED_WORDS = 0.1
GROWTH = 1.5
CLEARLY_WORSE = 0.5
"""The share of the live model's held-out skill below which a new one is held back. Skill also falls as a collection
grows harder, but not by this much."""
LEAST_SHARED_WORDS = 3


class Refit(TypedDict):
    generation: int
    previous: int
    count: int
    new: Json
    live: Json | None
    held_back: str
    """Why the new model did not go live. Empty if it did."""


def is_requested(collection: Collection, pointer: Pointer) -> bool:
    """Whether the owner has asked for other options or another encoder than the live model has."""
    if pointer.next_encoder != pointer.space.fingerprint:
        return True
    return next_options(collection, pointer) != options_of(collection, pointer, pointer.generation)


def is_due(collection: Collection, pointer: Pointer) -> bool:
    last = training_record(collection, pointer, pointer.trained)
    if pointer.needs_refit or not pointer.generation or not last or is_requested(collection, pointer):
        return True
    if pointer.documents > GROWTH * last["documents"]:
        return True
    for name, now in word_counts(collection.engine, pointer.index).items():
        before, after = Counter(last["word_counts"][name]), Counter(now)
        if (before - after).total() + (after - before).total() > CHANGED_WORDS * before.total():
            return True
    return False


def refit(lease: Lease, progress: Progress, provisional: bool = False) -> Refit:
    """Trains a model and makes it live, unless nobody asked for a change and it is clearly worse.

    A `provisional` model is fitted while more images are to come, and leaves another refit due.
    """
    # SciPy is slow to import, and a run that finds nothing new does not need it.
    from psm_indexer.training.fitting import train

    collection = lease.collection
    requested = is_requested(collection, lease.pointer)
    lease.commit(Pointer.refit_due)
    trained = train(lease, next_options(collection, lease.pointer), progress)
    held_back = "" if requested else _why_worse(collection, lease.pointer)
    switched = finish_switch(lease) if held_back else reindex(lease, progress)
    drop_request(collection)
    lease.commit(Pointer.refit_due, provisional)
    return {**switched, "new": trained["new"], "live": trained["live"], "held_back": held_back}


def _why_worse(collection: Collection, pointer: Pointer) -> str:
    live, new = (
        training_record(collection, pointer, n).get("skill", {}) for n in (pointer.generation, pointer.trained)
    )
    if len(shared := live.keys() & new.keys()) < LEAST_SHARED_WORDS:
        return ""
    before, after = (sum(skill[word] for word in shared) / len(shared) for skill in (live, new))
    if before <= 0 or after >= CLEARLY_WORSE * before:
        return ""
    return (
        f"Model {pointer.trained} was not made live: on {len(shared):,} held-out words it scores {after:.2f}, and "
        f"model {pointer.generation} scored {before:.2f}. Check that the words still belong to their images. "
        f"To use it anyway: psm-es reindex --name {collection.name}"
    )

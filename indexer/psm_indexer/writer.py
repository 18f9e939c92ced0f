"""The one document builder, for our own indices and attached ones. Only the bulk action differs."""

from collections.abc import Callable, Iterable, Sequence

from psm_es.descriptions import card
from psm_es.documents import AT_ONCE, GIVEN, GIVEN_SOURCE, NO_PICTURE, SLOTS, predicted_fields, psm_of
from psm_es.engine import bulk
from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.errors import EngineError, PsmError
from psm_es.model.numerics import blocks
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer, check_format
from psm_indexer.corrections import Corrections, concerning
from psm_indexer.describe import with_words

CONFLICT_TRIES = 30
VERSIONED = {"seq_no_primary_term": True}


def other_slot(slot: str) -> str:
    return SLOTS[slot == SLOTS[0]]


def reading_of(pointer: Pointer) -> Json:
    """What to ask for, to rewrite a document."""
    return VERSIONED | {"_source": GIVEN_SOURCE if pointer.attached else True}


class Writer:
    def __init__(
        self, collection: Collection, pointer: Pointer, generation: int | None = None, only: Sequence[Json] = ()
    ) -> None:
        """`generation` is the model whose words are stored by name: by default the live one, or the one on its way.

        With `only`, the corrections of just those documents are read.
        """
        self.collection = collection
        self.engine = collection.engine
        self.pointer = pointer
        self.corrections = Corrections(collection, only)
        coming = (pointer.building or {}).get("generation", 0) if pointer.attached else 0
        self.named = generation or coming or pointer.generation
        slots = {pointer.slot: pointer.generation, other_slot(pointer.slot): coming or pointer.previous}
        self.slots = {slot: number for slot, number in slots.items() if pointer.attached and self._can_hold(number)}

    def build(self, documents: Sequence[Json]) -> list[Json]:
        """Whole `psm` objects, from ones that have at least their given part."""
        built = [self._given(psm) for psm in documents]
        for number in {self.named, *self.slots.values()} - {0}:
            generation = self.collection.generation(self.pointer, number)
            parts = (predicted_fields(built[rows], generation) for rows in blocks(len(built), AT_ONCE))
            for psm, predicted in zip(built, (row for part in parts for row in part), strict=True):
                psm.setdefault("concepts", {}).update(predicted.pop("concepts"))
                psm.update({slot: predicted for slot, held in self.slots.items() if held == number})
                if number == self.named:
                    psm.update(predicted)
                    groups = psm["record"].get("groups", [])
                    if groups and generation.lexicon.placeholder_groups.isdisjoint(groups):
                        psm["fold"] = "+".join(group[:16] for group in groups)
        return built

    def action(self, hit: Json, psm: Json) -> bulk.Action:
        if self.pointer.attached:
            return bulk.Action.on(hit, "update", {"doc": {"psm": [psm]}})
        return bulk.Action.on(hit, "index", hit["_source"] | {"psm": psm})

    def rewrite(self, hits: list[Json]) -> None:
        def actions(current: list[Json]) -> Iterable[bulk.Action]:
            ours = [hit for hit in current if psm_of(hit)]
            return map(self.action, ours, self.build([psm_of(hit) for hit in ours]))

        def read_corrections_again() -> None:
            self.corrections = Corrections(self.collection, self.corrections.only)

        write_safely(self.engine, hits, reading_of(self.pointer), actions, read_corrections_again)

    def replay(self, index: str, since: float) -> None:
        """Rewrites the documents that differ from the corrections made since then."""
        self.corrections = Corrections(self.collection)
        recent = [correction for correction in self.corrections.all if correction.at >= since]
        for part in (recent[rows] for rows in blocks(len(recent), 1000)):
            self.engine.refresh(index)
            for hits in self.engine.scan(index, reading_of(self.pointer) | {"query": concerning(part)}):
                ours = [(hit, psm) for hit in hits if (psm := psm_of(hit))]
                self.rewrite([hit for hit, psm in ours if psm.get("corrections", {}) != self.corrections.of(psm)])
        self.engine.refresh(index)

    def _can_hold(self, number: int) -> bool:
        """A damaged model in the other slot must not stop its own replacement."""
        try:
            generation = self.collection.generation(self.pointer, number)
            return number == self.named or bool(generation.lexicon and generation.model)
        except EngineError:
            raise
        except PsmError:
            return False

    def _given(self, stored: Json) -> Json:
        check_format(stored, f"The document {stored.get('id')!r}")
        psm = {name: stored[name] for name in GIVEN if name in stored}
        corrections = self.corrections.of(psm) if self.corrections.all else {}
        if corrections != psm.get("corrections", {}):
            psm = with_words(psm, corrections, self.pointer.language)
        if corrections:
            psm["corrected"] = True
        if "embedding" in psm:
            psm |= self.engine.dialect.vector_fields(psm["embedding"], self.pointer.space.dimensions)
        psm["card"] = card(psm)
        psm["fold"] = NO_PICTURE + psm["id"]
        return psm


def write_safely(
    engine: Engine,
    hits: list[Json],
    reading: Json,
    actions: Callable[[list[Json]], Iterable[bulk.Action]],
    before_retry: Callable[[], None] = lambda: None,
) -> None:
    """Writes what `actions` makes of the hits. One that somebody else wrote meanwhile is read and made again."""
    for _ in range(CONFLICT_TRIES):
        lost = bulk.write(engine, actions(hits)) if hits else []
        if not lost:
            return
        before_retry()
        wanted = [
            {name: value for name, value in action.target.items() if not name.startswith("if_")} for action in lost
        ]
        found = engine.request("POST", "/_mget", {"docs": [doc | {"_source": reading["_source"]} for doc in wanted]})
        hits = [hit for hit in found["docs"] if hit.get("found")]
    if hits:
        raise PsmError(f"The document {hits[0]['_id']!r} keeps changing, and was left as it is. Run the command again.")

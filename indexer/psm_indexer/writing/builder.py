"""The one document builder, for our own indices and attached ones."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from psm_es.document import fields
from psm_es.document.picture_text import text_fields
from psm_es.document.predicted import AT_ONCE, predicted_fields, real_codes
from psm_es.document.schema import Document, Image, is_url
from psm_es.document.shown import card
from psm_es.document.upgrade import current_edition
from psm_es.engine import bulk
from psm_es.engine.client import Engine, refusal
from psm_es.engine.dialect import Json
from psm_es.engine.nearness import nearness_of
from psm_es.errors import EngineError, PsmError
from psm_es.model.numerics import blocks
from psm_es.store.collection import Collection
from psm_es.store.generation import Generation
from psm_es.store.pointer import Pointer
from psm_indexer.features.duplicates import copies_key
from psm_indexer.features.locations import Locations
from psm_indexer.state import corrections
from psm_indexer.state.corrections import Corrections, concerning
from psm_indexer.writing.given import words_of
from psm_indexer.writing.target import Target

CONFLICT_TRIES = 30
VERSIONED = {"seq_no_primary_term": True}


class Writer:
    def __init__(
        self,
        collection: Collection,
        pointer: Pointer,
        target: Target,
        generation: int = 0,
        only: Sequence[Document] = (),
    ) -> None:
        """`generation` replaces the model of the plain fields. With `only`, just those documents' corrections count."""
        self.collection = collection
        self.engine = collection.engine
        self.pointer = pointer
        self.target = target
        self.request: Json = VERSIONED | {"_source": target.source}
        """What to ask a search for, to rewrite its hits."""
        self.twin: Callable[[Collection], Writer] = partial(
            Writer, pointer=pointer, target=target, generation=generation
        )
        """Makes the same writer in another process."""
        self.corrections = Corrections(collection, pointer.language, only)
        self._edition = current_edition(pointer.language)
        self._nearness = nearness_of(self.engine.dialect, pointer.native_vectors)
        self._places = Locations.of(pointer)
        self._suffixes = {pointer.suffix(space) for space in pointer.spaces}
        models = target.models(pointer) | ({"": generation} if generation else {})
        self._models = {
            slot: collection.generation(pointer, number)
            for slot, number in models.items()
            if number and (number == models[""] or self._is_readable(number))
        }

    def build(self, documents: Sequence[Document]) -> list[Json]:
        """Whole `psm` objects."""
        documents = [self._current(document) for document in documents]
        built: list[Json] = [
            document.stored() | {"card": card(document, self.pointer.language)} for document in documents
        ]
        for generation in {model.number: model for model in self._models.values()}.values():
            slots = [slot for slot, model in self._models.items() if model.number == generation.number]
            parts = (predicted_fields(documents[rows], generation) for rows in blocks(len(built), AT_ONCE))
            for psm, predicted in zip(built, (row for part in parts for row in part), strict=True):
                psm.setdefault("concepts", {}).update(predicted.pop("concepts"))
                for slot in slots:
                    psm.update({slot: predicted} if slot else predicted)
        for psm, document in zip(built, documents, strict=True):
            psm.update(self._picture_fields(document) | text_fields(document, self.pointer.language))
        return [{name: value for name, value in psm.items() if value is not None} for psm in built]

    def rewrite(self, hits: list[Json], change: Callable[[list[Document]], object] = lambda _: None) -> None:
        """Builds the hits' `psm` objects again, in place. `change` may edit the documents first."""

        def actions(current: list[Json]) -> Iterable[bulk.Action]:
            ours = [(hit, document) for hit in current if (document := self.target.document(hit))]
            documents = [document for _, document in ours]
            change(documents)
            return map(self.target.action, (hit for hit, _ in ours), self.build(documents))

        write_safely(self.engine, hits, self.request, actions, self._read_corrections_again)

    def replay(self, index: str, since: float) -> None:
        """Rewrites the documents that differ from the corrections made since then."""
        self._read_corrections_again()
        recent = [correction for correction in self.corrections.all if correction.at >= since]
        for part in (recent[rows] for rows in blocks(len(recent), corrections.AT_ONCE)):
            self.engine.refresh(index)
            for hits in self.engine.scan(index, self.request | {"query": concerning(part)}):
                ours = [(hit, document) for hit in hits if (document := self.target.document(hit))]
                self.rewrite([hit for hit, document in ours if document.corrections != self.corrections.of(document)])
        self.engine.refresh(index)

    def _read_corrections_again(self) -> None:
        self.corrections = Corrections(self.collection, self.pointer.language, self.corrections.only)

    def _is_readable(self, number: int) -> bool:
        """A damaged model in the other slot must not stop its own replacement."""
        try:
            generation = self.collection.generation(self.pointer, number)
            return bool(generation.lexicon and generation.model)
        except EngineError:
            raise
        except PsmError:
            return False

    def _current(self, document: Document) -> Document:
        """With today's corrections and word rules, and its images as they are stored today."""
        verdicts = self.corrections.of(document) if self.corrections.all else {}
        if verdicts != document.corrections or document.words.edition != self._edition:
            document = replace(document, corrections=verdicts)
            document.words = words_of(document, self.pointer.language, self._edition)
        return replace(document, images=[self._current_image(image) for image in document.images])

    def _current_image(self, image: Image) -> Image:
        """With a URL's secrets sealed, and without the embeddings that no kept model needs."""
        location = self._places.reference(image.location) if is_url(image.location) else image.location
        if location == image.location and self._suffixes.issuperset(image.codes):
            return image
        codes = {suffix: image.codes[suffix] for suffix in self._suffixes & image.codes.keys()}
        return replace(image, location=location, codes=codes)

    def _picture_fields(self, document: Document) -> Json:
        """What vector search and the folding of copies use. Placeholders are no part of it."""
        plain = self._models.get("")
        placeholders = plain.lexicon.placeholder_pictures if plain else frozenset()
        pictures = [image.picture for image in document.read_images if image.picture not in placeholders]
        found: Json = {"fold": copies_key(document, placeholders), "pictures": len(pictures)}
        for generation in self._models.values():
            found |= self._vectors(document, generation)
        return found

    def _vectors(self, document: Document, generation: Generation) -> Json:
        codes, names = real_codes(document, generation), fields.vector_fields(generation.suffix)
        return self._nearness.values(names, codes, len(document.images)) if len(codes) else {}


def write_safely(
    engine: Engine,
    hits: list[Json],
    request: Json,
    actions: Callable[[list[Json]], Iterable[bulk.Action]],
    before_retry: Callable[[], None] = lambda: None,
    on_refused: Callable[[str, EngineError], None] | None = None,
) -> None:
    """Writes what `actions` makes of the hits. One that somebody else wrote meanwhile is read and made again."""
    for _ in range(CONFLICT_TRIES):
        lost = bulk.write(engine, actions(hits), on_refused) if hits else []
        if not lost:
            return
        before_retry()
        hits = read_again(engine, lost, request["_source"])
    if hits:
        raise PsmError(f"The document {hits[0]['_id']!r} keeps changing, and was left as it is. Run the command again.")


def read_again(engine: Engine, actions: Iterable[bulk.Action], source: list[str]) -> list[Json]:
    """The documents that the actions are aimed at, as they are now."""
    targets = ({name: value for name, value in each.target.items() if not name.startswith("if_")} for each in actions)
    wanted = {"docs": [target | {"_source": source} for target in targets]}

    def read() -> list[Json]:
        found = engine.request("POST", "/_mget", wanted)["docs"]
        if failed := next((hit for hit in found if "error" in hit), None):
            raise refusal(503, failed)
        return [hit for hit in found if hit.get("found")]

    return engine.patiently(read)

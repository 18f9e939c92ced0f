"""What a query may consult while it is read and planned. Each part is fetched only if the query needs it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from psm_es.document.sampling import draw_landmarks
from psm_es.encoders import Space, load_text_encoder
from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.engine.nearness import Nearness, nearness_of
from psm_es.errors import NotFound
from psm_es.query.clauses import any_of
from psm_es.store.generation import Generation
from psm_es.store.landmarks import Landmarks
from psm_es.store.lexicon import Lexicon
from psm_es.store.pointer import Pointer
from psm_es.store.versions import from_stored
from psm_es.vectors import Floats


@dataclass(frozen=True)
class Context:
    engine: Engine
    pointer: Pointer
    generation: Generation
    before_slow_work: Callable[[], object] = lambda: None
    """Called before the encoder runs, and before vectors are compared."""
    portable: bool = False
    """The DSL goes to a caller, who may send it to an index with exported fields."""

    @property
    def lexicon(self) -> Lexicon:
        return self.generation.lexicon

    @property
    def nearness(self) -> Nearness:
        return nearness_of(self.engine.dialect, self.pointer.native_vectors, self.portable)

    @property
    def landmarks(self) -> Landmarks:
        generation = self.generation
        if generation.landmarks is None:
            try:
                generation.landmarks = from_stored(Landmarks, generation.load("landmarks"))
            except NotFound:  # A model of format 1 has none.
                generation.landmarks = draw_landmarks(self.engine, self.pointer.index, generation)
        return generation.landmarks

    def count(self, filters: list[Json]) -> list[int]:
        return count_each(self.engine, self.pointer.index, filters)

    def encode(self, text: str, is_sentence: bool = False) -> Floats:
        """(D,) the text's direction: its product with an image is their fit, in text levels."""
        self.before_slow_work()
        space, centre, image = self.generation.space, self.lexicon.text_centre, self.lexicon.image_centre
        if is_sentence:
            # What words have in common is part of a sentence's meaning, so only its level is taken off.
            centre = image * float(centre @ image) / max(float(image @ image), 1e-6)
        return (_encode(space, text if is_sentence else space.prompt(text)) - centre) / self.lexicon.word_level


def count_each(engine: Engine, index: str, filters: list[Json]) -> list[int]:
    """How many documents pass each filter, in one request."""
    if not filters:
        return []
    # Without a query, OpenSearch would try every document.
    body = {"size": 0, "query": any_of(filters), "aggs": {"each": {"filters": {"filters": filters}}}}
    reply = engine.search(index, body | {"track_total_hits": False})
    return [bucket["doc_count"] for bucket in reply["aggregations"]["each"]["buckets"]]


@lru_cache(maxsize=1024)
def _encode(space: Space, text: str) -> Floats:
    vector: Floats = load_text_encoder(space).texts([text], alone=True)[0]
    return vector

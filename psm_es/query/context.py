"""What a query may consult while it is read and planned. Each part is fetched only if the query needs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

from psm_es.document.sampling import draw_landmarks
from psm_es.encoders import Space, load_text_encoder
from psm_es.engine.client import Engine, to_json
from psm_es.engine.dialect import Json
from psm_es.engine.nearness import Nearness, nearness_of
from psm_es.errors import NotFound, PsmError
from psm_es.query.weights import FITTED, Weights
from psm_es.store.generation import Generation
from psm_es.store.landmarks import Landmarks
from psm_es.store.lexicon import Lexicon
from psm_es.store.pointer import Pointer
from psm_es.store.versions import from_stored
from psm_es.store.vocabulary import Vocabulary
from psm_es.vectors import Floats

MAX_DESCRIPTIONS = 24
LONGEST_PROMPTED = 4
"""In words. A longer text is a sentence already, and is not put into the encoder's template."""
MAX_COUNT = 2000
"""A document frequency is counted up to this, or to a twentieth of the collection. Past that a word is just common."""


@dataclass(frozen=True)
class Context:
    """It serves one query."""

    engine: Engine
    pointer: Pointer
    generation: Generation
    before_slow_work: Callable[[], object] = lambda: None
    """Called before the encoder runs, and before vectors are compared."""
    portable: bool = False
    """The DSL goes to a caller, who may send it to an index with exported fields."""
    weights: Weights = FITTED
    shown: frozenset[str] | None = None
    """The only fields that may be read, if a viewer asks. The pointer then lists no others."""
    now: datetime = field(default_factory=datetime.now)
    _counts: dict[bytes, int] = field(default_factory=dict)
    _encoded: set[str] = field(default_factory=set)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.generation.vocabulary(self.shown)

    @property
    def lexicon(self) -> Lexicon:
        return self.vocabulary.lexicon

    @property
    def language(self) -> str:
        return self.pointer.language

    @property
    def reads_text(self) -> bool:
        return self.generation.space.reads_text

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

    def count(self, filters: Sequence[Json]) -> list[int]:
        """How many documents pass each. The engine is asked once, for those that this query has not counted yet."""
        keys = list(map(to_json, filters))
        new = {key: each for key, each in zip(keys, filters, strict=True) if key not in self._counts}
        most = max(MAX_COUNT, self.pointer.documents // 20)
        self._counts.update(zip(new, self.engine.count_each(self.pointer.index, list(new.values()), most), strict=True))
        return [self._counts[key] for key in keys]

    @property
    def has_counted(self) -> bool:
        return bool(self._counts)

    def counted(self, filter: Json) -> int | None:
        return self._counts.get(to_json(filter))

    def encode(self, text: str) -> Floats:
        """(D,) the text's unit vector."""
        self._encoded.add(text)
        if len(self._encoded) > MAX_DESCRIPTIONS:
            raise PsmError(f"A query may have {MAX_DESCRIPTIONS} descriptions, as alternatives or negated.")
        self.before_slow_work()
        space = self.generation.space
        return _encode(space, text if len(text.split()) > LONGEST_PROMPTED else space.prompt(text))


@lru_cache(maxsize=1024)
def _encode(space: Space, text: str) -> Floats:
    vector: Floats = load_text_encoder(space).texts([text], alone=True)[0]
    return vector

"""What differs between writing to an index of ours and to one that was attached."""

from typing import Protocol

from psm_es.document.schema import Document
from psm_es.engine.bulk import Action
from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.store.pointer import Pointer, Rewrite
from psm_indexer.progress import Progress
from psm_indexer.state.lease import Lease
from psm_indexer.writing.workers import Workers


class Target(Protocol):
    source: list[str]
    """The part of `_source` that `document` and `action` need."""

    def document(self, hit: Json) -> Document | None: ...

    def action(self, hit: Json, psm: Json) -> Action:
        """Gives the hit this `psm` object, unless somebody has written it since it was read."""

    def models(self, pointer: Pointer) -> dict[str, int]:
        """The models whose predictions a document holds, by the key of their object. The plain fields' key is empty."""

    def indices(self, engine: Engine, pointer: Pointer) -> list[str]:
        """Those that are searched now, or are about to be."""

    def extend_mapping(self, lease: Lease) -> None:
        """Adds the fields that this release and the pointer's encoders need."""

    def rewrite(
        self, lease: Lease, generation: int, progress: Progress, workers: Workers | None
    ) -> tuple[Rewrite, str]:
        """Writes a model to every document, out of sight of searches. Returns what was done, and its slot."""

    def follow_switch(self, lease: Lease) -> None:
        """What is left to do once the pointer has switched. It is safe to repeat."""

"""The one document that says what is live. Replacing it under `if_seq_no` is a collection's only commit."""

from dataclasses import dataclass, field

from psm_es.encoders import Space, space_of
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError

FORMAT = 1
FRESH_SECONDS = 1.0
"""How long a reader may go on using a pointer. Writers leave what it names alone for twice as long."""


def check_format(stored: Json, what: str) -> None:
    if stored.get("format") != FORMAT:
        raise PsmError(f"{what} has format {stored.get('format')}, and this psm-es reads {FORMAT}. Upgrade psm-es.")


@dataclass(frozen=True)
class Pointer:
    uid: str
    """Random. It marks the indices that this collection created, the only ones that it may delete."""
    attached: bool
    encoder: str
    language: str
    source: Json
    """Where the images come from, and how to read them."""
    index: str = ""
    """What is searched: a concrete index of ours, or the index or alias that was attached."""
    generation: int = 0
    """The live model; 0 before the first."""
    previous: int = 0
    """The model that `rollback` returns to."""
    trained: int = 0
    """The newest model, which `reindex` makes live."""
    slot: str = "a"
    """Which of an attached document's two slots holds the live model's words."""
    switched_at: float = 0.0
    building: Json | None = None
    """The `generation` that an unfinished re-index was writing, and its `index` if it is one of ours."""
    settling: Json | None = None
    """Set with a switch, until the steps that follow it are done."""
    retired: list[str] = field(default_factory=list)
    """Indices of ours that wait to be deleted."""
    upcoming: str = ""
    """A rebuilt index that was attached before the owner's alias moved to it."""
    index_settings: Json = field(default_factory=dict)
    fields: dict[str, Json] = field(default_factory=dict)
    """How to filter and sort by each of the owner's fields."""
    documents: int = 0
    imageless: int = 0
    indexing: bool = False
    """Documents are being written, or a run that wrote some did not finish."""
    needs_refit: bool = False
    """The live model was fitted before all images were in, or under other settings."""
    lease: Json | None = None
    format: int = FORMAT

    @property
    def space(self) -> Space:
        return space_of(self.encoder)

    @property
    def live_prefix(self) -> str:
        """The object that holds the live model's `scores`, `likely` and `words`."""
        return f"psm.{self.slot}" if self.attached else "psm"

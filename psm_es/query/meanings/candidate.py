"""What a generator proposes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from psm_es.engine.dialect import Json

ALMOST = 0.9
"""The probability of a meaning that is a hit, but comes after the plain one."""


class Kind(Enum):
    """The first four are terms, which a hit must have. `Weights` says what each is."""

    LABEL = "label"
    NAME = "name"
    WORD = "word"
    WRITTEN = "written"
    FILTER = "filter"
    NOT = "not"
    OR = "or"
    DESCRIBED = "described"
    FUNCTION_WORD = "function word"
    ASIDE = "aside"


TERMS = frozenset((Kind.LABEL, Kind.NAME, Kind.WORD, Kind.WRITTEN))


@dataclass(frozen=True, eq=False)
class Candidate:
    """One thing that the tokens from `start` to `end` may mean."""

    start: int
    end: int
    kind: Kind
    words: Mapping[int, float] = field(default_factory=dict)
    """The model's words, by their columns, each with how sure it is. An image needs one of them."""
    clause: Json | None = None
    """The documents that have it, if it is not a word of the model."""
    fields: tuple[str, ...] = ()
    """The owner's fields that it is a value of."""
    is_text: bool = False
    """It is the owner's text, wherever that stands."""
    sure: float = 1.0
    read: str = ""
    """How `read_as` shows it."""
    needs: Json | None = None
    """It is dropped unless some document passes this."""
    among: Json | None = None
    """Its support is the share of these documents that pass `needs`."""
    support: float = 0.0
    """The logarithm of that share."""
    is_plain_word: bool = False
    """It was not typed as a name, so the share counts for more."""
    is_named: bool = False
    """It is plainly a name, and so is as likely to be required beside a long description as beside a short one."""
    size: int | None = None
    """How many times its kind's prior counts, if not once for each token."""

    @property
    def span(self) -> range:
        return range(self.start, self.end)

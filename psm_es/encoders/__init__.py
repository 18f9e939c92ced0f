"""Encoders turn pictures, and perhaps text, into unit vectors of one space."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from psm_es.errors import PsmError

if TYPE_CHECKING:
    from PIL.Image import Image

    from psm_es.vectors import Floats, Indices


@dataclass(frozen=True)
class Space:
    """What can be known of an encoder without loading it. Vectors compare only under one fingerprint."""

    name: str
    fingerprint: str
    dimensions: int
    reads_text: bool


SPACES = {
    "siglip": Space("siglip", "siglip-base-patch16-224/1", 768, reads_text=True),
    "classic": Space("classic", "classic/1", 160, reads_text=False),
}


class Encoder(Protocol):
    """Thread-safe. With `alone`, a call may use every core; without, one, so that callers run one a core."""

    def prepare(self) -> None:
        """Download and build what is missing."""

    def image(self, picture: Image, alone: bool = False) -> Floats: ...


@runtime_checkable
class TextEncoder(Protocol):
    def texts(self, texts: Sequence[str], alone: bool = False) -> Floats: ...

    def lengths(self, texts: Sequence[str]) -> Indices:
        """In tokens."""

    def skim(self, texts: Sequence[str]) -> Floats:
        """Close to `texts` and several times faster, for many short ones of one length."""


def space_of(fingerprint: str) -> Space:
    for space in SPACES.values():
        if space.fingerprint == fingerprint:
            return space
    raise PsmError(f"This collection was encoded with {fingerprint}, which this version of psm-es lacks. Upgrade it.")


@cache
def load_encoder(space: Space) -> Encoder:
    if space.name == "classic":
        from psm_es.encoders.classic import Classic

        return Classic()
    from psm_es.encoders.siglip import Siglip

    return Siglip()


def load_text_encoder(space: Space) -> TextEncoder:
    encoder = load_encoder(space)
    if not isinstance(encoder, TextEncoder):
        raise PsmError(f"The {space.name} encoder cannot read text.")
    return encoder


def prompt(word: str) -> str:
    return f"a photo of {word}."

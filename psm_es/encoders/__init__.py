"""The registry of encoders. An encoder turns pictures, and perhaps text, into unit vectors of one space."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from psm_es.errors import PsmError

if TYPE_CHECKING:
    from PIL.Image import Image

    from psm_es.vectors import Floats, Indices

DEFAULT_ENCODER = "siglip2"
HUB = "hub:"
PHOTO_OF = "a photo of {}."


@dataclass(frozen=True)
class Space:
    """What an encoder states about itself. None of it needs the encoder to be loaded."""

    name: str
    fingerprint: str
    """Vectors can be compared only if their fingerprints are equal."""
    dimensions: int
    side: int
    """The pixels that it wants on a picture's shorter side."""
    template: str
    """The sentence in which it reads a word best. Empty if it cannot read text."""
    module: str
    """The module whose `load(space)` returns the encoder."""
    match_cosine: float | None = None
    """The cosine of a picture to a word for what it shows, if that is about the same in any collection."""

    @property
    def reads_text(self) -> bool:
        return bool(self.template)

    def prompt(self, word: str) -> str:
        return self.template.format(word)


SPACES = {
    "siglip2": Space("siglip2", "siglip2-base-patch16-224/1", 768, 224, "{}", "psm_es.encoders.siglip.runtime", 0.105),
    "siglip": Space("siglip", "siglip-base-patch16-224/1", 768, 224, PHOTO_OF, "psm_es.encoders.siglip.runtime"),
    "classic": Space("classic", "classic/1", 160, 224, "", "psm_es.encoders.classic"),
}


class Encoder(Protocol):
    """Thread-safe. With `alone`, a call may use every core."""

    calls_per_core: int
    """How many threads for each core keep it busy. More than one if a call waits for a device."""

    def prepare(self) -> None:
        """Downloads and builds what is missing."""

    def image(self, picture: Image, alone: bool = False) -> Floats:
        """(D,) for an RGB picture of any size."""


@runtime_checkable
class TextEncoder(Protocol):
    def texts(self, texts: Sequence[str], alone: bool = False) -> Floats:
        """(len(texts), D)."""

    def group_words(self, prompts: Sequence[str]) -> list[Indices]:
        """Divides a vocabulary into the groups that `words` reads fastest."""

    def words(self, prompts: Sequence[str]) -> Floats:
        """Like `texts` for one such group. It may give up a little accuracy for speed."""


def space_named(name: str) -> Space:
    """The space for a value of `--encoder`. A model from the hub is downloaded to learn its sizes."""
    if name.startswith(HUB):
        from psm_es.encoders.hub import fingerprint_of

        return space_of(fingerprint_of(name.removeprefix(HUB)))
    if name not in SPACES:
        raise PsmError(f"There is no encoder named {name!r}. Choose {', '.join(SPACES)} or {HUB}NAME_OR_FOLDER.")
    return SPACES[name]


def space_of(fingerprint: str) -> Space:
    if fingerprint.startswith(HUB):
        name, _, dimensions, side = fingerprint.rsplit("|", 3)
        return Space(name, fingerprint, int(dimensions), int(side), PHOTO_OF, "psm_es.encoders.hub")
    for space in SPACES.values():
        if space.fingerprint == fingerprint:
            return space
    raise PsmError(f"This collection was encoded with {fingerprint}, which this version of psm-es lacks. Upgrade it.")


@cache
def load_encoder(space: Space) -> Encoder:
    encoder: Encoder = import_module(space.module).load(space)
    return encoder


def load_text_encoder(space: Space) -> TextEncoder:
    encoder = load_encoder(space)
    if not isinstance(encoder, TextEncoder):
        raise PsmError(f"The {space.name} encoder cannot read text.")
    return encoder

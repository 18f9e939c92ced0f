"""What is read from a picture after the model is live. Each module here has one `ANALYSER`."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Protocol

from PIL import Image as Pillow

from psm_es.document.schema import Image
from psm_es.encoders import Space
from psm_es.store.source import SourceSpec


class Analyser(Protocol):
    """It finds lines of text, which are searched, shown and never learned. It is thread-safe."""

    name: str
    version: int
    """Results are cached under the name and this. With a new one, the next run reads the pictures again."""
    side: int
    """The length of the shorter side that it needs."""

    def wants(self, image: Image, codes: bytes, space: Space) -> bool:
        """Whether the picture is worth reading, to judge by its size, its own text and its embedding."""

    def read(self, picture: Pillow.Image) -> list[str]: ...


def analysers_of(source: SourceSpec) -> dict[str, Analyser]:
    """Those that a collection uses, by the name under which their results are kept."""
    skipped = source.get("skipped_analysers", ())
    return {f"{each.name}/{each.version}": each for each in _all() if each.name not in skipped}


def skipping(source: SourceSpec, name: str, is_wanted: bool | None) -> list[str]:
    """For `skipped_analysers`. None keeps the collection's choice."""
    skipped = set(source.get("skipped_analysers", ()))
    return sorted(skipped if is_wanted is None else skipped - {name} if is_wanted else skipped | {name})


@cache
def _all() -> list[Analyser]:
    return [import_module(f"{__name__}.{each.name}").ANALYSER for each in iter_modules(__path__)]

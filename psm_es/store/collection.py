"""A name in an engine, with its pointer and models."""

import re
import threading

from psm_es.engine.client import Engine, path_of
from psm_es.engine.dialect import Json
from psm_es.errors import NotFound, PsmError
from psm_es.store import blobs
from psm_es.store.generation import Generation
from psm_es.store.pointer import FORMAT, Pointer, check_format

_NAME = re.compile(r'[^\s\\/*?"<>|,#:_+.-][^\s\\/*?"<>|,#:+]{0,149}')
_KEPT_GENERATIONS = 3


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name) or name != name.lower():
        raise PsmError(f"{name!r} cannot name an index. Use lower-case letters, digits, dots and hyphens.")
    return name


class Collection:
    def __init__(self, engine: Engine, name: str) -> None:
        self.engine = engine
        self.name = check_name(name)
        # Without the name's dots, or `psm-es.shop.*` would take in the indices of `shop.eu`.
        self.prefix = f"psm-es.{name.replace('.', '+')}"
        self.state_index = f"{self.prefix}.state"
        self.corrections_index = f"{self.prefix}.corrections"
        self._generations: dict[tuple[str, int], Generation] = {}
        self._lock = threading.Lock()

    def stored(self, name: str) -> Json | None:
        """A document of the state index, with its sequence number."""
        found: Json | None = self.engine.find("GET", path_of(self.state_index, "_doc", name))
        if found:
            check_format(found["_source"], f"The {name} of {self.name}")
        return found

    def read(self, name: str) -> Json:
        found = self.stored(name)
        return dict(found["_source"]) if found else {}

    def save(self, name: str, value: Json) -> None:
        self.engine.request("PUT", path_of(self.state_index, "_doc", name), value | {"format": FORMAT})

    def find_pointer(self) -> Pointer | None:
        stored = self.read("pointer")
        return Pointer(**stored) if stored else None

    def pointer(self) -> Pointer:
        if not (pointer := self.find_pointer()):
            raise NotFound(
                f"There is no collection named {self.name}. Make one with `psm-es index FOLDER --name {self.name}`."
            )
        return pointer

    def generation(self, pointer: Pointer, number: int | None = None) -> Generation:
        """The live one by default."""
        wanted = pointer.generation if number is None else number
        if not wanted:
            raise NotFound(f"{self.name} has no model yet. Wait for indexing to reach one, or run it again.")
        with self._lock:
            generation = self._generations.pop((pointer.uid, wanted), None) or Generation(
                wanted, lambda part: blobs.load(self.engine, self.state_index, f"model-{wanted}-{part}")
            )
            self._generations[pointer.uid, wanted] = generation
            if len(self._generations) > _KEPT_GENERATIONS:
                del self._generations[next(iter(self._generations))]
            return generation

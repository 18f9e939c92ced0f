"""A collection: a name in an engine, with its pointer and models."""

import re
import threading

from psm_es.engine.client import Engine, path_of
from psm_es.engine.dialect import Json
from psm_es.errors import NotFound, PsmError
from psm_es.store import blobs
from psm_es.store.generation import Generation
from psm_es.store.pointer import Pointer
from psm_es.store.versions import Format

NOTE_FORMAT = Format(1)
"""Of the small documents beside the pointer, such as the last run's report."""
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

    @staticmethod
    def name_of(index: str) -> str:
        """The collection that an index of ours belongs to."""
        return index.split(".")[1].replace("+", ".")

    def stored(self, name: str) -> Json | None:
        """A document of the state index, with its sequence number."""
        found: Json | None = self.engine.find("GET", path_of(self.state_index, "_doc", name))
        return found

    def read(self, name: str) -> Json:
        found = self.stored(name)
        return NOTE_FORMAT.read(found["_source"], f"The {name} of {self.name}") if found else {}

    def save(self, name: str, value: Json) -> None:
        self.engine.request("PUT", path_of(self.state_index, "_doc", name), {"format": NOTE_FORMAT.version} | value)

    def forget(self, name: str) -> None:
        self.engine.find("DELETE", path_of(self.state_index, "_doc", name))

    def find_pointer(self) -> Pointer | None:
        found = self.stored("pointer")
        return Pointer.read(found["_source"], f"The pointer of {self.name}") if found else None

    def pointer(self) -> Pointer:
        if not (pointer := self.find_pointer()):
            raise NotFound(
                f"There is no collection named {self.name}. Make one with `psm-es index FOLDER --name {self.name}`."
            )
        return pointer

    def generation(self, pointer: Pointer, number: int | None = None) -> Generation:
        """A model, by default the live one."""
        wanted = pointer.generation if number is None else number
        if not wanted:
            raise NotFound(f"{self.name} has no model yet. Wait for indexing to reach one, or run it again.")
        with self._lock:
            space = pointer.space_of(wanted)
            generation = self._generations.pop((pointer.uid, wanted), None) or Generation(
                wanted,
                space,
                pointer.suffix(space),
                pointer.language,
                lambda part: blobs.load(self.engine, self.state_index, f"model-{wanted}-{part}"),
            )
            self._generations[pointer.uid, wanted] = generation
            if len(self._generations) > _KEPT_GENERATIONS:
                del self._generations[next(iter(self._generations))]
            return generation

"""Each kind of stored thing has its own format version, and is upgraded as it is read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from psm_es.errors import PsmError

T = TypeVar("T")
Stored = dict[str, Any]


@dataclass(frozen=True)
class Format:
    version: int
    """The one that this release writes."""
    upgrade: Callable[[Stored, int], Stored] = lambda stored, version: stored
    """Takes something stored and its older version, and returns it as this release would store it."""

    def read(self, stored: Stored, what: str) -> Stored:
        """`what` names it in the message, if a later release wrote it."""
        version = stored.get("format")
        if not isinstance(version, int) or not 1 <= version <= self.version:
            raise PsmError(f"{what} has format {version}, and this psm-es reads up to {self.version}. Upgrade psm-es.")
        return stored if version == self.version else self.upgrade(stored, version) | {"format": self.version}


def from_stored(kind: type[T], stored: Mapping[str, Any]) -> T:
    """A dataclass from the keys that it knows. A later release may add others without raising the version."""
    known = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in stored.items() if name in known})

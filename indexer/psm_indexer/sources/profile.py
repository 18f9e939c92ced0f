"""What a column's name and first values look like."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from psm_es.text.matching import unaccented
from psm_indexer.sources.cleaning import as_text, split_tags

LONGEST_HINT = 200
_REMARK = re.compile(r"\(.*?\)|\[.*?\]")
_SCHEME = re.compile(r"^(?!meta)[^:]+:|^dc(terms)?[._](description\.(?=abstract))?|(?<=subject)\.\w+$")
_OWNER = re.compile(r"^(produ[ck]t|item|object|artikel) ?(?=\w{3})| (du produit|del producto|(del|do) prod[ou]tt?o)$")
_WORD = re.compile(r"[^\W_]+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass(eq=False)
class Profile:
    name: str
    by_row: dict[int, str] = field(default_factory=dict)
    """Its filled cells, by their row's place in the sample. A list's items are parted by line ends."""
    has_lists: bool = False

    @cached_property
    def cells(self) -> list[str]:
        return list(self.by_row.values())

    @cached_property
    def values(self) -> set[str]:
        return {cell.casefold() for cell in self.cells}

    @cached_property
    def terms(self) -> list[str]:
        return [term for cell in self.cells for term in split_tags(cell)]

    @cached_property
    def hint(self) -> str:
        """The words of its name that say what it holds: `Dublin Core:Subject` and `Product subject (x,y)` agree."""
        name = _SCHEME.sub(
            "", unaccented(_CAMEL.sub(" ", _REMARK.sub("", self.name[:LONGEST_HINT])).casefold()).strip()
        )
        return _OWNER.sub("", " ".join(_WORD.findall(name)))

    def is_named(self, pattern: str) -> bool:
        return bool(re.fullmatch(pattern, self.hint))

    @property
    def distinct_share(self) -> float:
        return len(self.values) / max(len(self.cells), 1)


def profiles_of(sample: Sequence[Mapping[str, object]]) -> list[Profile]:
    found: dict[str, Profile] = {}
    for place, row in enumerate(sample):
        for name, value in row.items():
            profile = found.get(name) or found.setdefault(name, Profile(name))
            if text := "\n".join(map(as_text, value if isinstance(value, list) else [value])).strip():
                profile.by_row[place] = text
                profile.has_lists |= isinstance(value, list)
    return list(found.values())

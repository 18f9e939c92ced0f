"""The names under which programs save what they know of an image, beside it."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator

from psm_indexer.sources.ids import printable

EXTENSIONS = ("xmp", "json", "txt")
_TAKEOUT_LENGTH = 46
"""Google Takeout cuts a sidecar's name here, before any counter and `.json`."""
_TAKEOUT_COUNTER = re.compile(r"(.*?)(\(\d+\))?\Z", re.DOTALL)
_TAKEOUT_EDITED = re.compile(r" ?-[^\d_-]+$")
"""`-edited`, in the account's language."""

Find = Callable[[str], str | None]
"""The real name of a file in one folder, given its name in any letter case or normal form."""


def sidecars_of(name: str, find: Find, extensions: Collection[str]) -> list[str]:
    """`a.jpg.xmp` and `a.xmp`, a Takeout JSON file and `a.txt`. `extensions` are those that the folder has."""
    stem = name.rpartition(".")[0] or name
    found = [find(f"{start}.{kind}") for kind in ("xmp", "txt") if kind in extensions for start in (name, stem)]
    if "json" in extensions:
        found.append(next(filter(None, map(find, _takeout_names(name, stem))), None))
    return list(dict.fromkeys(filter(None, found)))


def folded(name: str) -> str:
    """Names are often typed on a system that ignores their case and normal form."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", printable(name)).casefold()


def _takeout_names(name: str, stem: str) -> Iterator[str]:
    """`a(1).jpg` is described by `a.jpg(1).json`, and `a-edited.jpg` by the sidecar of `a.jpg`."""
    copy, counter = _TAKEOUT_COUNTER.findall(stem)[0]
    for original, counted in dict.fromkeys([(stem, ""), (copy, counter), (_TAKEOUT_EDITED.sub("", copy), counter)]):
        whole = original + name[len(stem) :]
        # `beach.json` may be any program's, and says nothing of `beach-hut.jpg`.
        is_meant = original in (stem, copy) or any(map(str.isdigit, original))
        for start in (f"{whole}.supplemental-metadata", whole, *[original] * is_meant):
            yield from (f"{cut}{counted}.json" for cut in dict.fromkeys((start, start[:_TAKEOUT_LENGTH])))

"""Which column of a manifest plays which role."""

import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache

MAX_COLUMNS = 1000

# In order of preference. Names are compared without case, spaces or punctuation.
_NAMES = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "sourcefile", "image", "imageurl", "url", "photo"),
    "id": ("id",),
    "title": ("title",),
    "tags": ("tags", "tag", "keywords", "keyword"),
    "captions": ("captions", "caption", "description"),
    "people": ("people", "person", "persons"),
}
_SINGLE = ("path", "id", "title")

Roles = dict[str, list[str]]


def find_roles(names: Iterable[str], chosen: Mapping[str, str]) -> Roles:
    """The columns of each role that has any. Words may come from several columns."""
    by_key: dict[str, list[str]] = {}
    for name in names:
        if not is_prediction(name):
            by_key.setdefault(_key(name), []).append(name)
    taken = {_key(name) for name in chosen.values()}
    roles = {}
    for role, usual in _NAMES.items():
        keys = [_key(chosen[role])] if role in chosen else [key for key in usual if key not in taken]
        if found := [name for key in keys for name in by_key.get(key, [])]:
            roles[role] = found[:1] if role in _SINGLE else found
    return roles


def is_prediction(name: str) -> bool:
    """`export` writes these columns. Read back, they would teach the model its own guesses."""
    return name.strip().lower().startswith(("predicted_", "predicted "))


def missing_column(found: Iterable[str], names: Iterable[str], chosen: Mapping[str, str]) -> str:
    """What is wrong if a required role is not among those found; otherwise empty."""
    for role in ["path", *chosen]:
        if role not in found:
            listed = ", ".join(repr(name[:40]) for name in list(names)[:20] if name) or "none"
            problem = f"no column named {chosen[role]!r}" if role in chosen else "no path column"
            return f"{problem} (columns: {listed}). Name the right one with --{role}-column."
    return ""


@lru_cache(maxsize=4 * MAX_COLUMNS)
def _key(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", name).casefold())) or name.strip()

"""Which column of a manifest plays which role."""

import os
import re
import unicodedata
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice

from psm_es.document.schema import is_url
from psm_indexer.sources.filetypes import IMAGE_ENDING

MAX_COLUMNS = 1000

# In order of preference. Names are compared without case, spaces or punctuation.
_NAMES = {
    "path": "path filepath imagepath file filename sourcefile image imageurl imagesrc imagelink productimageurl images "
    "url photo",
    "further images": "additionalimagelink additionalimages variantimage variantimageurl",
    "id": "id",
    "title": "title name productname",
    "tags": "tags tag keywords keyword categories category productcategory producttype googleproductcategory subject",
    "captions": "captions caption description text bodyhtml shortdescription imagealttext alttext imagedescription",
    "people": "people person persons personinimage",
    "link": "",
    "attribute": "",
    "match": "",
}
_SINGLE = ("path", "id", "title", "link")
_FIELDS_TOO = {"name", "productname", "category", "categories", "productcategory", "producttype", "subject"}
"""These give words, and can still be filtered by."""
_SHOPIFY_IDS = {"imagesrc": "handle", "productimageurl": "urlhandle"}
"""A handle is the id only beside Shopify's own path column. Elsewhere it may be a person's, or a drawer's."""
_PICTURE_NAME = re.compile("image|img|photo|picture|thumb")

Roles = dict[str, list[str]]


def find_roles(names: Iterable[str], chosen: Mapping[str, str]) -> Roles:
    """The columns of each role that has any, by their names alone. Words may come from several columns."""
    by_key: dict[str, list[str]] = {}
    for name in names:
        if not is_prediction(name):
            by_key.setdefault(column_key(name), []).append(name)
    wanted = {role: list(map(column_key, listed_in(option, by_key))) for role, option in chosen.items()}
    taken = {key for keys in wanted.values() for key in keys}
    handles = [handle for path, handle in _SHOPIFY_IDS.items() if path in by_key]
    roles = {}
    for role, listed in _NAMES.items():
        usual = [*(handles if role == "id" else ()), *listed.split()]
        keys = wanted.get(role) or [key for key in usual if key not in taken]
        if found := [name for key in keys for name in by_key.get(key, [])]:
            roles[role] = found[:1] if role in _SINGLE and len(wanted.get(role, ())) < 2 else found
    return roles


def listed_in(option: str, keys: Container[str]) -> list[str]:
    """An option has a line for each time that it was given. A line is a column's name, or several with commas."""
    lines = ([line] if column_key(line) in keys else line.split(",") for line in option.split("\n"))
    return [name.strip() for names in lines for name in names if name.strip()]


def path_column(sample: Sequence[Mapping[str, object]], chosen: Mapping[str, str], folder: str) -> str:
    """The column whose values in the first rows are images, if their names alone would lead elsewhere.

    Among several, a usual name comes first, and then one whose files exist under `folder`.
    """
    usual, keys = _NAMES["path"].split(), {column_key(name) for row in sample for name in row}
    taken = {column_key(name) for option in chosen.values() for name in listed_in(option, keys)}
    taken.update(_NAMES["further images"].split())
    cells: dict[str, list[str]] = {}
    for name, value in (item for row in sample for item in row.items()):
        text = value[0] if isinstance(value, list) and value else value
        if isinstance(text, str) and text.strip() and column_key(name) not in taken and not is_prediction(name):
            cells.setdefault(name, []).append(text.strip())

    def place(name: str) -> tuple[int, bool]:
        key = column_key(name)
        return usual.index(key) if key in usual else len(usual), "image" not in key

    def has_files(name: str) -> bool:
        return any(os.path.isfile(os.path.join(folder, text)) for text in cells[name])  # noqa: PTH113, PTH118

    names = sorted(cells, key=place)
    named = [name for name in names if column_key(name) in usual]
    pictured = [
        name for name in names if _holds_images(name, cells[name], name in named) or (name in named and has_files(name))
    ]
    if not pictured:
        return ""
    best = pictured[0]
    if column_key(best) != "path" and not is_url(cells[best][0]):
        best = next((name for name in pictured if name in named and has_files(name)), best)
    by_name = find_roles({name for row in sample for name in row}, chosen).get("path", [""])[0]
    # A column that is empty so far may be filled further down.
    return "" if best == by_name or (by_name and by_name not in cells and best not in named) else best


def is_prediction(name: str) -> bool:
    """`export` writes these columns. Read back, they would teach the model its own guesses."""
    return name.strip().lower().startswith(("predicted_", "predicted "))


def is_field_too(name: str) -> bool:
    return column_key(name) in _FIELDS_TOO


def missing_column(names: Collection[str], chosen: Mapping[str, str]) -> str:
    """What is wrong if the path's column, or one that the owner named, is not among these; otherwise empty."""
    keys, listed = set(map(column_key, names)), ", ".join(repr(name[:40]) for name in islice(names, 20)) or "none"
    problems = [
        (role, f"no column named {name!r}")
        for role, option in chosen.items()
        for name in listed_in(option, keys)
        if column_key(name) not in keys
    ]
    for role, problem in problems + [("path", "no path column")] * ("path" not in find_roles(names, chosen)):
        return f"{problem} (columns: {listed}). Name the right one with --{role}-column."
    return ""


@lru_cache(maxsize=4 * MAX_COLUMNS)
def column_key(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", name).casefold())) or name.strip()


def _holds_images(name: str, cells: list[str], is_usual: bool) -> bool:
    """An address without an image's extension counts unless its column's name leaves open that it is a page."""
    key = column_key(name)
    trusts_urls = (is_usual and key != "url") or bool(_PICTURE_NAME.search(key))
    images = sum(bool(IMAGE_ENDING.search(cell)) or (trusts_urls and is_url(cell)) for cell in cells)
    return images > 0 if is_usual else 2 * images > len(cells)

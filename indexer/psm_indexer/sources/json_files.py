"""A manifest that is one JSON value, streamed: a list of objects, or COCO's images with their annotations."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import ijson
import numpy as np

from psm_es.errors import PsmError
from psm_indexer.sources.cleaning import as_text
from psm_indexer.sources.filetypes import IMAGE_ENDING
from psm_indexer.sources.grid import MAX_LINE, open_text
from psm_indexer.sources.ids import scratch_database

_PIECE = 1 << 16
MAX_DEPTH = 100
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
_OBJECT_A_LINE = re.compile(r"\{.*\}[ \t]*[\r\n]\s*\{")
_KEPT = ("file_name", "id", "width", "height", "date_captured")


class TooDeep(PsmError):
    pass


def is_coco(path: str, encoding: str) -> bool:
    try:
        return any(_items(path, encoding, "images.item.file_name"))
    except TooDeep:
        raise
    except PsmError:
        return False


def place_of_rows(path: str, encoding: str) -> str | None:
    """The prefix of a file's rows: its first list of objects, or else its one object. None if it is JSON Lines."""
    with open_text(path, encoding) as file:
        head = file.read(MAX_LINE).strip()
    if not head.startswith(("{", "[")) or _OBJECT_A_LINE.match(head):
        return None
    for prefix, event, value in _parsed(ijson.parse, path, encoding):
        if event == "start_map" and re.fullmatch(r"([^.]+\.)?item", prefix):
            return str(prefix)
        if event == "string" and "." not in prefix and IMAGE_ENDING.search(value):
            break
    return ""


def coco_rows(path: str, encoding: str) -> Iterator[dict[str, object]]:
    categories = {as_text(each.get("id")): each.get("name") for each in objects(path, encoding, "categories.item")}
    words = (
        (
            as_text(each.get("image_id")),
            as_text(each.get("caption")),
            as_text(categories.get(as_text(each.get("category_id")))),
        )
        for each in objects(path, encoding, "annotations.item")
    )
    with closing(scratch_database()) as database:
        database.execute("CREATE TABLE words (image TEXT, caption TEXT, tag TEXT)")
        database.executemany("INSERT INTO words VALUES (?, ?, ?)", words)
        database.execute("CREATE INDEX by_image ON words (image)")
        for image in objects(path, encoding, "images.item"):
            query = "SELECT caption, tag FROM words WHERE image = ? ORDER BY rowid"
            found = database.execute(query, (as_text(image.get("id")),)).fetchall()
            row: dict[str, object] = {name: image.get(name) for name in _KEPT}
            yield row | {"captions": [caption for caption, _ in found], "tags": [tag for _, tag in found]}


def objects(path: str, encoding: str, prefix: str) -> Iterator[dict[str, Any]]:
    return (item for item in _items(path, encoding, prefix) if isinstance(item, dict))


def _items(path: str, encoding: str, prefix: str) -> Iterator[Any]:
    return _parsed(partial(ijson.items, prefix=prefix), path, encoding)


def _parsed(parse: Callable[..., Iterator[Any]], path: str, encoding: str) -> Iterator[Any]:
    try:
        with open_text(path, encoding) as file:
            pieces = _shallow(iter(lambda: file.read(_PIECE).encode(), b""), path)
            yield from parse(ijson.from_iter(pieces), use_float=True)
    except (ijson.JSONError, UnicodeError) as error:
        raise PsmError(f"{path} is not valid JSON: {str(error).splitlines()[0]}") from error


def _shallow(pieces: Iterable[bytes], path: str) -> Iterator[bytes]:
    """The parser keeps the whole path at every level, so its memory grows with the square of the depth."""
    depth, quotes, rest = 0, 0, b""
    for piece in pieces:
        plain = _ESCAPE.sub(b"_", rest + piece)
        codes, rest = np.frombuffer(plain, np.uint8), b"\\" * plain.endswith(b"\\")
        counted = quotes + np.cumsum(codes == ord('"'))
        depths = depth + np.cumsum(_STEPS[codes] * (counted % 2 == 0))
        if depths.max() > MAX_DEPTH:
            raise TooDeep(f"{path} is nested more than {MAX_DEPTH} deep, which no manifest needs.")
        depth, quotes = int(depths[-1]), int(counted[-1])
        yield piece

"""COCO's JSON, streamed as one row for each image with its captions and categories."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import ijson
import numpy as np

from psm_es.errors import PsmError
from psm_indexer.sources.cleaning import as_text
from psm_indexer.sources.grid import open_text
from psm_indexer.sources.ids import scratch_database

_PIECE = 1 << 16
MAX_DEPTH = 100
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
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


def coco_rows(path: str, encoding: str) -> Iterator[dict[str, object]]:
    categories = {as_text(each.get("id")): each.get("name") for each in _objects(path, encoding, "categories")}
    words = (
        (
            as_text(each.get("image_id")),
            as_text(each.get("caption")),
            as_text(categories.get(as_text(each.get("category_id")))),
        )
        for each in _objects(path, encoding, "annotations")
    )
    with closing(scratch_database()) as database:
        database.execute("CREATE TABLE words (image TEXT, caption TEXT, tag TEXT)")
        database.executemany("INSERT INTO words VALUES (?, ?, ?)", words)
        database.execute("CREATE INDEX by_image ON words (image)")
        for image in _objects(path, encoding, "images"):
            query = "SELECT caption, tag FROM words WHERE image = ? ORDER BY rowid"
            found = database.execute(query, (as_text(image.get("id")),)).fetchall()
            row: dict[str, object] = {name: image.get(name) for name in _KEPT}
            yield row | {"captions": [caption for caption, _ in found], "tags": [tag for _, tag in found]}


def _objects(path: str, encoding: str, name: str) -> Iterator[dict[str, Any]]:
    return (item for item in _items(path, encoding, f"{name}.item") if isinstance(item, dict))


def _items(path: str, encoding: str, prefix: str) -> Iterator[Any]:
    try:
        with open_text(path, encoding) as file:
            pieces = _shallow(iter(lambda: file.read(_PIECE).encode(), b""), path)
            yield from ijson.items(ijson.from_iter(pieces), prefix, use_float=True)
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

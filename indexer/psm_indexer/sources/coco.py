"""COCO's JSON, streamed as one row for each image with its captions and categories."""

from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import ijson

from psm_es.errors import PsmError
from psm_indexer.sources.cleaning import as_text
from psm_indexer.sources.grid import open_text
from psm_indexer.sources.ids import scratch_database

_PIECE = 1 << 16
_KEPT = ("file_name", "id", "width", "height", "date_captured")


def is_coco(path: str, encoding: str) -> bool:
    with suppress(PsmError):
        return any(_items(path, encoding, "images.item.file_name"))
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
            pieces = iter(lambda: file.read(_PIECE).encode(), b"")
            yield from ijson.items(ijson.from_iter(pieces), prefix, use_float=True)
    except (ijson.JSONError, UnicodeError) as error:
        raise PsmError(f"{path} is not valid JSON: {str(error).splitlines()[0]}") from error

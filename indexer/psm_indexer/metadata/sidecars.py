"""The files beside an image: XMP, the JSON of Google Takeout or Flickr, and a caption in a text file."""

import json
from datetime import UTC, datetime
from typing import Any

from psm_es.errors import PsmError
from psm_es.images.decoding import read_file
from psm_indexer.metadata.facts import Facts, first_date, legacy_text, point_at
from psm_indexer.metadata.xmp import MAX_XMP_BYTES, read_xmp
from psm_indexer.sources.cleaning import as_text
from psm_indexer.sources.filetypes import extension_of
from psm_indexer.sources.markup import without_formatting, without_markup

_TAKEOUT_KEYS = (b"photoTakenTime", b"creationTime", b"googlePhotosOrigin")
_FLICKR_KEYS = (b'"photopage"', b'"date_taken"')
"""A JSON file without any of these is some other program's."""


def read_sidecar(path: str) -> Facts:
    data = read_file(path, first=MAX_XMP_BYTES + 1)
    return {"xmp": read_xmp, "json": _read_json, "txt": _read_caption}[extension_of(path)](data)


def _read_json(data: bytes) -> Facts:
    if not data:
        raise PsmError("it is empty")
    if any(key in data for key in _TAKEOUT_KEYS):
        return _from_takeout(json.loads(data))
    return _from_flickr(json.loads(data)) if any(key in data for key in _FLICKR_KEYS) else Facts()


def _from_flickr(said: dict[str, Any]) -> Facts:
    return Facts(
        keywords=[as_text(each.get("tag")) for each in said.get("tags", ())],
        titles=[without_formatting(as_text(said.get("name")))],
        captions=[without_markup(as_text(said.get("description")))],
        date=first_date([as_text(said.get("date_taken"))]),
    )


def _from_takeout(said: dict[str, Any]) -> Facts:
    seconds = int(said.get("photoTakenTime", {}).get("timestamp", 0))
    return Facts(
        people=[as_text(person.get("name")) for person in said.get("people", ())],
        captions=[as_text(said.get("description"))],
        point=next(filter(None, (_point(said.get(name) or {}) for name in ("geoData", "geoDataExif"))), None),
        # It is in UTC, so the camera's own clock comes first.
        fallback_date=datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None).isoformat() if seconds else "",
    )


def _point(said: dict[str, Any]) -> tuple[float, float] | None:
    return point_at(float(said.get("latitude") or 0), float(said.get("longitude") or 0))


def _read_caption(data: bytes) -> Facts:
    """A caption a line. Lines of numbers alone are a detector's boxes."""
    lines = legacy_text(data).removeprefix("\ufeff").splitlines() if data else []
    return Facts(captions=[line for line in lines if any(map(str.isalpha, line))])

"""The versions of the `psm` object."""

from psm_es.store.versions import Format, Stored
from psm_es.text.rules import word_rules


def _upgrade(psm: Stored, version: int) -> Stored:
    """Format 1 kept an image in parallel lists, and only the first one's size.

    It also took some different pictures for copies. Each file counts as its own, until a writing run asks the cache.
    """
    record = psm.get("record", {})
    size = {name: record.get(name, 0) for name in ("width", "height")}
    parts = zip(psm.get("hash", ()), record.get("locations", ()), strict=True)
    return psm | {"images": [{"hash": h, "location": at, **size} for h, at in parts]}


DOCUMENT_FORMAT = Format(2, _upgrade)


def current_edition(language: str) -> str:
    """Names the format and the word rules. A writing run rewrites the documents of any other edition."""
    return f"{DOCUMENT_FORMAT.version}.{word_rules(language)}"

"""The fields that a hit comes with."""

import re
from collections.abc import Sequence

from psm_es.results import Hit
from psm_web.service import service

_TELLING = (r"artist|creator|maker|author|photographer|brand", r"date|year", r"(sale |regular |variant )?price")
"""Without `--show-fields`, a tile has the first field of each kind."""
MOST_ON_A_TILE = 3


def with_fields(hits: list[Hit], names: Sequence[str]) -> list[Hit]:
    if not any(names):
        return hits
    found = service().ranker.fields_of([hit["id"] for hit in hits], names)
    for hit in hits:
        hit["fields"] = found.get(hit["id"], {})
    return hits


def with_tile_fields(hits: list[Hit], sort: str = "") -> list[Hit]:
    known = service().ranker.live().pointer.fields
    usual = [name for kind in _TELLING for name in [each for each in known if re.fullmatch(kind, each, re.I)][:1]]
    return with_fields(hits, [*(service().shown_fields or usual)[:MOST_ON_A_TILE], sort.removeprefix("-")])


def as_text(value: object) -> str:
    """A date from inside a file is shown without its time."""
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return re.sub(r"^(\d{4}-\d\d-\d\d)T[\d:.]+Z?$", r"\1", text)

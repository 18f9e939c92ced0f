"""Which documents somebody has looked through. A review is a correction without a word, so it is backed up too."""

from collections.abc import Iterable

from psm_es.engine.dialect import Json
from psm_es.model.numerics import blocks
from psm_es.store.collection import Collection
from psm_indexer.state.corrections import read_corrections

REVIEW = ""
"""Its word."""
IDS_AT_ONCE = 10_000


def reviewed_ids(collection: Collection) -> set[str]:
    return {each.id for each in read_corrections(collection) if each.word == REVIEW}


def among(ids: Iterable[str]) -> Json:
    """A filter for any number of ids."""
    listed = sorted(ids)
    either = [{"ids": {"values": listed[rows]}} for rows in blocks(len(listed), IDS_AT_ONCE)]
    return {"bool": {"should": either}} if either else {"match_none": {}}

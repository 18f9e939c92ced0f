"""Reading every hit of a query with plain searches, which hold nothing open in the engine and can be sent again.

A scroll would take one of a node's 500 contexts for each shard, and skips a page when a request is repeated. On
OpenSearch 3.5, closing one also closes the vectors of an index with derived source, which then answers only 503.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

from psm_es.engine.dialect import Json

DRAW = "psm.draw"
"""A fixed random number that each document of ours has."""
SEQUENCE = "_seq_no"
"""The order of a shard's writes. A document that is written meanwhile moves to the end, and so is never missed."""


def pages(search: Callable[[Json], Json], body: Json, size: int) -> Iterator[list[Json]]:
    """First the documents that have our field, each once, and then the others."""
    query, is_ours = body.get("query", {"match_all": {}}), {"exists": {"field": DRAW}}
    return chain(
        _in_order(search, body, {"filter": [query, is_ours]}, DRAW, size),
        _in_order(search, body, {"filter": [query], "must_not": is_ours}, SEQUENCE, size),
    )


def read_ahead(found: Iterator[list[Json]]) -> Iterator[list[Json]]:
    """The engine fetches each page while the one before is used. Not for a reader whose own writes must show."""
    with ThreadPoolExecutor(1) as fetcher:
        coming = fetcher.submit(lambda: next(found, None))
        while page := coming.result():
            coming = fetcher.submit(lambda: next(found, None))
            yield page


def _in_order(search: Callable[[Json], Json], body: Json, among: Json, key: str, size: int) -> Iterator[list[Json]]:
    """Keys can be equal, so a page starts at the last key of the one before, and passes over what was seen there.

    It ends after twice as many as there were at first, because an owner may write faster than we read.
    """
    body = body | {"sort": [{key: {"order": "asc", "unmapped_type": "float"}}]}
    reply = search(body | {"query": {"bool": among}, "size": size, "track_total_hits": True})
    room, last, seen = 2 * reply["hits"]["total"]["value"], None, list[tuple[object, ...]]()
    while hits := [hit for hit in reply["hits"]["hits"] if _identity(hit) not in seen]:
        is_last = len(reply["hits"]["hits"]) < size + len(seen) or (room := room - len(hits)) <= 0
        seen = seen if hits[-1]["sort"] == last else []
        last = hits[-1]["sort"]
        seen += [_identity(hit) for hit in hits if hit["sort"] == last]
        yield hits
        if is_last:
            return
        rest = among | {"filter": [*among["filter"], {"range": {key: {"gte": last[0]}}}]}
        reply = search(body | {"query": {"bool": rest}, "size": size + len(seen), "track_total_hits": False})


def _identity(hit: Json) -> tuple[object, ...]:
    """A hit without stored fields has no `_id`."""
    return hit["sort"], hit["_index"], hit.get("_id"), hit.get("_routing"), hit.get("fields")

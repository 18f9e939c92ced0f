"""The documents that stand behind a hit because they are copies of it."""

from collections.abc import Sequence

from psm_es.document.fields import COPIES
from psm_es.document.shown import IDS, id_of
from psm_es.ranker import Live, Ranker

LISTED = 48


def copies_of(ranker: Ranker, ids: Sequence[str]) -> dict[str, list[str]]:
    """For each id that has copies, the ids of the first of those."""

    def find(live: Live) -> dict[str, list[str]]:
        hits = ranker.engine.by_ids(live.pointer.index, ids, IDS)
        folds = {id_of(hit): hit["fields"][COPIES][0] for hit in hits}
        members = {"ids": {"top_hits": {"size": LISTED + 1, "_source": False}}}
        groups = {"terms": {"field": COPIES, "size": len(ids), "min_doc_count": 2}, "aggs": members}
        body = {"size": 0, "query": {"terms": {COPIES: list(folds.values())}}, "aggs": {"groups": groups}}
        buckets = ranker.engine.search(live.pointer.index, body)["aggregations"]["groups"]["buckets"]
        found = {each["key"]: sorted(hit["_id"] for hit in each["ids"]["hits"]["hits"]) for each in buckets}
        return {id: [other for other in found[fold] if other != id] for id, fold in folds.items() if fold in found}

    return ranker.consistently(find) if ids else {}

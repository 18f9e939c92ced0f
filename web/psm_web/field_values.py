"""All of one field's values among a search's hits, where its facet has only the commonest."""

from psm_es.document.fields import Predicted
from psm_es.engine.dialect import Json
from psm_es.errors import NotFound
from psm_es.ranker import Live, Ranker
from psm_es.text.matching import unaccented

MOST_READ = 10_000


def list_values(ranker: Ranker, query: str, field: str, containing: str, size: int) -> Json:
    """The commonest first. The field `word` has the tags and confident predictions."""

    def counted(live: Live) -> list[Json]:
        spec = live.pointer.fields.get(field, {})
        path = spec.get("exact") or (Predicted(live.pointer.live_prefix).words if field == "word" else "")
        if not path:
            raise NotFound(f"There is no field {field!r} whose values can be listed.")
        values = {"terms": {"field": path, "size": MOST_READ}}
        body = {"size": 0, "query": ranker.pinned(live).query(query), "aggs": {"values": values}}
        return list(ranker.engine.search(live.pointer.index, body)["aggregations"]["values"]["buckets"])

    found = [
        {"value": str(bucket.get("key_as_string", bucket["key"])), "count": bucket["doc_count"]}
        for bucket in ranker.consistently(counted)
    ]
    wanted = unaccented(containing.strip().casefold())
    found = [each for each in found if wanted in unaccented(each["value"].casefold())]
    return {"values": found[:size], "total": len(found)}

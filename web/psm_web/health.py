"""Whether a search would work now."""

from psm_es.document.fields import OURS
from psm_es.engine.dialect import Json
from psm_es.errors import NotFound, PsmError
from psm_es.ranker import Live, Ranker
from psm_web.failures import describe


def check_health(ranker: Ranker) -> tuple[Json, int]:
    """The reply needs no password, so it names the kind of fault, and no address."""

    def has_documents(live: Live) -> bool:
        _ = live.generation.lexicon, live.generation.scale
        body = {"query": OURS, "size": 1, "_source": False, "track_total_hits": False}
        return bool(ranker.engine.search(live.pointer.index, body)["hits"]["hits"])

    try:
        pointer = ranker.collection.find_pointer()
        if pointer and pointer.generation and ranker.consistently(has_documents):
            return {"status": "ok"}, 200
    except PsmError as error:
        is_gone = isinstance(error, NotFound) or getattr(error, "status", None) == 404
        return {"status": "unavailable", "cause": "The index or model is gone" if is_gone else describe(error)[1]}, 503
    return {"status": "empty"}, 503

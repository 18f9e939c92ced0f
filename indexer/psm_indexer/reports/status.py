"""How a collection stands, and what its cleaning found."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from psm_es.document.fields import OURS, PICTURED, WORDED
from psm_es.document.schema import psm_of
from psm_es.engine.dialect import Json
from psm_es.store.collection import Collection
from psm_indexer.features.locations import decoded, shown
from psm_indexer.sources.record import SKIPPED
from psm_indexer.state.lease import is_active


def status(collection: Collection) -> Json:
    engine = collection.engine
    described = {"engine": engine.address, "engine_kind": engine.dialect.name, "name": collection.name}
    pointer = collection.find_pointer()
    if pointer is None:
        return described | {"exists": False, "count": 0, "generation": 0, "skipped": []}

    filters = {
        "count": OURS,
        "ranked": {"term": {f"{pointer.live_prefix}.generation": pointer.generation}},
        "with_images": PICTURED,
        "with_words": WORDED,
    }
    body = {"size": 0, "track_total_hits": True, "aggs": {"each": {"filters": {"filters": filters}}}}
    reply = engine.search(pointer.index, body, ignore_unavailable="true")
    buckets = reply.get("aggregations", {}).get("each", {}).get("buckets", {})
    counts = {name: buckets.get(name, {}).get("doc_count", 0) for name in filters}
    documents, report = reply["hits"]["total"]["value"], collection.read("report")
    skipped = [note for note in report.get("notes", ()) if note["kind"] == SKIPPED]
    return described | {
        "exists": True,
        "index": pointer.index,
        "attached": pointer.attached,
        "source": shown(decoded(pointer.source.get("path") or pointer.source["root"])),
        "encoder": pointer.space.name,
        "language": pointer.language,
        "documents": documents,
        **counts,
        "coverage": round(counts["ranked"] / documents, 4) if documents else 0.0,
        "generation": pointer.generation,
        "previous": pointer.previous,
        "trained": pointer.trained,
        "model": collection.generation(pointer).summary if pointer.generation else None,
        "running": is_active(pointer.lease),
        "unfinished": pointer.indexing or pointer.building is not None or pointer.space != pointer.space_of(0),
        "skipped_count": report.get("counts", {}).get(SKIPPED, 0),
        "skipped": [{"path": note["path"], "reason": note["reason"]} for note in skipped],
    }


def findings(collection: Collection) -> Iterator[Json]:
    """Each `{"kind", "path", "reason"}`: what was left out, duplicates, images without words, doubtful tags."""
    pointer, report = collection.pointer(), collection.read("report")
    yield from report.get("notes", ())
    for kind, count in report.get("counts", {}).items():
        if unlisted := count - sum(note["kind"] == kind for note in report["notes"]):
            yield {"kind": kind, "path": "", "reason": f"{unlisted:,} more are counted and not listed"}

    body = {"query": OURS, "_source": ["psm.hash", "psm.fold", "psm.text", "psm.record.notes"]}
    with closing(sqlite3.connect("")) as seen:
        seen.execute("create table first (fold text primary key, id text, hash text)")
        for hit in (hit for hits in collection.engine.scan(pointer.index, body) for hit in hits):
            psm, id = psm_of(hit), hit["_id"]
            notes = list(psm.get("record", {}).get("notes", ()))
            if not psm.get("text"):
                notes.append(("no words", "it is found by predicted words only"))
            if original := seen.execute("select id, hash from first where fold = ?", (psm["fold"],)).fetchone():
                exact = original[1] == str(psm.get("hash"))
                notes.append(("duplicate" if exact else "near duplicate", f"the same picture as {shown(original[0])}"))
            else:
                seen.execute("insert into first values (?, ?, ?)", (psm["fold"], id, str(psm.get("hash"))))
            yield from ({"kind": kind, "path": shown(id), "reason": reason} for kind, reason in notes)

    for doubt in collection.generation(pointer).training["doubtful"] if pointer.generation else ():
        reason = f"{doubt['tag']!r} has a probability of {doubt['probability']:g} for this picture"
        yield {"kind": "doubtful tag", "path": shown(doubt["id"]), "reason": reason}

"""How a collection stands, and what its cleaning found."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from psm_es.document.fields import OURS, PICTURED, UNREAD, WORDED, lost_vectors
from psm_es.document.schema import psm_of
from psm_es.engine.dialect import Json
from psm_es.engine.nearness import nearness_of
from psm_es.store.collection import Collection
from psm_es.store.files import decoded
from psm_indexer.features.locations import shown
from psm_indexer.sources.record import SKIPPED
from psm_indexer.sources.roles import field_roles
from psm_indexer.state.lease import is_active
from psm_indexer.state.passes import lag_seconds
from psm_indexer.writing.teaching import UNMATCHED, unmatched_verdicts


def status(collection: Collection) -> Json:
    engine = collection.engine
    described = {"engine": engine.address, "engine_kind": engine.dialect.name, "name": collection.name}
    pointer = collection.find_pointer()
    if pointer is None:
        return described | {"exists": False, "count": 0, "generation": 0, "skipped": []}

    unread, damaged = {"exists": {"field": UNREAD}}, lost_vectors(engine.dialect)
    never_read = {"bool": {"filter": unread, "must_not": PICTURED}}
    is_live = {"term": {f"{pointer.live_prefix}.generation": pointer.generation}}
    filters = {
        "count": OURS,
        "ranked": {"bool": {"filter": is_live, "must_not": [damaged, never_read]}},
        "with_images": PICTURED,
        "with_words": WORDED,
        "lost_vectors": damaged,
        **({"with_unread_images": unread} if pointer.attached else {}),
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
        **({"fields": field_roles(pointer.source, pointer.fields)} if pointer.attached else {}),
        "encoder": pointer.space.name,
        "vector_search": "scan" if nearness_of(engine.dialect, pointer.native_vectors).scans else "graph",
        "language": pointer.language,
        "documents": documents,
        **counts,
        "coverage": round(counts["ranked"] / documents, 4) if documents else 0.0,
        **({} if (lag := lag_seconds(collection)) is None else {"lag_seconds": lag}),
        "generation": pointer.generation,
        "previous": pointer.previous,
        "trained": pointer.trained,
        "model": collection.generation(pointer).summary if pointer.generation else None,
        "running": is_active(pointer.lease),
        "unfinished": pointer.indexing or pointer.building is not None or pointer.space != pointer.space_of(0),
        "unmatched_verdicts": report.get("counts", {}).get(UNMATCHED, 0),
        "skipped_count": report.get("counts", {}).get(SKIPPED, 0),
        "skipped": [{"path": note["path"], "reason": note["reason"]} for note in skipped],
    }


def findings(collection: Collection) -> Iterator[Json]:
    """Each `{"kind", "path", "reason"}`: what was left out, duplicates, images without words, doubtful tags."""
    pointer, report = collection.pointer(), collection.read("report")
    # Verdicts are checked anew, because teaching and `restore` change them between runs.
    yield from (note for note in report.get("notes", ()) if note["kind"] != UNMATCHED)
    for kind, count in report.get("counts", {}).items():
        if kind != UNMATCHED and (unlisted := count - sum(note["kind"] == kind for note in report["notes"])):
            yield {"kind": kind, "path": "", "reason": f"{unlisted:,} more are counted and not listed"}
    yield from (vars(note) | {"path": shown(note.path)} for note in unmatched_verdicts(collection, pointer))

    placeholders = collection.generation(pointer).lexicon.placeholder_pictures if pointer.generation else frozenset()
    body = {"query": OURS, "_source": ["psm.hash", "psm.picture_ids", "psm.fold", "psm.text", "psm.record.notes"]}
    with closing(sqlite3.connect("")) as seen:
        seen.execute("create table first (pictures text, fold text, id text, hash text, primary key (pictures, fold))")
        for hit in (hit for hits in collection.engine.scan(pointer.index, body) for hit in hits):
            psm, id = psm_of(hit), hit["_id"]
            notes = list(psm.get("record", {}).get("notes", ()))
            if not psm.get("text"):
                notes.append(("no words", "it is found by predicted words only"))
            if (pictures := psm.get("picture_ids") or psm.get("hash")) and placeholders.isdisjoint(pictures):
                notes += _duplicate_notes(seen, str(pictures), psm["fold"], id, str(psm["hash"]))
            yield from ({"kind": kind, "path": shown(id), "reason": reason} for kind, reason in notes)

    for doubt in collection.generation(pointer).training["doubtful"] if pointer.generation else ():
        reason = f"{doubt['tag']!r} has a probability of {doubt['probability']:g} for this picture"
        yield {"kind": "doubtful tag", "path": shown(doubt["id"]), "reason": reason}


def _duplicate_notes(seen: sqlite3.Connection, pictures: str, fold: str, id: str, hash: str) -> list[tuple[str, str]]:
    """Names an earlier document with the same pictures, if there is one: by preference, the one it is shown with."""
    query = "select id, hash from first where pictures = ?"
    folded = seen.execute(f"{query} and fold = ?", (pictures, fold)).fetchone()
    original = folded or seen.execute(query, (pictures,)).fetchone()
    seen.execute("insert or ignore into first values (?, ?, ?, ?)", (pictures, fold, id, hash))
    if not original:
        return []
    how = "shown as one hit" if folded else "shown apart, because their ids or words differ"
    return [
        ("duplicate" if original[1] == hash else "near duplicate", f"the same picture as {shown(original[0])}; {how}")
    ]

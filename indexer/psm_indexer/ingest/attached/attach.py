"""`attach`: adds our field to the documents of an owner's index, and changes nothing else."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from pathlib import Path

from psm_es.document import fields
from psm_es.document.schema import Document, psm_of
from psm_es.encoders import load_encoder
from psm_es.engine import bulk
from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.errors import EngineError
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_es.store.source import FieldSpec
from psm_indexer.features.cache import Cache, open_cache
from psm_indexer.features.extraction import Outcome
from psm_indexer.features.locations import Locations, shown
from psm_indexer.ingest.attached import scope
from psm_indexer.ingest.attached.changes import hit_request, holds, scan_documents, stamp_now, worded_fields
from psm_indexer.ingest.attached.documents import document_of, keep_unread_images, place_fields
from psm_indexer.ingest.attached.planning import AttachOptions, prepare, reads_alike
from psm_indexer.ingest.attached.records import image_locations
from psm_indexer.ingest.attached.survey import Survey
from psm_indexer.ingest.attached.watching import has_work, refused_before, schedule_retry
from psm_indexer.ingest.rechecking import Recheck, is_time_to_recheck, recheck_urls
from psm_indexer.ingest.run import EARLY_MODEL, Notes, Run, request_model
from psm_indexer.progress import Progress, silent
from psm_indexer.sources.record import SKIPPED
from psm_indexer.state import housekeeping
from psm_indexer.writing.attached import put_mapping
from psm_indexer.writing.builder import read_again, write_safely
from psm_indexer.writing.switch import writing_run

Stamped = tuple[Json, str]
"""A hit, with its stamp from before its images were read."""


def attach(collection: Collection, index: str, options: AttachOptions, home: Path, progress: Progress = silent) -> Json:
    engine = collection.engine
    survey, planned = prepare(collection, index, options)
    if not planned.generation:
        load_encoder(planned.space).prepare()
        housekeeping.create_collection(collection, planned)
    with writing_run(collection, progress) as lease, open_cache(home) as cache:
        follows_alias = _follows_alias(engine, lease.pointer, survey)
        if follows_alias:
            lease.commit(Pointer.expecting, index)
        elif not lease.pointer.generation:
            lease.commit(Pointer.searching, index)
        # Filters must fit the index that is being searched, which is not yet the rebuilt one.
        searched = Survey.of(engine, lease.pointer.index) if follows_alias else survey
        if not reads_alike(lease.pointer.source, planned.source):
            lease.commit(Pointer.refit_due)
        lease.commit(Pointer.reading_from, planned.source)
        lease.commit(Pointer.with_native_vectors, planned.native_vectors)
        mapped = searched.fields(worded_fields(planned.source))
        lease.commit(Pointer.with_fields, mapped | place_fields(mapped, lease.pointer.fields))
        request_model(lease, planned.space_of(0) if options.encoder else None, options.model_options)
        put_mapping(lease, index)

        run = Run(lease, Notes(), progress)
        _fill(run, index, options, cache)
        _add_place_fields(run, index, mapped)
        recheck_urls(run, index, _which_urls(options, planned), cache)
        if not follows_alias and index != lease.pointer.index:
            engine.refresh(index)
            lease.commit(Pointer.searching, index)
        # The report is about the whole index, so a run over a few documents leaves it as it is.
        report = collection.read("report") if options.ids else {}
        summary = run.finish(index, is_watching=options.is_watching)
        if report:
            collection.save("report", report)
        return summary | {"index": index, "count": engine.count(index, fields.OURS)}


def catch_up(collection: Collection, home: Path, progress: Progress = silent) -> Json | None:
    """A later pass of `--watch`, over whichever index is live. It takes the lease only if there is work."""
    pointer = collection.pointer()
    if has_work(collection, pointer) or is_time_to_recheck(collection, pointer.index):
        return attach(collection, collection.pointer().index, AttachOptions(is_watching=True), home, progress)
    return None


def _add_place_fields(run: Run, index: str, mapped: dict[str, FieldSpec]) -> None:
    lease = run.lease
    if lease.pointer.indexing:
        lease.engine.refresh(index)
        filled = [{"exists": {"field": f"{fields.PLACE}.{name}"}} for name in fields.PLACE_NAMES]
        names = compress(fields.PLACE_NAMES, lease.engine.count_each(index, filled, 1))
        if (found := mapped | place_fields(mapped, names)) != lease.pointer.fields:
            lease.commit(Pointer.with_fields, found)


def _which_urls(options: AttachOptions, pointer: Pointer) -> Recheck:
    """With `--updated-field`, the owner has asked that a run's work follow the changes."""
    if options.full or options.ids:
        return Recheck.ALL if options.full else Recheck.NONE
    return Recheck.DAILY if options.is_watching or pointer.source.get("updated_field") else Recheck.DUE


def _follows_alias(engine: Engine, pointer: Pointer, survey: Survey) -> bool:
    """Whether searches stay on the owner's alias, which will move to this index when the owner says so."""
    if survey.name == pointer.index or survey.is_alias or not pointer.generation:
        return False
    return housekeeping.owner_of(engine, pointer.index) is not None and Survey.of(engine, pointer.index).is_alias


def _fill(run: Run, index: str, options: AttachOptions, cache: Cache) -> None:
    engine, source, places = run.lease.engine, run.lease.pointer.source, Locations.of(run.lease.pointer)
    collection = run.lease.collection
    if options.ids:
        wanted = scope.of_ids(options.ids)
    else:
        wanted = scope.of_changes(collection, run.lease.pointer, index, refused_before(collection), options.full)
    done, total, refused = 0, engine.count(index, wanted.query), dict[str, int]()
    missing = dict.fromkeys(options.ids or ())

    def due() -> Iterator[Stamped]:
        nonlocal done
        for hit in _evenly_first(engine, index, run.lease.pointer, wanted.query):
            missing.pop(hit["_id"], None)
            if holds(hit, run.lease.pointer, stamp := stamp_now(hit, run.lease.pointer)):
                run.totals["unchanged"] += 1
                done += 1
            else:
                yield hit, stamp

    for batch, seen in run.extract(due(), lambda each: image_locations(each[0], source, places), cache):
        refused |= _write(run, batch, seen, cache)
        done += len(batch)
        run.advance(done, total)
    failed = bool(run.notes.counts[SKIPPED])
    if options.ids:
        refused = refused_before(collection) | refused
    else:
        run.totals["unchanged"] += max(engine.count(index) - total, 0)
    if failed or not options.ids:
        schedule_retry(collection, failed, refused, bool(run.totals["written"]))
    for id in missing:
        run.skip(id, f"{index} has no document with this id")
    wanted.complete(collection)


def _evenly_first(engine: Engine, index: str, pointer: Pointer, query: Json) -> Iterator[Json]:
    """Every hit once. Without a model yet, a random sample comes first, so that the early one covers them all."""
    sample = []
    if not pointer.generation:
        at_random = {"function_score": {"query": query, "random_score": {}, "boost_mode": "replace"}}
        body = hit_request(pointer) | {"query": at_random, "size": 2 * EARLY_MODEL}
        sample = engine.search(index, body)["hits"]["hits"]
    yield from sample
    drawn = {(hit["_index"], hit["_id"]) for hit in sample}
    for hits in scan_documents(engine, index, pointer, query):
        yield from (hit for hit in hits if (hit["_index"], hit["_id"]) not in drawn)


def _write(run: Run, batch: list[Stamped], seen: Mapping[str, Outcome], cache: Cache) -> dict[str, int]:
    """Returns the ids that the engine refused, with their sequence numbers."""
    pointer, first = run.lease.pointer, [hit for hit, _ in batch]
    counted: set[str] = set()
    refused: set[str] = set()

    def note(id: str, error: EngineError) -> None:
        refused.add(id)
        run.totals["written"] -= 1
        run.skip(id, f"the document was refused. {error}")

    def updates(hits: list[Json]) -> Iterable[bulk.Action]:
        if hits is first:
            return _updates(run, batch, seen, counted)
        # The owner wrote these meanwhile, perhaps with other images.
        again, places = [(hit, stamp_now(hit, pointer)) for hit in hits], Locations.of(pointer)
        batches = run.extract(again, lambda each: image_locations(each[0], pointer.source, places), cache)
        return [action for part, outcomes in batches for action in _updates(run, part, outcomes, counted)]

    write_safely(run.lease.engine, first, hit_request(pointer), updates, on_refused=note)
    return {hit["_id"]: hit["_seq_no"] for hit in first if hit["_id"] in refused}


def _updates(run: Run, batch: list[Stamped], seen: Mapping[str, Outcome], counted: set[str]) -> Iterable[bulk.Action]:
    """`counted` has the ids whose first try is already in the run's totals."""
    pointer = run.lease.pointer
    places = Locations.of(pointer)
    changed: list[tuple[Json, Document]] = []
    for hit, stamp in batch:
        locations = image_locations(hit, pointer.source, places)
        document = document_of(hit, pointer, stamp, seen)
        is_current = holds(hit, pointer, document.stamp)
        if hit["_id"] not in counted:
            counted.add(hit["_id"])
            run.totals["unchanged" if is_current else "written"] += 1
            for location in (location for location in locations if not seen[location].images):
                run.skip(location, f"{seen[location].reason} (document {shown(hit['_id'])})")
        if not is_current:
            changed.append((hit, document))
    if not changed:
        return []
    if failed := [(hit, document) for hit, document in changed if document.unread and psm_of(hit)]:
        stored = read_again(run.lease.engine, (bulk.Action.on(hit, "get", {}) for hit, _ in failed), fields.GIVEN)
        earlier = {(hit["_index"], hit["_id"]): found.images for hit in stored if (found := Document.of(hit))}
        for hit, document in failed:
            keep_unread_images(document, hit, pointer, earlier.get((hit["_index"], hit["_id"]), ()))
    writer, documents = run.writer, [document for _, document in changed]
    writer.corrections.follow(documents)
    return map(writer.target.action, (hit for hit, _ in changed), writer.build(documents))

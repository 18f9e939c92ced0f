"""`attach`: adds our field to the documents of an owner's index, and changes nothing else."""

from collections.abc import Iterable
from pathlib import Path

from psm_es.encoders import load_encoder
from psm_es.engine import bulk
from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_indexer.features.cache import Cache, open_cache
from psm_indexer.features.extraction import in_batches
from psm_indexer.features.locations import Locations
from psm_indexer.ingest.attached.changes import (
    failure_mark,
    hit_request,
    holds,
    is_due,
    read_fields,
    scan_documents,
    stamp_now,
)
from psm_indexer.ingest.attached.planning import AttachOptions, prepare
from psm_indexer.ingest.attached.records import image_locations, record_of
from psm_indexer.ingest.attached.survey import Survey
from psm_indexer.ingest.run import Notes, Run, request_model
from psm_indexer.progress import Progress, silent
from psm_indexer.state import housekeeping
from psm_indexer.writing.attached import put_mapping
from psm_indexer.writing.builder import write_safely
from psm_indexer.writing.given import describe
from psm_indexer.writing.switch import writing_run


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
        lease.commit(Pointer.reading_from, planned.source)
        lease.commit(Pointer.with_fields, searched.fields(read_fields(planned.source)))
        request_model(lease, planned.space_of(0) if options.encoder else None, options.model_options)
        put_mapping(lease, index)

        run = Run(lease, Notes(), progress)
        _fill(run, index, cache)
        if not follows_alias and index != lease.pointer.index:
            engine.refresh(index)
            lease.commit(Pointer.searching, index)
        return run.finish(index) | {"index": index}


def catch_up(collection: Collection, home: Path, progress: Progress = silent) -> Json | None:
    """A later pass of `--watch`, over whichever index is live. It takes the lease only if there is work."""
    pointer = collection.pointer()
    for hits in scan_documents(collection.engine, pointer.index, pointer):
        # An image that failed is not tried again until its document changes, or there is other work.
        if any(not holds(hit, pointer, stamp_now(hit, pointer) + failure_mark(hit)) for hit in hits):
            return attach(collection, collection.pointer().index, AttachOptions(), home, progress)
    return None


def _follows_alias(engine: Engine, pointer: Pointer, survey: Survey) -> bool:
    """Whether searches stay on the owner's alias, which will move to this index when the owner says so."""
    if survey.name == pointer.index or survey.is_alias or not pointer.generation:
        return False
    return housekeeping.owner_of(engine, pointer.index) is not None and Survey.of(engine, pointer.index).is_alias


def _fill(run: Run, index: str, cache: Cache) -> None:
    engine, source, places = run.lease.engine, run.lease.pointer.source, Locations.of(run.lease.pointer)
    done, total = 0, engine.count(index)
    for hits in scan_documents(engine, index, run.lease.pointer):
        due = [hit for hit in hits if is_due(hit, run.lease.pointer)]
        run.totals["unchanged"] += len(hits) - len(due)
        done += len(hits) - len(due)
        for batch in in_batches(due, lambda hit: image_locations(hit, source, places)):
            counted: set[str] = set()
            write_safely(engine, batch, hit_request(run.lease.pointer), lambda now: _updates(run, now, cache, counted))  # noqa: B023
            done += len(batch)
            run.advance(done, total)


def _updates(run: Run, hits: list[Json], cache: Cache, counted: set[str]) -> Iterable[bulk.Action]:
    """`counted` has the ids whose first try is already in the run's totals."""
    pointer = run.lease.pointer
    places = Locations.of(pointer)
    stamps = [stamp_now(hit, pointer) for hit in hits]
    wanted = [image_locations(hit, pointer.source, places) for hit in hits]
    seen = run.extract((location for locations in wanted for location in locations), cache)

    changed, documents = [], []
    for hit, stamp, locations in zip(hits, stamps, wanted, strict=True):
        pictures = {places.reference(at): features for at in locations if (features := seen[at].features)}
        # A document with a failed image is tried on every run, and written only if the outcome differs.
        stamp += f"!{len(pictures)}" if len(pictures) < len(locations) else ""
        is_current = holds(hit, pointer, stamp)
        if hit["_id"] not in counted:
            counted.add(hit["_id"])
            run.totals["unchanged" if is_current else "written"] += 1
            for location in (location for location in locations if not seen[location].features):
                run.skip(location, f"{seen[location].reason} (document {hit['_id']})")
        if not is_current:
            changed.append(hit)
            documents.append(
                describe(record_of(hit, pointer.source, pointer.fields), pictures, pointer.suffix(pointer.space), stamp)
            )
    if not documents:
        return []
    writer = run.writer
    return map(writer.target.action, changed, writer.build(documents))

"""`index`: brings a collection of ours into line with its folder or manifest."""

import os
import secrets
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from psm_es.document.schema import Document, is_url
from psm_es.document.upgrade import current_edition
from psm_es.encoders import DEFAULT_ENCODER, load_encoder, space_named
from psm_es.engine import bulk
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_es.store.source import FieldSpec, SourceSpec
from psm_indexer.features.cache import Cache, open_cache
from psm_indexer.features.extraction import in_batches
from psm_indexer.features.locations import Locations, decoded, encoded, shown
from psm_indexer.ingest.own.columns import ambiguous_numbers, owner_part
from psm_indexer.ingest.own.listing import Listing
from psm_indexer.ingest.run import Notes, Run, check_same_language, request_model
from psm_indexer.progress import Progress, silent
from psm_indexer.sources import Source, read_source
from psm_indexer.sources.record import SKIPPED, Note, Record
from psm_indexer.state import housekeeping
from psm_indexer.writing.given import describe
from psm_indexer.writing.own import check_alias_is_free, column_values, new_index_name
from psm_indexer.writing.switch import writing_run

MANY = 100
WRITE_SIZE = 1000
WRITE_SECONDS = 1.0


@dataclass(frozen=True)
class IndexOptions:
    """None, or empty, keeps what the collection had."""

    encoder: str | None = None
    language: str | None = None
    sheet: str | None = None
    folder_tags: bool | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    hosts: Sequence[str] = ()
    limit: int | None = None
    moved: bool = False
    shrunk: bool = False
    index_settings: Json = field(default_factory=dict)
    model_options: dict[str, Any] = field(default_factory=dict)


def index_source(
    collection: Collection, path: Path, options: IndexOptions, home: Path, progress: Progress = silent
) -> Json:
    started = time.monotonic()
    existing = collection.find_pointer()
    source = _source(collection.name, existing, path.resolve(), options)
    with closing(Listing()) as listing:
        notes = _list(source, listing, progress)
        space = space_named(options.encoder or DEFAULT_ENCODER) if options.encoder or not existing else None
        if space and not existing:
            language, encoder = options.language or "en", space.fingerprint
            first, edition = new_index_name(collection), current_edition(language)
            pointer = Pointer(secrets.token_hex(8), False, language, source, first, encoder, encoder, edition=edition)
            check_alias_is_free(collection, pointer)
            load_encoder(space).prepare()
            housekeeping.create_collection(collection, pointer)
        with writing_run(collection, progress) as lease:
            # Again, because another run may have made the collection since.
            source = _source(collection.name, lease.pointer, path.resolve(), options)
            lease.commit(Pointer.reading_from, source, options.index_settings)
            request_model(lease, space, options.model_options)
            run = Run(lease, notes, progress)
            _synchronise(run, listing, options, home)
            summary = run.finish(lease.pointer.index, partial=(options.limit or listing.count) < listing.count)
            return summary | {"seconds": round(time.monotonic() - started, 1)}


def _source(name: str, pointer: Pointer | None, path: Path, options: IndexOptions) -> SourceSpec:
    before: SourceSpec = {}
    if pointer:
        if pointer.attached:
            raise PsmError(f"{name} is attached to an index of yours. Use `psm-es attach`, or another --name.")
        check_same_language(pointer, name, options.language)
        if pointer.source["path"] == encoded(str(path)) or options.moved:
            before = pointer.source
        elif pointer.generation or pointer.indexing:
            command = f"psm-es index {shlex.quote(shown(str(path)))}"
            raise PsmError(
                f"{name} holds the images of {shown(decoded(pointer.source['path']))}.\n"
                f"For a second collection:  {command} --name NEW-NAME\n"
                f"If the source has moved:  {command} --name {name} --moved"
            )
    sheet = encoded(str(Path(options.sheet).resolve())) if options.sheet else options.sheet
    return {
        "path": encoded(str(path)),
        "root": encoded(str(path if path.is_dir() else path.parent)),
        "sheet": before.get("sheet", "") if sheet is None else sheet,
        "folder_tags": before.get("folder_tags", False) if options.folder_tags is None else options.folder_tags,
        "columns": dict(options.columns) or ({} if sheet == "" else before.get("columns", {})),
        "hosts": list(options.hosts or before.get("hosts", ())),
    }


def _list(source: SourceSpec, listing: Listing, progress: Progress) -> Notes:
    """Reads the whole source before anything is written, so that a fault in it leaves the index as it was."""
    notes, path = Notes(), decoded(source["path"])
    for item in read_source(Source(path, decoded(source["sheet"]) or None, source["folder_tags"], source["columns"])):
        if isinstance(item, Note):
            notes.add(item)
            if item.kind == "link":
                listing.keep_under(os.path.relpath(item.path, path).replace(os.sep, "/") + "/")
        elif not listing.add(item):
            notes.add(Note(SKIPPED, item.location, "the file does not exist"))
            if _looks_unmounted(Path(item.location).parent):
                listing.keep(item.id)
        else:
            for note in ambiguous_numbers(item):
                notes.add(note)
            if listing.count % 1000 == 0:
                progress("Listing", listing.count, 0)
    if not listing.images:
        missing = next((f", such as {note.path}" for note in notes.listed if note.kind == SKIPPED), "")
        raise PsmError(f"None of the images in {shown(path)} exists{missing}. If they are on a share, is that mounted?")
    return notes


def _looks_unmounted(folder: Path) -> bool:
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is None
    except (OSError, ValueError):
        return True


def _synchronise(run: Run, listing: Listing, options: IndexOptions, home: Path) -> None:
    lease, engine = run.lease, run.lease.engine
    engine.refresh(lease.pointer.index)
    for hits in engine.scan(
        lease.pointer.index, {"stored_fields": "_none_", "docvalue_fields": ["psm.id", "psm.stamp"]}, 5000
    ):
        listing.add_indexed(
            (hit["fields"]["psm.id"][0], hit["fields"]["psm.stamp"][0]) for hit in hits if "fields" in hit
        )

    if listing.indexed - listing.count > max(listing.count, MANY) and not options.shrunk:
        raise PsmError(
            f"The source has {listing.count:,} images, and the collection {listing.indexed:,}. Is a share not mounted? "
            "If the others are really gone, add --shrunk."
        )

    total, changed = listing.changed(options.limit)
    run.totals["unchanged"] = min(options.limit or listing.count, listing.count) - total
    done, written_at, fields = 0, time.monotonic(), dict(lease.pointer.fields)
    waiting: list[tuple[Json, Document]] = []
    with open_cache(home) as cache:
        for batch in in_batches(changed, lambda item: [item[0].location] if item[0].location else []):
            waiting += _documents(run, batch, cache, fields)
            done += len(batch)
            # Files that the cache knows go by far faster than small requests could take them.
            if done == total or len(waiting) >= WRITE_SIZE or time.monotonic() - written_at > WRITE_SECONDS:
                _write(run, waiting, fields)
                run.advance(done, total)
                waiting, written_at = [], time.monotonic()
    for ids in filter(None, listing.gone()):
        index = run.writer.pointer.index
        bulk.write(engine, (bulk.Action("delete", {"_index": index, "_id": id}) for id in ids))
        run.totals["removed"] += len(ids)


def _documents(
    run: Run, batch: list[tuple[Record, str]], cache: Cache, fields: dict[str, FieldSpec]
) -> Iterator[tuple[Json, Document]]:
    """The owner's part of each, and ours. What is learned of each column goes into `fields`."""
    from psm_indexer.metadata import with_metadata

    pointer = run.lease.pointer
    seen = run.extract((record.location for record, _ in batch if record.location), cache)
    places = Locations.of(pointer)
    for listed, stamp in batch:
        outcome = seen.get(listed.location)
        if outcome and not outcome.features:
            # A document that it had stays: the file may only be half copied, or locked.
            run.skip(listed.location, outcome.reason)
            continue
        # A known URL is not fetched again, so the words inside its file would come and go.
        record, notes = with_metadata(listed, outcome.data if outcome and not is_url(listed.location) else b"")
        pictures = {places.reference(record.location): outcome.features} if outcome and outcome.features else {}
        owners, document = (
            owner_part(record, fields),
            describe(record, pictures, pointer.suffix(pointer.space), stamp, notes),
        )
        document.columns = column_values(owners)
        yield owners, document


def _write(run: Run, documents: list[tuple[Json, Document]], fields: dict[str, FieldSpec]) -> None:
    if not documents:
        return
    writer, given = run.writer, [document for _, document in documents]
    if fields != run.lease.pointer.fields:
        run.lease.commit(Pointer.with_fields, fields)
    writer.corrections.follow(given)
    actions = (
        bulk.Action("index", {"_index": writer.pointer.index, "_id": psm["id"]}, owners | {"psm": psm})
        for (owners, _), psm in zip(documents, writer.build(given), strict=True)
    )
    bulk.write(writer.engine, actions)
    run.totals["written"] += len(documents)

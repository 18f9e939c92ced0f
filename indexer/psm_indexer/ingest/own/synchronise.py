"""`index`: brings a collection of ours into line with its folder or manifest."""

import secrets
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from psm_es.document.fields import ID, STAMP, WORDED
from psm_es.document.schema import Document, is_url
from psm_es.document.upgrade import current_edition
from psm_es.encoders import DEFAULT_ENCODER, load_encoder, space_named
from psm_es.engine import bulk
from psm_es.engine.dialect import Json
from psm_es.errors import EngineError, PsmError
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_es.store.source import SourceSpec
from psm_indexer.features.cache import Cache, open_cache
from psm_indexer.features.extraction import in_batches
from psm_indexer.features.locations import Locations, decoded, encoded, shown
from psm_indexer.ingest.own.columns import Columns
from psm_indexer.ingest.own.listing import INCOMPLETE, Change, Listing, stamp_of
from psm_indexer.ingest.own.removal import remove_gone
from psm_indexer.ingest.own.survey import preview, stock_texts, survey
from psm_indexer.ingest.run import Run, check_same_language, request_model
from psm_indexer.progress import Progress, silent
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
    column_types: Mapping[str, str] = field(default_factory=dict)
    """They add to those that the collection had. An empty type leaves a column to its cells again."""
    encoding: str | None = None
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
        found = survey(source, listing, progress)
        found.columns.check_has(options.column_types)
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
            run = Run(lease, found.notes, progress)
            _synchronise(run, listing, found.columns, options, home)
            summary = run.finish(lease.pointer.index, partial=(options.limit or listing.count) < listing.count)
            if not collection.engine.count(lease.pointer.index, WORDED):
                summary["no_words"] = found.advice_on_words()
            return summary | found.summary() | {"seconds": round(time.monotonic() - started, 1)}


def preview_source(collection: Collection, path: Path, options: IndexOptions, progress: Progress = silent) -> Json:
    """How `index_source` would read the source. Nothing is written or fetched."""
    source = _source(collection.name, collection.find_pointer(), path.resolve(), options)
    with closing(Listing()) as listing:
        found = survey(source, listing, progress)
        found.columns.check_has(options.column_types)
        return preview(found, listing)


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
    types = before.get("column_types", {}) | {name.casefold(): type for name, type in options.column_types.items()}
    return {
        "path": encoded(str(path)),
        "root": encoded(str(path if path.is_dir() else path.parent)),
        "sheet": before.get("sheet", "") if sheet is None else sheet,
        "folder_tags": before.get("folder_tags", False) if options.folder_tags is None else options.folder_tags,
        "columns": dict(options.columns) or ({} if sheet == "" else before.get("columns", {})),
        "column_types": {name: type for name, type in types.items() if type},
        "encoding": options.encoding or before.get("encoding", ""),
        "stock_texts": before.get("stock_texts", []),
        "hosts": list(options.hosts or before.get("hosts", ())),
    }


def _synchronise(run: Run, listing: Listing, columns: Columns, options: IndexOptions, home: Path) -> None:
    lease, engine = run.lease, run.lease.engine
    engine.refresh(lease.pointer.index)
    for hits in engine.scan(lease.pointer.index, {"stored_fields": "_none_", "docvalue_fields": [ID, STAMP]}, 5000):
        listing.add_indexed((hit["fields"][ID][0], hit["fields"][STAMP][0]) for hit in hits if "fields" in hit)

    if listing.indexed - listing.count > max(listing.count, MANY) and not options.shrunk:
        raise PsmError(
            f"The source has {listing.count:,} images, and the collection {listing.indexed:,}. Is a share not mounted? "
            "If the others are really gone, add --shrunk."
        )

    total, changes = _changes(run, listing, columns, options.limit)
    run.totals["unchanged"] = min(options.limit or listing.count, listing.count) - total
    done, written_at = 0, time.monotonic()
    waiting: list[tuple[Json, Document]] = []
    with open_cache(home) as cache:
        for batch in in_batches(changes, lambda change: change.record.locations):
            waiting += _documents(run, batch, cache, columns)
            done += len(batch)
            # Files that the cache knows go by far faster than small requests could take them.
            if done == total or len(waiting) >= WRITE_SIZE or time.monotonic() - written_at > WRITE_SECONDS:
                _write(run, waiting, columns)
                listing.add_written(image.hash for _, document in waiting for image in document.images)
                run.advance(done, total)
                waiting, written_at = [], time.monotonic()
    is_folder = lease.pointer.source["path"] == lease.pointer.source["root"]
    remove_gone(run, listing, spares_unmounted=is_folder and not options.shrunk)
    if (fields := columns.specs(lease.pointer.fields)) != lease.pointer.fields:
        lease.commit(Pointer.with_fields, fields)


def _changes(run: Run, listing: Listing, columns: Columns, limit: int | None) -> tuple[int, Iterator[Change]]:
    """When most files are to be read anyway, it first finds anew which texts they share."""

    def under(source: SourceSpec) -> tuple[int, Iterator[Change]]:
        return listing.changed(limit, stamp_of(columns.edition, source["stock_texts"])[:8])

    source = run.lease.pointer.source
    total, changes = under(source)
    if (
        2 * total > min(limit or listing.count, listing.count)
        and (stock := stock_texts(listing)) != source["stock_texts"]
    ):
        return under(run.lease.commit(Pointer.reading_from, source | {"stock_texts": stock}).source)
    return total, changes


def _documents(run: Run, batch: list[Change], cache: Cache, columns: Columns) -> Iterator[tuple[Json, Document]]:
    """The owner's part of each, and ours."""
    from psm_indexer.metadata import UNREAD_SIDECAR, with_metadata

    pointer = run.lease.pointer
    seen = run.extract((location for change in batch for location in change.record.locations), cache)
    places = Locations.of(pointer)
    for listed, stamp, was_complete in batch:
        pictures = {}
        for location in listed.locations:
            if features := seen[location].features:
                pictures[places.reference(location)] = features
            else:
                run.skip(location, seen[location].reason)
        if listed.location and not pictures:
            # A document that it had stays: the file may only be half copied, or locked.
            continue
        # A known URL is not fetched again, so the words inside its file would come and go.
        data = seen[listed.location].data if listed.location and not is_url(listed.location) else b""
        record, notes = with_metadata(listed, data, pointer.source["stock_texts"])
        unread = [note for note in notes if note.kind == UNREAD_SIDECAR]
        for note in unread:
            run.skip(note.path, note.reason + ("; its document keeps the words that it had" if was_complete else ""))
        if unread and was_complete:
            continue
        if unread or not all(seen[location].features for location in listed.locations):
            stamp += INCOMPLETE
        owners, misfits = columns.owner_part(record)
        notes = [note for note in notes if note not in unread] + misfits
        document = describe(record, pictures, pointer.suffix(pointer.space), stamp, notes)
        document.columns = column_values(owners)
        yield owners, document


def _write(run: Run, documents: list[tuple[Json, Document]], columns: Columns) -> None:
    if not documents:
        return
    writer, given = run.writer, [document for _, document in documents]
    # A column whose type changes keeps its old one until every document has been written.
    if (fields := columns.specs() | run.lease.pointer.fields) != run.lease.pointer.fields:
        run.lease.commit(Pointer.with_fields, fields)
    writer.corrections.follow(given)
    actions = (
        bulk.Action("index", {"_index": writer.pointer.index, "_id": psm["id"]}, owners | {"psm": psm})
        for (owners, _), psm in zip(documents, writer.build(given), strict=True)
    )

    def refused(id: str, error: EngineError) -> None:
        run.skip(id, str(error))
        run.totals["written"] -= 1

    bulk.write(writer.engine, actions, on_refused=refused)
    run.totals["written"] += len(documents)

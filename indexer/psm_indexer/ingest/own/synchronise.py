"""`index`: brings a collection of ours into line with its folder or manifest."""

import secrets
import shlex
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from psm_es.document.fields import ID, STAMP, WORDED
from psm_es.document.upgrade import current_edition
from psm_es.encoders import DEFAULT_ENCODER, load_encoder, space_named
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.store.collection import Collection
from psm_es.store.files import decoded
from psm_es.store.pointer import Pointer
from psm_es.store.source import SourceSpec
from psm_indexer.analysers import skipping
from psm_indexer.features.cache import Cache, open_cache
from psm_indexer.features.extraction import is_cached
from psm_indexer.features.files import reading_edition
from psm_indexer.features.locations import encoded, shown
from psm_indexer.ingest.own.columns import Columns
from psm_indexer.ingest.own.documents import Made, with_pictures, without_pictures, write_documents
from psm_indexer.ingest.own.listing import Listing, stamp_of
from psm_indexer.ingest.own.removal import remove_gone
from psm_indexer.ingest.own.survey import Survey, preview, stock_texts, survey
from psm_indexer.ingest.rechecking import Recheck, recheck_urls
from psm_indexer.ingest.run import Run, check_same_language, request_model
from psm_indexer.progress import Progress, silent
from psm_indexer.sources import settling, tables_of
from psm_indexer.state import housekeeping
from psm_indexer.writing.own import OwnIndex, check_alias_is_free, new_index_name
from psm_indexer.writing.switch import count_documents, writing_run

MANY = 100
FEW_NEW = 32
"""So many images are encoded in seconds. The words of more are written first."""
TRIED = 16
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
    image_root: str | None = None
    keeps_drafts: bool | None = None
    ocr: bool | None = None
    hosts: Sequence[str] = ()
    limit: int | None = None
    moved: bool = False
    shrunk: bool = False
    full: bool = False
    is_watching: bool = False
    """Nobody started this run by hand."""
    index_settings: Json = field(default_factory=dict)
    model_options: dict[str, Any] = field(default_factory=dict)


def index_source(
    collection: Collection, path: Path, options: IndexOptions, home: Path, progress: Progress = silent
) -> Json:
    started = time.monotonic()
    existing = collection.find_pointer()
    source = _source(collection.name, existing, path.resolve(), options)
    with closing(Listing()) as listing:
        found, is_cut = _survey_whole(source, listing, existing, options, progress)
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
            attributes = [name for name, role in found.roles.items() if role == "attribute"]
            source |= {"lacks_line_end": is_cut, "attribute_fields": attributes}
            lease.commit(Pointer.reading_from, source, options.index_settings)
            request_model(lease, space, options.model_options)
            run = Run(lease, found.notes, progress)
            _synchronise(run, listing, found.columns, options, home)
            is_partial = (options.limit or listing.count) < listing.count
            summary = run.finish(lease.pointer.index, is_partial, options.is_watching)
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


def _survey_whole(
    source: SourceSpec, listing: Listing, pointer: Pointer | None, options: IndexOptions, progress: Progress
) -> tuple[Survey, bool]:
    """With whether its manifest stops within a line, which `--watch` doubts if that is new or rows have gone."""
    tables = tables_of(decoded(source["path"]), decoded(source["sheet"]))
    if options.is_watching:
        settling.wait_until_quiet(tables)
    with settling.unchanged(tables):
        found, cut = survey(source, listing, progress), settling.cut_short(tables)
    if options.is_watching and pointer and (listing.count < pointer.documents or not source["lacks_line_end"]):
        settling.check_not_recent(cut)
    return found, bool(cut)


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
    sheet, root = (encoded(str(Path(each).resolve())) if each else each for each in (options.sheet, options.image_root))
    types = before.get("column_types", {}) | {name.casefold(): type for name, type in options.column_types.items()}
    return {
        "path": encoded(str(path)),
        "root": encoded(str(path if path.is_dir() else path.parent)),
        "sheet": before.get("sheet", "") if sheet is None else sheet,
        "folder_tags": before.get("folder_tags", False) if options.folder_tags is None else options.folder_tags,
        "columns": dict(options.columns) or ({} if sheet == "" else before.get("columns", {})),
        "paths_from": before.get("paths_from", "") if root is None else root,
        "keeps_drafts": before.get("keeps_drafts", False) if options.keeps_drafts is None else options.keeps_drafts,
        "skipped_analysers": skipping(before, "ocr", options.ocr),
        "column_types": {name: type for name, type in types.items() if type},
        "encoding": options.encoding or before.get("encoding", ""),
        "stock_texts": before.get("stock_texts", []),
        "lacks_line_end": before.get("lacks_line_end", True),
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

    total = _find_changes(run, listing, columns, options.limit, options.full)
    run.totals["unchanged"] = min(options.limit or listing.count, listing.count) - total
    with open_cache(home) as cache:
        if _is_long(run, listing, cache):
            _write_words(run, listing, columns)
        batches = run.extract(listing.changes(), lambda change: change.record.locations, cache)
        made = ((len(batch), with_pictures(run, batch, seen, columns)) for batch, seen in batches)
        for done, documents in _gathered(made, total):
            refused = write_documents(run, documents, columns)
            for id, error in refused.items():
                run.skip(id, str(error))
            run.totals["written"] += len(documents) - len(refused)
            listing.add_written(image.hash for _, document in documents for image in document.images)
            run.advance(done, total)
        which = Recheck.ALL if options.full else Recheck.DAILY if options.is_watching else Recheck.DUE
        recheck_urls(run, lease.pointer.index, which, cache)
    is_folder = lease.pointer.source["path"] == lease.pointer.source["root"]
    remove_gone(run, listing, spares_unmounted=is_folder and not options.shrunk)
    if (fields := columns.specs(lease.pointer.fields)) != lease.pointer.fields:
        lease.commit(Pointer.with_fields, fields)


def _find_changes(run: Run, listing: Listing, columns: Columns, limit: int | None, full: bool) -> int:
    """When most files are to be read anyway, it first finds anew which texts they share."""

    def under(source: SourceSpec) -> int:
        return listing.find_changes(
            limit, stamp_of(columns.edition, source["stock_texts"], reading_edition(source))[:8], full
        )

    source = run.lease.pointer.source
    total = under(source)
    if (
        2 * total > min(limit or listing.count, listing.count)
        and (stock := stock_texts(listing)) != source["stock_texts"]
    ):
        return under(run.lease.commit(Pointer.reading_from, source | {"stock_texts": stock}).source)
    return total


def _is_long(run: Run, listing: Listing, cache: Cache) -> bool:
    """Whether many new images are to be encoded, to judge by a few."""
    some = [change.record.location for change in islice(listing.changes(only_new=True), TRIED)]
    missing = sum(not is_cached(location, run.lease.pointer.space, cache) for location in filter(None, some))
    return listing.count_new() * missing > FEW_NEW * len(some)


def _write_words(run: Run, listing: Listing, columns: Columns) -> None:
    """Makes the new records searchable by their own words, fields and names, which takes no encoder."""
    lease, total = run.lease, listing.count_new()
    made = ((1, [without_pictures(change.record, lease.pointer, columns)]) for change in listing.changes(only_new=True))
    for done, documents in _gathered(made, total):
        write_documents(run, documents, columns)
        if done == total or not lease.pointer.is_searchable:
            lease.engine.refresh(lease.pointer.index)
            lease.commit(Pointer.counted, count_documents(lease, lease.pointer.index))
            OwnIndex().follow_switch(lease)
        run.progress("Reading words and names", done, total)
    listing.mark_pending()


def _gathered(made: Iterable[tuple[int, Iterable[Made]]], total: int) -> Iterator[tuple[int, list[Made]]]:
    """From numbers of records with their documents: how many are done, with as many as are worth a request."""
    done, waiting, since = 0, list[Made](), time.monotonic()
    for count, documents in made:
        done += count
        waiting += documents
        if done == total or len(waiting) >= WRITE_SIZE or time.monotonic() - since > WRITE_SECONDS:
            yield done, waiting
            waiting, since = [], time.monotonic()

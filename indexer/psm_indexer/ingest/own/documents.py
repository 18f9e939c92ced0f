"""Records as documents of ours: with their pictures or, before those are encoded, with their words alone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from psm_es.document.schema import Document, Image
from psm_es.engine import bulk
from psm_es.engine.dialect import Json
from psm_es.errors import EngineError
from psm_es.store.pointer import Pointer
from psm_indexer.features.extraction import Outcome
from psm_indexer.features.locations import Locations
from psm_indexer.ingest.own.columns import Columns
from psm_indexer.ingest.own.listing import INCOMPLETE, PENDING, Change
from psm_indexer.ingest.run import Run
from psm_indexer.metadata import UNREAD_SIDECAR, with_metadata
from psm_indexer.metadata.head import is_file, words_of_file
from psm_indexer.sources.record import Note, Record
from psm_indexer.writing.given import describe, unread_image
from psm_indexer.writing.own import column_values

Made = tuple[Json, Document]
"""The owner's part of a document, and ours."""


def with_pictures(run: Run, batch: list[Change], seen: Mapping[str, Outcome], columns: Columns) -> Iterator[Made]:
    pointer = run.lease.pointer
    places = Locations.of(pointer)
    for change in batch:
        listed, stamp = change.record, change.stamp
        pictures = [image for location in listed.locations for image in seen[location].images]
        for location in (location for location in listed.locations if not seen[location].images):
            run.skip(location, seen[location].reason)
        if listed.location and not pictures:
            # A document that it had stays, unless that never had a picture: the file may only be half copied.
            if seen[listed.location].lacks_extra and not change.was_complete and change.before != stamp + INCOMPLETE:
                pictures = [unread_image(places.reference(listed.location))]
            elif change.before == PENDING:
                target = {"_index": run.writer.pointer.index, "_id": listed.id}
                bulk.write(run.lease.engine, [bulk.Action("delete", target)])
            if not pictures:
                continue
        # A known URL is not fetched again, so the words inside its file would come and go.
        first = seen[listed.location] if is_file(listed.location) else Outcome()
        record, notes = with_metadata(listed, first.data, pointer.source["stock_texts"], first.contents.get("said"))
        unread = [note for note in notes if note.kind == UNREAD_SIDECAR]
        for note in unread:
            kept = "; its document keeps the words that it had" if change.was_complete else ""
            run.skip(note.path, note.reason + kept)
        if unread and change.was_complete:
            continue
        if unread or not all(seen[location].images for location in listed.locations):
            stamp += INCOMPLETE
        yield _made(record, pictures, stamp, [note for note in notes if note not in unread], columns)


def without_pictures(record: Record, pointer: Pointer, columns: Columns) -> Made:
    """What is wrong with its files is reported when they are encoded."""
    record, _ = with_metadata(record, words_of_file(record), pointer.source["stock_texts"])
    pictures = [unread_image(Locations.of(pointer).reference(location)) for location in record.locations]
    return _made(record, pictures, PENDING, [], columns)


def write_documents(run: Run, made: Sequence[Made], columns: Columns) -> dict[str, EngineError]:
    """Returns those that the engine refused, by their id."""
    refused: dict[str, EngineError] = {}
    if not made:
        return refused
    writer, given = run.writer, [document for _, document in made]
    # A column whose type changes keeps its old one until every document has been written.
    if (fields := columns.specs() | run.lease.pointer.fields) != run.lease.pointer.fields:
        run.lease.commit(Pointer.with_fields, fields)
    writer.corrections.follow(given)
    actions = (
        bulk.Action("index", {"_index": writer.pointer.index, "_id": psm["id"]}, owners | {"psm": psm})
        for (owners, _), psm in zip(made, writer.build(given), strict=True)
    )
    bulk.write(writer.engine, actions, on_refused=refused.__setitem__)
    return refused


def _made(record: Record, pictures: list[Image], stamp: str, notes: Iterable[Note], columns: Columns) -> Made:
    owners, misfits = columns.owner_part(record)
    document = describe(record, pictures, stamp, [*notes, *misfits])
    document.columns = column_values(owners)
    return owners, document

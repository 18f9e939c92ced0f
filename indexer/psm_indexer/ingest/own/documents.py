"""Records as documents of ours: with their pictures or, before those are encoded, with their words alone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from psm_es.document.schema import Document, is_url
from psm_es.engine import bulk
from psm_es.engine.dialect import Json
from psm_es.errors import BadImage, EngineError
from psm_es.images.decoding import read_file
from psm_es.images.formats import JPEG_START, open_image
from psm_es.store.pointer import Pointer
from psm_indexer.features.cache import Features
from psm_indexer.features.extraction import Outcome
from psm_indexer.features.locations import Locations
from psm_indexer.ingest.own.columns import Columns
from psm_indexer.ingest.own.listing import INCOMPLETE, PENDING, Change
from psm_indexer.ingest.run import Run
from psm_indexer.sources.record import Note, Record
from psm_indexer.writing.given import describe
from psm_indexer.writing.own import column_values

Made = tuple[Json, Document]
"""The owner's part of a document, and ours."""
JPEG_HEAD = 1 << 18
"""A JPEG's words come before its pixels, which mostly begin within this many bytes."""
_UNREAD = Features("", b"", 0, 0, "")


def with_pictures(run: Run, batch: list[Change], seen: Mapping[str, Outcome], columns: Columns) -> Iterator[Made]:
    from psm_indexer.metadata import UNREAD_SIDECAR, with_metadata

    pointer = run.lease.pointer
    places = Locations.of(pointer)
    for change in batch:
        listed, stamp, pictures = change.record, change.stamp, {}
        for location in listed.locations:
            if features := seen[location].features:
                pictures[places.reference(location)] = features
            else:
                run.skip(location, seen[location].reason)
        if listed.location and not pictures:
            # A document that it had stays, unless that never had a picture: the file may only be half copied.
            if change.before == PENDING:
                bulk.write(
                    run.lease.engine, [bulk.Action("delete", {"_index": run.writer.pointer.index, "_id": listed.id})]
                )
            continue
        # A known URL is not fetched again, so the words inside its file would come and go.
        data = seen[listed.location].data if is_file(listed.location) else b""
        record, notes = with_metadata(listed, data, pointer.source["stock_texts"])
        unread = [note for note in notes if note.kind == UNREAD_SIDECAR]
        for note in unread:
            kept = "; its document keeps the words that it had" if change.was_complete else ""
            run.skip(note.path, note.reason + kept)
        if unread and change.was_complete:
            continue
        if unread or not all(seen[location].features for location in listed.locations):
            stamp += INCOMPLETE
        yield _made(record, pictures, stamp, [note for note in notes if note not in unread], pointer, columns)


def without_pictures(record: Record, pointer: Pointer, columns: Columns) -> Made:
    """What is wrong with its files is reported when they are encoded."""
    from psm_indexer.metadata import with_metadata

    record, _ = with_metadata(record, words_of_file(record), pointer.source["stock_texts"])
    pictures = dict.fromkeys(map(Locations.of(pointer).reference, record.locations), _UNREAD)
    return _made(record, pictures, PENDING, [], pointer, columns)


def is_file(location: str) -> bool:
    return bool(location) and not is_url(location)


def words_of_file(record: Record) -> bytes:
    """As much of its image as holds the metadata. Empty if that is not a file that can be read."""
    with suppress(BadImage):
        if is_file(record.location):
            head = read_file(record.location, JPEG_HEAD)
            return head if len(head) < JPEG_HEAD or _reaches_pixels(head) else read_file(record.location)
    return b""


def _reaches_pixels(head: bytes) -> bool:
    """Opening a JPEG reads all that comes before them."""
    with suppress(Exception):  # Parsers report a cut with almost every type of exception.
        return head.startswith(JPEG_START) and bool(open_image(head).size)
    return False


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


def _made(
    record: Record,
    pictures: Mapping[str, Features],
    stamp: str,
    notes: Iterable[Note],
    pointer: Pointer,
    columns: Columns,
) -> Made:
    owners, misfits = columns.owner_part(record)
    document = describe(record, pictures, pointer.suffix(pointer.space), stamp, [*notes, *misfits])
    document.columns = column_values(owners)
    return owners, document

"""Reading a whole source before anything is written, so that a fault in it leaves the index as it was."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.store.files import decoded
from psm_es.store.source import SourceSpec
from psm_indexer.features.locations import shown
from psm_indexer.ingest.own.column_types import Tally
from psm_indexer.ingest.own.columns import Columns
from psm_indexer.ingest.own.listing import Listing
from psm_indexer.ingest.own.removal import looks_unmounted
from psm_indexer.ingest.run import Notes
from psm_indexer.metadata import texts_inside, with_metadata
from psm_indexer.metadata.head import is_file, words_of_file
from psm_indexer.progress import Progress
from psm_indexer.sources import Source, read_source
from psm_indexer.sources.record import PASSED_OVER, SKIPPED, Note, Record
from psm_indexer.sources.urls import public

STOCK_SAMPLE = 40
"""How many files are read to find the texts that most of them have."""
LEAST_STOCK_SAMPLE = 20
PREVIEWED = 3
_REPORT_EVERY = 1000


@dataclass(frozen=True)
class Survey:
    notes: Notes
    columns: Columns
    roles: dict[str, str]
    """The role of each column that has one."""
    reasons: dict[str, str]
    """What a column's values showed."""
    passed_over: Counter[str]
    """The files that are no images, by extension."""

    def summary(self) -> Json:
        read = {"columns": self.columns.summary(), "roles": self.roles, "reasons": self.reasons}
        return read | {"passed_over": dict(self.passed_over.most_common())}

    def advice_on_words(self) -> str:
        """For a source in which no words were found."""
        if names := [name for name, type in self.columns.types.items() if type.has_words]:
            listed = ", ".join(map(repr, names[:10]))
            remedy = "Name one with --tags-column, --title-column or --captions-column."
            return f"No words were found. These columns hold text: {listed}. {remedy}"
        return "No words were found. Add tags or captions to the files, or try --words SHEET or --folder-tags."


def survey(spec: SourceSpec, listing: Listing, progress: Progress) -> Survey:
    """Fills the listing."""
    path, types = decoded(spec["path"]), spec["column_types"]
    sheet, root = decoded(spec["sheet"]) or None, decoded(spec["paths_from"])
    source = Source(path, sheet, spec["folder_tags"], spec["columns"], spec["encoding"], root, spec["keeps_drafts"])
    notes, tally, passed_over = Notes(), Tally(types), Counter[str]()
    for item in read_source(source):
        if isinstance(item, Record):
            missing = listing.add(item)
            for location in missing:
                notes.add(Note(SKIPPED, location, "the file does not exist"))
                if looks_unmounted(Path(location).parent):
                    listing.keep(item.id)
            tally.add(item)
            if listing.count % _REPORT_EVERY == 0:
                progress("Listing", listing.count, 0)
        elif item.kind == PASSED_OVER:
            passed_over[item.reason or "(none)"] += 1
        else:
            notes.add(item)
    if not listing.images:
        example = next((f", such as {note.path}" for note in notes.listed if note.kind == SKIPPED), "")
        column = next((name for name, role in source.roles.items() if role == "path"), "")
        raise PsmError(
            f"None of the images in {shown(path)} exists{example}. If they are on a share, is that mounted? "
            "If their paths count from another folder, give it as --image-root. "
            f"If {column!r} is the wrong column, name the right one with --path-column."
        )
    return Survey(notes, Columns(tally.types()), source.roles, source.reasons, passed_over)


def stock_texts(listing: Listing) -> list[str]:
    """The titles and captions that are inside most files, and so say nothing about one picture."""
    files = [record for record in listing.first(STOCK_SAMPLE, at_random=True) if is_file(record.location)]
    if len(files) < LEAST_STOCK_SAMPLE:
        return []
    counts = Counter(text for record in files for text in texts_inside(words_of_file(record)))
    return sorted(text for text, count in counts.items() if 2 * count > len(files))


def preview(found: Survey, listing: Listing) -> Json:
    """How each column and the first few documents would be read."""
    stock, rows = stock_texts(listing), []
    for listed in listing.first(PREVIEWED):
        record, _ = with_metadata(listed, words_of_file(listed), stock)
        owners, _ = found.columns.owner_part(record)
        images = [shown(public(location)) for location in record.locations]
        rows.append(
            {"id": record.id, "images": images, **owners} | ({"people": record.people} if record.people else {})
        )
    counts = {"count": listing.count, "notes": dict(found.notes.counts), "skipped": found.notes.of_kind(SKIPPED)}
    lacks_words = found.roles and {"title", "tags", "captions", "people"}.isdisjoint(found.roles.values())
    advice = {"no_words": found.advice_on_words()} if lacks_words else {}
    return {**counts, **found.summary(), "rows": rows, **advice}

"""The words, date and camera that a photo file and its sidecars carry."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from psm_es.errors import PsmError
from psm_indexer.metadata.blocks import Blocks, find_blocks
from psm_indexer.metadata.exif import read_exif
from psm_indexer.metadata.facts import Facts
from psm_indexer.metadata.iptc import read_iptc
from psm_indexer.metadata.xmp import read_sidecar, read_xmp
from psm_indexer.sources.cleaning import distinct, is_boilerplate, split_tags, tidy
from psm_indexer.sources.record import Note, Record, Scalar

__all__ = ["with_metadata"]

_PEOPLE_BRANCHES = {"people", "persons", "person", "personen", "personnes", "personas"}


def with_metadata(record: Record, data: bytes) -> tuple[Record, list[Note]]:
    """A copy of the record that also has what its file says. Words are united; elsewhere the record wins."""
    facts, notes = _gather(record, data)
    keywords = [keyword for source in facts for keyword in source.keywords]
    people = distinct(record.people + [name for source in facts for name in source.people] + _people_in(keywords))
    titles = distinct([record.title] + [title for source in facts for title in source.titles])
    headlines = distinct([headline for source in facts for headline in source.headlines])
    captions = distinct([caption for source in facts for caption in source.captions])

    noise = [text for text in distinct(titles + headlines + record.captions + captions) if is_boilerplate(text)]
    notes += [Note("boilerplate", record.location, f"left out {text!r}") for text in noise]
    title = next((text for text in [record.title, *titles, *headlines] if text and tidy(text) not in noise), "")
    said = {tidy(text) for text in [title, *record.captions]}
    captions = record.captions + [text for text in distinct(captions + headlines) if text not in said]

    merged = replace(
        record,
        title=title,
        tags=distinct(record.tags + split_tags(keywords) + people),
        captions=[text for text in captions if tidy(text) not in noise],
        people=people,
        fields=_fields(facts) | record.fields,
    )
    return merged, notes


def _gather(record: Record, data: bytes) -> tuple[list[Facts], list[Note]]:
    """Most trusted first: editors keep sidecars and XMP current, and may leave the older blocks behind."""
    notes = []
    try:
        blocks = find_blocks(data) if data else Blocks()
    except Exception as error:  # Parsers report damage with almost every type of exception.
        blocks = Blocks()
        notes.append(Note("metadata", record.location, f"metadata not read: {_reason(error)}"))

    readers: list[tuple[str, str, Callable[[], Facts]]] = [
        *((path, "sidecar", partial(read_sidecar, path)) for path in record.sidecars),
        *((record.location, "XMP", partial(read_xmp, block)) for block in blocks.xmp),
        *((record.location, "IPTC", partial(read_iptc, block)) for block in blocks.iptc),
        *((record.location, "EXIF", partial(read_exif, block)) for block in blocks.exif),
    ]
    notes += [Note("metadata", record.location, problem) for problem in blocks.problems]
    facts = []
    for path, name, read in readers:
        try:
            facts.append(read())
        except Exception as error:  # One damaged block must not cost the others.
            notes.append(Note("metadata", path, f"{name} not read: {_reason(error)}"))
    return [*facts, blocks.plain], notes


def _fields(facts: list[Facts]) -> dict[str, Scalar | list[Scalar]]:
    candidates = {
        "date": [source.date for source in facts] + [source.fallback_date for source in facts],
        "camera": [source.camera for source in facts],
    }
    return {name: next(filter(None, values)) for name, values in candidates.items() if any(values)}


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, PsmError) else f"it is damaged ({type(error).__name__})"


def _people_in(keywords: list[str]) -> list[str]:
    """The leaves of `People|Marie Curie` and `People|Family|Irène`."""
    paths = [split_tags([keyword]) for keyword in keywords]
    return [path[-1] for path in paths if any(level.casefold() in _PEOPLE_BRANCHES for level in path[:-1])]

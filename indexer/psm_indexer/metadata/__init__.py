"""The words and fields that a photo file and its sidecars carry."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from psm_es.errors import PsmError
from psm_es.images.decoding import read_file
from psm_indexer.metadata.blocks import Blocks, find_blocks
from psm_indexer.metadata.containers import read_container
from psm_indexer.metadata.copies import without_copies
from psm_indexer.metadata.exif import read_exif
from psm_indexer.metadata.facts import Facts, date_in_name
from psm_indexer.metadata.head import is_file
from psm_indexer.metadata.iptc import read_iptc
from psm_indexer.metadata.keywords import tags_and_people
from psm_indexer.metadata.places import place_names
from psm_indexer.metadata.sidecars import read_sidecar
from psm_indexer.metadata.xmp import read_xmp
from psm_indexer.sources.cleaning import distinct, is_boilerplate, split_tags, tidy
from psm_indexer.sources.filetypes import RAW, extension_of
from psm_indexer.sources.keywords import pairs_in
from psm_indexer.sources.record import COORDINATES, Note, Record, Scalar

__all__ = ["UNREAD_SIDECAR", "keyword_paths", "texts_inside", "with_metadata"]

UNREAD_SIDECAR = "sidecar"
"""The kind of note for a sidecar whose words are missing from the record."""
T = TypeVar("T")
_MIDNIGHT = "T00:00:00"


def with_metadata(
    record: Record, data: bytes, stock_texts: Collection[str] = (), said: Mapping[str, str] | None = None
) -> tuple[Record, list[Note]]:
    """A copy of the record that also has what its file says. Words are united; elsewhere the record wins.

    `stock_texts` say nothing about one picture. They become the field `comment`, which is searched and not learned.
    For a video or a PDF, what it `said` of itself stands in for its `data`.
    """
    notes: list[Note] = []
    beside, inside = _facts(record, data, notes)
    if said:
        packets = [said["xmp"].encode()] if "xmp" in said else []
        inside += [*_blocks(record.location, Blocks(packets), notes), read_container(said)]
    facts = beside + inside
    tags, people, keywords = tags_and_people(beside, inside)
    comments = [text for text in _texts(inside) if text in stock_texts]
    titles = distinct([record.title] + [title for source in facts for title in source.titles])
    headlines = distinct([headline for source in facts for headline in source.headlines])
    captions = distinct([caption for source in facts for caption in source.captions])

    texts = distinct(titles + headlines + record.captions + captions)
    noise = [*(text for text in texts if is_boilerplate(text, text == tidy(record.title))), *comments]
    notes += [Note("boilerplate", record.location, f"left out {text!r}") for text in noise]
    title = next((text for text in [record.title, *titles, *headlines] if text and tidy(text) not in noise), "")
    given = {tidy(text) for text in [title, *record.captions]}
    captions = record.captions + [text for text in distinct(captions + headlines) if text not in given]

    merged = replace(
        record,
        title=title,
        tags=distinct(record.tags + tags + people),
        captions=[text for text in captions if tidy(text) not in noise],
        people=distinct(record.people + people),
        broader=[*record.broader, *pairs_in(keywords)],
        fields=_fields(facts, record) | ({"comment": " ".join(comments)} if comments else {}) | record.fields,
    )
    return merged, notes


def keyword_paths(record: Record, data: bytes) -> list[list[str]]:
    """The levels of each keyword that its file or sidecars have now, without the plain repeats of those levels."""
    beside, inside = _facts(record, data, [])
    paths = {keyword: split_tags([keyword]) for keyword in tags_and_people(beside, inside)[2]}
    repeats = {level for levels in paths.values() if len(levels) > 1 for level in levels}
    repeats -= {path for source in beside + inside for path in source.paths}
    return [levels for keyword, levels in paths.items() if levels and keyword not in repeats]


def _facts(record: Record, data: bytes, notes: list[Note]) -> tuple[list[Facts], list[Facts]]:
    """Those beside the file, and those inside it."""
    inside, beside = _inside(record.location, data, notes), []
    for path in record.sidecars:
        if extension_of(path) in RAW:
            inside += _attempt(partial(_read_twin, path, notes), UNREAD_SIDECAR, path, "RAW file", notes) or []
        elif found := _attempt(partial(read_sidecar, path), UNREAD_SIDECAR, path, "sidecar", notes):
            beside.append(found)
    return beside, inside


def texts_inside(data: bytes) -> list[str]:
    """A file's own titles and captions, without those that are known to be a camera's."""
    return [text for text in _texts(_inside("", data, [])) if not is_boilerplate(text)]


def _texts(facts: list[Facts]) -> list[str]:
    return distinct([text for source in facts for text in (*source.titles, *source.headlines, *source.captions)])


def _inside(path: str, data: bytes, notes: list[Note]) -> list[Facts]:
    """Most trusted first: editors keep XMP current, and may leave the older blocks behind."""
    blocks = (_attempt(partial(find_blocks, data), "metadata", path, "metadata", notes) if data else None) or Blocks()
    return _blocks(path, blocks, notes)


def _blocks(path: str, blocks: Blocks, notes: list[Note]) -> list[Facts]:
    notes += [Note("metadata", path, problem) for problem in blocks.problems]

    def read(name: str, reader: Callable[[bytes], Facts], each: list[bytes]) -> list[Facts]:
        return list(filter(None, (_attempt(partial(reader, block), "metadata", path, name, notes) for block in each)))

    newer = read("XMP", read_xmp, blocks.xmp)
    older = read("IPTC", read_iptc, blocks.iptc) + read("EXIF", read_exif, blocks.exif)
    return [*newer, *(without_copies(facts, newer) for facts in older), blocks.plain]


def _read_twin(path: str, notes: list[Note]) -> list[Facts]:
    return _inside(path, read_file(path), notes)


def _attempt(read: Callable[[], T], kind: str, path: str, name: str, notes: list[Note]) -> T | None:
    """One damaged block must not cost the others."""
    try:
        return read()
    except Exception as error:  # Parsers report damage with almost every type of exception.
        reason = str(error) if isinstance(error, PsmError) else f"it is damaged ({type(error).__name__})"
        notes.append(Note(kind, path, f"{name} not read: {reason}"))
        return None


def _fields(facts: list[Facts], record: Record) -> dict[str, Scalar | list[Scalar]]:
    taken = sorted(filter(None, (source.date for source in facts)), key=lambda date: date.endswith(_MIDNIGHT))
    dates = [*taken, *filter(None, (source.fallback_date for source in facts))]
    if is_file(record.location):
        dates += filter(None, [date_in_name(Path(record.location).name)])
    fields: dict[str, Scalar | list[Scalar]] = {"date": dates[0]} if dates else {}
    for name, value in (item for source in facts for item in source.fields.items()):
        if tidy(value):
            fields.setdefault(name, tidy(value))
    if point := next(filter(None, (source.point for source in facts)), None):
        names = place_names(*point)
        # A district belongs to the city that was looked up, which need not be the owner's.
        if "city" in map(str.lower, [*fields, *record.fields]):
            names.pop("sublocation", None)
        fields = {**names, COORDINATES: "{:.6f},{:.6f}".format(*point), **fields}
    return fields

"""An owner's document as a record: its images and words, from dotted and multi-valued fields."""

import re
from collections.abc import Iterator
from pathlib import Path

from psm_es.document.schema import is_url
from psm_es.engine.dialect import Json
from psm_es.store.source import FieldSpec, SourceSpec
from psm_indexer.features.locations import Locations
from psm_indexer.sources.cleaning import as_list, as_text, distinct, is_boilerplate, split_tags
from psm_indexer.sources.record import Record

MAX_IMAGES = 32
LONGEST_TAG = 4
"""Words. A longer value is running text, whatever its field."""
LONGEST_NAME = 8
_TAG_FIELDS = {"tag", "tags", "keyword", "keywords", "labels", "categories", "subjects"}
_PERSON_FIELDS = {"people", "person", "persons", "people_shown", "personinimage"}
_PEOPLE_BRANCHES = {"people", "persons", "person", "personen", "personnes", "personas"}
_KEYWORDS = re.compile(r"[,;\r\n]")
_LEVELS = re.compile(r"[|/]")


def values_at(source: object, path: str) -> Iterator[object]:
    """As the engine reads a path: through lists, nested objects, and keys that contain dots."""
    if isinstance(source, list):
        for item in source:
            yield from values_at(item, path)
    elif not path:
        yield source
    elif isinstance(source, dict):
        for name, value in source.items():
            if path == name or path.startswith(f"{name}."):
                yield from values_at(value, path[len(name) + 1 :])


def _texts(source: Json, path: str) -> list[str]:
    return [text for value in values_at(source, path) if (text := as_text(value).strip())]


def image_locations(hit: Json, source: SourceSpec, places: Locations) -> list[str]:
    """A path counts from the root, with or without a leading slash, unless it already starts with the root."""
    root = Path(places.root)
    found = dict.fromkeys(_texts(hit.get("_source", {}), source["image_field"]))
    paths = (
        text if is_url(text) or (places.root and Path(text).is_relative_to(root)) else str(root / text.lstrip("/"))
        for text in found
    )
    return list(paths)[:MAX_IMAGES]


def _person_path(keyword: str) -> list[str]:
    """The levels of `People/Friends/Tilda` or `People|Tilda`, the last of which is a name. Empty for other keywords."""
    levels = distinct(_LEVELS.split(keyword))
    is_short = all(len(level.split()) <= LONGEST_NAME for level in levels)
    return levels if is_short and not _PEOPLE_BRANCHES.isdisjoint(map(str.casefold, levels[:-1])) else []


def _add_keywords(record: Record, keywords: list[str]) -> None:
    for keyword in keywords:
        levels = _person_path(keyword)
        record.tags += levels or split_tags([keyword])
        record.people += levels[-1:]


def record_of(hit: Json, source: SourceSpec, fields: dict[str, FieldSpec]) -> Record:
    record = Record(hit["_id"])
    for path in dict.fromkeys([*source["text_fields"], *source["people_fields"]]):
        texts, names = _texts(hit.get("_source", {}), path), set(path.lower().split("."))
        if path in source["people_fields"] or names & _PERSON_FIELDS:
            record.people += split_tags([name for text in texts for name in text.split(";")])
        elif names & _TAG_FIELDS:
            cell = texts if len(texts) > 1 else as_list("".join(texts))
            _add_keywords(record, list(map(as_text, cell)) if isinstance(cell, list) else _KEYWORDS.split(str(cell)))
        else:
            listed = len(texts) > 1 or (path in fields and "text" not in fields[path])
            for text in texts:
                if (not is_url(text) and _person_path(text)) or (listed and len(text.split()) <= LONGEST_TAG):
                    _add_keywords(record, [text])
                elif not is_boilerplate(text):
                    record.captions.append(text)
    record.tags = distinct(record.tags + record.people)
    record.title = record.captions.pop(0) if record.captions and len(record.captions[0]) <= 200 else ""
    return record

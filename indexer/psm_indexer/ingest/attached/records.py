"""An owner's document as a record: its images and words, from dotted and multi-valued fields."""

import re
from pathlib import Path

from psm_es.document.schema import is_url
from psm_es.document.values import values_at
from psm_es.engine.dialect import Json
from psm_es.store.source import FieldSpec, SourceSpec, image_fields
from psm_indexer.features.locations import Locations
from psm_indexer.sources.cleaning import as_list, as_text, distinct, has_commas_in_terms, is_boilerplate, split_tags
from psm_indexer.sources.keywords import levelled, names_in, pairs_in
from psm_indexer.sources.record import Record
from psm_indexer.sources.roles import Role, field_roles, stated_roles
from psm_indexer.sources.urls import public
from psm_indexer.writing.attached import texts_at

MAX_IMAGES = 32
LONGEST_TAG = 4
"""Words. A longer value is running text, whatever its field."""
LONGEST_NAME = 8
LONGEST_TITLE = 200
"""Characters. A longer first text is a caption, unless its field is the `--title-field`."""
_KEYWORDS = re.compile(r"[,;\r\n]")


def values_by_field(hit: Json, source: SourceSpec, role: Role) -> dict[str, list[str]]:
    """The values of the fields that the owner gave this role. Empty fields are left out."""
    paths = (path for path, stated in stated_roles(source) if stated is role)
    return {path: texts for path in paths if (texts := texts_at(hit, path))}


def image_locations(hit: Json, source: SourceSpec, places: Locations) -> list[str]:
    """A path counts from the root, with or without a leading slash, unless it already starts with the root."""
    root = Path(places.root)
    found = dict.fromkeys(text for path in image_fields(source) for text in texts_at(hit, path))
    paths = (
        text if is_url(text) or (places.root and Path(text).is_relative_to(root)) else str(root / text.lstrip("/"))
        for text in found
    )
    return list(paths)[:MAX_IMAGES]


def _is_listed(hit: Json, path: str) -> bool:
    """Whether the field is a list, whose one item is then a whole term: `boat, sailing`."""
    parent, _, name = path.rpartition(".")
    holders = values_at(hit.get("_source", {}), parent)
    return any(isinstance(each, dict) and isinstance(each.get(name), list) for each in holders)


def _keywords(cell: str) -> list[str]:
    if isinstance(listed := as_list(cell), list):
        return list(map(as_text, listed))
    if has_commas_in_terms([cell]):
        return cell.split(";" if ";" in cell else "|")
    return _KEYWORDS.split(cell)


def _add_keywords(record: Record, keywords: list[str]) -> None:
    record.tags += split_tags([levelled(keyword) for keyword in keywords])
    record.people += names_in(keywords)
    record.broader += pairs_in(keywords)


def _names_people(text: str) -> bool:
    """Whether it is a keyword such as `People/Friends/Tilda`, in whatever field it stands."""
    names = [] if is_url(text) else names_in([text])
    return bool(names) and all(len(name.split()) <= LONGEST_NAME for name in names)


def record_of(hit: Json, source: SourceSpec, fields: dict[str, FieldSpec]) -> Record:
    record = Record(hit["_id"])
    for path, role in field_roles(source, fields).items():
        texts = texts_at(hit, path)
        if role is Role.PEOPLE:
            record.people += split_tags([name for text in texts for name in text.split(";")])
        elif role is Role.TAGS:
            _add_keywords(record, texts if len(texts) > 1 or _is_listed(hit, path) else _keywords("".join(texts)))
        elif role is Role.TITLE and texts:
            record.title = texts[0]
            record.captions += texts[1:]
        elif role is Role.LINK:
            record.page = next((public(text) for text in texts if is_url(text)), "")
        elif role in (Role.TEXT, Role.KEYWORD):
            listed = len(texts) > 1 or role is Role.KEYWORD
            for text in texts:
                if _names_people(text) or (listed and len(text.split()) <= LONGEST_TAG):
                    _add_keywords(record, [text])
                elif not is_boilerplate(text):
                    record.captions.append(text)
    record.tags = distinct(record.tags + record.people)
    if not source.get("title_field") and record.captions and len(record.captions[0]) <= LONGEST_TITLE:
        record.title = record.captions.pop(0)
    return record

"""How each named field of an attached index is read."""

from collections.abc import Mapping
from enum import StrEnum

from psm_es.store.source import FieldSpec, SourceSpec, image_fields

_TAG_NAMES = {"tag", "tags", "keyword", "keywords", "labels", "categories", "subjects"}
_PERSON_NAMES = {"people", "person", "persons", "people_shown", "personinimage"}


class Role(StrEnum):
    """The values are what `--dry-run` and `status` show."""

    IMAGES = "images"
    TAGS = "tags"
    KEYWORD = "tags, or text if a value is long"
    TEXT = "text, or tags if it is a list"
    TITLE = "title"
    PEOPLE = "names, never predicted"
    MATCH = "searched, never predicted"
    ATTRIBUTE = "attribute, predicted where it is empty"
    LINK = "link"
    UPDATED = "time of the last change"


def stated_roles(source: SourceSpec) -> list[tuple[str, Role]]:
    """The fields whose role the owner gave, each with that role."""
    named = {
        Role.IMAGES: image_fields(source),
        Role.TAGS: source.get("tag_fields", []),
        Role.TITLE: [source.get("title_field", "")],
        Role.PEOPLE: source["people_fields"],
        Role.MATCH: source.get("match_fields", []),
        Role.ATTRIBUTE: source.get("attribute_fields", []),
        Role.LINK: [source.get("link_field", "")],
        Role.UPDATED: [source.get("updated_field", "")],
    }
    return [(path, role) for role, paths in named.items() for path in dict.fromkeys(paths) if path]


def field_roles(source: SourceSpec, fields: Mapping[str, FieldSpec]) -> dict[str, Role]:
    """Every field that is read. A text field with no stated role gets one from its name and its mapping."""
    return {path: _guess(path, fields.get(path)) for path in source["text_fields"]} | dict(stated_roles(source))


def _guess(path: str, field: FieldSpec | None) -> Role:
    names = set(path.lower().split("."))
    if names & _PERSON_NAMES:
        return Role.PEOPLE
    if names & _TAG_NAMES:
        return Role.TAGS
    # The field's own type counts, and not that of a sub-field.
    return Role.KEYWORD if field and field.get("text") != path else Role.TEXT

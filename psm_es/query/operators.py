"""Filters of the form `name:value`."""

from collections.abc import Callable
from contextlib import suppress

from psm_es.document import fields
from psm_es.engine.dialect import NOTHING, Json
from psm_es.errors import EngineError
from psm_es.query.clauses import boolean, none_of
from psm_es.query.context import Context
from psm_es.query.filters import field_filters, find_field, has_field, has_value
from psm_es.query.picture_text import in_picture
from psm_es.query.stated import in_text, in_title, tagged
from psm_es.query.syntax import Part
from psm_es.query.tokens import Token
from psm_es.store.source import FieldSpec
from psm_es.text.matching import unaccented
from psm_es.text.words import key

_HAS = {"tags": fields.TAGS, "title": fields.TITLE, "people": fields.PEOPLE, "person": fields.PEOPLE}
_HAS |= {"ocr": fields.OCR_LENGTH}
_MEDIA = {"photo": "image", "picture": "image", "movie": "video"}
_ORIENTATIONS = {"vertical": "portrait", "horizontal": "landscape"}


def is_filter(part: Part, context: Context) -> bool:
    return bool(part.field) and (
        part.field.lower() in _BUILT_IN or bool(find_field(context.pointer.fields, part.field))
    )


def filter_of(part: Part, context: Context) -> Json:
    """An owner's column comes before an operator of the same name, other than `tag:`."""
    name = part.field.lower()
    field = None if name == "tag" else find_field(context.pointer.fields, part.field)
    clause = _field(part, field, context) if field else _BUILT_IN[name](part, context)
    return none_of([clause]) if part.negated else clause


def _field(part: Part, field: FieldSpec, context: Context) -> Json:
    """The strictest way to read it that any document passes."""
    ways = field_filters(field, part.value, part.quoted)
    if len(ways) == 1:
        return ways[0]
    usual = context.lexicon.values.get(unaccented(key(part.value, context.language)), ())
    typed = part.field.lower(), part.value.lower()
    if not (part.value.isascii() and any((name.lower(), value.lower()) == typed for name, value in usual)):
        with suppress(EngineError):  # A pattern may be too much for the engine.
            if passed := next((way for way in ways if context.count([way])[0]), None):
                return passed
    return has_value(field, part.value)


def _tag(part: Part, context: Context) -> Json:
    return tagged(key(part.value, context.language), context)


def _word(part: Part, context: Context) -> Json:
    """Tagged, or confidently predicted."""
    column = context.lexicon.columns.get(key(part.value, context.language))
    if column is None:
        return in_text([Token(part.value)], context)
    return {"term": {fields.Predicted(context.pointer.live_prefix).words: context.lexicon.labels[column]}}


def _title(part: Part, context: Context) -> Json:
    return in_title([Token(part.value, is_prefix=part.value.endswith("*") and not part.quoted)], context.language)


def _ocr(part: Part, context: Context) -> Json:
    token = Token(part.value, quoted=part.quoted, is_prefix=part.value.endswith("*") and not part.quoted)
    return in_picture(token, context)


def _media(part: Part, _: Context) -> Json:
    if (kind := _MEDIA.get(name := part.value.lower().removesuffix("s"), name)) == "image":
        return boolean(filter=[fields.PICTURED], must_not=[{"exists": {"field": fields.MEDIA}}])
    return {"term": {fields.MEDIA: kind}}


def _person(part: Part, context: Context) -> Json:
    """The people whose names have all of its words."""
    typed = key(part.value, context.language)
    words = unaccented(typed).split()
    entries = context.lexicon.names.get(words[0], ()) if words else ()
    named = (name for known, field, name in entries if not field and set(words) <= set(known.split()))
    return {"terms": {fields.PEOPLE: sorted({typed, *named})}}


def _has(part: Part, context: Context) -> Json:
    name = part.value.lower()
    if name != "tags" and (field := find_field(context.pointer.fields, part.value)):
        return has_field(field)
    return {"exists": {"field": _HAS[name]}} if name in _HAS else NOTHING


def _orientation(part: Part, _: Context) -> Json:
    return {"term": {fields.ORIENTATION: _ORIENTATIONS.get(part.value.lower(), part.value.lower())}}


_BUILT_IN: dict[str, Callable[[Part, Context], Json]] = {
    "tag": _tag,
    "word": _word,
    "title": _title,
    "ocr": _ocr,
    "media": _media,
    "person": _person,
    "has": _has,
    "orientation": _orientation,
}

"""Keeping the fields of a private type, such as coordinates, from a viewer who may use the engine's own API."""

from collections.abc import Collection, Iterator
from typing import Any

from psm_es.fieldtypes import type_of
from psm_es.store.pointer import Pointer
from psm_web.dsl.body import Refused

_DOCUMENT_PARTS = ("_source", "fields")


def hidden_paths(pointer: Pointer, is_owner: bool) -> list[str]:
    """None in an attached index: what that holds is its owner's to share."""
    if is_owner or pointer.attached:
        return []
    return [kind.path(field) for field in pointer.fields.values() if (kind := type_of(field)).is_private]


def check_not_named(request: object, paths: Collection[str]) -> None:
    """Whatever filters, sorts or counts by such a field must name it in full."""
    if named := next((text for text in _texts(request) if text in paths), None):
        raise Refused(named, "only an owner may read it")


def without(reply: Any, paths: Collection[str], is_document: bool = False) -> Any:
    """A pattern may have asked for them, in any hit at any depth."""
    if isinstance(reply, list):
        return [without(item, paths) for item in reply]
    if not isinstance(reply, dict):
        return reply
    hidden = {*paths, *(path.partition(".")[0] for path in paths)} if is_document else ()
    return {name: without(value, paths, name in _DOCUMENT_PARTS) for name, value in reply.items() if name not in hidden}


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)

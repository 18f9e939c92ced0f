"""What a field can hold. Each module here has one `TYPE`, which knows its mapping, parsing, filter, sort and facet."""

from importlib import import_module
from pkgutil import iter_modules

from psm_es.fieldtypes.base import FieldType
from psm_es.store.source import FieldSpec

_MODULES = (import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__))
TYPES: dict[str, FieldType] = {each.TYPE.name: each.TYPE for each in _MODULES if hasattr(each, "TYPE")}
KINDS = {name: kind.name for kind in TYPES.values() for name in (kind.name, *kind.conventions)}
"""Each name that `--column-type` takes, and its type."""


def type_of(field: FieldSpec) -> FieldType:
    """A field of any type may also be kept as text."""
    return next((kind for kind in TYPES.values() if kind.name != "text" and kind.holds(field)), TYPES["text"])

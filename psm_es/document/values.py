"""Reading a field of an owner's document."""

from collections.abc import Iterator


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

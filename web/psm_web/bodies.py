"""JSON request bodies, within limits."""

import zlib
from contextlib import suppress
from typing import TypeVar

import orjson
from flask import request

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError

MAX_BYTES = 1 << 20
MAX_LIST_BYTES = 8 << 20
"""For an owner's request that lists ids."""
MAX_DEPTH = 60
T = TypeVar("T")


def json_body(most: int | None = None) -> Json:
    return _parsed(_data(most or MAX_BYTES))


def json_lines() -> list[Json]:
    """An empty line is an empty object, as it is to the engines."""
    return [_parsed(line.strip()) for line in _data(MAX_BYTES).rstrip().splitlines()]


def _data(most: int) -> bytes:
    request.max_content_length = most
    if request.content_encoding != "gzip":
        return request.get_data()
    unpacker = zlib.decompressobj(wbits=31)
    with suppress(zlib.error):
        data = unpacker.decompress(request.get_data(), most)
        if unpacker.eof or not data:
            return data
    raise PsmError(f"The body is not JSON of at most {most >> 20} MB, packed with gzip.")


def _parsed(data: bytes) -> Json:
    try:
        body = orjson.loads(data) if data else {}
    except ValueError as error:
        raise PsmError(f"The body is not JSON: {error}") from error
    if not isinstance(body, dict):
        raise PsmError("The body must be a JSON object.")
    _check_depth(body)
    return body


def _check_depth(body: Json) -> None:
    level: list[object] = [body]
    for _ in range(MAX_DEPTH + 1):
        held = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [inner for values in held for inner in values]):
            return
    raise PsmError(f"The body is nested more than {MAX_DEPTH} deep.")


def only_keys(body: Json, *keys: str) -> Json:
    if unknown := body.keys() - keys:
        raise PsmError(f"Unknown key {min(unknown)!r}. The keys are {', '.join(keys)}.")
    return body


def strings(value: object, name: str) -> list[str]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise PsmError(f"{name} must be a string or a list of strings.")
    return items


def typed(body: Json, name: str, default: T) -> T:
    value = body.get(name, default)
    if isinstance(default, float) and type(value) is int:
        value = float(value)
    if not isinstance(value, type(default)):
        raise PsmError(f"{name} must be like {orjson.dumps(default).decode()}.")
    return value

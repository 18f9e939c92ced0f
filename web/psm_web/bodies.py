"""JSON request bodies, within limits."""

import zlib
from typing import TypeVar

import orjson
from flask import request

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError

MAX_BYTES = 1 << 20
T = TypeVar("T")


def json_body() -> Json:
    request.max_content_length = MAX_BYTES
    data = request.get_data()
    try:
        if request.content_encoding == "gzip":
            data = zlib.decompressobj(wbits=31).decompress(data, MAX_BYTES)
        body = orjson.loads(data) if data else {}
    except (ValueError, zlib.error) as error:
        raise PsmError(f"The body is not JSON of at most {MAX_BYTES >> 20} MB: {error}") from error
    if not isinstance(body, dict):
        raise PsmError("The body must be a JSON object.")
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

"""`/api/openapi.json`, which describes the API."""

from importlib.metadata import version
from typing import Any, NamedTuple

import msgspec
from flask import Blueprint, request

from psm_es.engine.dialect import Json
from psm_es.results import Details, Results

_TYPES: dict[str, Any] = (
    dict.fromkeys(("size", "offset", "picture", "window"), int)
    | dict.fromkeys(("strictness", "weight", "undo"), float)
    | dict.fromkeys(("all", "literal", "explain", "facets", "values"), bool)
    | dict.fromkeys(("like", "ids", "words"), list[str])
    | {"filter": list[Json], "document": Json, "verdicts": dict[str, str]}
)
"""Any other parameter is text."""
_SEARCH = "q like region fields size offset sort all strictness literal explain facets"
_REFERENCE = "#/components/schemas/{name}"


class Operation(NamedTuple):
    summary: str
    parameters: str = ""
    keys: str = ""
    """Of a JSON body."""
    reply: Any = Json
    """A type, or the media type of a reply that is not JSON."""
    takes_picture: bool = False
    status: str = "200"


OPERATIONS = {
    "GET /health": Operation("Whether a search works"),
    "GET /api/openapi.json": Operation("This description"),
    "GET /api/status": Operation("The collection's state. For owners."),
    "GET /api/search": Operation("Search by words and example ids", _SEARCH, reply=Results),
    "POST /api/search": Operation("Search with uploaded examples", _SEARCH, reply=Results, takes_picture=True),
    "POST /api/hits": Operation("The ids of all of a search's hits", keys="query strictness digest"),
    "GET /api/image": Operation("A document's words, concepts and fields", "id", reply=Details),
    "POST /api/uploads": Operation("Keep a picture as an example", takes_picture=True, status="201"),
    "POST /api/annotate": Operation("Predict a picture's words", "region", takes_picture=True),
    "GET /api/words": Operation("Complete a word, or with `values` also a field's value", "prefix size values"),
    "GET /api/values": Operation("A field's values among a search's hits", "field q containing size"),
    "GET /api/concepts": Operation("The model's concepts", "offset size"),
    "GET /api/vocabulary": Operation("The collection's words", "containing offset size"),
    "GET /api/review": Operation("The pictures that are least sure to show a word", "word size"),
    "GET /api/word": Operation("The pictures that likely show a word, and how many are expected to be right", "word"),
    "POST /api/dsl": Operation(
        "Our query as the engine's DSL", keys="text like region all strictness literal filter window weight"
    ),
    "POST /api/hybrid": Operation(
        "Your clause and ours as one", keys="query text like region filter strictness literal"
    ),
    "POST /api/enrich": Operation("Our field for a document of yours. For owners.", keys="id document"),
    "POST /api/teach": Operation(
        "Give or undo verdicts. For owners.", keys="word words ids verdict verdicts query strictness digest client undo"
    ),
    "POST /api/rename": Operation("Rename, merge or remove a word. For owners.", keys="word to"),
    "GET /api/retrain": Operation("How far a retraining is"),
    "POST /api/retrain": Operation("Start a retraining. For owners.", status="202"),
    "GET /api/backlog": Operation("The hits that nobody has reviewed. For owners.", "q offset size"),
    "POST /api/reviewed": Operation("Mark documents as reviewed. For owners.", keys="ids"),
    "POST /api/selections": Operation("Keep pictures under a link, and as a ZIP", keys="ids", status="201"),
    "GET /thumbnail": Operation("A picture of at most 400 pixels", "id picture", reply="image/jpeg"),
    "GET /picture": Operation("A picture of at most 1,600 pixels", "id picture", reply="image/jpeg"),
    "GET /original": Operation("A picture's own file", "id picture", reply="application/octet-stream"),
}

openapi = Blueprint("openapi", __name__)


@openapi.get("/api/openapi.json")
def description() -> Json:
    paths: dict[str, Json] = {}
    for route, operation in OPERATIONS.items():
        method, path = route.split()
        paths.setdefault(path, {})[method.lower()] = _described(operation, path)
    return {
        "openapi": "3.1.0",
        "info": {"title": "psm-es", "version": version("psm-es")},
        "servers": [{"url": request.script_root or "/"}],
        "paths": paths,
        "security": [{}, {"bearer": []}],
        "components": {
            "schemas": msgspec.json.schema_components([Results, Details], ref_template=_REFERENCE)[1],
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _described(operation: Operation, path: str) -> Json:
    types = _TYPES | ({"query": Json} if path == "/api/hybrid" else {})
    failure = _content({"type": "object", "properties": {"error": _schema(str)}})
    reply = (
        {"content": {operation.reply: {}}} if isinstance(operation.reply, str) else _content(_schema(operation.reply))
    )
    described: Json = {
        "summary": operation.summary,
        "parameters": [
            {"name": name, "in": "query", "schema": _schema(types.get(name, str))}
            for name in operation.parameters.split()
        ],
        "responses": {
            operation.status: {"description": "Done", **reply},
            "default": {"description": "Failed", **failure},
        },
    }
    if operation.keys:
        keys = {name: _schema(types.get(name, str)) for name in operation.keys.split()}
        described["requestBody"] = _content({"type": "object", "properties": keys})
    if operation.takes_picture:
        form = {"type": "object", "properties": {"image": {"type": "string", "format": "binary"}}}
        described["requestBody"] = _content(form, "multipart/form-data")
    return described


def _schema(kind: Any) -> Json:
    return msgspec.json.schema_components([kind], ref_template=_REFERENCE)[0][0]


def _content(schema: Json, media_type: str = "application/json") -> Json:
    return {"content": {media_type: {"schema": schema}}}

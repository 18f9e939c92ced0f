"""Pictures that somebody gathered, kept under a link, and handed over as a ZIP."""

import hashlib
import hmac
import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import orjson
from flask import Blueprint, Response, render_template, stream_with_context, url_for

from psm_es import paths
from psm_es.engine.dialect import Json
from psm_es.errors import NotFound, PsmError
from psm_indexer.writing.reviews import among
from psm_web.archive import zipped
from psm_web.bodies import MAX_LIST_BYTES, json_body, strings
from psm_web.records import with_tile_fields
from psm_web.security import visitor
from psm_web.service import number, service
from psm_web.uploads import delete_old

SECONDS = 90 * 24 * 3600
MAX_KEPT = 2000
"""Of owners, and as many of viewers, who can so push out no link of an owner's."""
MOST_FOR_OWNERS, MOST_FOR_VIEWERS = 10_000, 200
PAGE = 96
_TOKEN = re.compile("[ov][0-9a-f]{24}")

selections = Blueprint("selections", __name__)


@selections.post("/api/selections")
def keep() -> tuple[Json, int]:
    ids = list(dict.fromkeys(strings(json_body(MAX_LIST_BYTES if visitor().is_owner else None).get("ids", []), "ids")))
    _check_size(ids)
    data, whose = orjson.dumps(ids), "o" if visitor().is_owner else "v"
    secret = service().ranker.live().pointer.uid.encode()
    token = whose + hmac.new(secret, data, hashlib.sha256).hexdigest()[:24]
    _folder().mkdir(parents=True, exist_ok=True, mode=0o700)
    with paths.replacing(_folder() / f"{token}.json") as scratch:
        scratch.write_bytes(data)
    delete_old(_folder().glob(f"{whose}*.json"), SECONDS, MAX_KEPT)
    links = {"page": url_for(".page", token=token), "zip": url_for(".archive", token=token)}
    return links | {"count": len(ids), "expires_in": SECONDS}, 201


@selections.get("/selection/<token>")
def page(token: str) -> str:
    (ids, expires), offset = _load(token), number("offset", 0)
    places = {id: place for place, id in enumerate(ids[offset : offset + PAGE])}
    hits = service().ranker.search(size=PAGE, all=True, filter=[among(places)])["hits"]
    hits = with_tile_fields(sorted(hits, key=lambda hit: places[hit["id"]]))
    return render_template(
        "selection.html", hits=hits, token=token, total=len(ids), expires=expires, start=offset, page=PAGE
    )


@selections.get("/selection/<token>.zip")
def archive(token: str) -> Response:
    ids, _ = _load(token)
    _check_size(ids)
    headers = {"Content-Disposition": "attachment; filename=pictures.zip", "Cache-Control": "private, no-store"}
    return Response(stream_with_context(zipped(ids)), mimetype="application/zip", headers=headers)


def _check_size(ids: list[str]) -> None:
    if not 0 < len(ids) <= (most := MOST_FOR_OWNERS if visitor().is_owner else MOST_FOR_VIEWERS):
        raise PsmError(f"You can share or download from 1 to {most:,} pictures at a time, and these are {len(ids):,}.")


def _folder() -> Path:
    return service().home / "selections" / service().collection.name


def _load(token: str) -> tuple[list[str], datetime]:
    """With when it expires."""
    with suppress(FileNotFoundError):
        if _TOKEN.fullmatch(token):
            path = _folder() / f"{token}.json"
            if (end := path.stat().st_mtime + SECONDS) > time.time():
                return orjson.loads(path.read_bytes()), datetime.fromtimestamp(end, UTC)
    raise NotFound("That selection has expired. Ask for a new link.")

"""Pictures, by id. They are always encoded anew, so no file's own bytes or metadata leave the server."""

from flask import Blueprint, Response, request

from psm_es import images
from psm_es.documents import psm_of
from psm_es.engine.dialect import Json
from psm_es.errors import BadImage, NotFound
from psm_es.store.pointer import Pointer
from psm_indexer.cache import open_cache
from psm_indexer.locations import Locations
from psm_web.service import service

LARGE = 1600
KEPT_SECONDS = 300

media = Blueprint("media", __name__)


@media.get("/thumbnail")
def thumbnail() -> Response:
    if uploaded := service().uploads.thumbnail(request.args.get("id", "")):
        return _jpeg(uploaded)
    return _jpeg(_small(*_document()))


@media.get("/picture")
def picture() -> Response:
    psm, pointer = _document()
    try:
        with service().pictures.enter():
            return _jpeg(images.thumbnail(images.decode(_read(psm, pointer), LARGE * 2 // 3), LARGE))
    except BadImage:
        return _jpeg(_small(psm, pointer))


def _document() -> tuple[Json, Pointer]:
    ranker, id = service().ranker, request.args.get("id", "")
    hit, pointer = ranker.consistently(
        lambda live: (ranker.document(id, live, ["psm.hash", "psm.record.locations"]), live.pointer)
    )
    if "hash" not in psm_of(hit):
        raise NotFound("This document has no picture.")
    return psm_of(hit), pointer


def _read(psm: Json, pointer: Pointer) -> bytes:
    places = Locations.of(pointer)
    return places.read(places.locate(psm["record"]["locations"][0]))


def _small(psm: Json, pointer: Pointer) -> bytes:
    with open_cache(service().home) as cache:
        if cached := cache.thumbnail(psm["hash"][0]):
            return cached
        try:
            with service().pictures.enter():
                data = _read(psm, pointer)
                made = images.thumbnail(images.decode(data))
        except BadImage as error:
            raise NotFound(f"The picture cannot be shown: {error}.") from error
        cache.add_thumbnail(images.content_hash(data), made)
        return made


def _jpeg(data: bytes) -> Response:
    return Response(data, mimetype="image/jpeg", headers={"Cache-Control": f"private, max-age={KEPT_SECONDS}"})

"""Pictures, by id. They are always encoded anew, so no file's own bytes or metadata leave the server."""

from flask import Blueprint, Response, request

from psm_es.document.schema import Image
from psm_es.errors import BadImage, NotFound
from psm_es.images import decoding
from psm_es.store.pointer import Pointer
from psm_indexer.features.cache import open_cache
from psm_indexer.features.locations import Locations
from psm_web.service import number, service

LARGE = 1600
KEPT_SECONDS = 300

media = Blueprint("media", __name__)


@media.get("/thumbnail")
def thumbnail() -> Response:
    if uploaded := service().uploads.thumbnail(request.args.get("id", "")):
        return _jpeg(uploaded)
    return _jpeg(_small(*_image()))


@media.get("/picture")
def picture() -> Response:
    image, pointer = _image()
    try:
        with service().pictures.enter():
            return _jpeg(decoding.thumbnail(decoding.decode(_read(image, pointer), LARGE * 2 // 3), LARGE))
    except BadImage:
        return _jpeg(_small(image, pointer))


def _image() -> tuple[Image, Pointer]:
    ranker, id = service().ranker, request.args.get("id", "")
    document, pointer = ranker.consistently(lambda live: (ranker.document(id, live)[0], live.pointer))
    if not document.images:
        raise NotFound("This document has no picture.")
    return document.images[min(number("picture", 0), len(document.images) - 1)], pointer


def _read(image: Image, pointer: Pointer) -> bytes:
    places = Locations.of(pointer)
    return places.read(places.locate(image.location))


def _small(image: Image, pointer: Pointer) -> bytes:
    with open_cache(service().home) as cache:
        if cached := cache.thumbnail(image.hash):
            return cached
        try:
            with service().pictures.enter():
                data = _read(image, pointer)
                made = decoding.thumbnail(decoding.decode(data))
        except BadImage as error:
            raise NotFound(f"The picture cannot be shown: {error}.") from error
        cache.add_thumbnail(hash := decoding.content_hash(data), made)
        cache.claim(pointer.uid, [(hash, image.picture)])
        return made


def _jpeg(data: bytes) -> Response:
    return Response(data, mimetype="image/jpeg", headers={"Cache-Control": f"private, max-age={KEPT_SECONDS}"})

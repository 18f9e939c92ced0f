"""Pictures, by id. Only `/original` sends a file's own bytes: the others are encoded anew, without metadata."""

import io
from pathlib import PurePosixPath
from urllib.parse import unquote

from flask import Blueprint, Response, request, send_file
from werkzeug.exceptions import Forbidden

from psm_es.document.schema import Image, is_url
from psm_es.errors import BadImage, NotFound
from psm_es.images import decoding
from psm_es.images.media import VIDEO, VIDEO_TYPES, media_by_start
from psm_es.images.parts import SIDE
from psm_es.query.regions import split_region
from psm_es.store.pointer import Pointer
from psm_indexer.features.cache import open_cache
from psm_indexer.features.locations import Locations, shown
from psm_web.security import visitor
from psm_web.service import number, service

LARGE = 1600

media = Blueprint("media", __name__)


@media.get("/thumbnail")
def thumbnail() -> Response:
    id, place, region = split_region(request.args.get("id", ""))
    data = service().uploads.thumbnail(id) or _small(*_image(id, place))
    if region:
        part = region.cut(decoding.decode(data, LARGE).image)
        data = decoding.thumbnail(decoding.Picture(part, *part.size))
    return _jpeg(data)


@media.get("/picture")
def picture() -> Response:
    id = request.args.get("id", "")
    return _jpeg(service().uploads.thumbnail(id) or large(*_image(id)))


@media.get("/original")
def original() -> Response:
    if not visitor().may_download:
        raise Forbidden("This server does not give you original files. Its owner can allow that.")
    image, pointer = _image(request.args.get("id", ""))
    name, location = file_name(image), Locations.of(pointer).locate(image.location)
    kind = VIDEO_TYPES.get(name.rpartition(".")[2].lower(), "video/mp4") if image.media == VIDEO else ""
    # A player asks for the stretch that it needs.
    file = _checked_path(image, pointer) if kind and not is_url(location) else io.BytesIO(original_of(image, pointer))
    response = send_file(file, kind or "application/octet-stream", True, name)
    response.cache_control.private = True
    return response


def large(image: Image, pointer: Pointer) -> bytes:
    try:
        with service().pictures.enter():
            return decoding.thumbnail(decoding.decode(_picture(image, pointer, LARGE), LARGE * 2 // 3), LARGE)
    except BadImage:
        return _small(image, pointer)


def original_of(image: Image, pointer: Pointer) -> bytes:
    try:
        with service().pictures.enter():
            # Whatever has taken the picture's place is sent only if it is a picture too.
            places = Locations.of(pointer)
            data = places.read(places.locate(image.location))
            if decoding.content_hash(data) != image.hash and not (image.media and media_by_start(data) == image.media):
                decoding.decode(data)
            return data
    except BadImage as error:
        raise _unreadable("The original cannot be sent", error) from error


def _checked_path(image: Image, pointer: Pointer) -> str:
    places = Locations.of(pointer)
    try:
        path = places.checked(places.locate(image.location))
        if media_by_start(decoding.read_file(path, first=16)) != image.media:
            raise BadImage(f"it is no longer a {image.media}")
    except BadImage as error:
        raise _unreadable("The original cannot be sent", error) from error
    return path


def file_name(image: Image) -> str:
    return "".join(filter(str.isprintable, PurePosixPath(unquote(shown(image.location))).name)) or "picture"


def _image(id: str, place: int = 0) -> tuple[Image, Pointer]:
    ranker = service().ranker
    document, pointer = ranker.consistently(lambda live: (ranker.document(id, live)[0], live.pointer))
    if not document.images:
        raise NotFound("This document has no picture.")
    return document.images[min(number("picture", place), len(document.images) - 1)], pointer


def _picture(image: Image, pointer: Pointer, side: int) -> bytes:
    return Locations.of(pointer).pictures([image], side)[0]


def _small(image: Image, pointer: Pointer) -> bytes:
    with open_cache(service().home) as cache:
        if cached := cache.thumbnail(image.hash):
            return cached
        try:
            with service().pictures.enter():
                data = _picture(image, pointer, SIDE)
                made = decoding.thumbnail(decoding.decode(data))
        except BadImage as error:
            raise _unreadable("The picture cannot be shown", error) from error
        if image.hash:
            cache.add_thumbnail(hash := image.hash if image.media else decoding.content_hash(data), made)
            cache.claim(pointer.uid, [(hash, image.picture)])
        return made


def _unreadable(what: str, error: BadImage) -> NotFound:
    """The reason may name a host."""
    return NotFound(f"{what}: {error}." if visitor().is_owner else f"{what}.")


def _jpeg(data: bytes) -> Response:
    """A browser may keep it, but asks each time whether it is the same: the file may have been edited."""
    response = Response(data, mimetype="image/jpeg", headers={"Cache-Control": "private, no-cache"})
    response.add_etag()
    response.make_conditional(request)
    return response

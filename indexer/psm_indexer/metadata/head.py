"""The part of an image's file that holds its metadata."""

from contextlib import suppress

from psm_es.document.schema import is_url
from psm_es.errors import BadImage
from psm_es.images.decoding import read_file
from psm_es.images.formats import JPEG_START, open_image
from psm_es.images.media import media_by_name
from psm_indexer.sources.record import Record

JPEG_HEAD = 1 << 18
"""A JPEG's words come before its pixels, which mostly begin within this many bytes."""


def is_file(location: str) -> bool:
    return bool(location) and not is_url(location)


def words_of_file(record: Record) -> bytes:
    """As much of its image as holds the metadata. Empty if that is not a file that can be read."""
    with suppress(BadImage):
        if is_file(record.location) and not media_by_name(record.location):
            head = read_file(record.location, JPEG_HEAD)
            return head if len(head) < JPEG_HEAD or _reaches_pixels(head) else read_file(record.location)
    return b""


def _reaches_pixels(head: bytes) -> bool:
    """Opening a JPEG reads all that comes before them."""
    with suppress(Exception):  # Parsers report a cut with almost every type of exception.
        return head.startswith(JPEG_START) and bool(open_image(head).size)
    return False

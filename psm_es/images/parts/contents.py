"""What the process that reads a video or a PDF is asked, and what it answers."""

import io

from msgspec import Struct
from PIL import Image


class Request(Struct):
    media: str
    positions: list[float]
    side: int
    seconds: int
    """After which the process ends itself, in case the run that waits for it was killed."""


class Part(Struct):
    position: float
    """A frame's time in seconds, or a page's number from 1."""
    width: int
    height: int
    """Of the original, upright. A page's are in pixels at 150 to the inch."""
    jpeg: bytes = b""
    lines: list[str] = []
    """A page's own text."""


class Contents(Struct):
    parts: list[Part]
    said: dict[str, str]
    """The file's metadata, by the names that its format has for them, in lower case."""
    left_out: str = ""
    """Says what lies past a limit."""


def as_jpeg(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.convert("RGB").save(buffer, "JPEG", quality=92)
    return buffer.getvalue()

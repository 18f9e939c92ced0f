"""Opening a file, and telling a video or a PDF from a still picture."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from psm_es.errors import BadImage

VIDEO, PDF = "video", "pdf"
VIDEO_TYPES = dict.fromkeys(("mp4", "m4v", "mov", "3gp"), "video/mp4") | dict.fromkeys(("webm", "mkv"), "video/webm")
"""By extension: what a browser must be told to play it."""
_VIDEO_START = re.compile(
    rb"\x1a\x45\xdf\xa3|....(moov|mdat|wide|free|skip|ftyp(?!hei|hev|mif|msf|avi|crx))", re.DOTALL
)


@contextmanager
def open_file(path: str) -> Iterator[BinaryIO]:
    try:
        # Without O_NONBLOCK, opening a named pipe waits for a writer.
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise BadImage("not a regular file")
            yield file
    except OSError as error:
        raise BadImage(f"cannot be read: {error.strerror}") from error
    except ValueError as error:
        raise BadImage("not a valid file name") from error


def media_by_name(name: str) -> str:
    """Empty for anything but a video or a PDF."""
    extension = name.rpartition(".")[2].lower()
    return PDF if extension == PDF else VIDEO * (extension in VIDEO_TYPES)


def media_by_start(data: bytes) -> str:
    """For what was downloaded, whose address may say nothing."""
    return PDF if data.startswith(b"%PDF-") else VIDEO * bool(_VIDEO_START.match(data))


def stated_seconds(path: str) -> float | None:
    """The length in the header of an MP4 or QuickTime file, which takes no decoder."""
    with suppress(BadImage), open_file(path) as file:
        for _ in range(64):
            start, header = file.tell(), file.read(40)
            kind, size = header[4:8], int.from_bytes(header[:4])
            if kind == b"mvhd" and len(header) == 40:
                scale, length = (header[28:32], header[32:40]) if header[8] else (header[20:24], header[24:28])
                return int.from_bytes(length) / max(int.from_bytes(scale), 1)
            file.seek(start + (8 if kind == b"moov" else int.from_bytes(header[8:16]) if size == 1 else size))
    return None

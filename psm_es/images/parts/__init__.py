"""Files that have many pictures: a video's frames and a PDF's pages.

Their decoders are large and written in C, so each file is read by a process of its own, within limits.
"""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import IO

import msgspec
import psutil

from psm_es.errors import BadImage, MissingExtra
from psm_es.images.media import VIDEO, open_file
from psm_es.images.parts.contents import Contents, Request

SIDE = 448
"""The longer side of a part that is encoded."""
MOST_MEMORY = 2 << 30
LEAST_SECONDS = 120
MOST_SECONDS = 1200
"""Reading a file may take the least, and a second more for each megabyte."""

Source = str | bytes
"""A path, or what was downloaded."""


def can_read(media: str) -> bool:
    return media != VIDEO or find_spec("av") is not None


def check_readable(media: str) -> None:
    if not can_read(media):
        raise MissingExtra(f"a {VIDEO}'s scenes need the video extra; in the checkout: pip install '.[video]'")


def read_parts(media: str, source: Source, positions: Sequence[float] = (), side: int = SIDE) -> Contents:
    """The parts at these seconds or page numbers. Without any, all that are worth comparing."""
    check_readable(media)
    with _opened(source) as file, tempfile.TemporaryFile() as output:
        seconds = min(LEAST_SECONDS + (file.seek(0, 2) >> 20), MOST_SECONDS)
        request = msgspec.json.encode(Request(media, list(positions), side, seconds))
        # -P keeps the current folder, which may hold anyone's files, out of the module path.
        command = [sys.executable, "-P", "-m", f"{__name__}.worker", request.decode()]
        with subprocess.Popen(command, stdin=file, stdout=output, stderr=subprocess.DEVNULL) as process:
            try:
                _wait(process, seconds)
            finally:
                process.kill()
        if process.returncode:
            raise BadImage(f"damaged {media}: its decoder crashed")
        output.seek(0)
        found: Contents | str = msgspec.msgpack.decode(output.read(), type=Contents | str)
    if isinstance(found, str):
        raise BadImage(re.sub(r"\s+", " ", found))
    return found


@contextmanager
def _opened(source: Source) -> Iterator[IO[bytes]]:
    with open_file(source) if isinstance(source, str) else tempfile.TemporaryFile() as file:
        if isinstance(source, bytes):
            file.write(source)
        yield file


def _wait(process: "subprocess.Popen[bytes]", seconds: int) -> None:
    deadline = time.monotonic() + seconds
    while process.poll() is None:
        if time.monotonic() > deadline:
            raise BadImage(f"reading it took over the limit of {seconds} seconds")
        with suppress(psutil.Error, subprocess.TimeoutExpired):
            if psutil.Process(process.pid).memory_info().rss > MOST_MEMORY:
                raise BadImage(f"reading it took over the limit of {MOST_MEMORY >> 20:,} MB of memory")
            process.wait(0.02)

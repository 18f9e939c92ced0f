"""Where a collection's images are, and which places it may read."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes, urlsplit

from psm_es.document.schema import is_url
from psm_es.errors import BadImage
from psm_es.store.pointer import Pointer
from psm_indexer.features.fetch import fetch, own_host


@dataclass(frozen=True)
class Locations:
    root: str
    hosts: Sequence[str]
    confined: bool
    """For an attached index, whose documents anyone may have written: only under `root`, and only `hosts`."""

    @staticmethod
    def of(pointer: Pointer) -> "Locations":
        return Locations(decoded(pointer.source["root"]), pointer.source["hosts"], pointer.attached)

    def reference(self, location: str) -> str:
        """As a document stores it: relative, so that the folder can move."""
        return location if is_url(location) else encoded(location.removeprefix(os.path.join(self.root, "")))  # noqa: PTH118

    def locate(self, reference: str) -> str:
        return reference if is_url(reference) else str(Path(self.root, decoded(reference)))

    def read(self, location: str) -> bytes:
        from psm_es.images.decoding import read_file

        if is_url(location):
            return fetch(location, self.hosts if self.confined else [*self.hosts, *own_host(location)])
        if self.confined:
            self.check_inside(location)
        return read_file(location)

    def check_inside(self, location: str) -> None:
        if not self.root:
            raise BadImage("is a path, and no --image-root was given")
        with suppress(OSError, ValueError, RuntimeError):
            if Path(location).resolve().is_relative_to(Path(self.root).resolve()):
                return
        raise BadImage("lies outside --image-root")


def encoded(path: str) -> str:
    """Percent-encoded, because JSON cannot hold a file name that is not UTF-8."""
    return quote(os.fsencode(path), safe="/ ")


def decoded(text: str) -> str:
    return os.fsdecode(unquote_to_bytes(text))


def shown(location: str) -> str:
    """For messages: a URL without its password or signed query, a path as valid text."""
    if is_url(location):
        with suppress(ValueError):
            parts = urlsplit(location)
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    return location.encode(errors="backslashreplace").decode()


def file_stamp(location: str) -> tuple[int, int, int] | None:
    """Changes with the file, even under a tool that puts the modification time back. None if it is not there."""
    try:
        status = os.stat(location)  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    except OSError:
        return 0, 0, 0
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns

"""Where a collection's images are, and which places it may read."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from urllib.parse import quote

from psm_es.document.addresses import seal, unseal, without_secrets
from psm_es.document.pictures import picture_files
from psm_es.document.schema import Image, is_url
from psm_es.errors import BadImage, PsmError
from psm_es.store.files import check_inside, decoded
from psm_es.store.pointer import Pointer
from psm_indexer.features.fetch import Download, download, fetch
from psm_indexer.features.hosts import check_host, named_hosts, own_host


@dataclass(frozen=True)
class Locations:
    root: str
    hosts: frozenset[str]
    confined: bool
    """For an attached index, whose documents anyone may have written: only under `root`, and only `hosts`."""
    key: str = field(default="", repr=False)
    """Seals the secrets of URLs."""

    @staticmethod
    def of(pointer: Pointer) -> "Locations":
        hosts = _allowed(tuple(pointer.source["hosts"]))
        return Locations(decoded(pointer.source["root"]), hosts, pointer.attached, pointer.sealing_key)

    def reference(self, location: str) -> str:
        """As a document stores it: a path relative, so that the folder can move, and a URL with its secrets sealed."""
        if is_url(location):
            return seal(location, self.key)
        return encoded(location.removeprefix(os.path.join(self.root, "")))  # noqa: PTH118

    def locate(self, reference: str) -> str:
        """Where to read it. A URL comes back with its secrets, so pass it through `shown` before printing it."""
        return unseal(reference, self.key) if is_url(reference) else str(Path(self.root, decoded(reference)))

    def read(self, location: str) -> bytes:
        from psm_es.images.decoding import read_file

        if is_url(location):
            return fetch(location, self._hosts_for(location))
        return read_file(self.checked(location))

    def checked(self, path: str) -> str:
        if self.confined:
            check_inside(self.root, path)
        return path

    def pictures(self, images: Sequence[Image], side: int) -> list[bytes]:
        """Some pictures of one file, each as an image file. A frame or a page is at most `side` long."""
        location = self.locate(images[0].location)
        return picture_files(self.read(location) if is_url(location) else self.checked(location), images, side)

    def download(self, url: str, conditions: Mapping[str, str]) -> Download:
        """For a run, which can wait for a host that asks it to."""
        return download(url, self._hosts_for(url), conditions)

    def may_fetch(self, url: str, redirects: Iterable[str] = ()) -> bool:
        try:
            hosts = self._hosts_for(url)
            return all(check_host(step, hosts) for step in (url, *redirects))
        except BadImage:
            return False

    def _hosts_for(self, url: str) -> frozenset[str]:
        return self.hosts if self.confined else self.hosts | own_host(url)


@cache
def _allowed(names: tuple[str, ...]) -> frozenset[str]:
    """A remembered name that is no host allows nothing, and must not stop the collection's other images."""
    hosts: set[str] = set()
    for name in names:
        with suppress(PsmError):
            hosts |= named_hosts(name, any_port=True)
    return frozenset(hosts)


def encoded(path: str) -> str:
    return quote(os.fsencode(path), safe="/ ")


def shown(location: str) -> str:
    """For messages: a URL without its password or signed query, a path as valid text."""
    return without_secrets(location).encode(errors="backslashreplace").decode()


def file_stamp(location: str) -> tuple[int, int, int] | None:
    """Changes with the file, even under a tool that puts the modification time back. None if it is not there."""
    try:
        status = os.stat(location)  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    except OSError:
        return 0, 0, 0
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns

"""A collection's image files on this machine."""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes

from psm_es.errors import BadImage
from psm_es.store.pointer import Pointer


def decoded(text: str) -> str:
    """A path is stored percent-encoded, because JSON cannot hold a file name that is not UTF-8."""
    return os.fsdecode(unquote_to_bytes(text))


def check_inside(root: str, location: str) -> None:
    if not root:
        raise BadImage("is a path, and no --image-root was given")
    with suppress(OSError, ValueError, RuntimeError):
        if Path(location).resolve().is_relative_to(Path(root).resolve()):
            return
    raise BadImage("lies outside --image-root")


def local_path(pointer: Pointer, reference: str) -> str:
    """Anyone may have written an attached index's paths, so those must lie under its root."""
    location = str(Path(root := decoded(pointer.source["root"]), decoded(reference)))
    if pointer.attached:
        check_inside(root, location)
    return location

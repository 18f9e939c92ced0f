"""The images in a folder and below it."""

# A Path for every file would cost more than the rest of the walk.
# ruff: noqa: PTH100, PTH110, PTH118, PTH122

import os
from collections.abc import Iterator

from psm_es.errors import PsmError
from psm_indexer.sources.cleaning import distinct
from psm_indexer.sources.filetypes import is_image
from psm_indexer.sources.ids import path_id, printable
from psm_indexer.sources.record import Note, Record

# What operating systems, file servers and photo managers keep beside people's files.
_CLUTTER = {
    "@eadir",
    "@recycle",
    "@recently-snapshot",
    "#recycle",
    "#snapshot",
    "$recycle.bin",
    "__macosx",
    "lost+found",
    "system volume information",
}


def read_folder(folder: str, folder_tags: bool) -> Iterator[Record | Note]:
    """Each folder's files in order of name, then its sub-folders."""
    root, real_root = os.path.abspath(folder), os.path.realpath(folder)
    outside: set[str] = set()
    pending = [(root, "", False)]
    while pending:
        directory, prefix, linked = pending.pop()
        if linked and not _is_new(os.path.realpath(directory), real_root, outside):
            yield Note("link", directory, "not followed: it leads back to a folder that is read already")
            continue
        files, folders, broken = _listing(directory)
        base = os.path.join(directory, "")
        yield from (Note("link", base + name, "not followed: it leads nowhere") for name in broken)
        yield from _records(base, prefix, files, tags_of_folders(prefix) if folder_tags else [])
        pending += [(base + name, f"{prefix}{name}/", linked or is_link) for name, is_link in reversed(folders)]


def tags_of_folders(relative_path: str) -> list[str]:
    return distinct([name for name in printable(relative_path).split("/")[:-1] if name != ".."])


def sidecar_stems(path: str) -> list[str]:
    """The sidecars of `a.jpg` are `a.jpg.xmp` and `a.xmp`."""
    stem = os.path.splitext(path)[0]
    return [path] if stem == path else [path, stem]


def _is_new(real: str, root: str, outside: set[str]) -> bool:
    """Whether a folder behind a link lies neither in the root nor around it, and is met for the first time."""
    real, root = os.path.join(real, ""), os.path.join(root, "")
    if real.startswith(root) or root.startswith(real) or real in outside:
        return False
    outside.add(real)
    return True


def _listing(directory: str) -> tuple[list[str], list[tuple[str, bool]], list[str]]:
    """Files, folders (each with whether it is a link) and broken links, sorted."""
    files, folders, broken = [], [], []
    try:
        with os.scandir(directory) as entries:
            for entry in entries:
                name = entry.name
                if name.startswith(".") or name.lower() in _CLUTTER or name.endswith(".lrdata"):
                    continue
                if entry.is_symlink() and not os.path.exists(entry.path):
                    broken.append(name)
                elif entry.is_dir():
                    folders.append((name, entry.is_symlink()))
                elif entry.is_file():
                    files.append(name)
    except OSError as error:
        # Passing over it would make its images look deleted.
        raise PsmError(f"The folder {printable(directory)} cannot be read: {error.strerror}") from error
    return sorted(files), sorted(folders), sorted(broken)


def _records(base: str, prefix: str, files: list[str], tags: list[str]) -> Iterator[Record]:
    sidecars = {name[:-4]: base + name for name in files if name[-4:].lower() == ".xmp"}
    for name in files:
        if is_image(base + name):
            own = [sidecars[stem] for stem in sidecar_stems(name) if stem in sidecars] if sidecars else []
            yield Record(path_id(prefix + name), base + name, tags=list(tags), sidecars=own)

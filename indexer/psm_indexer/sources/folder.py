"""The images in a folder and below it."""

# A Path for every file would cost more than the rest of the walk.
# ruff: noqa: PTH100, PTH110, PTH118, PTH122

import os
from collections.abc import Iterator

from psm_es.errors import PsmError
from psm_es.images.media import stated_seconds
from psm_indexer.sources.cleaning import distinct
from psm_indexer.sources.filetypes import DEVELOPED, RAW, extension_of, is_image
from psm_indexer.sources.flickr import RECORD_NAME, FlickrRecords
from psm_indexer.sources.ids import path_id, printable
from psm_indexer.sources.keywords import names_in
from psm_indexer.sources.record import PASSED_OVER, Note, Record
from psm_indexer.sources.sidecars import EXTENSIONS, folded, sidecars_of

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
LIVE_SECONDS = 6


def read_folder(folder: str, folder_tags: bool) -> Iterator[Record | Note]:
    """Each folder's files in order of name, then its sub-folders."""
    root, real_root = os.path.abspath(folder), os.path.realpath(folder)
    outside: set[str] = set()
    pending, flickr = [(root, "", False)], FlickrRecords(root)
    while pending:
        directory, prefix, linked = pending.pop()
        if linked and not _is_new(os.path.realpath(directory), real_root, outside):
            yield Note("link", directory, "not followed: it leads back to a folder that is read already")
            continue
        files, folders, broken = _listing(directory)
        base = os.path.join(directory, "")
        yield from (Note("link", base + name, "not followed: it leads nowhere") for name in broken)
        for item in _records(base, prefix, files, broken, folder_tags):
            if isinstance(item, Record):
                item.sidecars += flickr.of(item.location[len(base) :])
            yield item
        pending += [(base + name, f"{prefix}{name}/", linked or is_link) for name, is_link in reversed(folders)]


def add_folder_tags(record: Record, relative_path: str) -> None:
    folders = [name for name in printable(relative_path).split("/")[:-1] if name != ".."]
    record.tags = distinct(record.tags + folders)
    record.people = distinct(record.people + names_in(["|".join(folders)]))


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER or name.endswith(".lrdata")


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
                if is_clutter(name):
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


def _records(base: str, prefix: str, files: list[str], broken: list[str], folder_tags: bool) -> Iterator[Record | Note]:
    images = dict.fromkeys(name for name in files if is_image(base + name))
    # A sidecar that is a broken link cannot be read, which is not the same as gone.
    candidates = [name for name in files + broken if name not in images and extension_of(name) in EXTENSIONS]
    known = {folded(name): name for name in candidates} | {name: name for name in candidates}
    extensions, twins, used = set(map(extension_of, candidates)), _raw_twins(list(images)), set()
    paired = {*twins.values(), *_live_halves(base, list(images))}
    for name in (name for name in images if name not in paired):
        twin = [twins[name]] if name in twins else []
        own = [
            sidecar
            for each in ([name, *twin] if known else ())
            for sidecar in sidecars_of(each, lambda wanted: known.get(wanted) or known.get(folded(wanted)), extensions)
        ]
        used.update(own)
        record = Record(
            path_id(prefix + name), base + name, sidecars=[base + each for each in dict.fromkeys(own + twin)]
        )
        if folder_tags:
            add_folder_tags(record, prefix)
        yield record
    for name in files:
        if name not in images and name not in used and not RECORD_NAME.fullmatch(name):
            yield Note(PASSED_OVER, base + name, printable(extension_of(name)))


def _live_halves(base: str, images: list[str]) -> list[str]:
    """The few seconds of video that a phone saves beside a photo, under the same name."""
    videos = [name for name in images if extension_of(name) in ("mov", "mp4")]
    stills = {folded(os.path.splitext(name)[0]) for name in images if videos and extension_of(name) in DEVELOPED}
    beside = (name for name in videos if folded(os.path.splitext(name)[0]).removesuffix("_hevc") in stills)
    return [name for name in beside if 0 < (stated_seconds(base + name) or 0) <= LIVE_SECONDS]


def _raw_twins(images: list[str]) -> dict[str, str]:
    """The RAW file of each JPEG or HEIC that a camera saved with one. The pair is one document."""
    raws = {folded(os.path.splitext(name)[0]): name for name in images if extension_of(name) in RAW}
    stems = ((name, folded(os.path.splitext(name)[0])) for name in images if raws and extension_of(name) in DEVELOPED)
    return {name: raws.pop(stem) for name, stem in stems if stem in raws}

"""The folder from which paths such as `/s/t/a.jpg` count, where they do not count from the top of the disk."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from os.path import isfile
from pathlib import Path

PATHS_TRIED = 10
LEVELS_UP, LEVELS_DOWN = 2, 4
MOST_FOLDERS = 2000
"""That are tried on each level."""


def media_root(paths: Sequence[str], folder: str) -> str:
    """The nearest folder, around or under `folder`, that has some of the files. Empty if none is needed or clear."""
    rooted = [path for path in paths if path.startswith("/")][:PATHS_TRIED]
    if not rooted or any(map(isfile, rooted)):
        return ""
    for level in _levels(Path(folder).absolute()):
        if found := [str(each) for each in level if any(isfile(f"{each}{path}") for path in rooted)]:  # noqa: PTH113
            return found[0] if len(found) == 1 else ""
    return ""


def _levels(start: Path) -> Iterator[list[Path]]:
    level = [start]
    for _ in range(LEVELS_DOWN + 1):
        yield level
        level = list(islice(chain.from_iterable(map(_folders_in, level)), MOST_FOLDERS))
    yield from ([parent] for parent in start.parents[:LEVELS_UP])


def _folders_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.glob("[!.]*/"))
    return []

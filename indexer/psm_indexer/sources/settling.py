"""Telling a manifest that is whole from one that is still being written. Half a CSV is a valid CSV."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from psm_es.errors import PsmError

QUIET_SECONDS = 3.0
DOUBT_SECONDS = 600.0
"""A file that looks unfinished is taken as it is once nothing has happened to it for this long."""
_LINED = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")


class Unfinished(PsmError):
    def __init__(self, path: Path, sign: str) -> None:
        super().__init__(f"{path} seems to be still being written: {sign}. Nothing was changed.")


@contextmanager
def unchanged(paths: Sequence[Path]) -> Iterator[None]:
    """Around the reading of the files."""
    before = list(map(_stamp, paths))
    yield
    for path, stamp in zip(paths, before, strict=True):
        if _stamp(path) != stamp:
            raise Unfinished(path, "it changed while it was read")


def wait_until_quiet(paths: Sequence[Path]) -> None:
    """For a run that nobody started by hand, and that may therefore meet a writer."""
    with unchanged(paths):
        time.sleep(max([0, *(QUIET_SECONDS - _age(path) for path in paths)]))
    for path in (path for path in paths if _age(path) < DOUBT_SECONDS):
        if _is_open_for_writing(path.resolve()):
            raise Unfinished(path, "a program has it open")


def cut_short(paths: Sequence[Path]) -> list[Path]:
    """The text files that stop within a line. Some programs always write them so."""
    return [path for path in paths if path.suffix.lower() in _LINED and not _last_bytes(path).endswith((b"\n", b"\r"))]


def check_not_recent(cut: Sequence[Path]) -> None:
    """For such a run, since a writer on another machine may have stalled."""
    for path in (path for path in cut if _age(path) < DOUBT_SECONDS):
        raise Unfinished(path, "it stops within a line")


def _last_bytes(path: Path) -> bytes:
    """Without the zeros of UTF-16."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4, 0))
        return file.read().rstrip(b"\0")


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        return (status := path.stat()).st_size, status.st_mtime_ns
    return None


def _age(path: Path) -> float:
    """A share's clock may be ahead of ours."""
    return abs(time.time() - stamp[1] / 1e9) if (stamp := _stamp(path)) else DOUBT_SECONDS


def _is_open_for_writing(path: Path) -> bool:
    """As far as this user can see, and only Linux gives the mode. A spreadsheet program holds its file as `r+`."""
    for process in psutil.process_iter() if psutil.LINUX else ():
        with suppress(psutil.Error, OSError):
            if any(each.path == str(path) and each.mode in ("w", "a") for each in process.open_files()):
                return True
    return False

"""Where psm-es keeps files, and how it writes them."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

ROOT_FOLDER = Path("/var/lib/psm-es")
"""Where root's engines live. OpenSearch refuses to run as root, and another user cannot reach into root's home."""
PRIVATE = 0o700
_FOLDERS = ("backups", "cache", "demo", "engine", "reports", "uploads")
_FILES = ("engine.json", "engine.lock")


def home() -> Path:
    """The user's data: the local engine's indices, caches, reports and backups. Only its owner can read them."""
    path = Path(os.environ.get("PSM_ES_HOME") or platformdirs.user_data_dir("psm-es")).expanduser().absolute()
    # A command that only reads must work where nothing can be written.
    with suppress(OSError):
        _make_private(path)
    return path


def _make_private(home: Path) -> None:
    """A folder that also holds other things, such as /tmp, is not ours to close. Our folders in it are."""
    home.mkdir(parents=True, exist_ok=True)
    is_ours = home != ROOT_FOLDER and all(entry.name in (*_FOLDERS, *_FILES) for entry in home.iterdir())
    for folder in [home] if is_ours else [home / name for name in _FOLDERS]:
        folder.mkdir(PRIVATE, exist_ok=True)
        if (mode := folder.stat().st_mode) & 0o077:
            folder.chmod(mode & PRIVATE)


def downloads() -> Path:
    """Programs and model graphs, shared by every home."""
    return Path(os.environ.get("PSM_ES_CACHE") or platformdirs.user_cache_dir("psm-es")).expanduser().absolute()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes `path`'s place on success, so that nobody reads half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        scratch = Path(folder, path.name)
        yield scratch
        scratch.replace(path)

"""Where psm-es keeps files, and how it writes them."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def home() -> Path:
    """The user's data: the local engine's indices, and caches of features and thumbnails."""
    return Path(os.environ.get("PSM_ES_HOME") or platformdirs.user_data_dir("psm-es")).expanduser().absolute()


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

"""The posts and stories in an export from Instagram, as rows."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from os.path import isfile
from pathlib import Path
from typing import Any

from psm_es.errors import PsmError
from psm_es.images.media import media_by_name
from psm_indexer.sources.cleaning import as_text
from psm_indexer.sources.filetypes import IMAGE_ENDING
from psm_indexer.sources.json_files import objects

_FILES = [f"{'*/' * depth}{name}/posts_[0-9]*.json" for depth in range(3) for name in ("content", "media")]
"""Where an export has them, or a folder that holds one."""
_HASHTAG = re.compile(r"#(\w+)")
_LATEST = 2**32


def posts_in(folder: Path) -> list[Path]:
    """The files of posts that have some of their pictures."""
    return sorted(path for pattern in _FILES for path in folder.glob(pattern) if _has_pictures(str(path)))


def _has_pictures(file: str) -> bool:
    with suppress(PsmError):
        posts = filter(is_post, objects(file, "", "item"))
        return any(isfile(str(row["path"])) for post in posts for row in post_rows(post, file))  # noqa: PTH113
    return False


def is_post(item: dict[str, Any]) -> bool:
    return any("uri" in each and "creation_timestamp" in each for each in _media(item))


def post_rows(post: dict[str, Any], file: str) -> Iterator[dict[str, object]]:
    """One for each picture. Its path counts from the top of the export, which is a few folders above the file."""
    import ftfy

    for each in _media(post):
        if IMAGE_ENDING.search(uri := as_text(each.get("uri"))) or media_by_name(uri):
            # The export escapes each byte of UTF-8 as if it were a character.
            caption = ftfy.fix_encoding(as_text(each.get("title") or post.get("title")))
            paths = (str(parent / uri) for parent in Path(file).absolute().parents[:3])
            seconds, date = each.get("creation_timestamp"), ""
            if isinstance(seconds, int) and 0 < seconds < _LATEST:
                date = datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None).isoformat()
            path = next(filter(isfile, paths), uri)
            yield {"path": path, "caption": caption, "tags": _HASHTAG.findall(caption), "date": date}


def _media(post: dict[str, Any]) -> list[dict[str, Any]]:
    media = post.get("media")
    return [each for each in media if isinstance(each, dict)] if isinstance(media, list) else [post]

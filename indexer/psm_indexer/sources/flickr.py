"""An export from Flickr, which has each photo's `photo_ID.json` in another folder than the photo."""

import os
import re
from functools import cached_property

RECORD_NAME = re.compile(r"photo_(\d+)\.json")
_ID = re.compile(r"(?<![^_])\d{6,}(?=[_.])")


class FlickrRecords:
    """The folder is searched when a name first looks like Flickr's, such as `heron_51234567890_o.jpg`."""

    def __init__(self, root: str) -> None:
        self._root = root

    def of(self, name: str) -> list[str]:
        ids = _ID.findall(name) if name.rpartition(".")[0].endswith("_o") else []
        return [self._by_id[id] for id in reversed(ids) if id in self._by_id][:1]

    @cached_property
    def _by_id(self) -> dict[str, str]:
        return {
            found[1]: f"{folder}{os.sep}{found[0]}"
            for folder, _, names in sorted(os.walk(self._root))
            for found in filter(None, map(RECORD_NAME.fullmatch, names))
        }

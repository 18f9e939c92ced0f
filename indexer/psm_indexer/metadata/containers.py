"""What a video's container or a PDF's own properties say."""

import re
from collections.abc import Mapping

from psm_indexer.metadata.facts import Facts, camera_name, first_date, point_at

_APPLE = "com.apple.quicktime."
_ISO_6709 = re.compile(r"([-+]\d\d(?:\.\d+)?)([-+]\d{1,3}(?:\.\d+)?)")
_FILE_NAME = re.compile(r"\.\w{2,4}$|^(Microsoft \w+ - |PowerPoint Presentation$|Untitled)", re.IGNORECASE)
"""Programs give a PDF such a title by themselves."""


def read_container(said: Mapping[str, str]) -> Facts:
    def first(*names: str) -> str:
        return next((said[key] for name in names for key in (_APPLE + name, name) if said.get(key)), "")

    located = _ISO_6709.match(first("location.iso6709", "location"))
    return Facts(
        keywords=list(filter(None, re.split("[;,]", first("keywords")))),
        titles=[title] if not _FILE_NAME.search(title := first("title", "displayname")) else [],
        captions=[first("description", "subject")],
        date=first_date([said.get(f"{_APPLE}creationdate", "")]),
        # In UTC for a video, and the time of saving for a PDF.
        fallback_date=first_date([re.sub(r"^D:(\d{8})", r"\1T", first("creation_time", "creationdate", "date"))]),
        point=point_at(*map(float, located.groups())) if located else None,
        fields={
            "camera": camera_name(first("make", "com.android.manufacturer"), first("model", "com.android.model")),
            "creator": first("author", "artist"),
            "copyright": first("copyright"),
        },
    )

"""What one block of metadata says, in the terms that all the standards share."""

import re
from dataclasses import dataclass, field
from datetime import datetime

import ftfy

from psm_indexer.sources.cleaning import tidy

_DATE = re.compile(r"(\d{4})(?:[:/-]?(\d\d)(?:[:/-]?(\d\d)(?:[T ](\d\d):?(\d\d)(?::?(\d\d))?)?)?)?")


@dataclass
class Facts:
    keywords: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    """Hierarchical keywords, with `|` between their levels."""
    is_final: bool = False
    """Its paths are the list that digiKam and Immich keep. Other keywords may be ones that were removed there."""
    people: list[str] = field(default_factory=list)
    titles: list[str] = field(default_factory=list)
    headlines: list[str] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)
    date: str = ""
    fallback_date: str = ""
    """When the file was made, which is not always when the picture was taken."""
    fields: dict[str, str] = field(default_factory=dict)
    """Any of `camera`, `creator`, `city`, `country` and `rating`."""


def first_date(candidates: list[str]) -> str:
    """The first real date, as the photographer's clock showed it: most files do not record its zone."""
    for candidate in candidates:
        if match := _DATE.match(candidate.strip()):
            year, month, day, hour, minute, second = (int(part or 0) for part in match.groups())
            try:
                return datetime(year, month or 1, day or 1, hour, minute, second).isoformat()
            except ValueError:  # A camera whose clock was never set writes zeros.
                continue
    return ""


def camera_name(make: str, model: str) -> str:
    """`NIKON CORPORATION` and `NIKON D750` give `NIKON D750`."""
    make, model = tidy(make), tidy(model)
    brand = make.partition(" ")[0]
    if not model:
        return make
    return model if model.casefold().startswith(brand.casefold()) else f"{brand} {model}"


def legacy_text(raw: bytes) -> str:
    """EXIF and IPTC text seldom declares its encoding."""
    # ftfy takes a lone carriage return as a sign of Mac Roman, but IPTC ends lines that way on every system.
    return ftfy.guess_bytes(raw.replace(b"\r", b"\n"))[0]

"""What one block of metadata says, in the terms that all the standards share."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

import ftfy

from psm_indexer.sources.cleaning import tidy

_DATE = re.compile(r"(\d{4})(?:[:/-]?(\d\d)(?:[:/-]?(\d\d)(?:[T ](\d\d):?(\d\d)(?::?(\d\d))?)?)?)?")
_NAMED_DATE = re.compile(
    r"(?<!\d)(?P<year>(19|20)\d\d)(?P<gap>[-_. ]?)(?P<month>[01]\d)(?P=gap)(?P<day>[0-3]\d)"
    r"((?:[-_ T]| at )?(?P<hour>[01]\d|2[0-3])[-_.]?(?P<minute>[0-5]\d)[-_.]?(?P<second>[0-5]\d)(\d{3})?)?(?!\d)"
)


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
    """Any of FILE_FIELDS but the date and the coordinates."""
    point: tuple[float, float] | None = None
    """Latitude and longitude."""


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


def date_in_name(name: str) -> str:
    """As phones, scanners and people write it: `IMG_20190412_153000`, `Scan 2019-04-12`."""
    found = _NAMED_DATE.search(name)
    date = found and first_date(["{year}-{month}-{day}T{hour}:{minute}:{second}".format_map(found.groupdict("00"))])
    return date if date and date[:10] <= datetime.now().isoformat() else ""


def point_at(latitude: float, longitude: float) -> tuple[float, float] | None:
    """A device that does not know where it is writes zeros."""
    is_real = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)
    return (latitude, longitude) if is_real else None


def degrees(parts: Sequence[float], side: str) -> float:
    """From degrees and perhaps minutes and seconds, and the letter of the hemisphere."""
    size = sum(float(part) / 60**place for place, part in enumerate(parts)) if parts else math.nan
    return -abs(size) if side.strip().upper()[:1] in ("S", "W") else size


def measured(value: object, unit: str = "") -> str:
    """A positive number or fraction, as one would write it."""
    with suppress(ValueError, ZeroDivisionError, OverflowError):
        above, _, below = str(value).partition("/")
        if 0 < (number := round(float(above) / float(below or 1), 1)) < 1e7:
            return f"{number:.1f}".removesuffix(".0") + (f" {unit}" if unit else "")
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

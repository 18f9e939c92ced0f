"""EXIF: what the camera wrote, and the tags of Windows Explorer."""

from contextlib import suppress

from PIL import ExifTags, Image
from PIL.ExifTags import GPS
from PIL.ExifTags import Base as Tag

from psm_indexer.metadata.facts import Facts, camera_name, degrees, first_date, legacy_text, measured, point_at
from psm_indexer.sources.cleaning import as_text, tidy

_CHARSET_BYTES = 8


def read_exif(block: bytes) -> Facts:
    tags = Image.Exif()
    tags.load(block)
    details = tags.get_ifd(ExifTags.IFD.Exif)
    camera = camera_name(_text(tags.get(Tag.Make)), _text(tags.get(Tag.Model)))
    taken = [details.get(Tag.DateTimeOriginal), tags.get(Tag.DateTimeOriginal)]
    # Without a camera, DateTime is only the time at which some editor saved the file.
    made = [details.get(Tag.DateTimeDigitized), tags.get(Tag.DateTime) if camera else None]
    return Facts(
        keywords=[*filter(None, _windows_text(tags.get(Tag.XPKeywords)).split(";"))],
        titles=[_windows_text(tags.get(Tag.XPTitle))],
        captions=[
            _text(tags.get(Tag.ImageDescription)),
            _windows_text(tags.get(Tag.XPSubject)),
            _windows_text(tags.get(Tag.XPComment)),
            _comment(details.get(Tag.UserComment)),
        ],
        date=first_date([_text(date) for date in taken]),
        fallback_date=first_date([_text(date) for date in made]),
        fields={
            "camera": camera,
            "lens": _text(details.get(Tag.LensModel)).strip("- "),
            "focal_length": measured(details.get(Tag.FocalLength), "mm"),
            "iso": measured(speed[0] if isinstance(speed := details.get(Tag.ISOSpeedRatings), tuple) else speed),
            "creator": _text(tags.get(Tag.Artist)),
            "copyright": _text(tags.get(Tag.Copyright)),
            "rating": as_text(tags.get(Tag.Rating)),
        },
        point=_point(tags),
    )


def _point(tags: Image.Exif) -> tuple[float, float] | None:
    with suppress(Exception):  # Damaged coordinates must not cost the rest.
        gps = tags.get_ifd(ExifTags.IFD.GPSInfo)
        sides = ((GPS.GPSLatitude, GPS.GPSLatitudeRef), (GPS.GPSLongitude, GPS.GPSLongitudeRef))
        return point_at(*(degrees(gps[size], _text(gps.get(side))) for size, side in sides))
    return None


def _text(value: object) -> str:
    # Pillow reads every text tag as Latin-1, which gives the bytes back exactly.
    raw = value.encode("latin-1") if isinstance(value, str) else value
    return legacy_text(raw.partition(b"\0")[0]) if isinstance(raw, bytes) else ""


def _comment(value: object) -> str:
    """A user comment starts with the name of its character set. Many cameras fill it with data of their own."""
    raw = value.encode("latin-1") if isinstance(value, str) else value if isinstance(value, bytes) else b""
    charset, body = raw[:_CHARSET_BYTES].rstrip(b"\0 "), raw[_CHARSET_BYTES:]
    if charset == b"UNICODE":
        # Writers disagree on the byte order. The bytes that vary least are the high ones.
        is_big = body.startswith(b"\xfe\xff") or (body[:2] != b"\xff\xfe" and len({*body[::2]}) < len({*body[1::2]}))
        text = body.decode("utf-16-be" if is_big else "utf-16-le", "ignore").removeprefix("\ufeff")
    else:
        text = _text(body) if charset in (b"ASCII", b"") else ""
    return text if tidy(text).isprintable() and any(map(str.isalpha, text)) else ""


def _windows_text(value: object) -> str:
    return value.decode("utf-16-le", "ignore").partition("\0")[0] if isinstance(value, bytes) else ""

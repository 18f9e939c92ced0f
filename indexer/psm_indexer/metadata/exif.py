"""EXIF: what the camera wrote, and the tags of Windows Explorer."""

from PIL import ExifTags, Image
from PIL.ExifTags import Base as Tag

from psm_indexer.metadata.facts import Facts, camera_name, first_date, legacy_text


def read_exif(block: bytes) -> Facts:
    tags = Image.Exif()
    tags.load(block)
    details = tags.get_ifd(ExifTags.IFD.Exif)
    camera = camera_name(_text(tags.get(Tag.Make)), _text(tags.get(Tag.Model)))
    taken = [details.get(Tag.DateTimeOriginal), tags.get(Tag.DateTimeOriginal)]
    # Without a camera, DateTime is only the time at which some editor saved the file.
    made = [details.get(Tag.DateTimeDigitized), tags.get(Tag.DateTime) if camera else None]
    return Facts(
        keywords=_windows_text(tags.get(Tag.XPKeywords)).split(";"),
        titles=[_windows_text(tags.get(Tag.XPTitle))],
        captions=[
            _text(tags.get(Tag.ImageDescription)),
            _windows_text(tags.get(Tag.XPSubject)),
            _windows_text(tags.get(Tag.XPComment)),
        ],
        date=first_date([_text(date) for date in taken]),
        fallback_date=first_date([_text(date) for date in made]),
        camera=camera,
    )


def _text(value: object) -> str:
    # Pillow reads every text tag as Latin-1, which gives the bytes back exactly.
    raw = value.encode("latin-1") if isinstance(value, str) else value
    return legacy_text(raw.partition(b"\0")[0]) if isinstance(raw, bytes) else ""


def _windows_text(value: object) -> str:
    return value.decode("utf-16-le", "ignore").partition("\0")[0] if isinstance(value, bytes) else ""

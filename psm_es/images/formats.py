"""Which files are images, and opening one without decoding its pixels."""

import io
import re
from collections.abc import Iterator

from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag
from pillow_heif import register_heif_opener

register_heif_opener()

# Pillow reads many more, some of them by running other programs.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "HEIF", "JPEG2000", "PSD")

JPEG_START = b"\xff\xd8\xff"
PNG_START = b"\x89PNG\r\n\x1a\n"
TIFF_STARTS = (b"II*\0", b"MM\0*")

_RAW_STARTS = (b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"FUJIFILMCCD-RAW")
_SENSOR_PHOTOMETRICS = (32803, 34892)
_PNG_METADATA = (b"tEXt", b"zTXt", b"iTXt", b"iCCP", b"eXIf")


def open_image(data: bytes) -> ImageFile.ImageFile:
    return Image.open(io.BytesIO(data), formats=FORMATS)


def is_raw(data: bytes) -> bool:
    """Most camera RAW files are valid TIFFs too, whose first image is a tiny thumbnail."""
    if data.startswith(_RAW_STARTS) or data[4:12] == b"ftypcrx ":
        return True
    if not data.startswith(TIFF_STARTS):
        return False
    if data[8:11] == b"CR\x02":
        return True
    tags = Image.Exif()
    tags.load(data)
    starts_with_preview = Tag.SubIFDs in tags and Tag.Make in tags and tags.get(Tag.NewSubfileType) == 1
    return (
        starts_with_preview or Tag.DNGVersion in tags or tags.get(Tag.PhotometricInterpretation) in _SENSOR_PHOTOMETRICS
    )


def lacks_scans(jpeg: bytes) -> bool:
    """Whether a progressive JPEG stops before every coefficient of every component has had its last scan."""
    frames = list(re.finditer(rb"\xff([\xc0-\xc2])\x00[\x0b\x11\x14]\x08....(.)", jpeg, re.DOTALL))
    # Earlier frames are embedded thumbnails.
    if not frames or frames[-1][1] != b"\xc2":
        return False
    finished = 0
    for scan in re.finditer(rb"\xff\xda\x00.([\x01-\x04])(?=(.{11}))", jpeg[frames[-1].end() :] + bytes(8), re.DOTALL):
        components = ord(scan[1])
        first, last, precision = scan[2][2 * components :][:3]
        if precision & 0x0F == 0:
            finished += components * (last - first + 1)
    return finished < 64 * ord(frames[-1][2])


def png_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's type, and all its bytes: 8 of header, the content, and 4 of checksum."""
    view, start = memoryview(data), len(PNG_START)
    while start + 12 <= len(data):
        end = start + 12 + int.from_bytes(data[start : start + 4])
        kind = data[start + 4 : start + 8]
        yield kind, view[start:end]
        if kind == b"IEND" or not kind.isalpha():
            return
        start = end


def png_without_metadata(data: bytes) -> bytes:
    return PNG_START + b"".join(chunk for kind, chunk in png_chunks(data) if kind not in _PNG_METADATA)

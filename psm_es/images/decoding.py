"""From the bytes of an image file to a small, upright sRGB picture."""

import hashlib
import io
import os
import sys
import threading
from contextlib import nullcontext
from dataclasses import dataclass
from typing import cast

from PIL import ExifTags, Image, ImageChops, UnidentifiedImageError

from psm_es.errors import BadImage
from psm_es.images.boxes import JXL_STARTS, heif_turns_itself, jxl_size
from psm_es.images.colour import to_srgb
from psm_es.images.formats import JPEG_START, PNG_START, is_raw, lacks_scans, open_image, png_without_metadata
from psm_es.images.media import open_file

MAX_BYTES = 1 << 30
MAX_PIXELS = 260_000_000
MAX_SIDE = 200_000

# Huge images take turns, so that peak memory does not grow with the number of threads.
_HUGE_PIXELS = 64_000_000
_huge_turn = threading.Lock()

_READABLE = "JPEG, PNG, WebP, GIF, TIFF, BMP, HEIC, AVIF, JPEG XL, JPEG 2000, PSD or camera RAW"
_LEAST_KEPT = 0.9
"""The share of its rows that a JPEG which is cut off must have whole."""
_JPEG_END = b"\xff\xd9"
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_LIBRAW_ORIENTATIONS = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    """Upright, sRGB, mode "RGB", and usually much smaller than the original."""
    width: int
    """Of the original after rotation, like `height`."""
    height: int


def allow_large_images() -> None:
    """Raises Pillow's limit on pixels to ours. It holds for the whole process, so only our own processes call this."""
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS


def read_file(path: str, first: int | None = None) -> bytes:
    """The whole file, or only its `first` bytes."""
    with open_file(path) as file:
        size = min(os.fstat(file.fileno()).st_size, first or sys.maxsize)
        _check_bytes(size)
        return file.read(size)


def content_hash(data: bytes) -> str:
    # Current processors have instructions for SHA-256, which make it twice as fast as BLAKE2 or MD5.
    return hashlib.sha256(data).hexdigest()[:32]


def file_hash(path: str) -> str:
    """The same for a file that may be too large to hold."""
    with open_file(path) as file:
        return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()[:32]


def decode(data: bytes, side: int = 224, max_pixels: int = MAX_PIXELS) -> Picture:
    """Reads as little as it can, leaving both sides at least `side` long if the original's are."""
    if not data:
        raise BadImage("the file is empty")
    _check_bytes(len(data))
    try:
        if data.startswith(JXL_STARTS):
            return _decode_jxl(data, side, max_pixels)
        return _decode_raw(data, side, max_pixels) if is_raw(data) else _decode_or_repair(data, side, max_pixels)
    except BadImage:
        raise
    except UnidentifiedImageError as error:
        raise BadImage(f"not a readable {_READABLE} image") from error
    except Image.DecompressionBombError as error:
        # Pillow warns at its limit, and refuses at twice that.
        limit = min(max_pixels, 2 * (Image.MAX_IMAGE_PIXELS or max_pixels))
        raise BadImage(f"too large: over the limit of {limit:,} pixels") from error
    except Exception as error:  # Decoders report damage with almost every type of exception.
        raise BadImage(f"corrupt image: {str(error).strip() or type(error).__name__}") from error


def thumbnail(picture: Picture, side: int = 400) -> bytes:
    small = picture.image.copy()
    small.thumbnail((side, side))
    buffer = io.BytesIO()
    small.save(buffer, "JPEG", quality=82)
    return buffer.getvalue()


def _check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise BadImage(f"too large: {size:,} bytes, over the limit of {MAX_BYTES:,}")


def _check_pixels(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise BadImage(f"too large: {width} x {height}, over the limit of {max_pixels:,} pixels")
    if max(width, height) > MAX_SIDE:
        raise BadImage(f"too large: {width} x {height}, over the limit of {MAX_SIDE:,} pixels a side")


def _decode_or_repair(data: bytes, side: int, max_pixels: int) -> Picture:
    try:
        return _decode(data, side, max_pixels)
    except (OSError, SyntaxError, ValueError):
        if data.startswith(JPEG_START):
            return _decode_unterminated(data, side, max_pixels)
        if data.startswith(PNG_START):
            # Pillow gives up on a whole PNG over one damaged or oversized text chunk.
            return _decode(png_without_metadata(data), side, max_pixels)
        raise


def _decode(data: bytes, side: int, max_pixels: int, orientation: int | None = None) -> Picture:
    with open_image(data) as image:
        width, height = image.size
        _check_pixels(width, height, max_pixels)
        with _huge_turn if width * height > _HUGE_PIXELS else nullcontext():
            drafted = image.draft(None, (side, side))
            if drafted:
                # The JPEG decoder takes a slower path near the end of each piece that it is fed.
                image.decodermaxblock = 16 << 20
            image.load()
            if not drafted:
                width, height = image.size
            # Asked after loading, because the TIFF and HEIC decoders turn the image and clear the tag.
            orientation = orientation or _orientation(image, data)
            # Averaging blocks is cheap but coarse, so the last factor of two is left to the caller's filter,
            # unless the decoder has already averaged the fine detail away.
            least = side if image.size != (width, height) else 2 * side
            small = to_srgb(image, max(1, min(image.size) // least))
            image.close()
    return _upright(small, width, height, orientation)


def _orientation(image: Image.Image, data: bytes) -> int:
    try:
        # The HEIC plugin clears the tag even where only the tag says how to turn the picture.
        if image.format == "HEIF" and not heif_turns_itself(data):
            return int(image.info.get("original_orientation") or 1)
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Damaged EXIF must not cost the picture.
        return 1


def _upright(image: Image.Image, width: int, height: int, orientation: int) -> Picture:
    if orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
    return Picture(image, height, width) if 5 <= orientation <= 8 else Picture(image, width, height)


def _decode_unterminated(data: bytes, side: int, max_pixels: int) -> Picture:
    """Supplies a JPEG's missing end marker, unless more than the last rows of the picture are missing too.

    Given the marker, the decoder silently invents whatever is absent. But it ignores bytes that follow a
    complete picture, so it was cut off where it changes when junk is added before the marker.
    """
    # An interrupted copy leaves zeros, which would pass for picture data. One may be the picture's own.
    data = data.rstrip(b"\0") + b"\0"
    junk = bytes(range(1, 255)) * 16
    plain, with_junk = (_decode(data + end + _JPEG_END, side, max_pixels, orientation=1).image for end in (b"", junk))
    changed = ImageChops.difference(plain, with_junk).getbbox()
    if (changed and changed[1] < _LEAST_KEPT * plain.height) or lacks_scans(data):
        raise BadImage("corrupt image: the file is cut off before the end of the picture")
    return _decode(data + _JPEG_END, side, max_pixels)


def _decode_jxl(data: bytes, side: int, max_pixels: int) -> Picture:
    try:
        from pillow_jxl import Decoder
    except ImportError as error:
        raise BadImage("JPEG XL needs the jxl extra; in the checkout: pip install '.[jxl]'") from error

    width, height = jxl_size(data)
    _check_pixels(width, height, max_pixels)
    with _huge_turn if width * height > _HUGE_PIXELS else nullcontext():
        # Not the library's Pillow plugin, which fails from Pillow 13.1.
        is_jpeg, info, pixels, profile, _ = Decoder()(data)
        # The decoder turns the picture, unless it gives back the JPEG that the file was made from.
        if not is_jpeg:
            image = Image.frombytes(info.mode.replace("F;16", "F"), (info.width, info.height), pixels)
            image.info["icc_profile"] = bytes(profile)
            return Picture(to_srgb(image, max(1, min(image.size) // (2 * side))), *image.size)
    return _decode(bytes(pixels), side, max_pixels)


def _decode_raw(data: bytes, side: int, max_pixels: int) -> Picture:
    try:
        import rawpy
    except ImportError as error:
        raise BadImage("camera RAW needs the raw extra; in the checkout: pip install '.[raw]'") from error

    with rawpy.imread(io.BytesIO(data)) as raw:
        width, height = raw.sizes.width, raw.sizes.height
        _check_pixels(width, height, max_pixels)
        orientation = _LIBRAW_ORIENTATIONS.get(raw.sizes.flip, 1)
        try:
            preview = raw.extract_thumb().data
        except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
            preview = b""
        if not isinstance(preview, bytes):
            image = Image.fromarray(preview)
        else:
            # Previews lie as the sensor does, whether or not they repeat the orientation tag.
            image = _decode(preview, side, max_pixels, orientation=1).image if preview else Image.new("RGB", (0, 0))
        if min(image.size) < min(side, width, height):
            halve = min(width, height) >= 2 * side
            image = Image.fromarray(raw.postprocess(half_size=halve, use_camera_wb=True, user_flip=0).squeeze())
    return _upright(to_srgb(image, max(1, min(image.size) // (2 * side))), width, height, orientation)

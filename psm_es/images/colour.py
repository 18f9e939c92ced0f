"""Pixels of any depth, palette and profile, made small and turned into 8-bit sRGB."""

import io
from functools import lru_cache
from typing import cast

import numpy as np
from PIL import Image, ImageCms

_BAND_PIXELS = 4_000_000
_DEEP_MODES = ("I;16", "I;16L", "I;16B", "I;16N", "I", "F")


def to_srgb(image: Image.Image, factor: int) -> Image.Image:
    """An "RGB" image, `factor` times smaller on each side, with white behind whatever is transparent."""
    profile = image.info.get("icc_profile")
    small = _reduced(image, factor)
    transform = _transform(profile, small.mode) if profile and isinstance(profile, bytes) else None
    converted = small.convert("RGB") if transform is None else transform.apply(small)
    # A leftover profile or orientation would be applied a second time by whoever saves the image.
    converted.info = {}
    return converted


def _reduced(image: Image.Image, factor: int) -> Image.Image:
    """Works in bands of rows, so that a huge image is never copied whole."""
    levels = _levels(image)
    if factor == 1:
        return _opaque(image, levels)
    width, height = image.size
    rows = factor * max(1, _BAND_PIXELS // (width * factor))
    bands = [
        _opaque(image.crop((0, top, width, min(top + rows, height))), levels).reduce(factor)
        for top in range(0, height, rows)
    ]
    small = Image.new(bands[0].mode, (bands[0].width, sum(band.height for band in bands)))
    for number, band in enumerate(bands):
        small.paste(band, (0, number * rows // factor))
    return small


def _levels(image: Image.Image) -> tuple[float, float]:
    """The values of black and white. 32-bit files do not state theirs, so their own range stands in."""
    if image.mode not in ("I", "F"):
        return 0, 65535
    low, high = cast(tuple[float, float], image.getextrema())
    return min(low, 0), max(high, 1)


def _opaque(image: Image.Image, levels: tuple[float, float]) -> Image.Image:
    """8-bit "L", "RGB" or "CMYK": still in the colour space that the file's profile describes."""
    if image.mode in _DEEP_MODES:
        # Pillow's own conversion clips everything above 255 to white.
        black, white = levels
        values = np.nan_to_num((np.asarray(image, dtype=np.float32) - black) * (255 / (white - black)))
        return Image.fromarray(values.round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        page = Image.new("RGB", image.size, "white")
        page.paste(layer, mask=layer)
        return page
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where there is nothing to do, or where the profile is damaged or is for another colour space."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if mode == "RGB" and ImageCms.getProfileDescription(source).startswith("sRGB IEC61966"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None

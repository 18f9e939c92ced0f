"""Recognising one picture in two files, and choosing the documents that are shown as one hit."""

import hashlib
import io
import json
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from psm_es.document.schema import Document
from psm_es.images.decoding import Picture
from psm_indexer.sources.record import FILE_FIELDS

SIDE = 24
TOLERANCE = 2.0
"""How far a copy's coordinates may lie from the original's, in grey levels."""
SAME_SHAPE = 0.03
"""How much two aspect ratios may differ, through the rounding of a small copy's sides."""


@dataclass(frozen=True)
class Limit:
    """How far the thumbnails of two copies may differ in brightness at any one spot, in levels of 255.

    Compression and resizing change all the edges of a picture a little, and an edit changes one spot a lot.
    """

    least: float
    times_noise: float
    """It grows with the difference that is usual along the sharpest edges."""
    of_contrast: float
    """And with the contrast around the spot, because resizing shifts an edge by a part of a pixel."""


SAME_SIZE = Limit(least=1, times_noise=4, of_contrast=0)
RESIZED = Limit(least=6, times_noise=1, of_contrast=0.15)
HIGHEST_LIMIT = 20
"""Below the difference that another amount in small print makes."""
COLOUR_LIMIT = 6
"""Above the colour difference of nearly all other spots."""
NEARLY_ALL = 0.95
BRIGHTNESS_SPOT = 2
COLOUR_SPOT = 6
"""The side of a spot, in a thumbnail's pixels. JPEG keeps colour more coarsely than brightness."""


def picture_id(picture: Picture) -> str:
    """A digest of the pixels. Files that differ only in their keywords share it, on any machine."""
    return hashlib.sha256(f"{picture.width}x{picture.height}".encode() + picture.image.tobytes()).hexdigest()[:20]


@dataclass(frozen=True)
class Sketch:
    """A tiny version of a picture, which finds the few files that may be its copies."""

    pixels: bytes

    @staticmethod
    def of(picture: Image.Image) -> "Sketch":
        return Sketch(picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR).tobytes())

    def coordinates(self) -> list[float]:
        """Four averages that copies share, by which a few candidates are found among millions."""
        rgb = np.frombuffer(self.pixels, np.uint8).reshape(2, SIDE // 2, 2, SIDE // 2, 3).mean(axis=(1, 3))
        slopes = [rgb[0].mean() - rgb[1].mean(), rgb[:, 0].mean() - rgb[:, 1].mean()]
        return [float(value) for value in (rgb.mean(), *slopes, rgb[..., 0].mean() - rgb[..., 2].mean())]

    def distance(self, other: "Sketch") -> float | None:
        """The mean difference in brightness, or None if they plainly show different things."""
        mine, theirs = (np.frombuffer(sketch.pixels, np.uint8).reshape(-1, 3).astype(int) for sketch in (self, other))
        difference = mine - theirs
        brightness = np.abs(difference @ [0.3, 0.59, 0.11])
        is_close = brightness.mean() < 1.5 and brightness.max() < 9 and np.abs(difference).max() < 28
        return float(brightness.mean()) if is_close else None


@dataclass(frozen=True)
class Likeness:
    """A file's thumbnail, with the size of its original."""

    jpeg: bytes
    width: int
    height: int

    def distance(self, other: "Likeness") -> float | None:
        """The largest difference in brightness, or None if compression and resizing cannot explain all differences."""
        if abs(self.width * other.height / (self.height * other.width) - 1) > SAME_SHAPE:
            return None
        images = [Image.open(io.BytesIO(each.jpeg)).convert("YCbCr") for each in (self, other)]
        mine, theirs = (spots[..., 0] for spots in _spots(images, BRIGHTNESS_SPOT))
        difference, contrast = np.abs(mine - theirs), np.minimum(_contrast(mine), _contrast(theirs))
        noise = np.quantile(difference[contrast >= np.quantile(contrast, NEARLY_ALL)], NEARLY_ALL)
        limit = SAME_SIZE if self.width == other.width else RESIZED
        if (difference - limit.of_contrast * contrast).max() > min(
            limit.least + limit.times_noise * noise, HIGHEST_LIMIT
        ):
            return None
        mine, theirs = (spots[..., 1:] for spots in _spots(images, COLOUR_SPOT))
        colour = np.abs(mine - theirs).max(axis=-1)
        return float(difference.max()) if colour.max() <= COLOUR_LIMIT + np.quantile(colour, NEARLY_ALL) else None


def _spots(images: list[Image.Image], side: int) -> list[NDArray[np.float32]]:
    """(H, W, 3) each image on the smaller one's grid, without the border, which scaling treats unevenly."""
    width, height = (max(length // side, 4) for length in min(image.size for image in images))
    small = (image.resize((width, height), Image.Resampling.BILINEAR) for image in images)
    return [np.asarray(image, np.float32)[1:-1, 1:-1] for image in small]


def _contrast(brightness: NDArray[np.float32]) -> NDArray[np.float32]:
    """(H, W) the range of brightness among each spot and its neighbours."""
    height, width = brightness.shape
    padded = np.pad(brightness, 1, "edge")
    neighbours = [padded[y : y + height, x : x + width] for y in range(3) for x in range(3)]
    return np.asarray(np.ptp(neighbours, axis=0))


def copies_key(document: Document, placeholders: frozenset[str]) -> str:
    """What the documents that are shown as one hit share: their pictures, and all that their owner says of them."""
    pictures = [image.picture for image in document.read_images]
    if not pictures or not placeholders.isdisjoint(pictures) or document.has_own_id:
        return f"id:{document.id}"
    said, columns = document.description, {} if document.is_crawled else document.columns
    # A resized copy often loses what its file said.
    cells = sorted(cell for cell in columns.items() if cell[0] not in FILE_FIELDS)
    facts = [pictures, said.title, sorted(said.tags), sorted(said.captions), cells]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]

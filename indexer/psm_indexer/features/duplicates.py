"""Recognising one picture in two files: resized, recompressed or re-keyworded."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from psm_es.document.schema import Document

SIDE = 24
TOLERANCE = 2.0
"""How far a copy's coordinates may lie from the original's, in grey levels."""


@dataclass(frozen=True)
class Sketch:
    pixels: bytes

    @staticmethod
    def of(picture: Image.Image) -> "Sketch":
        return Sketch(picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR).tobytes())

    def coordinates(self) -> list[float]:
        """Four averages that copies share, by which a few candidates are found among millions."""
        rgb = np.frombuffer(self.pixels, np.uint8).reshape(2, SIDE // 2, 2, SIDE // 2, 3).mean(axis=(1, 3))
        slopes = [rgb[0].mean() - rgb[1].mean(), rgb[:, 0].mean() - rgb[:, 1].mean()]
        return [float(value) for value in (rgb.mean(), *slopes, rgb[..., 0].mean() - rgb[..., 2].mean())]

    def matches(self, other: "Sketch") -> bool:
        """The largest difference counts too: two plain shirts may differ only by a small logo."""
        mine, theirs = (np.frombuffer(sketch.pixels, np.uint8).reshape(-1, 3).astype(int) for sketch in (self, other))
        difference = mine - theirs
        brightness = np.abs(difference @ [0.3, 0.59, 0.11])
        return bool(brightness.mean() < 1.5 and brightness.max() < 9 and np.abs(difference).max() < 28)


def copies_key(document: Document, placeholders: frozenset[str]) -> str:
    """What the documents that are shown as one hit share."""
    pictures = [image.picture for image in document.images]
    if not pictures or not placeholders.isdisjoint(pictures):
        return f"id:{document.id}"
    return "+".join(picture[:16] for picture in pictures)

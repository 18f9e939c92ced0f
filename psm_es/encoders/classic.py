"""Colour and texture features. They need no download, and cannot read text."""

import numpy as np
from PIL import Image
from scipy import ndimage

from psm_es.encoders import Space
from psm_es.vectors import Floats, unit

SIDE = 96


def load(space: Space) -> "Classic":
    return Classic()


class Classic:
    calls_per_core = 1

    def prepare(self) -> None:
        """There is nothing to download."""

    def image(self, picture: Image.Image, alone: bool = False) -> Floats:
        small = picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR)
        rgb = np.asarray(small, np.float32) / 255
        grey = rgb.mean(axis=2)
        return unit(np.concatenate([_colours(small), 0.7 * _layout(rgb), _edges(grey), _texture(grey)]))


def _colours(picture: Image.Image) -> Floats:
    """(64,) roots of a histogram: 10 hues x 2 saturations x 3 values, and 4 greys."""
    hue, saturation, value = np.asarray(picture.convert("HSV"), np.int32).reshape(-1, 3).T
    coloured = (hue + 13) % 256 * 10 // 256 * 6 + (saturation > 140) * 3 + value * 3 // 256
    bins = np.where((saturation < 40) | (value < 30), 60 + value // 64, coloured)
    return unit(np.sqrt(np.bincount(bins, minlength=64)))


def _layout(rgb: Floats) -> Floats:
    """(48,) the mean colour of each cell of a 4 x 4 grid."""
    cells: Floats = rgb.reshape(4, SIDE // 4, 4, SIDE // 4, 3).mean(axis=(1, 3))
    return (cells.ravel() - 0.5) / 2


def _edges(grey: Floats) -> Floats:
    """(40,) gradient energy in 8 directions, in each quarter and in the centre."""
    down, across = ndimage.sobel(grey, 0), ndimage.sobel(grey, 1)
    direction = np.rint(np.arctan2(down, across) / np.pi * 8).astype(int) % 8
    strength = np.hypot(down, across)
    half = SIDE // 2
    corners = [(0, 0), (0, half), (half, 0), (half, half), (half // 2, half // 2)]
    windows = [np.s_[top : top + half, left : left + half] for top, left in corners]
    energy = [np.bincount(direction[window].ravel(), strength[window].ravel(), 8) for window in windows]
    return unit(np.sqrt(np.concatenate(energy)))


def _texture(grey: Floats) -> Floats:
    """(8,) the mean and spread of detail at four scales."""
    blurred = [grey] + [ndimage.gaussian_filter(grey, sigma) for sigma in (1, 2, 4, 8)]
    detail = np.abs(np.diff(blurred, axis=0)).reshape(4, -1)
    roots: Floats = np.sqrt(np.concatenate([detail.mean(axis=1), detail.std(axis=1)]))
    return roots

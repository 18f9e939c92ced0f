"""A part of an example picture. In a query it follows the example's name: `like:ID@0.1,0.2,0.5,0.5`."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from psm_es.errors import PsmError

if TYPE_CHECKING:
    from PIL.Image import Image

LEAST_SIDE = 0.01
ROUNDING = 0.002
"""By which a box may pass the picture's edge."""
MOST_PIXELS_A_SIDE = 2400
_SUFFIX = re.compile(r"@(?:([0-9]{1,4}):)?([0-9.]+(?:,[0-9.]+){3})\Z")

Fractions = str | Sequence[float]


class Region(NamedTuple):
    """As fractions of the upright picture."""

    left: float
    top: float
    width: float
    height: float

    @staticmethod
    def of(given: Fractions) -> "Region":
        try:
            region = Region(*map(float, given.split(",") if isinstance(given, str) else given))
            is_inside = region.left + region.width <= 1 + ROUNDING >= region.top + region.height
            if is_inside and all(each >= 0 for each in region) and min(region.width, region.height) >= LEAST_SIDE:
                return region
        except (TypeError, ValueError):
            pass
        raise PsmError(
            "A region is left, top, width and height as fractions of the picture, such as 0.5,0,0.5,1 for its right "
            f"half. It lies inside the picture, and each side is at least {LEAST_SIDE}."
        )

    def __str__(self) -> str:
        return ",".join(f"{round(each, 4):g}" for each in self)

    def side_for(self, side: int) -> int:
        """How large the whole must be read, for this part to have so many pixels a side."""
        return min(math.ceil(side / min(self.width, self.height)), MOST_PIXELS_A_SIDE)

    def cut(self, picture: "Image") -> "Image":
        (width, height), right, bottom = picture.size, min(self.left + self.width, 1), min(self.top + self.height, 1)
        ends = math.ceil(right * width), math.ceil(bottom * height)
        return picture.crop((int(self.left * width), int(self.top * height), *ends))


WHOLE = Region(0, 0, 1, 1)


def with_region(name: str, region: Region | None) -> str:
    return f"{name}@{region}" if region else name


def picture_name(id: str, picture: int | None) -> str:
    """For one of a document's pictures as an example."""
    return f"{id}@{picture}:{WHOLE}" if picture else id


def split_region(value: str) -> tuple[str, int, Region | None]:
    """The example's name, which of its pictures is meant, and the part."""
    found = _SUFFIX.search(value)
    return (value[: found.start()], int(found[1] or 0), Region.of(found[2])) if found else (value, 0, None)

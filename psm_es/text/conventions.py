"""Choosing among the readings of a number or a date, which depend on where its writer lives."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")

NUMBER, DATE, TEXT, PLACE = "number", "date", "text", "place"


def chosen(readings: Mapping[str, T], convention: str) -> T | None:
    """The only reading, or else the one under the convention. None if that leaves it open."""
    distinct = set(readings.values())
    return distinct.pop() if len(distinct) == 1 else readings.get(convention)

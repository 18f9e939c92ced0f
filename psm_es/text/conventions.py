"""Choosing among the readings of a number or a date, which depend on where its writer lives."""

from collections.abc import Mapping
from typing import TypeVar

from psm_es.text.dates import DAY_FIRST, MONTH_FIRST
from psm_es.text.numbers import COMMA, POINT

T = TypeVar("T")

NUMBER, DATE, TEXT = "number", "date", "text"
CONVENTIONS = {NUMBER: (POINT, COMMA), DATE: (DAY_FIRST, MONTH_FIRST)}
KINDS = {TEXT: TEXT} | {name: kind for kind, names in CONVENTIONS.items() for name in (kind, *names)}
"""Each type that `--column-type` takes, and its kind."""


def chosen(readings: Mapping[str, T], convention: str) -> T | None:
    """The only reading, or else the one under the convention. None if that leaves it open."""
    distinct = set(readings.values())
    return distinct.pop() if len(distinct) == 1 else readings.get(convention)

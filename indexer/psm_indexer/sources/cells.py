"""The values in a row's cells."""

import math

from psm_indexer.sources.record import Scalar


def leaves(values: list[object]) -> list[Scalar]:
    """The values in nested lists, without those that stand for an empty cell."""
    found: list[Scalar] = []
    pending = values[::-1]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += reversed(value)
        elif isinstance(value, float):
            if not math.isnan(value):
                found.append(value if math.isfinite(value) else str(value))
        elif isinstance(value, int):
            # The engine has no wider integer, and a float would lose digits.
            found.append(value if -(2**63) <= value < 2**63 else str(value))
        elif isinstance(value, str) and value.strip():
            found.append(value)
    return found

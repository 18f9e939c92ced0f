"""How long-running work reports to whoever started it."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the items done, and their total (0 if unknown)."""


def silent(stage: str, done: int, total: int) -> None:
    """For callers that do not watch."""

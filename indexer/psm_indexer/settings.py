"""The owner's choices about what a model predicts. They are kept in the engine, and hold until changed."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from psm_indexer.lease import Lease

MAX_WORDS = 10_000


@dataclass(frozen=True)
class Settings:
    model: str = "default"
    concepts: int = 0
    """The chapter's K; 0 leaves it to MDL."""
    seed: int = 0
    vocabulary: list[dict[str, Any]] = field(default_factory=list)
    """Each with a `term`, its `synonyms` and an English `gloss`."""
    never_predict: list[str] = field(default_factory=list)

    @staticmethod
    def of(stored: dict[str, Any]) -> "Settings":
        return Settings(**{name: value for name, value in stored.items() if name != "format"})


def update_settings(lease: Lease, changes: dict[str, Any]) -> Settings:
    before = Settings.of(lease.collection.read("settings"))
    after = replace(before, **changes)
    if after != before:
        lease.commit(needs_refit=True)
        lease.collection.save("settings", asdict(after))
    return after

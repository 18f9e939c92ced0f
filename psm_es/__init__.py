"""Multimodal image ranking for Elasticsearch and OpenSearch."""

from typing import TYPE_CHECKING, Any

from psm_es.errors import PsmError

if TYPE_CHECKING:
    from psm_es.ranker import Ranker

__all__ = ["PsmError", "Ranker"]


def __getattr__(name: str) -> Any:
    # Lazily, so that commands which rank nothing start quickly.
    if name == "Ranker":
        from psm_es.ranker import Ranker

        return Ranker
    raise AttributeError(name)

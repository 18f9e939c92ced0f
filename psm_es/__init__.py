"""Multimodal image ranking for Elasticsearch and OpenSearch."""

import os
from typing import TYPE_CHECKING, Any

from psm_es.errors import PsmError

if TYPE_CHECKING:
    from psm_es.ranker import Ranker

__all__ = ["PsmError", "Ranker"]

# Otherwise ONNX Runtime reports its use to its maker. It reads this as it starts, before any call could tell it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    # Lazily, so that commands which rank nothing start quickly.
    if name == "Ranker":
        from psm_es.ranker import Ranker

        return Ranker
    raise AttributeError(name)

"""Embeddings: unit vectors in memory, one signed byte a dimension in documents."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Codes = NDArray[np.int8]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def unit(vectors: NDArray[Any]) -> Floats:
    """Scale the last axis to length one. A zero vector stays zero."""
    values = np.asarray(vectors, np.float32)
    scaled: Floats = values / np.maximum(np.linalg.norm(values, axis=-1, keepdims=True), np.float32(1e-12))
    return scaled


def quantise(vectors: Floats) -> Codes:
    """Keep the direction only, so no scale has to be stored: `unit` undoes this."""
    peak = np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), 1e-12)
    codes: Codes = np.rint(vectors * (127 / peak)).astype(np.int8)
    return codes

"""Named arrays and JSON values, kept in the engine as checksummed chunks. Nothing is pickled."""

import base64
import hashlib
import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from psm_es.engine.client import Engine, path_of
from psm_es.errors import NotFound, PsmError
from psm_es.store.versions import Format

CHUNK_BYTES = 3 << 20
MODEL_FORMAT = Format(3)
"""Format 3 has an estimator in the place of a blend. All other new values have defaults."""


def save(engine: Engine, index: str, name: str, values: Mapping[str, Any]) -> None:
    arrays = {key: value for key, value in values.items() if isinstance(value, np.ndarray)}
    plain = json.dumps({key: value for key, value in values.items() if key not in arrays}).encode()
    buffer = io.BytesIO()
    np.savez(buffer, json=np.frombuffer(plain, np.uint8), allow_pickle=False, **arrays)
    data = buffer.getbuffer()
    starts = range(0, len(data), CHUNK_BYTES)
    head = {"format": MODEL_FORMAT.version, "chunks": len(starts), "sha256": hashlib.sha256(data).hexdigest()}
    for number, start in enumerate(starts):
        chunk = head | {"data": base64.b64encode(data[start : start + CHUNK_BYTES]).decode()}
        engine.request("PUT", path_of(index, "_doc", f"{name}-{number}"), chunk)


def load(engine: Engine, index: str, name: str) -> dict[str, Any]:
    def chunk(number: int) -> Any:
        if not (found := engine.find("GET", path_of(index, "_doc", f"{name}-{number}"))):
            raise NotFound(f"{name} is missing from {index}. `psm-es train` and `psm-es reindex` make a new model.")
        return found["_source"]

    head = MODEL_FORMAT.read(chunk(0), name)
    data = base64.b64decode(head["data"]) + b"".join(
        base64.b64decode(chunk(number)["data"]) for number in range(1, head["chunks"])
    )
    if hashlib.sha256(data).hexdigest() != head["sha256"]:
        raise PsmError(f"{name} in {index} is damaged. `psm-es train` and `psm-es reindex` make a new model.")
    arrays = dict(np.load(io.BytesIO(data), allow_pickle=False))
    return dict(json.loads(arrays.pop("json").tobytes())) | arrays

"""Many texts, on every core."""

from collections.abc import Sequence

import numpy as np
from joblib import Parallel, delayed

from psm_es.encoders import Space, load_encoder
from psm_es.vectors import Floats

BATCH = 4


def encode_texts(space: Space, texts: Sequence[str]) -> Floats:
    jobs = (delayed(_encode)(space, texts[start : start + BATCH]) for start in range(0, len(texts), BATCH))
    return np.concatenate([np.zeros((0, space.dimensions), np.float32), *Parallel(-1, prefer="threads")(jobs)])


def _encode(space: Space, texts: Sequence[str]) -> Floats:
    return load_encoder(space).texts(texts)

"""Encoding many texts on every core."""

from collections.abc import Callable, Sequence

import numpy as np
from joblib import Parallel, delayed

from psm_es.encoders import Space, load_text_encoder
from psm_es.one_core import one_core
from psm_es.vectors import Floats


def encode_words(space: Space, words: Sequence[str], progress: Callable[[int], None] = lambda _: None) -> Floats:
    """(len(words), D): each word in the encoder's prompt. `progress` is told how many are done."""
    prompts = [space.prompt(word) for word in words]
    vectors, done = np.zeros((len(words), space.dimensions), np.float32), 0
    groups = load_text_encoder(space).group_words(prompts) if words else []
    calls = (delayed(_encode)(space, [prompts[row] for row in rows]) for rows in groups)
    with one_core():
        results = Parallel(-1, prefer="threads", return_as="generator", batch_size=1)(calls)
        for rows, found in zip(groups, results, strict=True):
            vectors[rows] = found
            progress(done := done + len(rows))
    return vectors


def _encode(space: Space, prompts: Sequence[str]) -> Floats:
    return load_text_encoder(space).words(prompts)

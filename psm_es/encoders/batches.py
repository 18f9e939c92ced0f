"""Many texts, on every core."""

from collections.abc import Callable, Sequence

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from psm_es.encoders import Space, load_text_encoder, prompt
from psm_es.model.numerics import blocks
from psm_es.vectors import Floats, Indices

BATCH = 4
MANY_WORDS = 500
"""Up to this many, every word is read whole."""
LEAST_SKIMMED = 40
MOST_SKIMMED = 1500
"""The words of one job. Each job first reads some of them whole."""

Job = tuple[Indices, bool]
"""Which texts, and whether they are skimmed."""


def encode_texts(space: Space, texts: Sequence[str]) -> Floats:
    return _run(space, texts, _whole(np.arange(len(texts))), lambda _: None)


def encode_words(space: Space, words: Sequence[str], progress: Callable[[int], None]) -> Floats:
    """Each word's prompt. A large vocabulary is skimmed, since reading it whole takes minutes."""
    texts = [prompt(word) for word in words]
    if len(texts) <= MANY_WORDS:
        return _run(space, texts, _whole(np.arange(len(texts))), progress)
    lengths = load_text_encoder(space).lengths(texts)
    jobs: list[Job] = []
    for rows in (np.flatnonzero(lengths == length) for length in np.unique(lengths)):
        parts = np.array_split(rows, -(-len(rows) // MOST_SKIMMED))
        jobs += [(part, True) for part in parts] if len(rows) >= LEAST_SKIMMED else _whole(rows)
    return _run(space, texts, sorted(jobs, key=lambda job: -len(job[0])), progress)


def _whole(rows: Indices) -> list[Job]:
    return [(rows[part], False) for part in blocks(len(rows), BATCH)]


def _run(space: Space, texts: Sequence[str], jobs: list[Job], progress: Callable[[int], None]) -> Floats:
    vectors, done = np.zeros((len(texts), space.dimensions), np.float32), 0
    calls = (delayed(_encode)(space, [texts[row] for row in rows], skim) for rows, skim in jobs)
    with threadpool_limits(1):
        results = Parallel(-1, prefer="threads", return_as="generator", batch_size=1)(calls)
        for (rows, _), found in zip(jobs, results, strict=True):
            vectors[rows] = found
            progress(done := done + len(rows))
    return vectors


def _encode(space: Space, texts: Sequence[str], skim: bool) -> Floats:
    encoder = load_text_encoder(space)
    return encoder.skim(texts) if skim else encoder.texts(texts)

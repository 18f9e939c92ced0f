"""Batches for a device, from threads that each bring one input."""

from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from psm_es.vectors import Floats

Inputs = Mapping[str, Any]
"""Named arrays, each with a row for every input."""
MOST = 64


class Gathering:
    """Whatever arrives while one batch runs makes up the next, so that nothing waits for a batch to fill."""

    def __init__(self, run: Callable[[Inputs], Floats]) -> None:
        self._run = run
        self._waiting = deque[tuple[Inputs, Future[Floats]]]()
        self._device = ThreadPoolExecutor(1)

    def __call__(self, one: Inputs) -> Floats:
        """(D,) for inputs of one row."""
        result = Future[Floats]()
        self._waiting.append((one, result))
        self._device.submit(self._run_waiting)
        return result.result()

    def _run_waiting(self) -> None:
        if not (batch := [self._waiting.popleft() for _ in range(min(len(self._waiting), MOST))]):
            return
        try:
            vectors = self._run({name: np.concatenate([one[name] for one, _ in batch]) for name in batch[0][0]})
        except Exception as error:  # It is raised in each caller's thread.
            for _, result in batch:
                result.set_exception(error)
        else:
            for (_, result), vector in zip(batch, vectors, strict=True):
                result.set_result(vector)

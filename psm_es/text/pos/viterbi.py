"""The most probable path through a second-order hidden Markov model."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

BOUNDARY = "#"
"""The state before a sentence's first word and after its last."""

Candidates = Sequence[tuple[str, float]]
"""The states that can emit one word, each with the log probability of doing so."""

# A linked list from the last state backwards, so that extending a path copies nothing.
_Path = tuple[str, "_Path"] | None


def viterbi(
    lattice: Iterable[Candidates],
    log_transitions: Callable[[str, str], Mapping[str, float]],
    log_beam: float = math.inf,
) -> list[str]:
    """Choose one state for each word.

    `log_transitions(a, b)[c]` is log P(c | a, b). Paths more than `log_beam` behind the best are given up;
    the default is exact.
    """
    best: dict[tuple[str, str], tuple[float, _Path]] = {(BOUNDARY, BOUNDARY): (0.0, None)}
    log_floor = -math.inf
    for candidates in (*lattice, [(BOUNDARY, 0.0)]):
        extended: dict[tuple[str, str], tuple[float, _Path]] = {}
        log_top = -math.inf
        for (before, last), (log_path, path) in best.items():
            if log_path < log_floor:
                continue
            log_next = log_transitions(before, last)
            for state, log_emission in candidates:
                log_p = log_path + log_next[state] + log_emission
                rival = extended.get((last, state))
                if rival is None or log_p > rival[0]:
                    extended[last, state] = (log_p, (state, path))
                    if log_p > log_top:
                        log_top = log_p
        best, log_floor = extended, log_top - log_beam
    return _unwind(max(best.values(), key=lambda entry: entry[0])[1])[:-1]


def _unwind(path: _Path) -> list[str]:
    states = []
    while path is not None:
        state, path = path
        states.append(state)
    return states[::-1]

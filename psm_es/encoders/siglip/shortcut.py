"""Reading many short texts while computing few of the text tower's 64 positions.

The padding cannot be left off: the tower attends to it, and uses some of it as scratch space for the words. But over
texts of one length, the keys and values of most positions are nearly constant, or follow those of a few others.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from psm_es.encoders.siglip.shapes import HEAD_WIDTH, HEADS, LAYERS, TOKENS, WIDTH
from psm_es.model.numerics import softmax
from psm_es.vectors import Floats, Indices

UNEXPLAINED = 0.2
"""The share of the attended variance that may go unexplained."""


@dataclass(frozen=True)
class Shortcut:
    """In each layer, all keys and values are `mixing @ computed + offsets`."""

    positions: Indices
    """(n,) those that are computed, ascending. The last is always among them."""
    mixing: Floats
    """(LAYERS, TOKENS, n)."""
    offsets: Floats
    """(LAYERS, TOKENS, 2 * WIDTH)."""


WHOLE = Shortcut(
    np.arange(TOKENS),
    np.tile(np.eye(TOKENS, dtype=np.float32), (LAYERS, 1, 1)),
    np.zeros((LAYERS, TOKENS, 2 * WIDTH), np.float32),
)


def fit_shortcut(projections: Iterable[Floats], tokens: Indices) -> Shortcut:
    """For the texts `tokens` (N, TOKENS), from some of them read whole, each (LAYERS, TOKENS, 3 * WIDTH)."""
    attention, covariances = np.zeros((2, LAYERS, TOKENS, TOKENS))
    means = np.zeros_like(WHOLE.offsets)
    for seen, text in enumerate(projections):
        heads = text.reshape(LAYERS, TOKENS, 3, HEADS, HEAD_WIDTH).transpose(2, 0, 3, 1, 4)
        attention += softmax(heads[0] @ heads[1].mT * HEAD_WIDTH**-0.5).mean(axis=1)
        step = text[..., WIDTH:] - means
        covariances += seen / (seen + 1) * (step @ step.mT)
        means += step / (seen + 1)
    covariances += 1e-6 * (1 + np.trace(covariances, axis1=1, axis2=2))[:, None, None] * np.eye(TOKENS)

    needed = [*np.flatnonzero((tokens != tokens[0]).any(axis=0)[:-1]).tolist(), TOKENS - 1]
    positions = np.sort(_choose(covariances, attention, needed))
    known = covariances[:, positions]
    mixing = np.linalg.solve(known[..., positions], known).mT.astype(np.float32, order="C")
    return Shortcut(positions, mixing, means - mixing @ means[:, positions])


def _choose(covariances: Floats, attention: Floats, needed: list[int]) -> list[int]:
    """Adds the position that explains most of what the chosen ones attend to, until little is left."""
    chosen: list[int] = []
    left = covariances.copy()
    while len(chosen) < TOKENS:
        if len(chosen) < len(needed):
            best = needed[len(chosen)]
        else:
            weights = attention[:, -1] + attention[:, chosen].mean(axis=1)
            weights /= np.einsum("lj,ljj->l", weights, covariances)[:, None] * LAYERS
            if np.einsum("lj,ljj->", weights, left) < UNEXPLAINED:
                break
            gains = (np.einsum("lj,lij->li", weights, left**2) / (np.einsum("lii->li", left) + 1e-9)).sum(axis=0)
            gains[chosen] = -1
            best = int(gains.argmax())
        left -= left[:, :, [best]] * left[:, [best]] / left[:, [best]][:, :, [best]]
        chosen.append(best)
    return chosen

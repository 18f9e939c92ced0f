"""Words with too few examples for the blend. Each gets log-odds that are linear in the centred embedding."""

import numpy as np

from psm_es.model.numerics import logistic
from psm_es.model.training_set import Geometry, TrainingSet
from psm_es.vectors import Floats, unit

Linear = tuple[Floats, float]
"""A direction (D,) and a bias."""

NAME_SLOPE = 4.0
"""Log-odds per text level, which is what a typical image's best everyday word has over the average one."""
NAME_BIAS = -0.3
"""The log-odds at one text level. A word is wrong more often than not for the image that it fits best."""
EXAMPLE_SLOPE = 3.0
"""Log-odds per standard deviation."""
EVEN_SHARE = 0.65
LEAST_EVEN = 0.5
"""The odds are even at EVEN_SHARE of the examples' likeness to each other, but not under LEAST_EVEN deviations."""
LONE_LIKENESS = 0.6
"""The cosine of a lone example to the others that it might have had."""
REJECTIONS_HALF = 5
NAME_HALF = 8
"""With this many rejections, or examples, the push away from them, or the name, has half of its full weight."""
NAME_FITS = -1.0
"""The mean log-odds on the examples from which a name counts."""


def from_name(word: int, data: TrainingSet, geometry: Geometry, text_level: float) -> Linear:
    """About even odds where the name fits an image as well as a typical image's best everyday word."""
    if data.names is None or data.everyday is None:
        return np.zeros_like(geometry.mean), -20.0
    direction = NAME_SLOPE / max(text_level, 1e-6) * (data.names[word] - data.everyday.mean(axis=0))
    bias = float(direction @ geometry.mean) - NAME_SLOPE + NAME_BIAS
    refused = geometry.centred[data.rejected[:, [word]].nonzero()[0]]
    return direction, bias + _shift(refused @ direction + bias, confirmed=0)


def _shift(logits: Floats, confirmed: int) -> float:
    """The change of bias that people's verdicts ask for. The first logits are of images that they confirmed."""
    labels, ones = (np.arange(len(logits)) < confirmed).astype(np.float32), np.ones(len(logits))
    return float(logistic(ones[:, None], labels, ones, logits, np.zeros(1), np.ones(1))[0])


def from_examples(word: int, data: TrainingSet, geometry: Geometry, named: Linear) -> Linear:
    """Likeness to the examples' mean. Whitening would stress what sets them apart from their untagged kin."""
    shown = geometry.centred[data.counts[:, [word]].nonzero()[0]]
    refused = geometry.centred[data.rejected[:, [word]].nonzero()[0]]
    examples, count = unit(shown), len(shown)
    centre = examples.mean(axis=0)
    away = (
        len(refused) / (len(refused) + REJECTIONS_HALF) * (centre - unit(refused).mean(axis=0)) if len(refused) else 0
    )
    spread = geometry.spread(centre + away)
    direction = (centre + away) / spread

    # An example's likeness to itself is left out. A single one has no others, so a share of it stands in.
    others = (count * centre - examples) / (count - 1) if count > 1 else LONE_LIKENESS * examples
    liked = (shown * (others + away)).sum(axis=1) / spread
    even = max(EVEN_SHARE * float(np.median(liked)), LEAST_EVEN)
    logits = EXAMPLE_SLOPE * (np.concatenate([liked, refused @ direction]) - even)
    bias = _shift(logits, count) - EXAMPLE_SLOPE * even

    # If the name already fits the examples, it keeps a say that fades as they grow in number.
    name_fits = np.mean(shown @ named[0]) + named[1] > NAME_FITS
    share = NAME_HALF / (NAME_HALF + count) if name_fits else 0.0
    return (1 - share) * EXAMPLE_SLOPE * direction + share * named[0], (1 - share) * bias + share * named[1]

"""Words that most images which show them lack. Each gets log-odds that are linear in the centred embedding."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from psm_es.model.metrics import word_skill
from psm_es.model.numerics import sigmoid
from psm_es.model.settings import Settings
from psm_es.model.training_set import Geometry, TrainingSet
from psm_es.vectors import Floats, unit

LEAST_EVEN = 0.5
"""In deviations: the likeness at which the odds are even is no less."""
LONE_LIKENESS = 0.6
"""The cosine of a lone example to the others that it might have had."""
REJECTIONS_HALF = 5
"""With this many rejections, the push away from them has half of its full weight."""
NAME_FITS = 0.8
"""In deviations: examples that score this by their name give it an even chance of meaning them."""
HIT = -0.5
"""About the log-odds from which an image is a hit."""
SAMPLE = 2000


class Linear(NamedTuple):
    direction: Floats
    bias: float
    skill: float = np.nan


def from_name(word: int, data: TrainingSet, geometry: Geometry, settings: Settings) -> Linear:
    """About even odds where the name fits an image as well as a typical image's best everyday word."""
    if data.names is None or data.everyday is None:
        return Linear(np.zeros_like(geometry.mean), -20.0)
    direction = settings.name_slope / max(data.text_level, 1e-6) * (data.names[word] - data.everyday.mean(axis=0))
    return Linear(direction, float(direction @ geometry.mean) - settings.name_slope + settings.name_bias)


def from_verdicts(named: Linear, shown: Floats, refused: Floats, geometry: Geometry, settings: Settings) -> Linear:
    """Moves from the name toward the examples as they grow in number. Both kinds of picture come centred.

    Confirmations are mostly of the best hits, so they say little about where the hits end. If the name fits them,
    there are no fewer hits than it had alone. Only rejections take hits away.
    """
    if not len(shown):
        return Linear(named.direction, named.bias + _shift(refused @ named.direction + named.bias, 0))
    like, liked = likeness(shown, refused, geometry)
    count, spread, images = len(shown), float(geometry.spread(named.direction)), geometry.centred
    images, pictures = images[:: len(images) // SAMPLE + 1], np.concatenate([shown, refused])
    fits = float(sigmoid(3 * np.sqrt(count) * (np.mean(shown @ named.direction) / spread - NAME_FITS)))
    share = fits * settings.name_half / (settings.name_half + count)
    slope = (1 - share) * settings.example_slope
    direction, judged = slope * like + share * named.direction, slope * liked + share * pictures @ named.direction

    even = max(settings.even_share * float(np.median(liked[:count])), LEAST_EVEN)
    by_name = np.mean(images @ named.direction + named.bias > HIT)
    by_examples = np.mean(settings.example_slope * (images @ like - even) > HIT)
    hits = max(fits * by_name, share * by_name + (1 - share) * by_examples)
    bias = HIT - float(np.quantile(images @ direction, 1 - hits))
    [skill] = word_skill([(judged[:, None], (np.arange(len(judged)) < count)[:, None])])
    return Linear(direction, bias + min(_shift(judged + bias, count), 0), float(skill))


def likeness(shown: Floats, refused: Floats, geometry: Geometry) -> tuple[Floats, Floats]:
    """The direction of the examples' mean, away from the refused, and each judged picture's value without itself.

    Whitening would stress what sets the examples apart from their untagged kin.
    """
    push = len(refused) / (len(refused) + REJECTIONS_HALF)
    (centre, others), (wrong, other_wrong) = _means(shown), _means(refused)
    direction = (1 + push) * centre - push * wrong
    values = [shown * ((1 + push) * others - push * wrong), refused * ((1 + push) * centre - push * other_wrong)]
    spread = geometry.spread(direction)
    return direction / spread, np.concatenate(values).sum(axis=1) / spread


def _means(pictures: Floats) -> tuple[Floats, Floats]:
    """Of their directions: of all, and for each of the others. A single one has none, so a share of it stands in."""
    each, count = unit(pictures), len(pictures)
    total = each.sum(axis=0)
    return total / max(count, 1), (total - each) / (count - 1) if count > 1 else LONE_LIKENESS * each


def _shift(logits: Floats, confirmed: int) -> float:
    """The most probable change of bias, under a standard normal prior, where so many of these were confirmed."""
    bounds = -len(logits) - 1, confirmed + 1
    return float(brentq(lambda shift: sigmoid(logits + shift).sum() - confirmed + shift, *bounds))

"""The look that a query asks for: one vector from its text and examples, and the words that go with it.

Cosines have no meaning of their own, so the cut-off is found by trying the look on the model's landmarks.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from psm_es.engine.nearness import Similarity
from psm_es.query.context import Context
from psm_es.query.examples import Shown
from psm_es.query.reading import Reading
from psm_es.query.roles import BEST_FEW
from psm_es.query.terms import Role
from psm_es.store.landmarks import LEAST_PROBABILITY
from psm_es.vectors import Floats, Mask, quantise, unit

TEXT_NATS = 8.5
"""For each text level of fit."""
IMAGE_NATS = 8.0
"""For all the way from an average picture to the example itself."""
CENTRING = 0.5
"""How much of the average picture is taken off an example, so that pictures which are like everything gain less."""
NEGATED_SHARE = 0.6
LOOSE_WORD = 0.15
"""The weight of a known word beside the text encoder's reading of it."""
EXAMPLE_WORDS = 4.0
TELLING = 5.0
"""The weight of all of an example's words together, if they tell TELLING nats about it. Each tells the more, the rarer
and surer it is."""
UNTAUGHT_SHARE = 0.25
"""Of that weight, in a collection without tags."""
LEAST_EXAMPLE_WORD = 0.3
MOST_EXAMPLE_WORDS = 12
EXCLUSIVE = 0.15
ENOUGH_EXPECTED = 4
SIBLINGS = 0.3
"""An example's word gives way to the asked ones if it occurs with them less than EXCLUSIVE times as often as chance
would have it. That needs ENOUGH_EXPECTED pictures to tell, or else names whose cosine is SIBLINGS."""
TEXT_CUT = 0.72
NARROWING_CUT = 0.35
EXAMPLE_CUT = 0.6
"""The cut-off lies this share of the way from an unrelated picture to the best few: for text, for text that
narrows known words, and for examples."""
PRESENT = 0.98
"""Some picture must fit a text this well, in text levels, or its subject is not in the collection."""
LEAST_FIT = 0.8
"""No picture that fits it worse than this is a hit."""
HEADROOM = 0.3
"""How much better than the best landmark a picture may fit a text, in text levels."""
MARGIN = 0.1
"""Room for pictures beyond the landmarks' range, as a share of that way."""
LOOK_NATS = 1.0
"""What the best few score above the cut-off, which sets the look's weight against the query's required words."""
SAME_PICTURE = 0.98
ASKED_SHARE = 0.02
"""Text that changes an example stands for this share of the landmarks, those that it fits best."""


@dataclass(frozen=True)
class Look:
    similarity: Similarity
    words: dict[int, float]
    """Each scores its weight times its log-probability above LEAST_PROBABILITY."""
    least: float
    """The points of both together from which an image is a hit; 0 if the look only orders the hits."""
    best: float
    """The most that the vector scores."""


def find_look(reading: Reading, examples: Sequence[Shown], context: Context, shift: float | None) -> Look | None:
    """`shift` moves the cut-off, as a share of the way to the best few. With None there is no cut-off."""
    if not reading.text and not examples:
        return None
    context.before_slow_work()
    landmarks, scale = context.landmarks, context.generation.scale
    required = [term.words for term in reading.content if term.role is Role.REQUIRED and term.words]
    asked = landmarks.showing(required)
    liked = [(part, shown) for part, shown in zip(reading.examples, examples, strict=True) if not part.negated]

    text_nats = TEXT_NATS * max((term.weight for term in reading.content if not term.words), default=1)
    vector = _examples_vector(reading, examples, context.lexicon.image_centre)
    if reading.text:
        text = context.encode(reading.text, reading.is_prose)
        vector, fits = vector + text_nats * text, landmarks.vectors @ text
        if liked and not required and len(fits):
            asked = fits >= np.quantile(fits, 1 - ASKED_SHARE)

    words: defaultdict[int, float] = defaultdict(float)
    if scale.thresholds is not None:
        for term in (term for term in reading.content if term.role is Role.LOOSE and term.words):
            words[next(iter(term.words))] += LOOSE_WORD * term.weight
        for part, shown in liked:
            kept, replaced = _kept_words(shown, reading, asked, context)
            for column, share in kept.items():
                words[column] += EXAMPLE_WORDS * part.weight * share
            if required and replaced:
                vector = _indifferent(
                    vector, landmarks.vectors[asked], landmarks.vectors[landmarks.showing([replaced])]
                )
    if (length := float(np.linalg.norm(vector))) < 1e-6:
        return None
    most_words = sum(words.values()) * (scale.picture_order - math.log(LEAST_PROBABILITY))

    products = landmarks.vectors @ vector
    points = products + sum(weight * _above_least(landmarks.of_word(column)) for column, weight in words.items())
    among = asked if required and asked.any() else np.ones(len(points), bool)
    for _, shown in liked:
        among = among & (landmarks.vectors @ shown.vector < SAME_PICTURE)
    # The cut-off lies a share of the way from the points of an unrelated picture to those of the best few.
    if liked:
        unrelated, share = _mean(points), EXAMPLE_CUT
    else:
        unrelated, share = (_mean(points[among]), NARROWING_CUT) if required else (0.0, TEXT_CUT)
    span = max(_mean(np.sort(points[among])[-BEST_FEW:]) - unrelated, 1.0)
    least = unrelated + (share + (shift or 0)) * span

    # The vector scores from `lowest`. Under that, not even all the words would bring a picture to the cut-off.
    if shift is None or not (liked or reading.text_decides):
        lowest = least = float(products.min(initial=0)) - MARGIN * span
    elif liked or required:
        lowest = max(least - most_words, min(_mean(products), least))
    elif products.max(initial=0) < (PRESENT + shift) * text_nats:
        lowest = least = (PRESENT + shift) * text_nats
    else:
        lowest = max(least - most_words, (LEAST_FIT + shift) * text_nats)
        least = max(least, lowest)
    highest = max([float(products.max(initial=lowest)), *(float(vector @ shown.vector) for _, shown in liked)])
    highest += HEADROOM * text_nats if reading.text else MARGIN * span

    gain, good = LOOK_NATS / ((1 - share) * span), _mean(np.sort(products)[-BEST_FEW:]) / length
    similarity = Similarity(quantise(vector), gain * length, float(np.clip(lowest / length, -1, 1)), good)
    weights = {column: gain * weight for column, weight in words.items()}
    return Look(similarity, weights, gain * (least - lowest), gain * (highest - lowest))


def _examples_vector(reading: Reading, examples: Sequence[Shown], centre: Floats) -> Floats:
    vector = np.zeros_like(centre)
    for part, shown in zip(reading.examples, examples, strict=True):
        # A negated example pushes against what sets it apart, not against being a picture at all.
        apart = shown.vector - (1 if part.negated else CENTRING) * centre
        reach = max(float((shown.vector - centre) @ apart), 1e-3)
        vector = vector + IMAGE_NATS * part.weight / reach * (-NEGATED_SHARE if part.negated else 1) * apart
    return vector


def _indifferent(vector: Floats, new: Floats, old: Floats) -> Floats:
    """So that it does not count against a picture to have the new word in place of the old. Both are their pictures."""
    if not (len(new) and len(old)):
        return vector
    change = unit(new.mean(axis=0) - old.mean(axis=0))
    return vector - min(float(vector @ change), 0) * change


def _mean(values: Floats) -> float:
    return float(values.mean()) if len(values) else 0.0


def _above_least(probabilities: Floats) -> Floats:
    above: Floats = np.log(np.maximum(probabilities / LEAST_PROBABILITY, 1))
    return above


def _kept_words(example: Shown, reading: Reading, asked: Mask, context: Context) -> tuple[dict[int, float], list[int]]:
    """The example's words that stay, each with its share of what they tell about it; and those that give way."""
    lexicon, landmarks = context.lexicon, context.landmarks
    named = {column for term in reading.content for column in term.words}
    refused = {column for phrase in reading.unwanted for term in phrase for column in term.words}
    sure = np.flatnonzero(example.beliefs >= LEAST_EXAMPLE_WORD).tolist()
    # Where the owner has tags, they say what a picture is of. Running text adds brands and the like.
    sure = [column for column in sure if column not in named | refused and (column in lexicon.tags or not lexicon.tags)]
    shares = {}
    for column in sure:
        has = landmarks.showing([[column]])
        rate = (has.sum() + 1) / (len(has) + 1)
        if asked.all() or not _gives_way(column, named, (has & asked).sum(), rate * asked.sum(), context):
            shares[column] = float(-np.log(rate) * example.beliefs[column])
    kept = sorted(shares, key=lambda column: -shares[column])[:MOST_EXAMPLE_WORDS]
    total = max(sum(shares[column] for column in kept), TELLING) / (1 if lexicon.tags else UNTAUGHT_SHARE)
    replaced = [column for column in sure if column not in shares]
    return {column: shares[column] / total for column in kept if shares[column] > 0}, replaced


def _gives_way(column: int, named: set[int], together: float, expected: float, context: Context) -> bool:
    if together > EXCLUSIVE * expected:
        return False
    if expected >= ENOUGH_EXPECTED or not context.generation.space.reads_text:
        return True
    names = context.generation.names
    cosines = (names[column] @ names[other] / np.linalg.norm(names[[column, other]], axis=1).prod() for other in named)
    return any(cosine >= SIBLINGS for cosine in cosines)

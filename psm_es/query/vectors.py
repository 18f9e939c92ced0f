"""A description and example pictures as one vector, and the words that go with it."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from psm_es.model.semantic import CONFIDENT
from psm_es.query.context import Context
from psm_es.query.examples import EncodedExample
from psm_es.query.syntax import Part
from psm_es.store.landmarks import LEAST_PROBABILITY, lift
from psm_es.vectors import Floats, Mask, unit

BEST_FEW = 5
SAME_PICTURE = 0.98
MOST_WORDS = 12
"""That a description is expanded with, and that an example keeps."""

Examples = Sequence[tuple[Part, EncodedExample]]


@dataclass(frozen=True)
class VectorQuery:
    summands: Sequence[tuple[float, Floats]]
    """Its vector is their weighted sum."""
    words: Mapping[int, float]
    """Each scores its weight times its log-probability above LEAST_PROBABILITY."""
    surest: float
    """A higher probability adds nothing."""
    is_worded: bool
    """Whether the words were typed, and so speak for the subject being there."""

    @cached_property
    def vector(self) -> Floats:
        return np.asarray(sum(weight * each for weight, each in self.summands))

    def on_landmarks(self, context: Context) -> tuple[Floats, Floats]:
        """(N,) the vector's points, and those with the words'."""
        landmarks = context.landmarks
        products = np.asarray(sum(weight * landmarks.products(each) for weight, each in self.summands))
        points = products.copy()
        for column, weight in self.words.items():
            rows, probabilities = landmarks.having(column)
            points[rows] += weight * np.log(np.clip(probabilities, LEAST_PROBABILITY, self.surest) / LEAST_PROBABILITY)
        return products, points


def vector_query(
    text: str,
    mentioned: Sequence[int],
    unwanted: Sequence[str],
    examples: Examples,
    required: Sequence[Collection[int]],
    context: Context,
) -> VectorQuery:
    """`mentioned` has the model's words that stand in the text, and `required` the words of the query's terms."""
    weights, lexicon, landmarks = context.weights, context.lexicon, context.landmarks
    summands, words = list[tuple[float, Floats]](), defaultdict[int, float](float)
    named, average = {column for columns in required for column in columns}, lexicon.image_centre
    is_calibrated = context.generation.scale.thresholds is not None
    typed = {column: 1.0 for column in mentioned if column not in named}
    if text:
        encoded, gain = context.encode(text), weights.text / lexicon.word_level
        centre = lexicon.text_centre if lexicon.query_centre is None else lexicon.query_centre
        centre = centre + average * lexicon.word_level / max(float(average @ average), 1e-6)
        summands += [(gain, encoded), (-gain * weights.centring, centre)]
        if is_calibrated:
            for column, share in (typed or expansion(direction_of(encoded, context), context)).items():
                words[column] += weights.text * weights.expansion * share * (column not in named)
    summands += [(-weights.text * weights.negated / 2, direction_of(context.encode(e), context)) for e in unwanted]
    unlike = [example for part, example in examples if part.negated]
    for part, example in examples:
        # A negated example pushes against what sets it apart, not against being a picture at all.
        centring = 1 if part.negated else weights.centring
        reach = max(float((example.vector - average) @ (example.vector - centring * average)), 1e-3)
        gain = part.weight * (-weights.negated if part.negated else 1) / reach
        summands += [(gain, example.vector), (-gain * centring, average)]
        if is_calibrated and not part.negated:
            for column, share in _example_words(example, unlike, landmarks.showing(required), named, context).items():
                words[column] += part.weight * share * (weights.tags if lexicon.tags else weights.expansion)
    # People describe one picture in different words, so the owner's own say no more than a confident guess.
    surest = 1.0 if examples else CONFIDENT
    return VectorQuery(summands, {column: each for column, each in words.items() if each > 0}, surest, bool(typed))


def direction_of(encoded: Floats, context: Context) -> Floats:
    """(D,) what sets a text apart from any word. Its product with an image is their fit, in text levels."""
    return (encoded - context.lexicon.text_centre) / context.lexicon.word_level


def expansion(direction: Floats, context: Context, among: Sequence[int] | None = None) -> dict[int, float]:
    """The words whose names add up to the text, by non-negative least squares, the weightiest first."""
    from scipy.optimize import nnls

    names, target = context.generation.unit_names, unit(direction)
    columns = np.arange(len(names)) if among is None else np.unique(np.array(among, int))
    columns = columns[np.argsort(-((names if among is None else names[columns]) @ target))[:MOST_WORDS]]
    shares = nnls(names[columns].T, target)[0] if len(columns) else np.zeros(0)
    return {int(columns[at]): float(shares[at]) for at in np.argsort(-shares) if shares[at] > 0}


def lack_of(encoded: Floats, context: Context) -> float:
    """By how many text levels the best landmark falls short of showing the text. Up to zero, its subject is there."""
    lexicon, weights, landmarks = context.lexicon, context.weights, context.landmarks
    if not len(landmarks.codes):
        return 0.0
    usual = context.generation.space.match_cosine or lexicon.word_level + float(
        lexicon.text_centre @ lexicon.image_centre
    )
    cosines = landmarks.products(encoded)
    fits = (cosines - landmarks.products(lexicon.text_centre)) / lexicon.word_level
    needed = usual * (weights.present - weights.spread * float(fits.std()))
    return (needed - float(cosines.max())) / lexicon.word_level


def best_few(points: Floats, share: float = 1.0) -> float:
    """The mean of the highest, or what that would be in a random `share` of the points."""
    count = round(BEST_FEW / max(share, 1e-9))
    return float(np.sort(points)[-count:].mean()) if len(points) else 0.0


def _example_words(
    example: EncodedExample, unlike: Sequence[EncodedExample], asked: Mask, named: set[int], context: Context
) -> dict[int, float]:
    """An example's words, by the square of their TF-IDF times how much like it the other pictures with the word look.

    One gives way as far as the `asked` images seldom have it, and as far as a picture that is `unlike` has it too.
    """
    lexicon, landmarks = context.lexicon, context.landmarks
    # Where the owner has tags, they say what a picture is of. Running text adds brands and the like.
    columns = np.array(lexicon.tag_words or range(len(lexicon.labels)), int)
    cosines = landmarks.products(example.vector)
    nearness = cosines - landmarks.products(lexicon.image_centre)
    nearness = (nearness - nearness.sum() / max(len(nearness), 1)) * (cosines < SAME_PICTURE)
    beliefs = example.beliefs * np.prod([1 - context.weights.negated * each.beliefs for each in unlike], axis=0)
    telling, shares = 0.0, {}
    for column in columns[np.argsort(-beliefs[columns])[:MOST_WORDS]].tolist():
        if column not in named and beliefs[column] > LEAST_PROBABILITY:
            has = landmarks.showing([[column]])
            idf = np.log((len(has) + 1) / (np.count_nonzero(has) + 1))
            value, others = float(beliefs[column] * idf * min(lift(has, asked), 1)), nearness[has & asked]
            shares[column] = (value * max(float(others.sum()) / (len(others) + 1), 1e-6)) ** 2
            telling += value**2
    # Words that together could not single out a picture count for less.
    whole, total = min(telling / np.log(len(asked) + 2), 1), sum(shares.values())
    return {column: whole * share / total for column, share in shares.items() if share}

"""The model's words for a text that it does not know: a synonym, or the same thing in another language.

The text encoder proposes words whose names it reads alike. The pictures then confirm them: those that have the words
must fit the text about as well as they fit the words' own names. Fits are in text levels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from psm_es.model.semantic import CONFIDENT
from psm_es.store.landmarks import Landmarks
from psm_es.vectors import Floats, unit

CANDIDATES = 12
ALIKE = 0.52
SAME = 0.8
CLEAR_FIT = 1.0
FAINT_FIT = 0.6
"""A name must be ALIKE the text, and then some picture with the word must fit the text clearly. Toward SAME a faint fit
will do, since words such as `grey` fit no picture strongly."""
WORSE_FIT = 0.4
"""How much worse than their own name the word's pictures may fit the text."""
PAIR_GAIN = 0.05
PAIR_FIT = 0.05
"""Two words stand for one text if together they are this much more like it, and their pictures fit it better."""
FIT_WEIGHT = 0.35
NEARLY = 0.1
"""A word's merit is its likeness, and FIT_WEIGHT times its pictures' fit. Within NEARLY of the best, it is an
alternative."""
MOST_ALTERNATIVES = 3
DOUBT = 3.0
"""An alternative is less sure by this many nats for each unit of merit that it lacks."""


@dataclass(frozen=True)
class Meaning:
    terms: list[dict[int, float]]
    """An image must have one word of each. A word is its column, with how sure it is."""
    likeness: float


def meaning_of(text: Floats, names: Floats, landmarks: Landmarks, among: Sequence[int]) -> Meaning | None:
    """In one or two of the words `among`, whose directions are rows of `names`."""
    columns = np.array(among, int)[np.argsort(-unit(names[among]) @ text)[:CANDIDATES]].tolist()
    if not columns or not len(landmarks.codes):
        return None
    directions = np.vstack([names[columns], text])
    all_fits = directions @ landmarks.vectors.T
    # Texts are alike if they point the same way, and if they prefer the same pictures of this collection.
    profiles = unit(np.hstack([unit(directions), unit(all_fits - all_fits.mean(axis=1, keepdims=True))]))
    fits, shown = all_fits[-1], [landmarks.of_word(column) for column in columns]

    def likeness(*chosen: int) -> float:
        return float(unit(profiles[list(chosen)].sum(axis=0)) @ profiles[-1])

    def confirmed_fit(*chosen: int) -> float | None:
        members = np.prod([shown[n] for n in chosen], axis=0) >= CONFIDENT
        if (alike := likeness(*chosen)) < ALIKE or not members.any():
            return None
        fit, own = float(fits[members].mean()), max(all_fits[n][members].mean() for n in chosen)
        is_shown = fits[members].max() >= np.interp(alike, (ALIKE, SAME), (CLEAR_FIT, FAINT_FIT))
        return fit if is_shown and fit >= own - WORSE_FIT else None

    places = range(len(columns))
    best_alone = max(map(likeness, places))
    for pair in sorted(combinations(places, 2), key=lambda pair: -likeness(*pair)):
        if likeness(*pair) < best_alone + PAIR_GAIN:
            break
        fit = confirmed_fit(*pair)
        if fit is not None and all(fit > fits[shown[n] >= CONFIDENT].mean() + PAIR_FIT for n in pair):
            return Meaning([{columns[n]: 1.0} for n in pair], likeness(*pair))

    merits = {n: likeness(n) + FIT_WEIGHT * fit for n in places if (fit := confirmed_fit(n)) is not None}
    ranked = sorted(merits, key=lambda n: -merits[n])[:MOST_ALTERNATIVES]
    lacks = {columns[n]: merits[ranked[0]] - merits[n] for n in ranked}
    words = {column: float(np.exp(-DOUBT * lack)) for column, lack in lacks.items() if lack < NEARLY}
    return Meaning([words], likeness(ranked[0])) if words else None

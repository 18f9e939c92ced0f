"""The model's words for a text that it does not know: a synonym, or the same thing in another language.

The text's expansion proposes the words, and the pictures confirm them. The best pictures for the text must have the
words, and the words must not be much broader than the text: `trainers` is `sports shoes`, but `taxi` is not `vehicle`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from psm_es.query.context import Context
from psm_es.query.vectors import BEST_FEW, best_few, expansion
from psm_es.vectors import Floats, unit

MOST_WORDS = 3
FEW_PICTURES = 4
"""A word that fewer landmarks have stands for no other."""

Words = dict[int, float]
"""An image needs one of them. Each is a column, with how sure it is."""


class Synonym(NamedTuple):
    terms: list[Words]
    """Empty if the words that were typed say it all."""
    lead: float
    """How far it is past the least likeness, as a share of that."""


def synonym(direction: Floats, typed: Sequence[Words], context: Context, but: int | None = None) -> Synonym | None:
    """What an image needs, besides the words that were `typed`. The owner's tags serve if there are any."""
    landmarks, lexicon, names = context.landmarks, context.lexicon, context.generation.unit_names
    known = {column for words in typed for column in words}
    usable = set(lexicon.tag_words or range(len(names))) & landmarks.common_words(FEW_PICTURES)
    shares = expansion(direction, context, [*known, *(usable - {*lexicon.jargon, but})])
    strong = [column for column in shares if column not in known and 2 * shares[column] >= max(shares.values())]
    groups = _grouped(strong[:MOST_WORDS], context)
    used = [column for words in (*typed, *groups) for column in words]
    members, fits = landmarks.showing([*typed, *groups]), landmarks.vectors @ direction
    if not used or np.median(members[np.argsort(-fits)[:BEST_FEW]]) < 1:
        return None
    breadth = (np.median(fits[members]) - fits.mean()) / max(best_few(fits) - fits.mean(), 1e-6)
    cosine = unit(np.array([shares.get(column, 0) for column in used]) @ names[used]) @ unit(direction)
    lead = float(cosine * (1 + min(breadth, 1)) / 2) / context.weights.synonym - 1
    terms = [{column: shares[column] / shares[group[0]] for column in group} for group in groups]
    return Synonym(terms, lead) if lead >= 0 else None


def _grouped(columns: list[int], context: Context) -> list[list[int]]:
    """Words with like names, or that pictures seldom have together, are alternatives. All groups are needed."""
    groups, names = list[list[int]](), context.generation.unit_names

    def are_rivals(column: int, group: list[int]) -> bool:
        is_alike = names[column] @ names[group[0]] >= context.weights.synonym
        return bool(is_alike) or context.landmarks.lift([column], group) < 1 / 2

    for column in columns:
        if group := next((group for group in groups if are_rivals(column, group)), None):
            group.append(column)
        else:
            groups.append([column])
    return groups

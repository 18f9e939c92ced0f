"""The text as typed, scored against the owner's text: rare words weigh more, and so do their order and the title.

Document frequencies are counted over the whole collection, so scores do not depend on how it is sharded.
"""

import math
from itertools import pairwise
from typing import NamedTuple

from psm_es.engine.dialect import Json, at_least
from psm_es.query.clauses import any_of, best_of, boolean, constant
from psm_es.query.context import Context
from psm_es.query.meanings.written import is_count
from psm_es.query.stated import in_order, in_text, in_title, with_all
from psm_es.query.titles import near_titles
from psm_es.query.tokens import Token, Tokens, function_words_in, is_whole, key_of, request_length
from psm_es.text.matching import END, START, sequence

MAX_TOKENS = 32
"""Only the first are matched."""


class TextMatch(NamedTuple):
    query: Json
    line: float
    best: float


def text_match(tokens: Tokens, context: Context, least: float | None, is_open: bool = True) -> TextMatch | None:
    """With `least`, documents that cannot get that many points above the line are passed over quickly.

    Unless it `is_open`, the collection's own words explain all of the text, so none is idle talk around a title.
    """
    weights, language = context.weights, context.language
    tokens = [token for token in tokens[request_length(tokens, language) :] if token.words][:MAX_TOKENS]
    small = function_words_in(tokens, language)
    clauses = [_has(tokens, place, context) for place in range(len(tokens))]
    rarities = [
        t.weight * _rarity(t, c, p in small, context) for p, (t, c) in enumerate(zip(tokens, clauses, strict=True))
    ]
    shares = [weights.text_gain * each / max(sum(rarities), 1e-9) for each in rarities]
    held = [place for place, clause in enumerate(clauses) if context.counted(clause) != 0 and shares[place]]
    line, most = weights.text_gain * weights.text_line, 1 + weights.order + weights.title
    if small.issuperset(held):
        return None
    words = {place: constant(clauses[place], shares[place]) for place in held}
    found, best = list[Json](), 0.0

    if least is None or most * sum(shares[place] for place in held) >= line + least:
        bonuses = [*_title_bonuses(tokens, shares, held, context), *_order_bonuses(tokens, shares, held, context)]
        # If nobody wrote it as typed, the few documents that have all of its words share a further bonus.
        together = with_all(tokens, context)
        if together and (rivals := context.counted(together)) and not context.counted(in_text(tokens, context)):
            bonuses.append((together, weights.text_gain * (most - 1) / rivals))
        # Function words are in most documents, so they only add to a match.
        covered = boolean(should=[words[place] for place in held if place not in small])
        needed = 0 if least is None else (line + least) / most - sum(shares[place] for place in small)
        rest = [*(words[place] for place in held if place in small), *(constant(*each) for each in bonuses)]
        found.append(boolean(must=[at_least(covered, needed) if needed > 0 else covered], should=rest))
        best = sum(shares[place] for place in held) + sum(points for _, points in bonuses)

    # A title that the query nearly is has every bonus, and is forgiven a part of what it lacks.
    titles = []
    for title in near_titles(tokens, context, is_open):
        if words.keys() >= set(title.places) and not small.issuperset(title.places):
            has = sum(shares[place] for place in title.places)
            forgiven = (weights.text_gain - has) * weights.read / title.rivals
            titles.append((title.clause, most * (has + forgiven) - has))
    if titles:
        found.append(boolean(must=[best_of([constant(*each) for each in titles])], should=list(words.values())))
        best = max(best, max(points for _, points in titles) + sum(shares[place] for place in held))
    return TextMatch(best_of(found), line, best) if found else None


def _title_bonuses(tokens: Tokens, shares: list[float], held: list[int], context: Context) -> list[tuple[Json, float]]:
    return [(in_title([tokens[place]], context.language), context.weights.title * shares[place]) for place in held]


def _order_bonuses(tokens: Tokens, shares: list[float], held: list[int], context: Context) -> list[tuple[Json, float]]:
    """Each token's share of the order is half for its neighbour on either side. A value's ends are neighbours too."""
    terms = {place: sequence(tokens[place].typed, context.language) for place in held if not tokens[place].is_prefix}
    terms |= {-1: [START], len(tokens): [END]}
    half = context.weights.order / 2
    return [
        (in_order([*terms[left], *terms[right]], context), half * sum(shares[max(left, 0) : right + 1]))
        for left, right in pairwise(range(-1, len(tokens) + 1))
        if terms.get(left) and terms.get(right)
    ]


def _has(tokens: Tokens, place: int, context: Context) -> Json:
    """In a script without spaces, a character counts only beside one of its neighbours."""
    if is_whole(tokens, place, place + 1):
        return in_text([tokens[place]], context)
    pairs = (tokens[start : start + 2] for start in (place - 1, place) if 0 <= start < len(tokens) - 1)
    return any_of([in_text(pair, context) for pair in pairs])


def _rarity(token: Token, clause: Json, is_function_word: bool, context: Context) -> float:
    """The root of its IDF, so that one rare word which was misremembered does not outweigh all the others.

    Function words and small numbers were counted in training, which spares the engine that.
    """
    documents, count = max(context.pointer.documents, 1), context.counted(clause)
    if count is None and (is_function_word or is_count(token)):
        count = context.generation.training["word_counts"]["text"].get(key_of([token], context.language), documents)
    # A word that nobody wrote is more likely an error than a rarity.
    return math.sqrt(math.log(1 + documents / (count or math.sqrt(documents))))

"""All the candidate meanings of some tokens that the collection bears out."""

import math
from collections.abc import Sequence
from dataclasses import replace

from psm_es.query.context import Context
from psm_es.query.meanings.candidate import TERMS, Candidate, Kind
from psm_es.query.meanings.description import description
from psm_es.query.meanings.values import values
from psm_es.query.meanings.words import words
from psm_es.query.meanings.written import written
from psm_es.query.reading import best_reading
from psm_es.query.stated import with_all
from psm_es.query.titles import titles_to_count
from psm_es.query.tokens import Tokens


def lattice(tokens: Tokens, context: Context, operators: Sequence[Candidate] = ()) -> list[Candidate]:
    """The engine is asked once, and not at all where known words say everything."""
    found = [*operators, *words(tokens, context), *values(tokens, context), *description(tokens, context)]
    if not _is_covered(tokens, found, context):
        found = _supported([*found, *written(tokens, context)], tokens, context)
    kept = {each.start for each in found if each.end == each.start + 1 and _is_meant(each, context)}
    return [each for each in found if not (each.kind is Kind.ASIDE and each.start in kept)]


def _is_covered(tokens: Tokens, candidates: Sequence[Candidate], context: Context) -> bool:
    """By tags, values and the small words between them, or by one word of the model."""
    inferred = (each for each in candidates if each.kind is Kind.FILTER and not tokens[each.start].operator)
    if any(inferred) or any(each.needs for each in candidates) or any(token.compounds for token in tokens):
        return False
    kinds = {Kind.LABEL, Kind.FUNCTION_WORD, Kind.FILTER, *([Kind.WORD] if len(tokens) == 1 else [])}
    return best_reading((each for each in candidates if each.kind in kinds), len(tokens), context.weights) is not None


def _supported(candidates: Sequence[Candidate], tokens: Tokens, context: Context) -> list[Candidate]:
    """The same request counts what `text_match` will want to know."""
    typed = [token for token in tokens if token.words and not token.operator]
    needed = (clause for each in candidates for clause in (each.needs, each.among))
    context.count([*filter(None, [*needed, with_all(typed, context)]), *titles_to_count(typed, context.language)])
    kept = []
    for each in candidates:
        if not each.needs:
            kept.append(each)
        elif count := context.counted(each.needs):
            # Of the names in running text, one that was written once is the least sure.
            among = context.counted(each.among) if each.among else count + (each.is_text and each.kind is Kind.NAME)
            kept.append(replace(each, support=math.log(count / max(among or count, count))))
    return kept


def _is_meant(candidate: Candidate, context: Context) -> bool:
    """Whether its token may not be set aside. Only what is merely in some document's text may be."""
    if candidate.kind is Kind.DESCRIBED:
        return context.reads_text
    return candidate.kind in TERMS and not (candidate.is_text and candidate.needs)

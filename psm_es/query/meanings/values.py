"""The usual values of the owner's fields, and people's names: whole, or some of their words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import regex

from psm_es.document.fields import TAGS
from psm_es.engine.dialect import Json
from psm_es.query.clauses import any_of
from psm_es.query.context import Context
from psm_es.query.filters import has_value
from psm_es.query.meanings.candidate import ALMOST, Candidate, Kind
from psm_es.query.stated import in_text
from psm_es.query.syntax import Part
from psm_es.query.tokens import Tokens, function_words_in, is_whole, key_of, spans, text_of
from psm_es.text.matching import sequence, unaccented

LONGEST = 8
_YEAR = regex.compile(r"[12]\d{3}")

Named = tuple[str, str, str]
"""A key, its field, and the value as it is stored. A person has no field."""


def values(tokens: Tokens, context: Context) -> Iterator[Candidate]:
    small, fields = function_words_in(tokens, context.language), context.pointer.fields
    keys = [unaccented(key_of([token], context.language)) for token in tokens]
    for start, end in spans(tokens, LONGEST):
        key = " ".join(keys[start:end])
        is_known = keys[start].partition(" ")[0] in context.lexicon.names or _YEAR.fullmatch(key)
        if not is_known or tokens[start].is_prefix or not is_whole(tokens, start, end):
            continue
        # A brand may be called `Next`, but not in `next to`, and no brand is meant by `a` or `in`.
        if not (small.issuperset(range(start, end)) and (len(key) <= 3 or end in small)):
            yield from _whole(tokens, start, end, key, context)
        if small.isdisjoint((start, end - 1)) and not tokens[start].has_digit:
            yield from _partial(tokens, start, end, key, context)
        if _YEAR.fullmatch(key):
            dates = [has_value(field, key) for field in fields.values() if "date" in field and "unclear" not in field]
            yield from (Candidate(start, end, Kind.LABEL, clause=date, needs=date) for date in dates)


def _whole(tokens: Tokens, start: int, end: int, key: str, context: Context) -> Iterator[Candidate]:
    fields, typed = context.pointer.fields, sequence(text_of(tokens[start:end]), context.language)
    # A field may have gone, or become a date, since the model was trained. A key does not tell `1.5` from `1 5`.
    held = [
        (name, value)
        for name, value in context.lexicon.values.get(key, ())
        if "date" not in fields.get(name, {"date": ""}) and sequence(value, context.language) == typed
    ]
    # In `year 2011` and `brand clarks`, the first word only says which field has the second.
    named = [(name, value) for name, value in held if start and name.lower() == tokens[start - 1].text]
    for first, pairs in ((start, held), (start - 1, named)):
        if pairs:
            clause = any_of([has_value(fields[name], value) for name, value in pairs])
            read = " | ".join(str(Part(value, name)) for name, value in pairs)
            names, is_named = tuple(dict(pairs)), _is_named(tokens, start, context)
            yield Candidate(first, end, Kind.LABEL, clause=clause, fields=names, read=read, is_named=is_named)


def _partial(tokens: Tokens, start: int, end: int, key: str, context: Context) -> Iterator[Candidate]:
    """`Turner` or `Joseph Turner` for `Joseph Mallord William Turner`."""
    lexicon, fields, span, words = context.lexicon, context.pointer.fields, tokens[start:end], key.split()
    if not words or (span[0].quoted and words[1:]):
        return
    found = [entry for entry in lexicon.names.get(words[0], ()) if set(words) <= set(entry[0].split())]
    found = [
        (known, name, value)
        for known, name, value in found
        if not name or (known != key and "exact" in fields.get(name, {}) and not fields[name].get("words"))
    ]
    # On its own, a word is more often a surname than a forename.
    first = [entry for entry in found if not words[1:] and entry[0].startswith(f"{key} ")]
    others = [entry for entry in found if entry not in first] if first else found
    if lexicon.columns.get(key) in lexicon.tags or key in lexicon.values:
        first, others = [], others if span[0].typed[0].isupper() else []
    needs = _having([*first, *others], context)
    # Words that are not side by side in the name have no other use to be compared with.
    among = None if words[1:] else in_text(span, context)
    for group, sure in ((others, 1.0), (first, ALMOST if others else 1.0)):
        if group:
            names = tuple(dict.fromkeys(name for _, name, _ in group if name))
            clause = _having(group, context)
            support: Json = {"needs": needs, "among": among, "is_plain_word": not _has_capital(tokens, start)}
            support["is_named"] = _is_named(tokens, start, context)
            yield Candidate(start, end, Kind.NAME, clause=clause, fields=names, sure=sure, **support)


def _has_capital(tokens: Tokens, place: int) -> bool:
    """One at the start of a sentence says nothing."""
    return tokens[place].typed[0].isupper() and (place > 0 or not any(token.typed[0].islower() for token in tokens))


def _is_named(tokens: Tokens, place: int, context: Context) -> bool:
    token = tokens[place]
    return _has_capital(tokens, place) or not (token.has_digit or token.is_ordinary(context.language))


def _having(entries: Sequence[Named], context: Context) -> Json:
    by_path = defaultdict[str, list[str]](list)
    for _, name, value in entries:
        by_path[context.pointer.fields[name]["exact"] if name else TAGS].append(value)
    return any_of([{"terms": {path: held}} for path, held in by_path.items()])

"""Ranges on a price or a named number: `under 50`, `weight over 2kg`, `between 20 and 50`."""

from collections.abc import Iterator, Mapping

import regex

from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.query.clauses import any_of, boolean
from psm_es.query.context import Context
from psm_es.query.filters import find_field, range_filter
from psm_es.query.meanings.bounds import SIGNS, SaidRange, said_ranges
from psm_es.query.meanings.candidate import Candidate, Kind
from psm_es.query.syntax import Part
from psm_es.query.tokens import Tokens
from psm_es.store.source import FieldSpec
from psm_es.text.languages import NOT_FOR_SHOPPERS, PRICES, SALE
from psm_es.text.matching import unaccented
from psm_es.text.numbers import is_measure
from psm_es.text.words import singular

_MONEY = regex.compile(r"\p{Sc}|(?:dollars?|euros?|pounds?|usd|eur|gbp|chf)\b")
_AMOUNT = regex.compile(r"\d(?:[\d.,]*\d)?(?:\p{L}{1,3}| (?P<unit>\p{L}{1,3}))?")
_YEAR = regex.compile(r"(1[5-9]|20)\d\d")


def amounts(tokens: Tokens, context: Context) -> Iterator[Candidate]:
    fields = context.pointer.fields
    for said in said_ranges(tokens, fields):
        bounds = {side: _MONEY.sub("", bound).strip() for side, bound in said.bounds.items()}
        found = [_AMOUNT.fullmatch(bound) for bound in bounds.values()]
        if not all(each and is_measure(each["unit"] or "m") for each in found):
            continue
        is_bare = bounds == said.bounds and not said.field
        is_years = said.of_time is None and all(map(_YEAR.fullmatch, bounds.values()))
        if (said.of_time and not said.field) or (is_bare and (is_years or _counts_things(said, tokens, context))):
            continue
        names = [said.field] if said.field else price_fields(fields)
        try:
            clause = _within(bounds, [find_field(fields, name) or {} for name in names])
        except PsmError:  # There is no such field, or its values cannot be compared with this.
            clause, names = None, []
        read = " | ".join(
            " ".join(str(Part(SIGNS[side] + end, name)) for side, end in bounds.items()) for name in names
        )
        # A longer wording of the same range comes first: `under 50 euros`.
        size = len(bounds) + (not is_bare or any(each and each["unit"] for each in found))
        yield Candidate(said.start, said.end, Kind.FILTER, clause=clause, read=read, size=size)


def price_fields(fields: Mapping[str, FieldSpec]) -> list[str]:
    """What a shopper pays: the regular price, after any sale price that replaces it."""

    def says(name: str, words: tuple[str, ...]) -> bool:
        return any(word in unaccented(name.lower()) for word in map(unaccented, words))

    prices = sorted((name for name, field in fields.items() if "number" in field and says(name, PRICES)), key=len)
    paid = [name for name in prices if not says(name, NOT_FOR_SHOPPERS)]
    sale = [name for name in paid if says(name, SALE)]
    # Beside a sale price, a list price is the regular one.
    regular = [name for name in paid if name not in sale] or [name for name in prices if says(name, ("list", "unit"))]
    return sale[:1] + regular[:1] or [name for name in prices if name.lower() in PRICES][:1]


def _within(bounds: dict[str, str], fields: list[FieldSpec]) -> Json:
    """The first of the fields that has a value decides."""
    first, *others = fields or [{}]
    clause = range_filter(first, bounds)
    if not others:
        return clause
    is_set = {"range": {first["number"]: {"gt": 0}}}
    return any_of([boolean(filter=[clause, is_set]), boolean(filter=[_within(bounds, others)], must_not=[is_set])])


def _counts_things(said: SaidRange, tokens: Tokens, context: Context) -> bool:
    """As in `a dog jumps over 2 logs`."""
    if not said.start or said.end == len(tokens) or tokens[said.end - 1].ends_phrase:
        return False
    noun = tokens[said.end].text
    return noun == "people" or singular(noun, context.language) != noun

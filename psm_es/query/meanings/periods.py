"""Filters on the collection's date: `March 2019`, `before 2012`, `the 1930s`, `last summer`."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from psm_es.engine.dialect import Json
from psm_es.query.clauses import any_of
from psm_es.query.context import Context
from psm_es.query.filters import find_field, range_filter
from psm_es.query.meanings.bounds import said_ranges
from psm_es.query.meanings.candidate import Candidate, Kind
from psm_es.query.stated import in_text
from psm_es.query.syntax import Part
from psm_es.query.tokens import Tokens, spans, text_of
from psm_es.store.source import FieldSpec
from psm_es.text.dates import Period
from psm_es.text.languages import YEARS
from psm_es.text.spoken_dates import SEASONS, said_periods
from psm_es.text.words import label

LONGEST = 4

Ends = tuple[datetime | None, datetime | None]
"""The first moment of a range, and the first after it."""


def periods(tokens: Tokens, context: Context) -> Iterator[Candidate]:
    fields = context.pointer.fields
    name = time_field(fields)

    def named(text: str, field: str) -> list[Period]:
        convention = (find_field(fields, field) or {}).get("convention", "")
        return said_periods(text.removeprefix("the "), context.now, context.language, convention)

    for start, end in spans(tokens, LONGEST) if name else ():
        if _may_be_a_date(tokens, start, end, context) and (found := named(label(text_of(tokens[start:end])), name)):
            # The owner may have written it on a picture without a date.
            also = [in_text(tokens[start:end], context)]
            if (candidate := _candidate(start, end, name, list(found), fields, also)).clause:
                yield candidate
    for said in said_ranges(tokens, fields):
        field = said.field or name
        found_ends = {side: named(bound, field) for side, bound in said.bounds.items()}
        is_time = _is_time(field, find_field(fields, field) or {}) if said.field else said.of_time is not False
        if is_time and all(len(each) == 1 for each in found_ends.values()):
            yield _candidate(said.start, said.end, field, [_ends(found_ends)], fields, [])


def time_field(fields: Mapping[str, FieldSpec]) -> str:
    """The field named `date`, or else the year, or else any date."""
    timed = [name for name, field in fields.items() if _is_time(name, field)]
    return min(timed, key=lambda name: (name.lower() != "date", name.lower() not in YEARS), default="")


def _is_time(name: str, field: FieldSpec) -> bool:
    return "date" in field or field.get("dated", False) or (name.lower() in YEARS and "number" in field)


def _may_be_a_date(tokens: Tokens, start: int, end: int, context: Context) -> bool:
    """A bare year is a term, and so is a season that the owner uses. `may` and `march` are mostly other things."""
    first = tokens[start]
    if not first.is_plain or (end == start + 1 and first.text.isdecimal()):
        return False
    if end == start + 1 and first.text in ("may", "march", "mars") and len(tokens) > 1:
        return bool(start) and (first.typed[0].isupper() or tokens[start - 1].text in ("in", "from", "en"))
    return not (first.text in SEASONS and first.text in context.lexicon.values)


def _ends(found: dict[str, list[Period]]) -> Ends:
    moments = {side: each[0].end if side in ("gt", "lte") else each[0].start for side, each in found.items()}
    return moments.get("gt") or moments.get("gte"), moments.get("lt") or moments.get("lte")


def _candidate(
    start: int, end: int, name: str, ranges: list[Ends], fields: Mapping[str, FieldSpec], also: list[Json]
) -> Candidate:
    """Without a clause if the field cannot tell."""
    field = find_field(fields, name) or {}
    typed = [_typed(first, after) for first, after in ranges]
    is_too_fine = "number" in field and not all(bound.isdecimal() for ends in typed for bound in ends.values())
    if not field or "unclear" in field or is_too_fine:
        return Candidate(start, end, Kind.FILTER)
    clause = any_of([*(range_filter(field, ends) for ends in typed), *also])
    shown = ("..".join(dict.fromkeys(ends.get(side, "") for side in ("gte", "lte"))) for ends in typed[:-3:-1])
    read = " | ".join(str(Part(value, name)) for value in shown) + (" | …" if typed[2:] else "")
    return Candidate(start, end, Kind.FILTER, clause=clause, read=read)


def _typed(first: datetime | None, after: datetime | None) -> dict[str, str]:
    """The ends as one would type them: years, months or days, whichever is exact."""
    moments = [moment for moment in (first, after) if moment]
    length = 10 if any(each.day > 1 for each in moments) else 7 if any(each.month > 1 for each in moments) else 4
    ends = {"gte": first, "lte": after and after - timedelta(seconds=1)}
    return {side: moment.isoformat()[:length] for side, moment in ends.items() if moment}

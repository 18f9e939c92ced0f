"""The wording of a range, whatever it is of: `under X`, `before X`, `between X and Y`."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from psm_es.query.filters import find_field
from psm_es.query.tokens import Tokens, spans
from psm_es.store.source import FieldSpec
from psm_es.text.languages import BETWEEN, BOUNDS, TIME_BOUNDS, UP_TO

LONGEST = 9
SIGNS = {"lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
_SIDES = {word: side for table in (BOUNDS, TIME_BOUNDS) for side, words in table.items() for word in words.split("|")}
_OF_TIME = {word for words in TIME_BOUNDS.values() for word in words.split("|")}
_OPENERS = {word.split()[0].split("'")[0] for word in (*_SIDES, *BETWEEN)}


class SaidRange(NamedTuple):
    start: int
    end: int
    bounds: dict[str, str]
    """The text of each end, under any of `gt`, `gte`, `lt` and `lte`."""
    field: str = ""
    """Set if the word before it names one."""
    of_time: bool | None = None
    """None if its words may be said of a time or of an amount."""


def said_ranges(tokens: Tokens, fields: Mapping[str, FieldSpec]) -> Iterator[SaidRange]:
    """Every span that is worded like a range. Whether its ends make sense is for the caller to say."""
    for start, end in spans(tokens, LONGEST):
        if tokens[start].text not in _OPENERS or not tokens[start].is_plain:
            continue
        words = [token.text for token in tokens[start:end]]
        found = []
        for place in range(1, len(words)):
            lead, rest = " ".join(words[:place]), " ".join(words[place:])
            if side := _SIDES.get(lead) or _SIDES.get(lead.replace(" ", "'")):
                found.append(SaidRange(start, end, {side: rest}, of_time=lead in _OF_TIME))
            if words[0] in BETWEEN and words[place] in UP_TO:
                ends = {"gte": " ".join(words[1:place]), "lte": " ".join(words[place + 1 :])}
                found.append(SaidRange(start, end, ends))
        yield from found
        if start and tokens[start - 1].is_plain and _takes_a_range(find_field(fields, name := tokens[start - 1].text)):
            yield from (said._replace(start=start - 1, field=name) for said in found)


def _takes_a_range(field: FieldSpec | None) -> bool:
    return field is not None and ("number" in field or "date" in field or field.get("dated", False))

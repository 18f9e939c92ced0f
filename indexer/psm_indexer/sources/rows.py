"""What one row of a manifest says about its image."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from psm_es.document.schema import is_url
from psm_es.errors import PsmError
from psm_indexer.sources.cleaning import as_list, as_text, distinct, split_tags, tidy
from psm_indexer.sources.columns import MAX_COLUMNS, is_prediction
from psm_indexer.sources.ids import MAX_ID_BYTES
from psm_indexer.sources.record import Record, Scalar
from psm_indexer.sources.tables import Row, read_rows


@dataclass
class Entry:
    line: int
    path: str
    """As typed."""
    record: Record
    """Without a location, and with an empty id unless the row gives one."""


def read_entries(file: str, chosen: Mapping[str, str]) -> Iterator[Entry]:
    names: set[str] = set()
    for row in read_rows(file, chosen):
        try:
            entry = Entry(row.line, _single(row, "path").strip(), _record(row))
            names.update(entry.record.fields)
            if len(names) > MAX_COLUMNS:
                raise PsmError(f"more than the limit of {MAX_COLUMNS:,} columns")
        except PsmError as error:
            raise PsmError(f"{file}, line {row.line}: {error}") from error
        yield entry


def _record(row: Row) -> Record:
    used = {name for names in row.roles.values() for name in names}
    others = {name: value for name, value in row.values.items() if name not in used and not is_prediction(name)}
    people = distinct([name for value in _cells(row, "people") for name in _people(value)])
    record = Record(
        id=_single(row, "id").strip(),
        title=tidy(" ".join(as_text(value) for value in _leaves(_cells(row, "title")))),
        tags=distinct([tag for value in _cells(row, "tags") for tag in split_tags(value)] + people),
        captions=[
            text for value in _leaves([*map(as_list, _cells(row, "captions"))]) if (text := as_text(value).strip())
        ],
        people=people,
    )
    _take_page(record, others)
    for name, value in others.items():
        if values := _leaves([value]):
            record.fields[name] = values if isinstance(value, list) else values[0]
    _check(record)
    return record


def _cells(row: Row, role: str) -> list[object]:
    return [row.values.get(name) for name in row.roles.get(role, [])]


def _single(row: Row, role: str) -> str:
    values = _leaves(_cells(row, role))
    if len(values) > 1:
        raise PsmError(f"the {role} is a list. A row describes one image.")
    text = as_text(values[0]) if values else ""
    if "\0" in text:
        raise PsmError(f"the {role} contains a NUL character")
    return text


def _people(value: object) -> list[str]:
    """Where semicolons part the names, a comma is inside one: `Curie, Marie; Curie, Pierre`."""
    return split_tags(value.split(";") if isinstance(value, str) and ";" in value else value)


def _leaves(values: list[object]) -> list[Scalar]:
    """The values in nested lists, without those that stand for an empty cell."""
    leaves: list[Scalar] = []
    pending = values[::-1]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += reversed(value)
        elif isinstance(value, float):
            if not math.isnan(value):
                leaves.append(value if math.isfinite(value) else str(value))
        elif isinstance(value, int):
            # The engine has no wider integer, and a float would lose digits.
            leaves.append(value if -(2**63) <= value < 2**63 else str(value))
        elif isinstance(value, str) and value.strip():
            leaves.append(value)
    return leaves


def _take_page(record: Record, others: dict[str, object]) -> None:
    """Moves what `crawl` writes out of the fields. A user's own `page` or `context` of another shape stays."""
    page, context = others.get("page"), others.get("context")
    if isinstance(page, str) and is_url(page):
        record.page = page
        del others["page"]
    if isinstance(context, list) and all(map(_is_weighted_text, context)):
        record.context = [(text, float(weight)) for text, weight in context if weight > 0]
        del others["context"]


def _is_weighted_text(item: object) -> bool:
    match item:
        case [str(), int() | float() as weight]:
            return 0 <= weight <= 1
    return False


def _check(record: Record) -> None:
    texts = [record.id, record.title, record.page, *record.tags, *record.captions, *record.fields]
    texts += [text for text, _ in record.context]
    texts += [value for value in _leaves(list(record.fields.values())) if isinstance(value, str)]
    try:
        "".join(texts).encode()
    except UnicodeEncodeError as error:
        raise PsmError(f"{error.object[error.start]!a} is half of a character, and not valid Unicode") from error
    if len(record.id.encode()) > MAX_ID_BYTES:
        raise PsmError(f"the id is longer than the limit of {MAX_ID_BYTES} bytes")

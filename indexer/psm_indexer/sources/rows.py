"""What one row of a manifest says about its images."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from psm_es.document.schema import is_url
from psm_es.errors import PsmError
from psm_indexer.sources.cleaning import as_list, as_text, distinct, keywords_in, split_tags, tidy
from psm_indexer.sources.columns import MAX_COLUMNS, is_field_too, is_prediction
from psm_indexer.sources.filetypes import IMAGE_ENDING
from psm_indexer.sources.ids import MAX_ID_BYTES
from psm_indexer.sources.keywords import levelled, names_in, pairs_in, without_bookkeeping
from psm_indexer.sources.markup import unescaped, without_markup
from psm_indexer.sources.record import Note, Record, Scalar
from psm_indexer.sources.tables import Row, Table, read_rows
from psm_indexer.sources.urls import public

# Addresses and file names hold commas too, so one parts two images only before an address or after an extension.
_NEXT_URL = re.compile(r"(?<![\s,;|])[\s,;|]+(?=https?://)", re.IGNORECASE)
_NEXT_FILE = re.compile(rf"({IMAGE_ENDING.pattern})\s*[,;|\n][\s,;|]*", re.IGNORECASE)
_TOTALS = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt(summe)?|totale|totaal|average)( ?\(.*\))?:?", re.IGNORECASE
)
_UNIT = re.compile(r"[(\[].{0,20}[)\]]|\W{1,3}|text|string|url|(in )?(\w?[gml]|eur|usd|gbp|pcs)", re.IGNORECASE)


@dataclass
class Entry:
    line: int
    paths: list[str]
    """As typed."""
    record: Record
    """Without locations, and with an empty id unless the row gives one."""
    parent: str = ""
    """For a variation in a WooCommerce export, one of its product's `aliases`."""
    aliases: list[str] = field(default_factory=list)


def read_entries(table: Table) -> Iterator[Entry | Note]:
    names: set[str] = set()
    is_first = True
    for row in read_rows(table):
        try:
            paths = _paths(row)
            if not any(map(IMAGE_ENDING.search, paths)):
                if not (cells := [tidy(as_text(value)) for value in _leaves(list(row.values.values()))]):
                    continue
                if kind := _kind_of_extra_row(cells, paths, is_first):
                    yield Note("not a record", f"{table.path}, line {row.line}", f"a row of {kind}")
                    continue
            entry, is_first = Entry(row.line, paths, _record(row), *_family(row)), False
            names.update(entry.record.fields)
            if len(names) > MAX_COLUMNS:
                raise PsmError(f"more than the limit of {MAX_COLUMNS:,} columns")
        except PsmError as error:
            raise PsmError(f"{table.path}, line {row.line}: {error}") from error
        yield entry


def _kind_of_extra_row(cells: list[str], paths: list[str], is_first: bool) -> str:
    """For a row that names no image file. Empty if it is a record all the same."""
    if _TOTALS.fullmatch(cells[0]) and paths in ([], cells[:1]):
        return "totals"
    if cells == ["```"]:
        return "Markdown"
    return "units" if is_first and all(map(_UNIT.fullmatch, cells)) else ""


def _paths(row: Row) -> list[str]:
    paths: list[str] = []
    for value in _leaves([as_list(cell) for cell in _cells(row, "path") + _cells(row, "further images")]):
        if "\0" in (text := as_text(value).strip()):
            raise PsmError("the path contains a NUL character")
        paths += _NEXT_URL.split(text) if is_url(text) else _NEXT_FILE.sub("\\1\0", text).split("\0")
    return list(filter(None, paths))


def _family(row: Row) -> tuple[str, list[str]]:
    """WooCommerce's `Parent` names a product by its SKU, or as `id:12`."""
    if "Parent" not in row.values or "SKU" not in row.values:
        return "", []
    parent, sku, id = (as_text(row.values.get(name)).strip() for name in ("Parent", "SKU", "ID"))
    return parent, distinct([sku, id and f"id:{id}"])


def _record(row: Row) -> Record:
    roles = row.roles.items()
    used = {name for role, names in roles for name in names if role == "path" or not is_field_too(name)}
    others = {name: value for name, value in row.values.items() if name not in used and not is_prediction(name)}
    keywords = without_bookkeeping(
        [
            levelled(keyword)
            for value in _cells(row, "tags")
            for keyword in keywords_in(unescaped(value) if isinstance(value, str) else value)
        ]
    )
    # Where commas or semicolons part the tags, `|` parts levels. Otherwise `people|street` is two plain tags.
    parted = (re.split("[,;]", value) for value in _cells(row, "tags") if isinstance(value, str) and "|" in value)
    paths = [path for parts in parted if len(parts) > 1 for path in parts]
    people = distinct([name for value in _cells(row, "people") for name in _people(value)] + names_in(keywords + paths))
    captions = (without_markup(as_text(value)).strip() for value in _leaves([*map(as_list, _cells(row, "captions"))]))
    record = Record(
        id=public(_id(row)),
        title=tidy(public(unescaped(" ".join(as_text(value) for value in _leaves(_cells(row, "title")))))),
        tags=split_tags(keywords + people),
        captions=[public(text) for text in captions if text],
        people=people,
        broader=pairs_in(keywords + paths),
    )
    _take_page(record, others)
    for name, value in others.items():
        if values := [public(leaf) if isinstance(leaf, str) else leaf for leaf in _leaves([value])]:
            record.fields[name] = values if isinstance(value, list) else values[0]
    _check(record)
    return record


def _cells(row: Row, role: str) -> list[object]:
    return [row.values.get(name) for name in row.roles.get(role, [])]


def _id(row: Row) -> str:
    values = _leaves(_cells(row, "id"))
    if len(values) > 1:
        raise PsmError("the id is a list")
    text = as_text(values[0]).strip() if values else ""
    if "\0" in text:
        raise PsmError("the id contains a NUL character")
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
        record.page = public(page)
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

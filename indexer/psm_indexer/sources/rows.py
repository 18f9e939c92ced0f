"""What one row of a manifest says about its images."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from psm_es.document.schema import is_url
from psm_es.errors import PsmError
from psm_es.images.media import media_by_name
from psm_indexer.sources.cells import leaves
from psm_indexer.sources.cleaning import as_list, as_text, distinct, keywords_in, split_tags, tidy, with_commas_kept
from psm_indexer.sources.columns import MAX_COLUMNS, is_field_too, is_prediction
from psm_indexer.sources.filetypes import IMAGE_ENDING
from psm_indexer.sources.ids import MAX_ID_BYTES
from psm_indexer.sources.keywords import levelled, names_in, pairs_in, without_bookkeeping
from psm_indexer.sources.layout import ROOT_CATEGORY
from psm_indexer.sources.markup import without_formatting, without_markup
from psm_indexer.sources.record import NOT_FOR_SALE, Note, Record
from psm_indexer.sources.tables import Row, Table, read_rows
from psm_indexer.sources.urls import public
from psm_indexer.sources.variants import Family, Withdrawals, family_of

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
    """As typed, apart from a media root."""
    record: Record
    """Without locations, and with an empty id unless the row gives one."""
    family: Family
    withdrawn: str = ""
    """Why it is not for sale."""


def read_entries(table: Table) -> Iterator[Entry | Note]:
    names: set[str] = set()
    is_first, withdrawals = True, Withdrawals()
    for row in read_rows(table):
        try:
            paths = _paths(row)
            if not any(IMAGE_ENDING.search(path) or media_by_name(path) for path in paths):
                if not (cells := [tidy(as_text(value)) for value in leaves(list(row.values.values()))]):
                    continue
                if kind := _kind_of_extra_row(cells, paths, is_first):
                    yield Note("not a record", f"{table.path}, line {row.line}", f"a row of {kind}")
                    continue
            entry, is_first = Entry(row.line, paths, _record(row), family_of(row)), False
            names.update(entry.record.fields)
            if len(names) > MAX_COLUMNS:
                raise PsmError(f"more than the limit of {MAX_COLUMNS:,} columns")
        except PsmError as error:
            raise PsmError(f"{table.path}, line {row.line}: {error}") from error
        if row.layout.withdrawing and not table.keeps_drafts:
            entry.withdrawn, is_counted = withdrawals.reason(row, entry.record, entry.family, bool(paths))
            if is_counted:
                yield Note(NOT_FOR_SALE, f"{table.path}, line {row.line}", entry.withdrawn)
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
    for value in leaves([as_list(cell) for cell in _cells(row, "path") + _cells(row, "further images")]):
        if "\0" in (text := as_text(value).strip()):
            raise PsmError("the path contains a NUL character")
        paths += _NEXT_URL.split(text) if is_url(text) else _NEXT_FILE.sub("\\1\0", text).split("\0")
    return [row.layout.root + path if path.startswith("/") else path for path in paths if path]


def _record(row: Row) -> Record:
    used = {name for role, names in row.roles.items() for name in names if not _is_field_too(row, role, name)}
    others = {name: value for name, value in row.values.items() if name not in used and not is_prediction(name)}
    others |= {name: _plain(others[name]) for name in row.roles.get("title", ()) if name in others}
    keywords, paths = _keywords(row)
    people = distinct([name for value in _cells(row, "people") for name in _people(value)] + names_in(keywords + paths))
    captions = (without_markup(as_text(value)).strip() for value in leaves([*map(as_list, _cells(row, "captions"))]))
    record = Record(
        id=public(_id(row)),
        title=tidy(public(without_formatting(" ".join(as_text(value) for value in leaves(_cells(row, "title")))))),
        tags=split_tags(keywords + people),
        captions=[public(text) for text in captions if text],
        people=people,
        page=next((public(text) for text in map(as_text, leaves(_cells(row, "link"))) if is_url(text)), ""),
        broader=pairs_in(keywords + paths),
    )
    for name in row.roles.get("attribute", ()):
        if texts := distinct([public(as_text(value)) for value in leaves([row.values.get(name)])]):
            record.attributes[name] = texts
    _take_page(record, others)
    for name, value in others.items():
        if values := [public(leaf) if isinstance(leaf, str) else leaf for leaf in leaves([value])]:
            record.fields[name] = values if isinstance(value, list) else values[0]
    _check(record)
    return record


def _is_field_too(row: Row, role: str, name: str) -> bool:
    if role in ("path", "further images"):
        return False
    is_guessed = name in row.layout.guesses and role != "captions"
    return is_guessed or role in ("link", "attribute", "match") or is_field_too(name)


def _plain(value: object) -> object:
    return without_formatting(value) if isinstance(value, str) else value


def _keywords(row: Row) -> tuple[list[str], list[str]]:
    """With the pieces that may be hierarchies: `|` parts levels where commas or semicolons part the tags."""
    layout, keywords, paths = row.layout, list[str](), list[str]()
    for name in row.roles.get("tags", ()):
        value = _plain(row.values.get(name))
        if isinstance(value, str):
            value = with_commas_kept(value) if name in layout.with_commas else value
            if "|" in value and len(parts := re.split(r"(?<!\\),|;", value)) > 1:
                paths += [part.replace("\\,", ",") for part in parts]
        found = keywords_in(value)
        if name in layout.slashed:
            found = [keyword.strip().removeprefix(ROOT_CATEGORY).replace("/", "|") for keyword in found]
        keywords += [levelled(each) for each in found if not (name in layout.coded and each.strip().isdigit())]
    return without_bookkeeping(keywords), paths


def _cells(row: Row, role: str) -> list[object]:
    return [row.values.get(name) for name in row.roles.get(role, [])]


def _id(row: Row) -> str:
    values = leaves(_cells(row, "id"))
    if len(values) > 1:
        raise PsmError("the id is a list")
    text = as_text(values[0]).strip() if values else ""
    if "\0" in text:
        raise PsmError("the id contains a NUL character")
    return text


def _people(value: object) -> list[str]:
    """Where semicolons part the names, a comma is inside one: `Curie, Marie; Curie, Pierre`."""
    return split_tags(value.split(";") if isinstance(value, str) and ";" in value else value)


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
    texts += [value for value in leaves(list(record.fields.values())) if isinstance(value, str)]
    try:
        "".join(texts).encode()
    except UnicodeEncodeError as error:
        raise PsmError(f"{error.object[error.start]!a} is half of a character, and not valid Unicode") from error
    if len(record.id.encode()) > MAX_ID_BYTES:
        raise PsmError(f"the id is longer than the limit of {MAX_ID_BYTES} bytes")

"""The rows of a CSV, TSV, xlsx or JSON Lines file, by column name."""

import csv
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from pathlib import Path

from psm_es.errors import PsmError
from psm_indexer.sources.columns import MAX_COLUMNS, Roles, find_roles, missing_column
from psm_indexer.sources.filetypes import has_image_extension

MAX_LINE = 1_000_000
_HEADER_ROWS = 30
_DELIMITERS = ",;\t|"
_NOT_TEXT = re.compile("[\udc80-\udcff]")
_OTHER_SPREADSHEETS = (".xls", ".ods", ".numbers")

Cells = tuple[int, Sequence[object]]
"""A line number, and the values on that line."""


@dataclass
class Row:
    line: int
    values: dict[str, object]
    roles: Roles


def read_rows(path: str, chosen: Mapping[str, str]) -> Iterator[Row]:
    suffix = Path(path).suffix.lower()
    try:
        if suffix in _OTHER_SPREADSHEETS:
            raise PsmError(f"{path}: {suffix} files are not read. Save it as xlsx or as CSV UTF-8.")
        if suffix in (".xlsx", ".xlsm"):
            yield from _workbook_rows(path, chosen)
            return
        with Path(path).open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            lines = _checked(path, iter(lambda: file.readline(MAX_LINE + 1), ""))
            head = list(islice(lines, _HEADER_ROWS))
            if suffix in (".jsonl", ".ndjson", ".json") or "".join(head).lstrip().startswith('{"'):
                yield from _json_rows(path, chain(head, lines), chosen)
            else:
                yield from _csv_rows(path, head, lines, chosen)
    except OSError as error:
        raise PsmError(f"{path} cannot be read: {error.strerror}") from error


def _checked(path: str, lines: Iterable[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if _NOT_TEXT.search(line):
            raise PsmError(f"{path}, line {number}: not UTF-8 text. Save the manifest as CSV UTF-8, or as xlsx.")
        if len(line) > MAX_LINE:
            raise PsmError(f"{path}, line {number}: longer than the limit of {MAX_LINE:,} characters")
        yield line


def _json_rows(path: str, lines: Iterable[str], chosen: Mapping[str, str]) -> Iterator[Row]:
    found: set[str] = set()
    first = row = None
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        values = _json_object(f"{path}, line {number}", line)
        same_columns = row is not None and row.values.keys() == values.keys()
        row = Row(number, values, row.roles if row and same_columns else find_roles(values, chosen))
        first = first or row
        found.update(row.roles)
        yield row
    # Any row may leave out any key, so only the end shows that a column is missing.
    if first and (problem := missing_column(found, first.values, chosen)):
        raise PsmError(f"{path}, line {first.line}: {problem}")


def _json_object(where: str, line: str) -> dict[str, object]:
    try:
        # Unlike orjson, this keeps every digit of a long integer, and takes the NaN that scripts write.
        value = json.loads(line)
        if not isinstance(value, dict):
            raise PsmError(f"{where}: not a JSON object. A manifest has one object a line.")
        return _flat(value)
    except json.JSONDecodeError as error:
        raise PsmError(
            f"{where}: not JSON ({error.msg.removesuffix(' at')} at column {error.colno}). "
            "A manifest has one object a line."
        ) from error
    except (RecursionError, ValueError) as error:
        raise PsmError(f"{where}: nested too deeply, or a number is too long") from error


def _flat(values: dict[str, object], prefix: str = "") -> dict[str, object]:
    """Dotted names, as the engine has them: `{"a": [{"b": 1}, {"b": 2}]}` gives `{"a.b": [1, 2]}`."""
    flat: dict[str, object] = {}
    for key, value in values.items():
        name = prefix + key.strip()
        if isinstance(value, dict):
            flat |= _flat(value, f"{name}.")
        elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
            gathered: dict[str, list[object]] = {}
            for item in value:
                for inner, leaf in _flat({name: item}).items():
                    gathered.setdefault(inner, []).append(leaf)
            flat |= gathered
        else:
            flat[name] = value
    return flat


def _csv_rows(path: str, head: list[str], rest: Iterator[str], chosen: Mapping[str, str]) -> Iterator[Row]:
    """The delimiter is the one that reveals a header: counting marks would be misled by those between tags."""

    def header_score(candidate: tuple[int, str]) -> tuple[bool, int, bool]:
        start, delimiter = candidate
        try:
            return _header_score(next(csv.reader(head[start:], delimiter=delimiter, skipinitialspace=True)), chosen)
        except csv.Error:
            return False, 0, False

    if head:
        start, delimiter = max(((i, mark) for i in range(len(head)) for mark in _DELIMITERS), key=header_score)
        yield from _named(path, _csv_cells(path, chain(head[start:], rest), start, delimiter), chosen)


def _csv_cells(path: str, lines: Iterator[str], skipped: int, delimiter: str) -> Iterator[Cells]:
    header = next(lines)
    # Strict, or one unclosed quote would silently swallow the rows after it.
    reader = csv.reader(
        chain([header], lines), delimiter=delimiter, strict=True, skipinitialspace=f"{delimiter} " in header
    )
    line = skipped + 1
    try:
        for cells in reader:
            yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise PsmError(
            f"{path}, line {line}: a quote is unclosed or misplaced, or a cell is too long ({error})"
        ) from error


def _workbook_rows(path: str, chosen: Mapping[str, str]) -> Iterator[Row]:
    """From the first worksheet that has a header."""
    import openpyxl

    try:
        # It warns of every style and extension that it would not write back.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            tables = []
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some writers state a wrong size.
                rows = ([_cell_value(cell.value, cell.number_format) for cell in row] for row in sheet.iter_rows())
                cells = enumerate(rows, 1)
                if head := list(islice(cells, _HEADER_ROWS)):
                    start = max(range(len(head)), key=lambda i: _header_score(head[i][1], chosen))
                    tables.append((_header_score(head[start][1], chosen)[0], chain(head[start:], cells)))
            if tables:
                yield from _named(path, max(tables, key=lambda table: table[0])[1], chosen)
    except (PsmError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:  # A workbook is XML in a zip archive, and each layer has errors of its own.
        raise PsmError(f"{path} is not a readable xlsx workbook: {error}") from error


def _cell_value(value: object, number_format: str | None) -> object:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return str(value)
    if type(value) is int and number_format and re.fullmatch("00+", number_format):
        return str(value).zfill(len(number_format))  # The sheet shows 007, and stores 7.
    return value


def _header_score(cells: Sequence[object], chosen: Mapping[str, str]) -> tuple[bool, int, bool]:
    """Higher for a row that is more like a header than a title or data."""
    names = [str(cell) for cell in cells if not _is_blank(cell)]
    if any(map(has_image_extension, names)):
        # Data, even if another of its cells says "photo".
        return False, 0, False
    roles = find_roles(names, chosen)
    return "path" in roles, len(roles), len(names) > 1


def _named(path: str, rows: Iterator[Cells], chosen: Mapping[str, str]) -> Iterator[Row]:
    """The first row is the header."""
    line, header = next(rows)
    if sum(not _is_blank(cell) for cell in header) > MAX_COLUMNS:
        raise PsmError(f"{path}, line {line}: more than the limit of {MAX_COLUMNS:,} columns")
    names = _column_names(header)
    roles = find_roles(names, chosen)
    if problem := missing_column(roles, names, chosen):
        raise PsmError(f"{path}, line {line}: {problem}")
    for line, cells in rows:
        # Joined exports repeat their header.
        if all(map(_is_blank, cells)) or cells == header:
            continue
        if not all(map(_is_blank, cells[len(names) :])):
            raise PsmError(
                f"{path}, line {line}: {len(cells)} cells, but the header has {len(names)}. "
                "Name every column, and put quotes around a cell that contains the delimiter."
            )
        yield Row(line, dict(zip(names, cells, strict=False)), roles)


def _column_names(header: Sequence[object]) -> list[str]:
    """Distinct names. A repeated one gains a trailing `_`, and so keeps its role."""
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = f"column_{number}" if _is_blank(cell) else " ".join(str(cell).split())
        while name in names:
            name += "_"
        names[name] = None
    return list(names)


def _is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())

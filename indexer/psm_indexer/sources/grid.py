"""The cells of a text or xlsx table, parted at its header. Manifests, sheets and vocabularies all come this way."""

import csv
import io
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from pathlib import Path

from psm_es.errors import PsmError

MAX_LINE = 1_000_000
HEADER_ROWS = 30
"""A header is looked for in this many rows."""
WORKBOOKS = (".xlsx", ".xlsm")
JSON_FILES = (".jsonl", ".ndjson", ".json")
_OTHER_SPREADSHEETS = (".xls", ".ods", ".numbers")
_NOT_TEXT = re.compile("[\udc80-\udcff]")

Cells = tuple[int, Sequence[object]]
"""A line number, and the values on that line."""
Rank = Callable[[list[str], list[str]], tuple[int, ...]]
"""How much a row's filled cells look like a header, given those of the next row. Empty if they cannot be one."""


@dataclass
class Grid:
    above: list[Cells]
    header: Cells | None
    rows: Iterator[Cells]
    """Without blank rows, and without the repeats of the header that joined exports have."""


@contextmanager
def open_text(path: str, encoding: str = "") -> Iterator[io.TextIOWrapper]:
    """A byte order mark decides the encoding, then `encoding`; the default is UTF-8."""
    if (suffix := Path(path).suffix.lower()) in _OTHER_SPREADSHEETS:
        raise PsmError(f"{path}: {suffix} files are not read. Save it as xlsx or as CSV UTF-8.")
    try:
        with Path(path).open("rb") as binary:
            marked = json.detect_encoding(binary.peek(4))
            name = encoding if encoding and marked == "utf-8" else marked
            with io.TextIOWrapper(binary, name, "surrogateescape", newline="") as file:
                yield file
    except OSError as error:
        raise PsmError(f"{path} cannot be read: {error.strerror}") from error


@contextmanager
def open_lines(path: str, encoding: str = "") -> Iterator[Iterator[str]]:
    with open_text(path, encoding) as file:
        yield _checked(path, file.encoding, iter(lambda: file.readline(MAX_LINE + 1), ""))


def text_grid(path: str, lines: Iterable[str], rank: Rank, delimiters: str) -> Grid:
    """The delimiter is the one that reveals a header: counting marks would be misled by those between tags.

    Without a header, it is judged from all lines if they are a list, and from the first ones of a stream.
    """
    rest = iter(lines)
    head = list(islice(rest, HEADER_ROWS))
    tries = {mark: [_split(line, mark) for line in head] for mark in delimiters}
    headers = {mark: _find_header(rows, rank) for mark, rows in tries.items()}
    delimiter = max(headers, key=lambda mark: (headers[mark][0], -headers[mark][1]))
    best, start = headers[delimiter]
    if not best:
        delimiter = _first_delimiter(lines if isinstance(lines, list) else head)
    is_spaced = not best or f"{delimiter} " in head[start]
    rows = _csv_cells(path, chain(head[start:], rest), start, delimiter, is_spaced)
    return _grid(list(enumerate(tries[delimiter][:start], 1)), rows, bool(best))


@contextmanager
def workbook_grid(path: str, rank: Rank) -> Iterator[Grid]:
    """From the first worksheet that has a header of the best kind."""
    import openpyxl

    # It warns of every style and extension that it would not write back.
    with _reading_workbook(path), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)

    def cells_of(number: int) -> Iterator[Cells]:
        with _reading_workbook(path):
            book.worksheets[number].reset_dimensions()  # Some writers state a wrong size.
            for line, row in enumerate(book.worksheets[number].iter_rows(), 1):
                yield line, [_cell_value(cell.value, cell.number_format) for cell in row]

    with closing(book):
        grids = []
        for rows in map(cells_of, range(len(book.worksheets))):
            head = list(islice(rows, HEADER_ROWS))
            best, start = _find_header([cells for _, cells in head], rank)
            grids.append((best[:1], _grid(head[:start], chain(head[start:], rows), bool(best))))
        yield max(grids, key=lambda ranked: ranked[0])[1] if grids else Grid([], None, iter(()))


def filled(cells: Iterable[object]) -> list[str]:
    return [str(cell) for cell in cells if not is_blank(cell)]


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _checked(path: str, encoding: str, lines: Iterable[str]) -> Iterator[str]:
    number = 0
    try:
        for line in lines:
            if _NOT_TEXT.search(line):
                raise UnicodeError
            if len(line) > MAX_LINE:
                raise PsmError(f"{path}, line {number + 1}: longer than the limit of {MAX_LINE:,} characters")
            number += 1
            yield line
    except UnicodeError as error:
        remedy = ", or name its encoding: Excel's plain CSV from Western Europe or the Americas is --encoding cp1252"
        remedy = "" if path.lower().endswith(JSON_FILES) else remedy
        shown = encoding.upper().removesuffix("-SIG")
        raise PsmError(f"{path}, line {number + 1}: not {shown} text. Save it as UTF-8{remedy}.") from error


def _find_header(rows: Sequence[Sequence[object]], rank: Rank) -> tuple[tuple[int, ...], int]:
    """The best rank, and the place of the first row that has it."""
    places = [place for place, row in enumerate(rows) if filled(row)]
    texts = [*(filled(rows[place]) for place in places), []]
    ranked = [(rank(texts[number], texts[number + 1]), place) for number, place in enumerate(places)]
    return max((each for each in ranked if each[0]), key=lambda each: each[0], default=((), 0))


def _grid(above: list[Cells], rows: Iterator[Cells], has_header: bool) -> Grid:
    header = next(rows) if has_header else None
    names = header[1] if header and len(header[1]) > 1 else None
    return Grid(above, header, (row for row in rows if row[1] != names and not all(map(is_blank, row[1]))))


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _first_delimiter(lines: list[str]) -> str:
    """For a table without a header. A later cell may be a list, but the first cell's own separator comes first."""
    marks = ((line.find(mark), mark) for line in lines for mark in ";," if mark in line)
    return "\t" if any("\t" in line for line in lines) else min(marks, default=(0, ","))[1]


def _csv_cells(path: str, lines: Iterator[str], skipped: int, delimiter: str, is_spaced: bool) -> Iterator[Cells]:
    # Strict, or one unclosed quote would silently swallow the rows after it.
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=is_spaced)
    line = skipped + 1
    try:
        for cells in reader:
            yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise PsmError(
            f"{path}, line {line}: a quote is unclosed or misplaced, or a cell is too long ({error})"
        ) from error


@contextmanager
def _reading_workbook(path: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise PsmError(f"{path} cannot be read: {error.strerror}") from error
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

"""The rows of a CSV, TSV, xlsx or JSON Lines file, by column name."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from psm_es.errors import PsmError
from psm_indexer.sources import grid
from psm_indexer.sources.columns import MAX_COLUMNS, Roles, find_roles, missing_column
from psm_indexer.sources.filetypes import has_image_extension

_DELIMITERS = ",;\t|"


@dataclass
class Row:
    line: int
    values: dict[str, object]
    roles: Roles


def read_rows(path: str, chosen: Mapping[str, str]) -> Iterator[Row]:
    rank = partial(_rank, chosen)
    if path.lower().endswith(grid.WORKBOOKS):
        with grid.workbook_grid(path, rank) as table:
            yield from _named(path, table, chosen)
        return
    with grid.open_lines(path) as lines:
        head = list(islice(lines, grid.HEADER_ROWS))
        if path.lower().endswith(grid.JSON_FILES) or "".join(head).lstrip().startswith('{"'):
            yield from _json_rows(path, chain(head, lines), chosen)
        else:
            yield from _named(path, grid.text_grid(path, chain(head, lines), rank, _DELIMITERS), chosen)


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


def _rank(chosen: Mapping[str, str], names: list[str], following: list[str]) -> tuple[int, ...]:
    """Higher for a row that is more like a header than a title or data."""
    if any(map(has_image_extension, names)):
        # Data, even if another of its cells says "photo".
        return ()
    roles = find_roles(names, chosen)
    return "path" in roles, len(roles), len(names) > 1


def _named(path: str, table: grid.Grid, chosen: Mapping[str, str]) -> Iterator[Row]:
    if not table.header:
        if first := next(table.rows, None):
            raise PsmError(f"{path}, line {first[0]}: no header. Add a first row that names the columns: path,tags")
        return
    line, header = table.header
    if len(grid.filled(header)) > MAX_COLUMNS:
        raise PsmError(f"{path}, line {line}: more than the limit of {MAX_COLUMNS:,} columns")
    names = _column_names(header)
    roles = find_roles(names, chosen)
    if problem := missing_column(roles, names, chosen):
        raise PsmError(f"{path}, line {line}: {problem}")
    for line, cells in table.rows:
        if grid.filled(cells[len(names) :]):
            raise PsmError(
                f"{path}, line {line}: {len(cells)} cells, but the header has {len(names)}. "
                "Name every column, and put quotes around a cell that contains the delimiter."
            )
        yield Row(line, dict(zip(names, cells, strict=False)), roles)


def _column_names(header: Sequence[object]) -> list[str]:
    """Distinct names. A repeated one gains a trailing `_`, and so keeps its role."""
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = f"column_{number}" if grid.is_blank(cell) else " ".join(str(cell).split())
        while name in names:
            name += "_"
        names[name] = None
    return list(names)

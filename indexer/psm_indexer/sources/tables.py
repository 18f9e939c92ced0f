"""The rows of a CSV, TSV, xlsx, JSON or JSON Lines file, by column name."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path

from psm_es.document.schema import is_url
from psm_es.errors import PsmError
from psm_indexer.sources import grid, instagram, json_files
from psm_indexer.sources.columns import MAX_COLUMNS, Roles, find_roles, missing_column
from psm_indexer.sources.filetypes import IMAGE_ENDING
from psm_indexer.sources.layout import SAMPLE_ROWS, Layout, layout_of

UNNAMED = "unnamed"
"""The name of a JSON key that is empty, which the engine would refuse."""
_DELIMITERS = ",;\t|"

Values = tuple[int, dict[str, object]]
"""A line number, and each column's value on that line."""


@dataclass(frozen=True)
class Table:
    """A manifest or a sheet, and how to read it."""

    path: str
    chosen: Mapping[str, str]
    """The owner's column names for any of the roles."""
    encoding: str = ""
    folder: str = ""
    """The folder from which its paths count, if that is not its own."""
    keeps_drafts: bool = False
    roles: dict[str, str] = field(default_factory=dict)
    """Reading fills this with the role of each column that has one."""
    reasons: dict[str, str] = field(default_factory=dict)
    """And this with what a column's values showed."""


@dataclass
class Row:
    line: int
    values: dict[str, object]
    roles: Roles
    layout: Layout


def read_rows(table: Table) -> Iterator[Row]:
    rows = _values(table)
    sample = list(islice(rows, SAMPLE_ROWS))
    layout = layout_of([values for _, values in sample], table.chosen, table.folder or str(Path(table.path).parent))
    table.reasons.update(layout.reasons)
    names: dict[str, None] = {}
    row = None
    for line, values in chain(sample, rows):
        if row and row.values.keys() == values.keys():
            row = Row(line, values, row.roles, layout)
        else:
            row = Row(line, values, layout.roles(values), layout)
            names.update(dict.fromkeys(values))
            table.roles.update({name: role for role, named in row.roles.items() for name in named})
        yield row
    # A row of JSON may leave out any key, so only the end shows that a column is missing.
    if sample and (problem := missing_column(names, layout.chosen)):
        raise PsmError(f"{table.path}, line {sample[0][0]}: {problem}")


def _values(table: Table) -> Iterator[Values]:
    path, rank = table.path, partial(_rank, table.chosen)
    if path.lower().endswith(grid.WORKBOOKS):
        with grid.workbook_grid(path, rank) as cells:
            yield from _named(path, cells)
    elif path.lower().endswith(".json") and json_files.is_coco(path, table.encoding):
        yield from enumerate(json_files.coco_rows(path, table.encoding), 1)
    elif path.lower().endswith(".json") and (prefix := json_files.place_of_rows(path, table.encoding)) is not None:
        for number, item in enumerate(json_files.objects(path, table.encoding, prefix), 1):
            rows = instagram.post_rows(item, path) if instagram.is_post(item) else [_flat(item)]
            yield from ((number, row) for row in rows)
    else:
        with grid.open_lines(path, table.encoding) as lines:
            head = list(islice(lines, grid.HEADER_ROWS))
            if path.lower().endswith(grid.JSON_FILES) or "".join(head).lstrip().startswith('{"'):
                yield from _json_rows(path, chain(head, lines))
            else:
                yield from _named(path, grid.text_grid(path, chain(head, lines), rank, _DELIMITERS))


def _json_rows(path: str, lines: Iterable[str]) -> Iterator[Values]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield number, _json_object(f"{path}, line {number}", line)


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
        name = prefix + (key.strip() or UNNAMED)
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


def _is_data(cells: list[str]) -> bool:
    return any(IMAGE_ENDING.search(cell) or is_url(cell) for cell in cells)


def _rank(chosen: Mapping[str, str], names: list[str], following: list[str]) -> tuple[int, ...]:
    """Higher for a row that is more like a header than a title, a row of units or data."""
    if _is_data(names):
        # Data, even if another of its cells says "photo".
        return ()
    roles, is_above_data = find_roles(names, chosen), _is_data(following)
    if not roles and not is_above_data:
        return 0, 0, 0, len(names) > 1
    return "path" in roles, len(roles), is_above_data, len(names)


def _named(path: str, table: grid.Grid) -> Iterator[Values]:
    """The header comes first, as a row without values, so that a message about the columns names its line."""
    above = [row for row in table.above if _is_data(grid.filled(row[1]))]
    if not table.header or (above and not find_roles(grid.filled(table.header[1]), {})):
        if first := next(chain(above, table.rows), None):
            raise PsmError(f"{path}, line {first[0]}: no header. Add a first row that names the columns: path,tags")
        return
    line, header = table.header
    if len(grid.filled(header)) > MAX_COLUMNS:
        raise PsmError(f"{path}, line {line}: more than the limit of {MAX_COLUMNS:,} columns")
    names = _column_names(header)
    yield line, dict.fromkeys(names)
    for line, cells in table.rows:
        if grid.filled(cells[len(names) :]):
            raise PsmError(
                f"{path}, line {line}: {len(cells)} cells, but the header has {len(names)}. "
                "Name every column, and put quotes around a cell that contains the delimiter."
            )
        yield line, dict(zip(names, cells, strict=False))


def _column_names(header: Sequence[object]) -> list[str]:
    """Distinct names. A repeated one gains a trailing `_`, and so keeps its role."""
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = f"column_{number}" if grid.is_blank(cell) else " ".join(str(cell).split())
        while name in names:
            name += "_"
        names[name] = None
    return list(names)

"""Files of words: a vocabulary, or a plain list."""

import re
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any

from psm_es.errors import PsmError
from psm_es.text.words import key
from psm_indexer.sources.cleaning import as_text, distinct, split_tags, tidy
from psm_indexer.sources.grid import WORKBOOKS, Grid, filled, open_lines, text_grid, workbook_grid

MAX_WORDS = 10_000
"""In a model's vocabulary."""
MAX_FILE_BYTES = 16 << 20
_DELIMITERS = "\t;,|"
"""The tab is first, so that under a header of one word a term may hold commas."""
_ROLES = dict.fromkeys(("term", "word", "preferred term", "preferred"), "term")
_ROLES |= {"synonyms": "synonyms", "synonym": "synonyms", "gloss": "gloss", "english": "gloss"}
_ROLES |= dict.fromkeys(("broader", "broader term", "broader terms", "parent", "bt"), "broader")
_COMMENT = re.compile(r"#+(\s|$)|```")
"""Also the fence around a list that was copied from a chat."""


def read_word_list(path: Path, encoding: str = "") -> list[str]:
    return distinct(_lines(path, encoding))


def read_withheld_words(path: Path, encoding: str = "") -> list[str]:
    """Each line, and its parts between semicolons or tabs. `withheld_keys` decides what a comma means."""
    lines = _lines(path, encoding)
    return distinct(lines + re.split(r"[;|\t\n]", "".join(lines)))


def withheld_keys(listed: Iterable[str], known: Container[str], language: str) -> set[str]:
    """An item with commas is one term if that is `known`, and else several: one that is missed would be predicted."""
    parts = (part for item in listed for part in [item, *([] if key(item, language) in known else split_tags(item))])
    return {key(part, language) for part in parts}


def read_vocabulary(path: Path, encoding: str = "") -> list[dict[str, Any]]:
    """One term a line, or a table of term, synonyms, gloss and broader, whose header may give another order."""
    if path.suffix.lower() in WORKBOOKS:
        with workbook_grid(str(path), _rank) as grid:
            return _entries(path, grid)
    return _entries(path, text_grid(str(path), _lines(path, encoding), _rank, _DELIMITERS))


def read_text(path: Path, encoding: str = "") -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise PsmError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB for a list.")
    with open_lines(str(path), encoding) as lines:
        return "".join(re.sub(r"\r\n?$", "\n", line) for line in lines)


def _lines(path: Path, encoding: str) -> list[str]:
    """With comments blanked, so that lines keep their numbers."""
    return ["" if _COMMENT.match(line) else line for line in read_text(path, encoding).splitlines(keepends=True)]


def _roles(cells: list[str]) -> list[str]:
    return [_ROLES.get(tidy(cell).lower(), "") for cell in cells]


def _rank(cells: list[str], following: list[str]) -> tuple[int, ...]:
    roles = set(_roles(cells)) - {""}
    return (len(roles),) if "term" in roles or len(roles) > 1 else ()


def _columns(path: Path, grid: Grid) -> list[str]:
    if not grid.header:
        return ["term", "synonyms", "gloss"]
    line, cells = grid.header
    if _rank(filled(cells), []) == (1,) and any(filled(row) for _, row in grid.above):
        raise PsmError(
            f"{path}, line {line}: {tidy(' '.join(filled(cells)))!r} may be a header or a term. "
            "Remove the lines above it, or start the file with the header term,synonyms,gloss."
        )
    return _roles([as_text(cell) for cell in cells])


def _entries(path: Path, grid: Grid) -> list[dict[str, Any]]:
    columns, entries = _columns(path, grid), dict[str, dict[str, Any]]()
    for line, values in grid.rows:
        cells = [tidy(as_text(value)) for value in values]
        row = dict(zip(columns, cells, strict=False))
        if any(cells[len(columns) :]) or not row.get("term"):
            problem = "has more cells than columns; separate synonyms with |" if row.get("term") else "has no term"
            raise PsmError(f"{path}, line {line}: {problem}.")
        # A term with several broader ones may have a row for each.
        entry = entries.setdefault(row["term"], {"term": row["term"], "synonyms": [], "gloss": ""})
        entry |= {
            "synonyms": entry["synonyms"] + _terms(row.get("synonyms", "")),
            "gloss": row.get("gloss") or entry["gloss"],
        }
        if broader := distinct(row.get("broader", "").split("|")):
            entry["broader"] = entry.get("broader", []) + broader
    if len(entries) > MAX_WORDS:
        raise PsmError(f"{path} has {len(entries):,} terms, and the limit is {MAX_WORDS:,}.")
    return list(entries.values())


def _terms(cell: str) -> list[str]:
    """Where `|` or `;` parts the terms, a comma is inside one."""
    return distinct(re.split("[|;]", cell)) if re.search("[|;]", cell) else split_tags(cell)

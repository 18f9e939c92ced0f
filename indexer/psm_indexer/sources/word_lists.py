"""Files of words: a vocabulary, or a plain list."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from psm_es.errors import PsmError
from psm_indexer.sources.cleaning import distinct, split_tags, tidy

MAX_WORDS = 10_000
"""In a model's vocabulary."""
MAX_FILE_BYTES = 16 << 20
_HEADER_ROWS = 20
_DELIMITERS = "\t;,|"
_ROLES = dict.fromkeys(("term", "word", "preferred term", "preferred"), "term")
_ROLES |= {"synonyms": "synonyms", "synonym": "synonyms", "gloss": "gloss", "english": "gloss"}
_COMMENT = re.compile(r"#+(\s|$)")


def read_word_list(path: Path) -> list[str]:
    return distinct(_lines(path))


def read_withheld_words(path: Path) -> list[str]:
    """Each line, and its parts if it has separators: a word that is missed here would be predicted."""
    lines = _lines(path)
    return distinct(lines + split_tags("".join(lines).replace("\t", "\n")))


def read_vocabulary(path: Path) -> list[dict[str, Any]]:
    """One term a line, or a table of term, synonyms and gloss, whose header may give another order."""
    lines = _lines(path)
    start, delimiter, header = _layout(path, lines)
    columns = [_ROLES.get(name.lower(), "") for name in header] or ["term", "synonyms", "gloss"]
    entries = []
    for line, cells in _rows(path, lines, start, delimiter):
        # Joined exports repeat their header.
        if not any(cells) or (len(cells) > 1 and cells == header):
            continue
        row = dict(zip(columns, cells, strict=False))
        if any(cells[len(columns) :]) or not row.get("term"):
            problem = "has more cells than columns; separate synonyms with |" if row.get("term") else "has no term"
            raise PsmError(f"{path}, line {line}: {problem}.")
        entries.append(
            {"term": row["term"], "synonyms": split_tags(row.get("synonyms")), "gloss": row.get("gloss", "")}
        )
    if len(entries) > MAX_WORDS:
        raise PsmError(f"{path} has {len(entries):,} terms, and the limit is {MAX_WORDS:,}.")
    return entries


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise PsmError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB for a list.")
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise PsmError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def _lines(path: Path) -> list[str]:
    """With comments blanked, so that lines keep their numbers."""
    return ["" if _COMMENT.match(line) else line for line in read_text(path).splitlines(keepends=True)]


def _layout(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The line at which the terms start, their delimiter, and the header if there is one."""
    for number, line in enumerate(lines[:_HEADER_ROWS]):
        mark = next((mark for mark in line if mark in _DELIMITERS), "\t")
        header = [tidy(name).strip('"') for name in line.split(mark)]
        roles = {_ROLES.get(name.lower()) for name in header} - {None}
        if "term" not in roles:
            continue
        if len(roles) == 1 and "".join(lines[:number]).strip(_DELIMITERS + " \n"):
            raise PsmError(
                f"{path}, line {number + 1}: {tidy(line)!r} may be a header or a term. "
                "Remove the lines above it, or start the file with the header term,synonyms,gloss."
            )
        return number + 1, mark, header
    # Synonyms may be split by any of these too, but the term's own separator comes first.
    marks = [(line.find(mark), mark) for line in lines for mark in ";," if mark in line]
    return 0, "\t" if any("\t" in line for line in lines) else min(marks, default=(0, ","))[1], []


def _rows(path: Path, lines: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield start + reader.line_num, [tidy(cell) for cell in cells]
    except csv.Error as error:
        raise PsmError(f"{path}, line {start + reader.line_num}: {error}.") from error

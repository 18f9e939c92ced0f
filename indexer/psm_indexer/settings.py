"""The owner's choices about what a model predicts. They are kept in the engine, and hold until changed."""

import csv
import io
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from psm_es.errors import PsmError
from psm_indexer.cleaning import split_tags, tidy
from psm_indexer.lease import Lease

MAX_FILE_BYTES = 16 << 20
MAX_WORDS = 10_000
_HEADINGS = {"term", "word", "preferred term", "preferred"}


@dataclass(frozen=True)
class Settings:
    model: str = "default"
    concepts: int = 0
    """The chapter's K; 0 leaves it to MDL."""
    seed: int = 0
    vocabulary: list[dict[str, Any]] = field(default_factory=list)
    """Each with a `term`, its `synonyms` and an English `gloss`."""
    never_predict: list[str] = field(default_factory=list)

    @staticmethod
    def of(stored: dict[str, Any]) -> "Settings":
        return Settings(**{name: value for name, value in stored.items() if name != "format"})


def update_settings(lease: Lease, changes: dict[str, Any]) -> Settings:
    before = Settings.of(lease.collection.read("settings"))
    after = replace(before, **changes)
    if after != before:
        lease.commit(needs_refit=True)
        lease.collection.save("settings", asdict(after))
    return after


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


def read_word_list(path: Path) -> list[str]:
    return [word for word in map(tidy, read_text(path).splitlines()) if word and not word.startswith("#")]


def read_vocabulary(path: Path) -> list[dict[str, Any]]:
    """One term a line, or a table of term, synonyms and gloss, whose header may give another order."""
    text = read_text(path)
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    header = next(
        (
            line
            for line in lines[:20]
            if not _HEADINGS.isdisjoint(split_tags(line.lower().replace("\t", ",").replace('"', "")))
        ),
        "",
    )
    # Synonyms may be split by any of these too, but the term's own separator comes first.
    marks = [(line.find(mark), mark) for line in ([header] if header else lines) for mark in "\t;," if mark in line]
    delimiter = "\t" if "\t" in (header or text) else min(marks, default=(0, ","))[1]
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    columns = [] if header else ["term", "synonyms", "gloss"]
    entries = []
    try:
        for cells in ([tidy(cell) for cell in row] for row in reader):
            if not any(cells) or cells[0].startswith("#"):
                continue
            if not columns:
                names = ["term" if cell.lower() in _HEADINGS else cell.lower() for cell in cells]
                columns = names if "term" in names else []
                continue
            row = dict(zip(columns, cells, strict=False))
            if any(cells[len(columns) :]) or not row.get("term"):
                problem = "has more cells than columns; separate synonyms with |" if row.get("term") else "has no term"
                raise PsmError(f"{path}, line {reader.line_num}: {problem}.")
            synonyms = split_tags(row.get("synonyms") or row.get("synonym"))
            entries.append(
                {"term": row["term"], "synonyms": synonyms, "gloss": row.get("gloss") or row.get("english", "")}
            )
    except csv.Error as error:
        raise PsmError(f"{path}, line {reader.line_num}: {error}.") from error
    if len(entries) > MAX_WORDS:
        raise PsmError(f"{path} has {len(entries):,} terms, and the limit is {MAX_WORDS:,}.")
    return entries

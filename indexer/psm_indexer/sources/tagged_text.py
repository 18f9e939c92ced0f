"""What a tagger is fitted to: word<TAB>tag lines or CoNLL-U; or else plain text and a word list."""

import re
from itertools import groupby
from pathlib import Path

from psm_es.errors import PsmError
from psm_es.text.extraction import PIECE
from psm_es.text.pos.spelling import fold
from psm_es.text.pos.tag_counts import UNIVERSAL_TAGS, Sentence

_CONLLU_COLUMNS = 10
_CONLLU_ID = re.compile(r"\d+([-.]\d+)?")


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise PsmError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error
    except OSError as error:
        raise PsmError(f"Cannot read {path}: {error.strerror}.") from error


def read_untagged(path: Path) -> list[list[str]]:
    """A sentence or caption a line, split as captions are."""
    if not (texts := [pieces for line in _lines(path) if (pieces := PIECE.findall(line))]):
        raise PsmError(f"{path} has no text.")
    return texts


def read_possible_tags(path: Path) -> dict[str, set[str]]:
    """A line has a word and its tags. A word may have several lines."""
    possible: dict[str, set[str]] = {}
    for number, line in enumerate(_lines(path), 1):
        word, *tags = re.split(r"(?<=.)[\s,;|]+", line.strip())
        if tags and set(tags) <= {"", *UNIVERSAL_TAGS} and any(tags):
            possible.setdefault(fold(word), set()).update(filter(None, tags))
        elif word and not word.startswith("#"):
            raise PsmError(f"{path}, line {number}: expected a word, then some of {', '.join(UNIVERSAL_TAGS)}.")
    if not possible:
        raise PsmError(f"{path} has no words.")
    return possible


def read_tagged(path: Path) -> list[Sentence]:
    sentences: list[Sentence] = []
    for filled, block in groupby(enumerate(_lines(path), 1), key=lambda numbered: bool(numbered[1].strip())):
        if filled and (words := [word for number, line in block if (word := _word(line, f"{path}, line {number}"))]):
            sentences.append(words)
    if not sentences:
        raise PsmError(f"{path} has no tagged words.")
    return sentences


def _word(line: str, place: str) -> tuple[str, str] | None:
    """None for comments, and for CoNLL-U's contractions ("1-2") and elided words ("1.1"), which have no own tag."""
    columns = [column.strip() for column in line.split("\t")]
    if len(columns) == _CONLLU_COLUMNS and _CONLLU_ID.fullmatch(columns[0]):
        if not columns[0].isdigit():
            return None
        columns = [columns[1], columns[3]]
    if len(columns) > 1 and columns[0] and columns[1] in UNIVERSAL_TAGS:
        return columns[0], columns[1]
    if line.startswith("#"):
        return None
    if len(columns) < 2 or not columns[0]:
        raise PsmError(f"{place}: expected a word, a tab and a tag, or ten CoNLL-U columns; found {line[:60]!r}.")
    raise PsmError(f"{place}: {columns[1][:20]!r} is not a universal tag. Use one of {', '.join(UNIVERSAL_TAGS)}.")

"""The roles of columns that have none of the usual names. Their values must fit, and their names are a hint."""

import re
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from psm_es.document.schema import is_url
from psm_es.text.words import is_ordinary
from psm_indexer.sources.cleaning import split_tags
from psm_indexer.sources.columns import Roles
from psm_indexer.sources.filetypes import IMAGE_ENDING
from psm_indexer.sources.markup import without_markup
from psm_indexer.sources.profile import Profile
from psm_indexer.sources.shops import holds_kinds

LONGEST_TERM = 4
"""Words, on average, as are the next two."""
LONGEST_TITLE = 20
SHORTEST_PROSE = 8
CATEGORY = r"(google product )?[ck]ategor(y|ies|i[ae]s?|iee?n)"
_TYPE = r"typ|type|tipo"
"""Only in a shop does it say what a picture shows."""
_PRIVATE = re.compile(r"\bnot[aei]|intern|priv|[ck]omm?ent|bemerk|opmerk|remar|observ|pozn|uwag|メモ|备注|примеч")
_RECENT_YEAR = re.compile(r"(1[89]|20)\d\d")


class Guess(NamedTuple):
    role: str
    """Empty for a column that its values rule out of the role that its name has."""
    reason: str


def _words(texts: Sequence[str]) -> float:
    return fmean(len(text.split()) for text in texts) if texts else 0


def _most(test: Callable[[str], object], texts: Sequence[str]) -> bool:
    return 2 * sum(bool(test(text)) for text in texts) > len(texts)


def _is_text(column: Profile) -> bool:
    return _most(lambda cell: 2 * sum(map(str.isalpha, cell)) > len(cell) and not _is_address(cell), column.cells)


def _is_address(cell: str) -> bool:
    return is_url(cell) or bool(IMAGE_ENDING.search(cell) and "<" not in cell)


def _has_terms(column: Profile) -> bool:
    return _is_text(column) and not holds_kinds(column) and _words(column.terms) <= LONGEST_TERM


def _has_lists(column: Profile) -> bool:
    """Of terms that recur, and that are not names such as `Berg, Anna` or `Anna Berg`."""
    lists, terms = [cell for cell in column.cells if len(split_tags(cell)) > 1], column.terms
    are_names = _most(lambda cell: re.fullmatch(r"[^,;|>]+, [^,;|>]+", cell) and cell.istitle(), lists)
    are_names |= _most(lambda term: " " in term and term.istitle(), terms)
    return 3 * len(lists) >= len(column.cells) and len(set(terms)) < len(terms) and _has_terms(column) and not are_names


def _has_prose(column: Profile) -> bool:
    is_long = _words(column.cells) >= SHORTEST_PROSE or _most(lambda cell: without_markup(cell) != cell, column.cells)
    return is_long and _is_text(column) and column.distinct_share >= 0.5


def _has_short_texts(column: Profile) -> bool:
    return _is_text(column) and _words(column.cells) <= LONGEST_TITLE


def _has_titles(column: Profile) -> bool:
    return _has_short_texts(column) and column.distinct_share >= 0.8 and 1.5 <= _words(column.cells) < SHORTEST_PROSE


def _has_images(column: Profile) -> bool:
    return _most(IMAGE_ENDING.search, column.cells)


def _has_pages(column: Profile) -> bool:
    return _most(is_url, column.cells) and not _has_images(column)


class _Signs(NamedTuple):
    role: str
    hint: str
    fits: Callable[[Profile], bool]
    """Enough beside a hint."""
    shows: Callable[[Profile], bool] | None
    """Enough alone, where the names are in a language that gives no hints."""
    what: str


_SIGNS = (
    _Signs(
        "tags",
        rf"{CATEGORY}|tag[si]?|key ?words?|subjects?|(schlag|stich)wort(e|er)?|mots? cle[sf]*|sujets?"
        r"|eti(qu|ch)ett?[ae]s?|palabras clave|palavras chave|parole chiave|trefwoorden|temas?",
        _has_terms,
        _has_lists,
        "terms",
    ),
    _Signs(
        "captions",
        r"(short|long|kurz|lang|korte|breve|bild)? ?(descri(ption|pcion|zione|cao)|beschreibung|(be|om)schrijving)"
        r"( (courte|longue|corta|curta|breve))?|captions?|(caption )?abstract|summary|bildunterschrift|legende|p?opis",
        _is_text,
        _has_prose,
        "running text",
    ),
    _Signs(
        "title",
        r"tit(le|el|re|ulo|olo)|tytu[lł]|name|naam|nom(e|bre)?|nazev|nazwa|bezeichnung|headline",
        _has_short_texts,
        _has_titles,
        "short texts",
    ),
    _Signs("people", r"people|perso(ns?|nen|nnes|nas|ne)|person in image|pessoas", _has_terms, None, "names"),
    _Signs("further images", r"(image|img|photo|picture|foto|bild)\D{0,6}\d\d?( url)?", _has_images, None, "images"),
    _Signs("link", r"(perma)?link", _has_pages, None, "addresses of pages"),
)


def guess_roles(columns: Sequence[Profile], named: Roles, chosen: Sequence[str], is_shop: bool) -> dict[str, Guess]:
    """By column. `named` has the roles that names have settled, and `chosen` those of them that the owner gave."""
    taken = {name for names in named.values() for name in names}
    free = [column for column in columns if column.name not in taken]
    guesses = dict(_ruled_out(columns, [] if "tags" in chosen else named.get("tags", [])))
    for signs in (signs for signs in _SIGNS if signs.role not in chosen):
        hint = f"{signs.hint}|{_TYPE}" if is_shop and signs.role == "tags" else signs.hint
        found = [each for each in free if each.is_named(hint) and signs.fits(each)]
        reason = f"its values are {signs.what}, and its name agrees"
        if signs.shows and not found and signs.role not in named:
            found = [
                each for each in free if _gives_no_hint(each) and signs.shows(each) and _are_foreign(each, columns)
            ]
            reason = f"its values are {signs.what}"
        for column in found[: signs.role not in named] if signs.role == "title" else found:
            guesses[column.name] = Guess(signs.role, reason)
            free.remove(column)
    return guesses


def _ruled_out(columns: Sequence[Profile], tags: list[str]) -> Iterator[tuple[str, Guess]]:
    for column in (column for column in columns if column.name in tags and column.cells):
        terms = column.terms
        if holds_kinds(column):
            yield column.name, Guess("", "its values are a shop program's kinds of product")
        elif column.is_named(CATEGORY) and all(map(str.isdigit, terms)) and not _most(_RECENT_YEAR.fullmatch, terms):
            yield column.name, Guess("", "its values are codes")


def _gives_no_hint(column: Profile) -> bool:
    return not (_PRIVATE.search(column.hint) or any(column.is_named(signs.hint) for signs in _SIGNS))


def _are_foreign(column: Profile, columns: Sequence[Profile]) -> bool:
    """An English name that is no hint, such as `supplier`, speaks against a role, and viewers see what has one."""

    def is_foreign(hint: str) -> bool:
        return not any(is_ordinary(word, "en") for word in hint.split())

    return is_foreign(column.hint) and _most(is_foreign, [each.hint for each in columns])

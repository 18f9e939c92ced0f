"""Hierarchical keywords: which levels are people's names, and which branches are a program's bookkeeping."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from psm_es.text.words import is_common_plural, is_ordinary, tokens
from psm_indexer.sources.cleaning import LIFE_DATES, distinct, split_tags

PREDICTED_BRANCH = "psm-es predicted"
"""`export` writes predictions under this keyword. Read back, they would teach the model its own guesses."""

_PEOPLE = "people|persons|person|personen|personnes|personas|persone|pessoas"
_SLASHED_PEOPLE = re.compile(rf"(^|/)\s*({_PEOPLE})\s*/", re.IGNORECASE)
_PEOPLE_BRANCH = re.compile(_PEOPLE, re.IGNORECASE)
# What people sort others into. Any other word under `People` is taken for a name, which is the safer mistake.
_GROUP = re.compile(
    r"(adult|baby|babie|boy|child|children|classmate|colleague|couple|crowd|family|familie|female|friend|girl|group"
    r"|guest|kid|male|man|men|neighbou?r|other|parent|portrait|relative|senior|teen|teenager|toddler|unknown|woman"
    r"|women|work|kinder|freunde|famille|ami|enfant|familia|amigo|niño)s?|[\W\d]+",
    re.IGNORECASE,
)
_BOOKKEEPING = re.compile(
    rf"{PREDICTED_BRANCH}|darktable|_digikam_\w+|uncategori[sz]ed|untagged|unsorted|not tagged", re.IGNORECASE
)


def levelled(keyword: str) -> str:
    """With `|` between its levels. A slash parts them only under `People`, because of `AC/DC`."""
    return keyword.replace("/", "|") if "/" in keyword and _SLASHED_PEOPLE.search(keyword) else keyword


def names_in(keywords: Iterable[str]) -> list[str]:
    """The names in `People|Marie Curie`, `People/Friends/Tilda` and `People > Bo`; none in `People|Children`.

    A library's `Curie, Marie, 1867-1934` is one too.
    """
    names: list[str] = []
    for keyword in keywords:
        if (dates := LIFE_DATES.search(keyword)) and "," in (name := split_tags([keyword])[-1])[: dates.start()]:
            names.append(name)
        elif _PEOPLE_BRANCH.search(keyword):
            levels = split_tags([levelled(keyword)])
            start = next((place for place, level in enumerate(levels) if _PEOPLE_BRANCH.fullmatch(level)), len(levels))
            names += _names_among(levels[start + 1 :])
    return distinct(names)


def _names_among(levels: list[str]) -> Iterator[str]:
    """A level with others under it is a class if it is plain words, as `nudes` is. So are the plain words below it."""
    is_classified = False
    for place, level in enumerate(levels, 1):
        words = tokens(level)
        is_plain = all(is_ordinary(word, "en") for word in words)
        is_plural = is_plain and any(is_common_plural(word) for word in words)
        is_class = place < len(levels) and (is_plural or (is_plain and level.islower() and not _GROUP.fullmatch(level)))
        if not (_GROUP.fullmatch(level) or is_class or (is_classified and is_plain and level.islower())):
            yield level
        is_classified |= is_class and not _GROUP.fullmatch(level)


def pairs_in(keywords: Iterable[str]) -> list[tuple[str, str]]:
    """Each level of each keyword, with the one above it."""
    paths = (split_tags([levelled(keyword)]) for keyword in keywords if any(mark in keyword for mark in "|>/"))
    return list(dict.fromkeys(pair for levels in paths for pair in pairwise(levels[::-1])))


def without_bookkeeping(keywords: list[str]) -> list[str]:
    """Programs repeat each level of a path as a plain keyword, so those go too, unless a kept path has them."""
    if not any(_BOOKKEEPING.match(keyword.lstrip()) for keyword in keywords):
        return keywords
    paths = {keyword: split_tags([keyword]) for keyword in keywords}
    gone = {keyword for keyword, levels in paths.items() if levels and _BOOKKEEPING.fullmatch(levels[0])}
    repeats = {level for keyword in gone for level in paths[keyword]}
    repeats -= {
        level for keyword, levels in paths.items() if len(levels) > 1 and keyword not in gone for level in levels
    }
    return [keyword for keyword in keywords if keyword not in gone and keyword.strip() not in repeats]

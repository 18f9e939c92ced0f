"""People's names, which are never learned, and the words that are only spelled like one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from psm_es.document.fields import PEOPLE
from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.text.words import is_ordinary
from psm_es.vectors import Codes, unit

NAMES_AT_ONCE = 10_000
SAME_SUBJECT = 0.5
"""From this cosine between the centred means of two sets of pictures, they may show the same person."""


def all_people(engine: Engine, index: str) -> list[str]:
    """Every name, however many there are: one that was missed would be predicted."""
    names: list[str] = []
    paging: Json = {"size": NAMES_AT_ONCE, "sources": [{"name": {"terms": {"field": PEOPLE}}}]}
    while True:
        page = engine.search(index, {"size": 0, "aggs": {"names": {"composite": paging}}})["aggregations"]["names"]
        if not page["buckets"]:
            return names
        names += [bucket["key"]["name"] for bucket in page["buckets"]]
        paging["after"] = page["after_key"]


def name_parts(names: Iterable[str]) -> set[str]:
    return {part for name in names for part in name.split()}


def homonyms(
    codes: Sequence[Codes], terms: Sequence[Mapping[str, float]], named: Sequence[set[str]], language: str
) -> set[str]:
    """The parts of names that may be learned as things, like `lily`. Each picture has its terms and its name parts.

    Such a word is in the dictionary. Away from the person, it is either unused or a tag on pictures of another look.
    """
    of_person, elsewhere = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    for row, parts in enumerate(named):
        for part in parts:
            of_person[part].append(row)
    for row, (words, parts) in enumerate(zip(terms, named, strict=True)):
        for word in (words.keys() & of_person.keys()) - parts:
            elsewhere[word].append(row)
    if not (ordinary := [part for part in of_person if is_ordinary(part, language)]):
        return set()
    vectors = unit(np.array(codes))
    vectors -= vectors.mean(axis=0)

    def is_another_subject(word: str) -> bool:
        tagged = [row for row in elsewhere[word] if terms[row][word] == 1]
        likeness = float(unit(vectors[tagged].sum(axis=0)) @ unit(vectors[of_person[word]].sum(axis=0)))
        return bool(tagged) and likeness < SAME_SUBJECT

    return {word for word in ordinary if not elsewhere[word] or is_another_subject(word)}

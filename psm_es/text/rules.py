"""The version of everything that a stored word key depends on."""

import hashlib
from functools import cache
from importlib.metadata import version

from psm_es.text.tagger import tagger_files

OWN_RULES = 4
"""Raise this with any change to the keys that `words`, `matching` or `extraction` give."""


def word_rules(language: str) -> str:
    """The number of our own rules, and a short digest of the language's tagger."""
    tagger = b"".join(path.read_bytes() for path in tagger_files(language))
    return f"{OWN_RULES}.{hashlib.sha256(tagger).hexdigest()[:6]}"


def rules_of(edition: str) -> int:
    """The number of the rules in a document's edition. Before the third, an edition did not state it."""
    parts = edition.split(".")
    return int(parts[1]) if len(parts) == 3 else 0


def keeps_columns_apart(edition: str) -> bool:
    """Whether documents of this edition have their words in order, and those of their columns apart."""
    return rules_of(edition) >= 3


@cache
def lemmatiser() -> str:
    """Its version. Most new ones change few keys or none, so it is no part of an edition."""
    return version("simplemma")

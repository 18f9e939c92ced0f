"""The version of everything that a stored word key depends on."""

import hashlib
from functools import cache
from importlib.metadata import version

from psm_es.text.pos.tagger import tagger_file

OWN_RULES = 3
"""Raise this with any change to the keys that `words`, `matching` or `extraction` give."""


def word_rules(language: str) -> str:
    """A short digest of our own rules, the lemmatiser's version and the language's tagger."""
    tagger = tagger_file(language)
    digest = hashlib.sha256(f"{OWN_RULES} {_lemmatiser()}".encode() + (tagger.read_bytes() if tagger else b""))
    return digest.hexdigest()[:6]


@cache
def _lemmatiser() -> str:
    return version("simplemma")

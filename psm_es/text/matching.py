"""The looser spellings by which text is found: without accents, codes joined and split, characters in pairs."""

from functools import lru_cache
from itertools import pairwise

import regex
from anyascii import anyascii

from psm_es.text.words import MAX_WORD, is_unspaced, singular, tokens

_ACCENTED = regex.compile(r"(?V1)[\p{Latin}--\p{ASCII}]")
_CODE_PIECE = regex.compile(r"\p{N}+|\P{N}+")
_CHUNK = regex.compile(r"[^\s,;]+")


@lru_cache(maxsize=100_000)
def unaccented(word: str) -> str:
    """`křivoklát` gives `krivoklat`. Only Latin letters change: in other scripts the marks make another word."""
    return word if word.isascii() else _ACCENTED.sub(lambda found: anyascii(found[0]).lower(), word)


def spellings(token: str, language: str) -> set[str]:
    """A typed token finds a written one if they share one of these."""
    stem = singular(token, language)
    return {stem, unaccented(stem), singular(unaccented(token), language)}


def pairs(found: list[str]) -> list[str]:
    """Neighbouring characters of a script without spaces, which keep their order this way."""
    return [first + second for first, second in pairwise(found) if is_unspaced(first) and is_unspaced(second)]


def needed_keys(found: list[str]) -> list[str]:
    """The keys that a text must have to contain these tokens."""
    return [*found, *pairs(found)]


def joined(found: list[str], language: str) -> str:
    """`KX-450` gives `kx450`, and `flip flops` gives `flipflop`."""
    return unaccented(singular("".join(found)[:MAX_WORD], language))


def search_keys(text: str, language: str) -> list[str]:
    """Every key that finds the text, perhaps with repeats."""
    keys: list[str] = []
    for found in map(tokens, _CHUNK.findall(text)):
        for token in found:
            keys += sorted(spellings(token, language))
            if not token.isalpha():
                keys += _CODE_PIECE.findall(token)
        keys += pairs(found)
        if len(found) > 1 and not any(map(is_unspaced, found)):
            keys.append(joined(found, language))
    return keys

"""The forms by which text is found: its terms in order, and looser spellings of its words."""

import base64
import hashlib
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

import regex
from anyascii import anyascii

from psm_es.text.words import MAX_WORD, is_unspaced, singular, tokens

START, END = "^", "$"
"""The terms that a stored value stands between, so that a phrase can ask for all of it."""
MARK_LENGTH = 6

_ACCENTED = regex.compile(r"(?V1)[\p{Latin}--\p{ASCII}]|(?<=\p{Latin})\p{M}")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_HANGUL = regex.compile(r"\p{Hangul}+")
_NUMBER = regex.compile(r"(\d+(?:[.,]\d+)*)")
_GROUPED = regex.compile(r"[1-9]\d{0,2}(,\d{3})+")
_CODE_PIECE = regex.compile(r"\p{N}+|\P{N}+")
_CHUNK = regex.compile(r"[^\s,;]+")


@lru_cache(maxsize=100_000)
def unaccented(word: str) -> str:
    """`křivoklát` gives `krivoklat`. Only Latin letters change: in other scripts the marks make another word."""
    return word if word.isascii() else _ACCENTED.sub(lambda found: anyascii(found[0]).lower(), word)


def spellings(token: str, language: str) -> set[str]:
    """A typed token finds a written one if they share one of these."""
    stem = singular(token, language)
    return {stem, unaccented(stem), singular(unaccented(token), language), unaccented(stem.translate(_UMLAUTS))}


def sequence(text: str, language: str) -> list[str]:
    """The terms that a phrase is matched by. A number is one, apart from its letters: `1,5m` gives `1.5` and `m`.

    With two points it is a date or a code, and in parts, however those are typed.
    """
    terms: list[str] = []
    for place, piece in enumerate(_NUMBER.split(unicodedata.normalize("NFKC", text))):
        if place % 2:
            number = piece.replace(",", "" if _GROUPED.fullmatch(piece) else ".")[:MAX_WORD]
            terms += number.split(".") if number.count(".") > 1 else [number]
        else:
            terms += (unaccented(singular(token, language)) for token in tokens(piece))
    return terms


def title_key(terms: Iterable[str]) -> str:
    """What finds a document by the `sequence` of its whole title, in one lookup."""
    return "=" + hashlib.sha256(" ".join(terms).encode(errors="replace")).hexdigest()[:10]


@lru_cache(maxsize=1000)
def column_mark(name: str) -> str:
    """What stands before each term of a column, so that one field can hold them all and be asked for some."""
    return base64.b32encode(hashlib.sha256(name.encode(errors="replace")).digest())[:MARK_LENGTH].decode()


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
            if _HANGUL.fullmatch(token):  # Korean joins its particles to the end of a word.
                keys += (token[:end] for end in range(2, len(token)))
        keys += pairs(found)
        if len(found) > 1 and not any(map(is_unspaced, found)):
            keys.append(joined(found, language))
    return keys

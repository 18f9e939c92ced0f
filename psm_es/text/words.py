"""One spelling for each word. Documents and queries both go through here."""

import unicodedata
from contextlib import suppress
from functools import lru_cache

import regex

MAX_WORD = 200
"""Characters of a tag that count for matching; a longer one is still stored whole."""

# Scripts without spaces give one token a character, and so do emoji.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{So}"
TOKEN = regex.compile(rf"(?V1)[{UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+(?:\+\+|#)?")
_UNSPACED_LETTER = regex.compile(rf"(?V1)[[{UNSPACED}]--\p{{So}}]")
_POSSESSIVE = regex.compile(r"(?<=\w)['’]s\b|\ufe0f")

_IRREGULAR = {"men": "man", "women": "woman", "children": "child", "mice": "mouse", "geese": "goose"}
_IRREGULAR |= {"feet": "foot", "teeth": "tooth", "leaves": "leaf", "skis": "ski", "taxis": "taxi"}
# Plurals whose singular shows something else.
_PLURAL_ONLY = {"glasses", "sunglasses", "shorts", "flats", "briefs", "tights", "woods", "goods", "pants", "boxers"}

_FUNCTION_WORDS = {
    "en": "a an the and or but of in on at to for from by with without into onto over under near as is are was were be "
    "been being has have had do does did it its this that these those there their they them he she his her him "
    "we our you your i my me some any while who which what where when through behind beside between above below "
    "around along across against up down out off next very not no each other another than then so if about",
    "de": "der die das den dem des ein eine einer einem einen eines und oder von vom in im an am auf aus bei mit nach "
    "zu zum zur für über unter vor ist sind sich nicht",
    "es": "el la los las un una unos unas y o de del en al a con por para sobre es son que su se",
    "fr": "le la les l un une des du de d et ou en au aux à dans sur sous avec par pour est sont qui que se",
    "it": "il lo la i gli le l un uno una e o di del della in nel nella su sul con per da al è che",
    "nl": "de het een en of van in op aan met voor bij naar is zijn die dat",
    "pt": "o a os as um uma e ou de do da dos das em no na com por para é que",
}


@lru_cache
def function_words(language: str) -> frozenset[str]:
    return frozenset(_FUNCTION_WORDS.get(language, "").split())


def label(text: str) -> str:
    """A word as it is shown, and named in documents."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())[:MAX_WORD]


def tokens(text: str) -> list[str]:
    plain = _POSSESSIVE.sub("", unicodedata.normalize("NFKC", text).lower())
    return [token[:MAX_WORD] for token in TOKEN.findall(plain)]


def is_unspaced(token: str) -> bool:
    """Whether the token is a character of a script that puts no spaces between its words."""
    return not token.isascii() and _UNSPACED_LETTER.match(token) is not None


@lru_cache(maxsize=100_000)
def key(text: str, language: str) -> str:
    """What identifies a tag: `Dog`, `dog ` and `dogs` share a key, and so do `t-shirt` and `T Shirts`."""
    return " ".join(singular(token, language) for token in tokens(text))[:MAX_WORD] or label(text)


@lru_cache(maxsize=100_000)
def singular(token: str, language: str) -> str:
    """Reads the token as a noun, so that `frozen` and `building` do not become verbs."""
    if language != "en":
        return _last_lemma(token, language)
    if token in _IRREGULAR:
        return _IRREGULAR[token]
    if len(token) < 4 or not token.endswith("s") or token.endswith(("ss", "us", "is")) or token in _PLURAL_ONLY:
        return token.casefold()
    from simplemma import is_known

    return _lemma(token, "en").casefold() if is_known(token, "en") else singular(token[:-1], "en")


@lru_cache(maxsize=100_000)
def verb_root(token: str, language: str) -> str:
    """Folds verb forms too: `runs` and `running` give `run`."""
    noun = singular(token, language)
    return _lemma(noun, "en").casefold() if language == "en" and noun.endswith(("ing", "ed")) else noun


def stems(text: str, language: str) -> list[str]:
    """What the owner's text is matched by. Verb forms stay apart: `training` must not find `train`."""
    return [singular(token, language) for token in tokens(text)]


def is_ordinary(token: str, language: str) -> bool:
    """Whether a dictionary has it, in English or the collection's language. Typing errors and most names fail this."""
    from simplemma import is_known

    with suppress(ValueError):  # No dictionary for this language.
        return any(is_known(token, each) for each in dict.fromkeys(("en", language)))
    return False


def is_common_plural(token: str) -> bool:
    """In English: `nudes`, and not `Williams`."""
    return singular(token, "en") != token and _lemma(token, "en").islower()


def _last_lemma(token: str, language: str) -> str:
    """Follows the dictionary until it stops: it takes `Tauben` to `Tauber`, and only that to `Taube`."""
    seen = [token]
    while (lemma := _lemma(seen[-1].capitalize() if language == "de" else seen[-1], language).lower()) not in seen:
        seen.append(lemma)
    return min(seen[seen.index(lemma) :]).casefold()


def _lemma(token: str, language: str) -> str:
    from simplemma import lemmatize

    try:
        return lemmatize(token, language)
    except ValueError:  # No dictionary for this language: words stay as typed.
        return token

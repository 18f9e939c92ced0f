"""What a word's spelling says about its part of speech: its capitals, shape and ending."""

from collections.abc import Sequence

TOLD_CASES = ("a", "Aa", "AA")
UNTOLD = "?"
"""The case of a word whose capitals follow from its position or from the style of the whole text."""

LONGEST_SUFFIX = 5
# Title Case leaves short words such as "of" and "with" in lower case.
_LONGEST_MINOR_WORD = 4
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")


def fold(token: str) -> str:
    return token.lower() if token.isascii() else token.lower().translate(_PLAIN_QUOTES)


def cases(tokens: Sequence[str]) -> list[str]:
    """Each token's case: one of TOLD_CASES, or UNTOLD where the writer had no choice."""
    found = [_case(token) for token in tokens]
    if not _capitals_tell(tokens, found):
        return [UNTOLD] * len(tokens)
    previous = [".", *tokens]
    return [UNTOLD if before in {".", "!", "?"} else case for before, case in zip(previous, found, strict=False)]


def _case(token: str) -> str:
    if token.islower():
        return "a"
    if token.isupper():
        return "AA"
    return UNTOLD if token == token.lower() else "Aa"


def _capitals_tell(tokens: Sequence[str], found: Sequence[str]) -> bool:
    """False for text all in lower case, all in capitals or in Title Case."""
    lower = [len(token) for token, case in zip(tokens, found, strict=True) if case == "a"]
    capitalised = len(found) - len(lower) - found.count(UNTOLD)
    return capitalised > 0 and (max(lower, default=0) > _LONGEST_MINOR_WORD or capitalised < len(lower))


def endings(word: str) -> list[str]:
    """Ever narrower classes of words like this one: all words, its shape, then its shape with longer suffixes."""
    shape = _shape(word)
    lengths = range(1, min(LONGEST_SUFFIX, len(word) - 1) + 1)
    return ["", shape, *(shape + word[-length:] for length in lengths)]


def _shape(word: str) -> str:
    if word.isalpha():
        return "a" if len(word) > 3 else "s"
    letters, digits = any(map(str.isalpha, word)), any(map(str.isdigit, word))
    if not letters:
        return "9" if digits else "."
    if "@" in word or "://" in word:
        return "@"
    return "x" if digits else "-" if "-" in word else "+"

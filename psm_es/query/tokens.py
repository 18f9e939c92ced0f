"""A query's words as tokens, which candidate meanings span."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, takewhile

import regex

from psm_es.query.syntax import Part
from psm_es.text.languages import LEADING, REQUESTING, fillers, request_words
from psm_es.text.numbers import as_number, is_measure
from psm_es.text.tagger import load_tagger
from psm_es.text.words import TOKEN, UNSPACED, is_ordinary, is_unspaced, key, label, tokens

_IN_A_CODE = rf"(?:[^\s,;<>≤≥(){UNSPACED}]|(?<=\d),(?=\d))"
_SIGN = regex.compile(r"[<>≤≥]=?|\p{Sc}")
_TYPED = regex.compile(
    rf"""(?V1)(?<!{_IN_A_CODE})(?={_IN_A_CODE}*\d){_IN_A_CODE}+(?<![.:!?]) | [<>≤≥]=?(?=\p{{Sc}}?\d)
         | (?:{TOKEN.pattern.removeprefix("(?V1)").replace("#", "[#]")})(?:['’](?:[dmst]|ll|re|ve)\b)?\*?""",
    regex.VERBOSE,
)
"""Something with a digit stays whole. Other text is divided at any punctuation."""


@dataclass(frozen=True)
class Token:
    typed: str
    after: str = " "
    """The spaces and punctuation that follow it."""
    quoted: bool = False
    """All that stood in a pair of quotes is one token."""
    weight: float = 1.0
    operator: Part | None = None
    """Set for a filter of the form `name:value`."""
    is_prefix: bool = False
    is_private: bool = False
    """A name or a trait. Only the owner can say that an image has it, so the encoder never reads it."""
    compounds: tuple[str, ...] = ()
    """The owner's longer words that end in it."""

    @cached_property
    def text(self) -> str:
        return label(self.typed).replace("’", "'")

    @cached_property
    def words(self) -> list[str]:
        return tokens(self.typed)

    @cached_property
    def is_plain(self) -> bool:
        """Whether it may be read as something other than what it says."""
        return not (self.quoted or self.operator or self.is_prefix) and self.weight == 1

    @property
    def has_digit(self) -> bool:
        return any(character.isdigit() for character in self.typed)

    @property
    def ends_phrase(self) -> bool:
        return "," in self.after or ";" in self.after

    def is_ordinary(self, language: str) -> bool:
        """Whether it is made of dictionary words, as far as there is a dictionary."""
        return all(is_unspaced(word) or (word.isalpha() and is_ordinary(word, language)) for word in self.words)


Tokens = Sequence[Token]


def tokens_of(part: Part, literal: bool = False) -> list[Token]:
    """Text without a word in it may still be a tag, and is one token."""
    text = unicodedata.normalize("NFKC", f"{part.field}:{part.value}" if part.field else part.value)
    found = [] if part.quoted else list(_TYPED.finditer(text))
    if not found:
        return [Token(text, quoted=part.quoted, weight=part.weight)] if text.strip() else []
    gaps = [text[first.end() : second.start()] for first, second in pairwise(found)]
    return [
        Token(each[0].rstrip("*") or each[0], gap, weight=part.weight, is_prefix=each[0].endswith("*") and not literal)
        for each, gap in zip(found, [*gaps, f"{text[found[-1].end() :]} "], strict=True)
    ]


def tidied(found: Tokens) -> list[Token]:
    """Punctuation that stood on its own joins the token before it, and so does a number's unit."""
    kept: list[Token] = []
    has_words = any(token.words for token in found)
    for token in found:
        if kept and _is_size(kept[-1], token):
            kept[-1] = Token(text_of([kept[-1], token]), token.after)
        elif token.words or token.operator or _SIGN.fullmatch(token.typed) or not has_words:
            kept.append(token)
        elif kept:
            kept[-1] = replace(kept[-1], after=kept[-1].after + token.typed + token.after)
    return kept


def _is_size(number: Token, unit: Token) -> bool:
    """Not `2 in a boat` or `2 t-shirts`."""
    is_unit = is_measure(unit.text) and unit.text not in ("in", "t") and unit.after != "-"
    return is_unit and unit.is_plain and number.is_plain and number.after == " " and as_number(number.text) is not None


def text_of(span: Tokens) -> str:
    """As it was typed."""
    return "".join([token.typed + token.after for token in span[:-1]]) + span[-1].typed if span else ""


def key_of(span: Tokens, language: str) -> str:
    return key(text_of(span), language)


def spans(found: Tokens, longest: int) -> Iterator[tuple[int, int]]:
    """Each run of up to `longest` tokens that may be read together."""
    for start, first in enumerate(found):
        for end in range(start + 1, min(start + longest, len(found)) + 1):
            if found[end - 1].operator or (end > start + 1 and not (first.is_plain and found[end - 1].is_plain)):
                break
            yield start, end


def is_whole(found: Tokens, start: int, end: int) -> bool:
    """False for one character among others of a script without spaces, which is more likely part of a word.

    Also for words with a sign at their edge.
    """

    def is_joined(place: int) -> bool:
        pair = found[max(place - 1, 0) : place + 1]
        return len(pair) == 2 and place > 0 and not pair[0].after and all(is_unspaced(each.typed) for each in pair)

    if end - start > 1:
        return bool(found[start].words and found[end - 1].words)
    return not (is_joined(start) or is_joined(end))


def function_words_in(found: Tokens, language: str) -> set[int]:
    """Their places. If there are no other words, they are meant after all: `the who`."""
    small = fillers(language)
    places = {
        place
        for place, token in enumerate(found)
        if token.is_plain and (token.text in small or token.text.endswith("n't") or not token.words)
    }
    places |= set(range(request_length(found, language)))
    places -= {len(found) - 1} if found and found[-1].text in LEADING else set()
    return set() if len(places) == len(found) else places


def request_length(found: Tokens, language: str) -> int:
    """How many of the first tokens only ask for the rest: `can you find me`."""
    stems = (token.text.partition("'")[0] if token.is_plain else "" for token in found)
    first = list(takewhile(request_words(language).__contains__, stems))
    return len(first) if 1 < len(first) < len(found) and not REQUESTING.isdisjoint(first) else 0


def parts_of_speech(found: Tokens, language: str) -> list[str]:
    """One universal tag for each token. Empty where the language has no tagger."""
    if (tagger := load_tagger(language)) is None:
        return [""] * len(found)
    tags = tagger.tag(["the", *((token.words or [token.text])[-1] for token in found)])[1:]
    return ["NOUN" if tag == "PROPN" else tag for tag in tags]

"""Dividing typed words into terms: the longest words, phrases and field values that the collection knows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

import regex

from psm_es.store.lexicon import Lexicon
from psm_es.text.languages import fillers, negations
from psm_es.text.matching import joined, unaccented
from psm_es.text.restricted import is_code, is_restricted, is_trait_pair
from psm_es.text.words import is_ordinary, is_unspaced, key, label, singular, tokens, verb_root

LONGEST_PHRASE = 24
"""In tokens, which in scripts without spaces are characters."""
BREAK = ","
"""Stands for any punctuation that ends a phrase."""
_PIECE = regex.compile(r"(?:[^\s,;]|(?<=\d),(?=\d))+|[,;]")


class Role(Enum):
    REQUIRED = "required"
    """A hit must have it."""
    LOOSE = "loose"
    """It only adds to the score."""
    FILLER = "filler"
    """A function word or punctuation."""


@dataclass
class Term:
    """A word or phrase of the query."""

    tokens: list[str]
    key: str
    words: dict[int, float] = field(default_factory=dict)
    """The model's words that it may mean, by their columns, each with how sure that is."""
    values: list[tuple[str, str]] = field(default_factory=list)
    """The owner's fields that have it as a value, with those values."""
    private: bool = False
    """A name, trait, date or code. Only the owner can say that an image has it."""
    guessed: bool = False
    """Its words are not what was typed, but another form or a synonym of it."""
    translated: bool = False
    """The text encoder chose them."""
    quoted: bool = False
    weight: float = 1.0
    role: Role = Role.REQUIRED

    @property
    def text(self) -> str:
        """As typed, in lower case."""
        spaced = "".join(token if is_unspaced(token) else f" {token} " for token in self.tokens)
        return " ".join(spaced.split()) or self.key

    @property
    def is_known(self) -> bool:
        return bool(self.words or self.values or self.private)

    def is_ordinary(self, language: str) -> bool:
        """Whether it is made of dictionary words, as far as there is a dictionary."""
        return all(is_unspaced(token) or (token.isalpha() and is_ordinary(token, language)) for token in self.tokens)


def text_of(terms: list[Term]) -> str:
    return " ".join(term.text for term in terms if term.key not in ("", BREAK))


def split_terms(text: str, lexicon: Lexicon, language: str) -> list[Term]:
    """Every token of the text is in one term. Text with no token at all may still be a tag, and is one term."""
    found: list[str] = []
    edges = {0}
    for piece in _PIECE.findall(text):
        inner = [BREAK] if piece in ",;" else tokens(piece)
        # `non-stick` is a word, but `non-red` negates a tag.
        is_compound = (
            len(inner) > 1
            and inner[0] in negations(language)
            and lexicon.columns.get(key(" ".join(inner[1:]), language)) not in lexicon.tags
        )
        is_whole = is_compound or any(character.isdigit() for character in piece)
        # A term of unknown tokens ends at an edge. A code has none inside, nor has a run of unspaced characters.
        inside = (n for n in range(1, len(inner)) if not (is_whole or all(map(is_unspaced, inner[n - 1 : n + 1]))))
        edges |= {len(found) + n for n in (*inside, len(inner))}
        found += inner
    if not set(found) - {BREAK}:
        return [Term([], label(text), private=True)] if text.strip() else []
    return list(_Splitter(found, edges, lexicon, language).terms())


class _Splitter:
    def __init__(self, found: list[str], edges: set[int], lexicon: Lexicon, language: str) -> None:
        self.tokens, self.edges, self.lexicon, self.language = found, edges, lexicon, language
        self.keys = [singular(token, language) for token in found]

    def terms(self) -> Iterator[Term]:
        start = 0
        while start < len(self.tokens):
            term = self._known_at(start) or self._unknown_at(start)
            is_tag = not self.lexicon.tags.isdisjoint(term.words)
            if term.key == BREAK or (term.text in fillers(self.language) and not is_tag):
                term = Term(term.tokens, term.key, role=Role.FILLER)
            yield term
            start += len(term.tokens)

    def _known_at(self, start: int) -> Term | None:
        """The longest known term that starts here."""
        for end in range(min(start + LONGEST_PHRASE, len(self.tokens)), start, -1):
            is_whole = start in self.edges and end in self.edges
            # Within a run of unspaced characters, a single one is more likely part of another word.
            may_be_word = is_whole or (end - start > 1 and is_unspaced(self.tokens[start]))
            if may_be_word and BREAK not in self.tokens[start:end] and (term := self._lookup(start, end)).is_known:
                return term
        return None

    def _unknown_at(self, start: int) -> Term:
        ends = range(start + 1, len(self.tokens) + 1)
        end = next(end for end in ends if end in self.edges or self._known_at(end))
        term = Term(self.tokens[start:end], " ".join(self.keys[start:end]))
        # The next word counts: `african` is a trait, and `african elephant` an animal.
        is_trait = is_restricted(term.key) and is_restricted(" ".join(self.keys[start : end + 1]))
        term.private = is_trait or is_code(term.key)
        # Captions teach verbs by their root. But `training` may not mean `train`, so that is only a guess.
        root = self.lexicon.columns.get(verb_root(term.key, self.language))
        if root is not None and root not in self.lexicon.tags and not term.private:
            term.words, term.guessed = {root: 1.0}, True
        return term

    def _lookup(self, start: int, end: int) -> Term:
        lexicon, keys = self.lexicon, self.keys[start:end]
        term = Term(self.tokens[start:end], " ".join(keys))
        term.values = lexicon.values.get(unaccented(term.key), [])
        # In a shop that knows both words, `black men shoes` is about shoes.
        are_words = all(each in lexicon.columns for each in keys)
        is_trait = len(keys) == 2 and is_trait_pair(*keys) and not are_words
        term.private = is_trait or unaccented(term.key) in lexicon.withheld_keys
        if not term.private and (column := self._column(term, keys)) is not None:
            term.words = {column: 1.0}
        return term

    def _column(self, term: Term, keys: list[str]) -> int | None:
        """A tag comes before a word of running text, and then the exact spelling before a looser one."""
        lexicon = self.lexicon
        exact = lexicon.columns.get(term.key)
        loose = lexicon.by_loose_key.get(joined(term.tokens, self.language))
        if loose is None:
            loose = lexicon.by_loose_key.get(unaccented(term.key).replace(" ", ""))
        if exact in lexicon.tags:
            return exact
        has_tag = any(lexicon.columns.get(each) in lexicon.tags for each in keys)
        if len(keys) > 1 and loose not in lexicon.tags and has_tag:
            return None
        # `in door` and `a board` are not one word, but `t shirt` is.
        if len(keys) > 1 and not fillers(self.language).isdisjoint(term.tokens):
            return exact
        return loose if loose in lexicon.tags or exact is None else exact

"""Words that only the owner can say of an image: people's names, traits, and the owner's own list."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile

from psm_es.query.context import Context
from psm_es.query.tokens import Token, Tokens, function_words_in, key_of, parts_of_speech, spans
from psm_es.text.languages import fillers
from psm_es.text.matching import unaccented
from psm_es.text.restricted import is_person, is_trait, is_trait_of_people, is_trait_pair
from psm_es.text.words import key

LONGEST_NAME = 8


def marked_private(tokens: Tokens, context: Context) -> list[Token]:
    """The rule is the same in a query of any length."""
    places = {*_names(tokens, context), *_traits(tokens, context)}
    return [replace(token, is_private=True) if place in places else token for place, token in enumerate(tokens)]


def _names(tokens: Tokens, context: Context) -> Iterator[int]:
    lexicon = context.lexicon
    for start, end in spans(tokens, LONGEST_NAME) if lexicon.withheld else ():
        typed = unaccented(key_of(tokens[start:end], context.language))
        is_part = any(not field for _, field, _ in lexicon.names.get(typed, ())) and typed not in lexicon.columns
        is_inside = tokens[start].quoted and any(f" {name} " in f" {typed} " for name in lexicon.withheld_keys)
        if typed in lexicon.withheld_keys or is_inside or (is_part and not tokens[start].is_ordinary(context.language)):
            yield from range(start, end)


def _traits(tokens: Tokens, context: Context) -> Iterator[int]:
    lexicon, small = context.lexicon, function_words_in(tokens, context.language)
    places = [place for place, token in enumerate(tokens) if not token.operator for _ in token.words]
    typed = [word for token in tokens if not token.operator for word in token.words]
    words = [key(word, context.language) for word in typed]
    for at, word in enumerate(words):
        if is_trait(word) or (is_trait_of_people(word) and not _is_of_a_thing(typed[at + 1 :], context.language)):
            yield places[at]
    for at, pair in enumerate(pairwise(words)):
        # In a shop that has both as tags, `black men shoes` is about shoes.
        if is_trait_pair(*pair) and not all(lexicon.columns.get(word) in lexicon.tags for word in pair):
            # Other words still say something about the person. Without any, `woman` is not what was asked for.
            is_all = set(places) - small <= set(places[at : at + 2])
            yield from (places[at + n] for n, word in enumerate(pair) if is_all or not is_person(word))


def _is_of_a_thing(following: list[str], language: str) -> bool:
    """Whether the words after a trait, up to a function word, have a noun and no person: `buddhist temple`."""
    phrase = list(takewhile(lambda word: word not in fillers(language), following))
    keys, tags = [key(word, language) for word in phrase], parts_of_speech(list(map(Token, phrase)), language)
    nouns = (word for word, tag in zip(keys, tags, strict=True) if tag in ("NOUN", ""))
    return not any(map(is_person, keys)) and not all(map(is_trait_of_people, nouns))

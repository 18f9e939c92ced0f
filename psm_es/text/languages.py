"""The small words that give a query its shape, in each language. English ones count in every collection."""

from functools import cache

from psm_es.text.words import function_words

_NEGATIONS = {
    "en": "not no non except excluding without minus",
    "cs": "ne bez kromě",
    "da": "ikke uden undtagen ingen",
    "de": "nicht ohne außer ausser kein keine keinen keinem keiner",
    "es": "no sin excepto salvo",
    "fr": "pas non sans sauf",
    "it": "non senza tranne eccetto",
    "nl": "niet geen zonder behalve",
    "pl": "nie bez oprócz",
    "pt": "não sem exceto",
    "ru": "не без кроме",
    "sv": "inte utan utom ingen inga",
}
_ALTERNATIVES = {
    "en": "or nor and",
    "cs": "nebo ani a",
    "da": "eller og",
    "de": "oder und noch",
    "es": "o ni y",
    "fr": "ou ni et",
    "it": "o né e",
    "nl": "of noch en",
    "pl": "lub ani i",
    "pt": "ou nem e",
    "ru": "или ни и",
    "sv": "eller och",
}
_ABOUT_THE_SEARCH = (
    "photo photos picture pictures image images show find showing please like similar same one ones version "
    "color colors colour colours size"
)
BOUNDS = {
    "lt": "<|under|below|less than|cheaper than|unter|weniger als|moins de|menos de|meno di|onder",
    "lte": "<=|≤|up to|at most|max|bis|jusqu'à|hasta|fino a|tot",
    "gt": ">|over|above|more than|über|mehr als|plus de|más de|più di|boven",
    "gte": ">=|≥|at least|min|ab|vanaf",
}
"""How people put a bound on an amount."""
TIME_BOUNDS = {
    "lt": "before|vor|avant|antes de",
    "lte": "until",
    "gt": "after|nach|après|después de",
    "gte": "since|seit|depuis|desde",
}
PRICES = ("price", "preis", "prix", "precio", "prezzo", "prijs", "preço", "cena", "pris", "cost")
YEARS = ("year", "jahr", "année", "año", "anno", "jaar", "ano", "rok")


def _both(table: dict[str, str], language: str) -> frozenset[str]:
    """Without the English words that are something else in the language, as `no` is in Portuguese."""
    english = set(table["en"].split()) - (function_words(language) if language != "en" else set())
    return frozenset(english | set(table.get(language, "").split()))


@cache
def negations(language: str) -> frozenset[str]:
    return _both(_NEGATIONS, language)


@cache
def alternatives(language: str) -> frozenset[str]:
    """The words that carry a negation on: `without cars or people`."""
    return _both(_ALTERNATIVES, language)


@cache
def fillers(language: str) -> frozenset[str]:
    """Words that name nothing in a picture."""
    shaping = negations(language) | alternatives(language)
    return function_words(language) | function_words("en") | shaping | frozenset(_ABOUT_THE_SEARCH.split())

"""The small words that give a query its shape, in each language. English ones count in every collection."""

from functools import cache

from psm_es.text.words import function_words

_NEGATIONS = {
    "en": "not no non except excluding without minus never neither",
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
_OR = {"en": "or nor", "cs": "nebo ani", "da": "eller", "de": "oder noch", "es": "o ni", "fr": "ou ni", "it": "o né"}
_OR |= {"nl": "of noch", "pl": "lub ani", "pt": "ou nem", "ru": "или ни", "sv": "eller"}
_AND = {"en": "and", "cs": "a", "da": "og", "de": "und", "es": "y", "fr": "et", "it": "e", "nl": "en", "pl": "i"}
_AND |= {"pt": "e", "ru": "и", "sv": "och"}
_ABOUT_THE_SEARCH = (
    "photo photos picture pictures image images please similar same one ones version color colors colour colours size"
)
LEADING = frozenset(("show", "find", "showing", "like", "either"))
"""Words that say nothing if others follow them. At the end they name something: `dog show`."""
_ASKING = (
    "hi hello am can could would should will all anything something everything just also really maybe want wanted "
    "need see look looking search searching get got give send let us know think remember try trying help interested"
)
REQUESTING = frozenset(("i", "we", "you", "me", "please", "want", "need", "find", "for", "anything"))
"""With one of these, the first words of a query are a request, and not its subject: `looking for`, not `looking at`."""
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
BETWEEN = ("between", "from", "zwischen", "von", "entre")
UP_TO = ("and", "to", "until", "und", "bis", "et", "y")
"""What comes before each end of a range."""
SALE = ("sale", "special", "discount", "offer", "reduced", "angebot", "aktion", "sonder", "promo", "solde", "oferta")
"""In the name of a price that replaces the regular one."""
NOT_FOR_SHOPPERS = (
    *("whole", "cost", "compare", "purchase", "trade", "supplier", "dealer", "msrp", "rrp", "list", "old", "unit"),
    *("shipping", "einkauf", "handler", "grosshandel", "uvp", "achat", "compra"),
)
"""In the name of a price that is not what a shopper pays."""
PRICES = ("price", "preis", "prix", "precio", "prezzo", "prijs", "preço", "cena", "pris", "cost")
MONTHS = {
    "en": "january february march april may june july august september october november december",
    "de": "januar februar märz april mai juni juli august september oktober november dezember",
    "es": "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "fr": "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "it": "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "nl": "januari februari maart april mei juni juli augustus september oktober november december",
    "pt": "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
}
YEARS = ("year", "jahr", "année", "año", "anno", "jaar", "ano", "rok")


def _both(table: dict[str, str], language: str) -> frozenset[str]:
    """Without the English words that are something else in the language, as `no` is in Portuguese."""
    english = set(table["en"].split()) - (function_words(language) if language != "en" else set())
    return frozenset(english | set(table.get(language, "").split()))


@cache
def negations(language: str) -> frozenset[str]:
    return _both(_NEGATIONS, language)


@cache
def disjunctions(language: str) -> frozenset[str]:
    return _both(_OR, language)


@cache
def conjunctions(language: str) -> frozenset[str]:
    return _both(_AND, language)


@cache
def fillers(language: str) -> frozenset[str]:
    """Words that name nothing in a picture."""
    shaping = negations(language) | disjunctions(language) | conjunctions(language) | LEADING
    return function_words(language) | function_words("en") | shaping | frozenset(_ABOUT_THE_SEARCH.split())


@cache
def request_words(language: str) -> frozenset[str]:
    """What may stand before the subject of a request. An article or a negation already belongs to the subject."""
    return (fillers(language) | frozenset(_ASKING.split())) - {"a", "an", "the"} - negations(language)

"""Words that match as tags and are never predicted: no picture is evidence for them. All take keys."""

from itertools import pairwise


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_DATES = _words(
    "january february april june july august september october november december "
    "monday tuesday wednesday thursday friday saturday sunday"
)
# Sensitive in any phrase.
_TRAITS = _words(
    "caucasian hispanic latino latina latinx biracial multiracial multiethnic interracial ethnicity racial descent "
    "ancestry jew atheist gay lesbian bisexual homosexual heterosexual transgender queer lgbt lgbtq lgbtqia nonbinary "
    "disabled disability handicapped autistic autism deaf pregnant pregnancy obese obesity overweight anorexic "
    "cancer hiv diabetic diabetes dementia alzheimer depressed depression schizophrenic addict addiction illness "
    "immigrant migrant refugee homeless criminal terrorist prostitute"
)
# Sensitive alone or of people, and not of things: `african elephant`, `buddhist temple`.
_TRAITS_OF_PEOPLE = _words(
    "african asian arab indian indigenous aboriginal native roma romani gypsy chinese japanese korean mexican "
    "pakistani kurdish turkish inuit maori christian catholic protestant orthodox muslim islamic islam jewish judaism "
    "hindu hinduism buddhist buddhism sikh mormon christianity religion religious trans alcoholic sick "
    "democrat republican communist"
)
_COLOURS_OF_PEOPLE = _words("black white blind")
_PERSONS = _words(
    "person people man woman male female adult child boy girl baby toddler kid teen teenager youth senior elder "
    "family couple lady guy gentleman mother father parent son daughter sister brother grandmother grandfather wife "
    "husband bride groom friend student teacher worker businessman businesswoman doctor nurse patient model athlete "
    "player soldier monk nun priest pilgrim worshipper tourist community crowd face skin american"
)
_PHRASES = {"middle eastern", "down syndrome", "mental health", "mixed race", "pacific islander"}


def is_code(word: str) -> bool:
    """Dates, numbers and product codes. `f-16` and `4x4` name things, and are not."""
    digits = sum(character.isdigit() for character in word)
    bare_number = digits > 0 and not any(character.isalpha() for character in word)
    return digits >= 3 or bare_number or word in ("march", "may") or not _DATES.isdisjoint(word.split())


def is_trait_pair(first: str, second: str) -> bool:
    of_people = first in _TRAITS_OF_PEOPLE or first in _COLOURS_OF_PEOPLE
    return (of_people and second in _PERSONS) or f"{first} {second}" in _PHRASES


def is_restricted(word: str) -> bool:
    parts = word.split() or [word]
    sensitive = not _TRAITS.isdisjoint(parts) or parts[-1] in _TRAITS_OF_PEOPLE
    return sensitive or any(is_trait_pair(*pair) for pair in pairwise(parts)) or is_code(word)

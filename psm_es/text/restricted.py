"""Words that match as tags and are never predicted: no picture is evidence for them."""

_CALENDAR = (
    "january february april june july august september october november december "
    "monday tuesday wednesday thursday friday saturday sunday"
)
# Of people these are sensitive traits; of things (`african elephant`, `buddhist temple`) they are not.
_TRAITS = (
    "african asian caucasian hispanic latino latina latinx arab indian indigenous aboriginal native roma romani gypsy "
    "chinese japanese korean mexican pakistani kurdish turkish inuit maori biracial multiracial ethnicity racial "
    "christian catholic protestant orthodox muslim islamic islam jewish jew judaism hindu hinduism buddhist buddhism "
    "sikh mormon atheist christianity religion religious "
    "gay lesbian bisexual homosexual heterosexual transgender trans queer lgbt lgbtq lgbtqia nonbinary "
    "disabled disability handicapped autistic autism deaf pregnant pregnancy obese obesity overweight anorexic "
    "cancer hiv diabetic diabetes dementia alzheimer depressed depression schizophrenic addict alcoholic sick illness "
    "immigrant migrant refugee homeless criminal terrorist prostitute democrat republican communist"
)
_PERSONS = "person people man woman child boy girl baby kid teenager family couple lady guy community patient american"

_DATES = frozenset(_CALENDAR.split())
_ALONE = frozenset(_TRAITS.split()) | {"march", "may", "down syndrome", "mental health", "mental illness"}
_OF_PERSONS = frozenset(_TRAITS.split()) | {"black", "white", "blind"}
_PERSON_NOUNS = frozenset(_PERSONS.split())


def is_code(word: str) -> bool:
    """Dates, numbers and product codes. `f-16` and `4x4` name things, and are not."""
    digits = sum(character.isdigit() for character in word)
    bare_number = digits > 0 and not any(character.isalpha() for character in word)
    return digits >= 3 or bare_number or not _DATES.isdisjoint(word.split())


def is_restricted(word: str) -> bool:
    """`word` is a key."""
    parts = word.split()
    about_people = not _PERSON_NOUNS.isdisjoint(parts) and not _OF_PERSONS.isdisjoint(parts)
    return about_people or word in _ALONE or all(part in _ALONE for part in parts) or is_code(word)

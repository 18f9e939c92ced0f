"""A model's words, and the few numbers that a query needs. It is small, so that a search service starts quickly."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from psm_es.text.matching import unaccented
from psm_es.text.rules import lemmatiser, word_rules
from psm_es.text.words import key
from psm_es.vectors import Floats


def lexicon_rules(language: str) -> str:
    return f"{word_rules(language)} {lemmatiser()}"


@dataclass(frozen=True)
class Lexicon:
    labels: list[str]
    """The owner's usual spelling of each predicted word, which names it in documents."""
    columns: dict[str, int]
    """Each key, synonym and stem, with its place in `labels`."""
    jargon: list[int]
    """Words that the text tower reads otherwise than the owner does."""
    withheld: list[str]
    """Keys of people's names and of the owner's list: they match as tags, and nothing else."""
    placeholders: list[str]
    """The pictures that stand in for missing ones."""
    word_level: float
    """The cosine of a typical image to its best everyday word, less `text_centre`: the unit of all fits to text."""
    text_centre: Floats
    """The mean of the everyday words' vectors."""
    image_centre: Floats
    spellings: dict[str, str] = field(default_factory=dict)
    """The owner's spelling of words that are not predicted, where it is not their key."""
    tag_words: list[int] = field(default_factory=list)
    """Words that the owner gives as tags more often than in running text."""
    values: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    """The unaccented keys of the fields' usual values, each with its fields and the values as they are stored."""
    idle: list[str] | None = None
    """Keys that so many columns and file names have that they say nothing there. None if that was not counted."""
    rules: str = ""
    """The word rules that its keys were made under."""
    people: list[str] = field(default_factory=list)
    """Keys of people's names."""
    query_centre: Floats | None = None
    """The mean vector of some of the owner's captions or titles, if there are enough."""
    taught: list[int] = field(default_factory=list)
    """The columns of the words that were learned from few examples, or mostly from verdicts."""
    broader: dict[str, list[str]] = field(default_factory=dict)
    """For a key in the thesaurus, all that it lies under."""
    suggestions: list[str] | None = None
    """Each word as its owner types it, or empty if it is not to be suggested. None suggests all, by their labels."""

    def under_current_rules(self, language: str) -> "Lexicon":
        """Also knows its words by the keys that today's rules give them."""
        if self.rules == lexicon_rules(language):
            return self
        columns = {key(word, language): column for word, column in self.columns.items()}
        columns |= {key(label, language): column for column, label in enumerate(self.labels)}
        withheld = sorted({*self.withheld, *(key(word, language) for word in self.withheld)})
        return replace(self, columns=columns | self.columns, withheld=withheld)

    def showing(self, fields: frozenset[str]) -> "Lexicon":
        """Without the values of any other field."""
        kept = ((word, [pair for pair in pairs if pair[0] in fields]) for word, pairs in self.values.items())
        return replace(self, values={word: pairs for word, pairs in kept if pairs})

    @cached_property
    def narrower(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for word, above in self.broader.items():
            for each in above:
                found.setdefault(each, []).append(word)
        return found

    @cached_property
    def phrases(self) -> dict[str, list[str]]:
        """The keys of several words, by their first."""
        found: dict[str, list[str]] = {}
        for word in self.columns:
            if " " in word:
                found.setdefault(word.split()[0], []).append(word)
        return found

    @cached_property
    def telling_keys(self) -> dict[str, str]:
        """The keys that count when a column, a file name or a looser spelling has them, by that form."""
        if self.idle is None:
            return {}
        idle = set(self.idle)
        return {form: word for word in self.columns if (form := unaccented(word).replace(" ", "")) not in idle}

    @cached_property
    def telling_keys_of(self) -> dict[int, list[str]]:
        """The same keys by their word, each also without its spaces."""
        found: dict[int, dict[str, None]] = {}
        for form, word in self.telling_keys.items():
            found.setdefault(self.columns[word], {}).update({unaccented(word): None, form: None})
        return {column: list(keys) for column, keys in found.items()}

    @cached_property
    def longest(self) -> int:
        """The most tokens that a word may be typed as."""
        return max((word.count(" ") for word in [*self.columns, *self.narrower]), default=0) + 2

    @cached_property
    def label_set(self) -> frozenset[str]:
        return frozenset(self.labels)

    @cached_property
    def tags(self) -> frozenset[int]:
        return frozenset(self.tag_words)

    @cached_property
    def by_loose_key(self) -> dict[str, int]:
        """The words without accents and spaces. Where several share a form, a tag has it, or else the commonest."""
        ordered = sorted(self.columns.items(), key=lambda entry: (entry[1] not in self.tags, entry[1]), reverse=True)
        return {unaccented(word).replace(" ", ""): column for word, column in ordered}

    @cached_property
    def withheld_keys(self) -> frozenset[str]:
        """Without accents."""
        return frozenset(map(unaccented, self.withheld))

    @cached_property
    def names(self) -> dict[str, list[tuple[str, str, str]]]:
        """Each word of a value or a person's name, with its keys, fields and values. A person has no field."""
        named = [(word, *pair) for word, pairs in self.values.items() for pair in pairs]
        found: dict[str, list[tuple[str, str, str]]] = {}
        for entry in [*named, *((unaccented(name), "", name) for name in sorted({*self.people, *self.withheld}))]:
            for part in set(entry[0].split()):
                found.setdefault(part, []).append(entry)
        return found

    @cached_property
    def placeholder_pictures(self) -> frozenset[str]:
        return frozenset(self.placeholders)

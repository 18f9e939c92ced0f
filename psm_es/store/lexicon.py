"""A model's words, and the few numbers that a query needs. It is small, so that a search service starts quickly."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from psm_es.text.rules import word_rules
from psm_es.text.words import key
from psm_es.vectors import Floats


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
    tagged_images: int
    word_level: float
    sentence_level: float
    """The similarity of a typical image to its best everyday word, with and without `text_centre` taken off."""
    text_centre: Floats
    image_centre: Floats
    spellings: dict[str, str] = field(default_factory=dict)
    """The owner's spelling of tags that are not predicted, where it is not their key."""
    tag_words: list[int] = field(default_factory=list)
    """Words that the owner gives as tags more often than in running text."""
    rules: str = ""
    """The word rules that its keys were made under."""

    def under_current_rules(self, language: str) -> "Lexicon":
        """Also knows its words by the keys that today's rules give them."""
        if self.rules == word_rules(language):
            return self
        columns = {key(word, language): column for word, column in self.columns.items()}
        columns |= {key(label, language): column for column, label in enumerate(self.labels)}
        withheld = sorted({*self.withheld, *(key(word, language) for word in self.withheld)})
        return replace(self, columns=columns | self.columns, withheld=withheld)

    @cached_property
    def phrases(self) -> dict[str, list[str]]:
        """The keys of several words, by their first."""
        found: dict[str, list[str]] = {}
        for word in self.columns:
            if " " in word:
                found.setdefault(word.split()[0], []).append(word)
        return found

    @cached_property
    def withheld_keys(self) -> frozenset[str]:
        return frozenset(self.withheld)

    @cached_property
    def placeholder_pictures(self) -> frozenset[str]:
        return frozenset(self.placeholders)

"""All that a query's words may be taken for: the model's words, the fields' values, and the words of running text."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from psm_es.store.lexicon import Lexicon
from psm_es.text.matching import unaccented


@dataclass(frozen=True)
class Vocabulary:
    lexicon: Lexicon
    load_text: Callable[[], Iterable[str]]
    """The keys of the owner's text, the commonest first. Few queries need them."""

    @cached_property
    def spelled_words(self) -> dict[str, str]:
        """What a typing error may stand for, without accents, each with the owner's spelling. Tags come first."""
        lexicon = self.lexicon
        spelled = lexicon.spellings | {word: lexicon.labels[column] for word, column in lexicon.columns.items()}
        labels = [lexicon.labels[column] for column in lexicon.tag_words] + lexicon.labels
        found: dict[str, str] = {}
        for text in [*labels, *lexicon.values, *(spelled.get(word, word) for word in self.load_text())]:
            for word in (text, *text.split()):
                found.setdefault(unaccented(word), word)
        return found | {unaccented(word): text for word, text in spelled.items() if unaccented(word) not in found}

    @cached_property
    def reversed_words(self) -> list[str]:
        """Those spelled backwards, in order, so that those with one ending stand together."""
        return sorted(word[::-1] for word in self.spelled_words if word.isalpha())

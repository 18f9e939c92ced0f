"""What the collection says about a query's terms: whether its owner wrote them, and as what."""

from typing import NamedTuple

from psm_es.document.fields import Predicted
from psm_es.query.clauses import all_of, labelled, stated
from psm_es.query.context import Context
from psm_es.query.parse import Part
from psm_es.query.reading import SHORT, Reading
from psm_es.query.terms import Role, Term


class Uses(NamedTuple):
    """In how many documents the owner stated a term."""

    anywhere: int = 0
    as_label: int = 0
    """As a tag or a field's value."""
    beside_tags: int = 0
    """In those that are also likely to have the query's tags."""


class Evidence:
    def __init__(self, reading: Reading, context: Context) -> None:
        self.reading, self.context, self.lexicon = reading, context, context.lexicon
        self.language = context.pointer.language
        self._uses: dict[str, Uses] = {}

    def count(self, terms: list[Term]) -> None:
        """Asks the engine, in one request, about the terms that the model does not know."""
        pointer, likely = self.context.pointer, Predicted(self.context.pointer.live_prefix).likely
        unknown = (term for term in terms if term.role is not Role.FILLER and not (term.words or term.values))
        new = {term.key: term for term in unknown if term.key not in self._uses}
        tags = [column for term in self.reading.terms for column in term.words if column in self.lexicon.tags]
        beside = [{"term": {likely: self.lexicon.labels[column]}} for column in tags[:SHORT]]
        filters = [
            each
            for term in new.values()
            for each in (stated(term, pointer), labelled(term, pointer), all_of([stated(term, pointer), *beside]))
        ]
        counts = iter(self.context.count(filters))
        self._uses.update(zip(new, map(Uses, counts, counts, counts), strict=True))

    def uses(self, term: Term) -> Uses:
        return self._uses.get(term.key, Uses())

    def is_stated(self, term: Term) -> bool:
        return bool(term.values) or self.uses(term).anywhere > 0

    def is_tag(self, term: Term) -> bool:
        return next(iter(term.words), None) in self.lexicon.tags

    def is_name(self, term: Term) -> bool:
        """Something that the owner wrote and that no dictionary has, such as a brand or a place."""
        is_written = self.is_stated(term) or (bool(term.words) and not term.guessed)
        return is_written and not self.is_tag(term) and not term.is_ordinary(self.language)

    def shown(self, term: Term) -> str:
        """The term as it is understood, in the owner's spelling."""
        if term.values:
            return " | ".join(str(Part(value, name)) for name, value in term.values)
        return " | ".join(self.lexicon.labels[column] for column in term.words) or term.text

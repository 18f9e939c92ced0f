"""A term: a stretch of the query that a hit must have, in any of its meanings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from psm_es.document.fields import Predicted
from psm_es.engine.dialect import Json
from psm_es.query.clauses import any_of
from psm_es.query.context import Context
from psm_es.query.filters import has_field
from psm_es.query.meanings.candidate import ALMOST, TERMS, Candidate, Kind
from psm_es.query.reading import prior
from psm_es.query.stated import in_columns, tagged
from psm_es.query.tokens import Tokens, key_of, text_of
from psm_es.text.words import label


@dataclass(frozen=True)
class Term:
    text: str
    key: str
    weight: float = 1.0
    words: Mapping[int, float] = field(default_factory=dict)
    """The model's words that it may mean, by their columns, each with how sure that is."""
    stated: Sequence[tuple[Json, float]] = ()
    """The ways in which the owner may have stated it, each with how sure it then is."""
    decided_by: Sequence[Json] = ()
    """Filters for the documents whose fields say otherwise if they do not state it. No guess counts there."""
    read: str = ""
    """The filter that it stands for, if it is one."""

    def shown(self, context: Context) -> str:
        """As it is understood, in the owner's spelling."""
        return self.read or " | ".join(context.lexicon.labels[column] for column in self.words) or self.text

    def likely_in(self, context: Context) -> Json:
        """A cheap filter for the documents in which one of its words is at least likely."""
        path = Predicted(context.pointer.live_prefix).likely
        filed = (clause for column in self.words for clause in in_columns(column, context))
        return any_of([*({"term": {path: context.lexicon.labels[column]}} for column in self.words), *filed])

    def plainly_in(self, context: Context) -> Json:
        """A cheap filter for the documents that state it or confidently show it."""
        path, labels = Predicted(context.pointer.live_prefix).words, context.lexicon.labels
        return any_of([*({"term": {path: labels[c]}} for c in self.words), *(clause for clause, _ in self.stated)])


def term_of(chosen: Candidate, candidates: Sequence[Candidate], tokens: Tokens, context: Context) -> Term:
    """With the other meanings of the same span. A stated one is less sure by as much as it scores less."""
    span, weights = tokens[chosen.start : chosen.end], context.weights
    rivals = [
        each for each in candidates if each.kind in TERMS and (each.start, each.end) == (chosen.start, chosen.end)
    ]

    def sure(each: Candidate) -> float:
        return each.sure * math.exp(min(prior(each, weights) - prior(chosen, weights), 0))

    words = {column: share for each in rivals for column, share in each.words.items()}
    stated = [(each.clause, sure(each)) for each in rivals if each.clause and not each.is_text]
    is_tag = not context.lexicon.tags.isdisjoint(words)
    is_decided = chosen.kind is Kind.LABEL or not is_tag
    names = [name for each in rivals if is_decided and each.kind is chosen.kind for name in each.fields]
    # A word's score has the document's own text in it.
    if not words or names or span[0].compounds:
        text = next((each.clause for each in rivals if each.is_text), None)
        stated += [(text, ALMOST * min([1, *(share for _, share in stated if share >= ALMOST)]))] if text else []
    key = key_of(span, context.language)
    if not words and not chosen.read.endswith("*"):
        stated.append((tagged(key, context), math.exp(context.generation.scale.picture_order)))
    return Term(
        label(text_of(span)),
        key,
        span[0].weight,
        words,
        stated,
        [has_field(context.pointer.fields[name]) for name in dict.fromkeys(names)],
        next((each.read for each in rivals if each.read and not each.words and sure(each) == 1), ""),
    )

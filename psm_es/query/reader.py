"""Reading a query: generators propose meanings, one score picks among them, and the text as typed stays beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from psm_es.engine.dialect import NOTHING, Json
from psm_es.errors import PsmError
from psm_es.query.clauses import any_of
from psm_es.query.context import Context
from psm_es.query.filters import find_field
from psm_es.query.interpretation import Interpretation, step
from psm_es.query.lattice import lattice
from psm_es.query.meanings.amounts import amounts
from psm_es.query.meanings.candidate import Kind
from psm_es.query.meanings.connectives import connectives
from psm_es.query.meanings.periods import periods
from psm_es.query.meanings.private import marked_private
from psm_es.query.operators import is_filter
from psm_es.query.reading import best_reading
from psm_es.query.rewriting import interpret
from psm_es.query.scope import SMALL, Clause, Unit, clauses_of, tokens_in
from psm_es.query.stated import in_title
from psm_es.query.syntax import Part
from psm_es.query.tokens import Token, Tokens, request_length, text_of, tidied, tokens_of
from psm_es.results import Step
from psm_es.text.words import label

MAX_WORDS = 100
MAX_EXAMPLES = 16
MAX_FILTERS = 64
OPERATORS = (connectives, amounts, periods)


@dataclass(frozen=True)
class Alternative:
    """One side of an `or`, or the whole of a query without one."""

    wanted: Interpretation
    typed: Tokens = ()
    """All of its words, as the owner might have written them."""
    filters: Sequence[Json] = ()
    unwanted: Sequence[tuple["Alternative", Json | None]] = ()
    """Each with a filter for the documents that stay all the same."""


@dataclass(frozen=True)
class Query:
    alternatives: Sequence[Alternative]
    examples: Sequence[Part] = ()
    concepts: Sequence[Part] = ()
    steps: list[Step] = field(default_factory=list)
    """What the reply's `read_as` says."""
    pictured: Sequence[str] = ()
    """The values of its `ocr:` filters."""

    @property
    def has_text(self) -> bool:
        return any(each.wanted.tokens for each in self.alternatives)


def read(parts: Sequence[Part], context: Context, literal: bool = False) -> Query:
    """A known word on its own is the commonest query, and a model has only so many, so their readings are kept."""
    if len(parts) != 1 or parts[0] != Part(parts[0].value) or parts[0].value not in context.lexicon.label_set:
        return _read(parts, context, literal)
    kept, name = context.generation.readings, (parts[0].value, literal, context.shown)
    basis = context.weights, context.pointer.fields, context.pointer.edition
    query: Query = known[1] if (known := kept.get(name)) and known[0] == basis else _read(parts, context, literal)
    # Counts change with the documents, and a date's filter with the day.
    if not (context.has_counted or any(each.filters for each in query.alternatives)):
        kept[name] = basis, query
    return replace(query, steps=[each.copy() for each in query.steps])


def _read(parts: Sequence[Part], context: Context, literal: bool) -> Query:
    examples = [part for part in parts if part.field.lower() == "like"]
    concepts = [part for part in parts if _is_concept(part, context)]
    others = [_unwrapped(part, context) for part in parts if part not in examples and part not in concepts]
    filters = [part for part in others if is_filter(part, context)]
    pieces = [[Token(str(part), operator=part)] if part in filters else tokens_of(part, literal) for part in others]
    words = (token for tokens in pieces for token in tokens if not token.operator)
    _check("words", sum(max(1, len(token.words)) for token in words), MAX_WORDS)
    _check("example images", len(examples), MAX_EXAMPLES)
    _check("filters", len(filters) + len(concepts), MAX_FILTERS)

    is_minus = [part.negated and part not in filters for part in others]
    tokens = tidied([t for each, minus in zip(pieces, is_minus, strict=True) if not minus for t in each])
    steps = [step("filter", str(part), str(part)) for part in [*filters, *concepts]]
    reader = _Reader(context, steps, has_example=any(not part.negated for part in examples))
    minus = [(reader.negated(each), None) for each, minus in zip(pieces, is_minus, strict=True) if minus and each]
    alternatives = [replace(each, unwanted=[*each.unwanted, *minus]) for each in reader.alternatives(tokens)]
    pictured = [part.value for part in filters if part.field.lower() == "ocr" and not part.negated]
    return Query(alternatives, examples, concepts, list({tuple(s.values()): s for s in steps}.values()), pictured)


def _is_concept(part: Part, context: Context) -> bool:
    is_number = part.value.isdecimal() and len(part.value) < 6
    return part.field.lower() == "concept" and is_number and not is_filter(part, context)


def _unwrapped(part: Part, context: Context) -> Part:
    """`-word:dog` leaves out as much as `-dog` does."""
    is_word = part.negated and part.field.lower() == "word" and not find_field(context.pointer.fields, part.field)
    return Part(part.value, negated=True, quoted=True) if is_word else part


def _check(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise PsmError(f"A query may have {limit} {what}, and this one has {count}.")


@dataclass(frozen=True)
class _Reader:
    context: Context
    steps: list[Step]
    has_example: bool

    def alternatives(self, tokens: Tokens) -> list[Alternative]:
        """The first pass finds the operators. What they leave is read on its own."""
        context = self.context
        tokens = marked_private(tokens, context)
        operators = [candidate for generator in OPERATORS for candidate in generator(tokens, context)]
        if all(tokens[each.start].operator for each in operators):
            wanted, typed = self._interpreted([token for token in tokens if not token.operator])
            return [Alternative(wanted, typed, [each.clause for each in operators if each.clause])]
        reading = best_reading(lattice(tokens, context, operators), len(tokens), context.weights)
        clauses = clauses_of(reading.path if reading else (), tokens, context)
        found = [self._alternative(clause) for clause in clauses]
        if len(found) > 1:
            sides = (label(text_of(tokens_in(clause.units))) for clause in clauses)
            self.steps.append(step("either", label(text_of(tokens)), " | ".join(sides)))
        if len(found) > 1 and not self.has_example:
            # The whole text may be somebody's title: `Truth or Dare`.
            shared = [each for each in found[0].filters if all(each in other.filters for other in found)]
            words = [token for token in tokens if not token.operator]
            verbatim = Interpretation(words, lead=max(each.wanted.lead for each in found))
            if any(each.wanted.tokens for each in found):
                found.append(Alternative(verbatim, words, shared, found[0].unwanted))
        return found

    def negated(self, tokens: Tokens) -> Alternative:
        found = interpret(marked_private(tokens, self.context), self.context, has_example=False)
        typed = label(text_of(found.tokens))
        read = "" if found.is_described else " ".join(term.shown(self.context) for term in found.terms)
        self.steps.extend(each for each in found.steps if each["kind"] in ("spelling", "withheld"))
        self.steps.append(step("negation", typed, read or typed))
        return Alternative(found, found.tokens)

    def _alternative(self, clause: Clause) -> Alternative:
        worded = [unit for unit in clause.wanted if unit.kind is not Kind.FILTER]
        filters, unwanted = self._filters(clause.wanted), [self._unwanted(*each) for each in clause.unwanted]
        self.steps.extend(step("set aside", unit.tokens[0].text) for unit in worded if unit.kind is Kind.OR)
        typed = [token for token in tokens_in(clause.units) if not token.operator]
        if any(unit.kind not in SMALL for unit in worded):
            wanted, mended = self._interpreted(tokens_in(worded))
            return Alternative(wanted, mended if len(worded) == len(clause.units) else typed, filters, unwanted)
        # Function words beside a filter say nothing: `from the 1930s`. If the filter was set aside, nothing is left.
        return Alternative(Interpretation(() if filters or unwanted else typed), typed, filters, unwanted)

    def _unwanted(self, phrase: Sequence[Unit], said: Sequence[Unit]) -> tuple[Alternative, Json | None]:
        """It spares a document whose title says the same words."""
        spared = in_title(tokens_in(said), self.context.language)
        if phrase[0].kind is not Kind.FILTER:
            return self.negated(tokens_in(phrase)), spared
        typed, negated = text_of(phrase[0].tokens), phrase[0].candidate
        self.steps.append(step("negation", label(typed), negated.read or typed))
        return Alternative(Interpretation(), filters=[negated.clause or NOTHING]), spared

    def _filters(self, units: Sequence[Unit]) -> list[Json]:
        """One that was only inferred spares a document whose title says the same words."""
        found = []
        for unit in (unit for unit in units if unit.kind is Kind.FILTER):
            clause, typed = unit.candidate.clause, label(text_of(unit.tokens))
            if clause and unit.tokens[0].operator:
                found.append(clause)
            elif clause:
                found.append(any_of([clause, in_title(unit.tokens, self.context.language)]))
                self.steps.append(step("filter", typed, unit.candidate.read))
            else:
                self.steps.append(step("set aside", typed))
        return found

    def _interpreted(self, tokens: Tokens) -> tuple[Interpretation, Tokens]:
        """Of what they ask for, and all of them with any spelling mended."""
        asking = request_length(tokens, self.context.language)
        found = interpret(tokens[asking:], self.context, self.has_example)
        self.steps.extend(found.steps)
        return found, [*tokens[:asking], *found.tokens]

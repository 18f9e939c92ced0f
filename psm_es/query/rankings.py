"""The readings of one alternative, each as a sum of points with a line of its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from psm_es.document import fields
from psm_es.engine.dialect import Json, at_least, more
from psm_es.query.clauses import boolean, constant
from psm_es.query.context import Context
from psm_es.query.cutoff import ALLOWANCE, DEFAULT_STRICTNESS, Branch, Reach, Requirement
from psm_es.query.parts import TIE_POINTS, Part, look_parts, term_part
from psm_es.query.picture_text import picture_match, written_by_owner
from psm_es.query.text_match import text_match
from psm_es.query.tokens import text_of
from psm_es.query.vectors import Examples

ROUNDING = 0.05
"""In points: more than an engine adds to a score by storing it."""


@dataclass(frozen=True)
class Ranking:
    query: Json
    parts: Sequence[Part]
    line: float
    best: float
    shift: float = 0.0
    """What is added to its points: less its doubt, and later what brings its line to the query's."""

    @property
    def shifted(self) -> Json:
        return more(self.query, self.shift)


@dataclass(frozen=True)
class Rankings:
    context: Context
    examples: Examples = ()
    strictness: float | None = DEFAULT_STRICTNESS
    whole: bool = False
    """The rankings go on under their lines. Otherwise they may pass over what cannot reach them."""
    reach: Reach = Reach.HITS

    def of(self, branch: Branch, passing: Sequence[Json]) -> list[Ranking]:
        """The best reading, then the text as typed: as a description, as the owner's text, and as text in a picture."""
        description = branch.alternative.wanted.description
        others = replace(self, whole=False) if any(map(self._fills_head, branch.requirements)) else self
        found = [
            (self if self._fills_head(r) else others)._required(r, description, passing) for r in branch.requirements
        ]
        found += [*others._written(branch), *self._pictured(branch, found)]
        # What cannot reach the line would only keep the engine from skipping documents.
        return found[:1] + [each for each in found[1:] if self.whole or each.best + each.shift >= each.line]

    def _is_among_all(self, wanted: Requirement) -> bool:
        """Whether its nearest are also looked for among the documents without its terms."""
        return bool(wanted.look) and (not wanted.terms or (self.whole and bool(self.examples)))

    def _fills_head(self, wanted: Requirement) -> bool:
        """Whether its nearest are enough under the line. That spares scoring all that have one common word."""
        return self.whole and self.reach is Reach.HEAD and self._is_among_all(wanted)

    def _written(self, branch: Branch) -> list[Ranking]:
        typed, wanted = branch.alternative.typed, branch.alternative.wanted
        # A lone word's score has the owner's text in it already.
        is_one_word = len(typed) == 1 and not wanted.description and any(term.words for term in wanted.terms)
        if is_one_word or self.examples or not wanted.tokens:
            return []
        least, is_open = None if self.whole else branch.text_doubt, wanted.is_unsure or bool(wanted.description)
        if not (match := text_match(typed, self.context, least, is_open)):
            return []
        part = Part("caption", text_of(typed), match.query, match.best)
        return [Ranking(match.query, [part], match.line, match.best, -branch.text_doubt)]

    def _pictured(self, branch: Branch, found: Sequence[Ranking]) -> list[Ranking]:
        """Text in a picture is as good as a fair guess at a known word, and better than any look."""
        context, typed, wanted = self.context, branch.alternative.typed, branch.alternative.wanted
        if not context.pointer.texts.documents or self.examples or not wanted.tokens:
            return []
        is_guessed = wanted.is_unsure or not found
        if is_guessed:
            level = max([ALLOWANCE, *(each.best - each.line + ROUNDING for each in found[:1])])
        else:
            level = max(branch.requirements[0].allowance + math.log(context.weights.read), TIE_POINTS)
        match = picture_match(typed, wanted.terms, level, context)
        if not match or (is_guessed and not context.count([match.query])[0]):
            return []
        readings = [("ocr", match.query, match.best)]
        if is_guessed:  # The owner's own words come first, wherever the other readings have put them.
            points = match.line + level / context.weights.read
            readings.append(("caption", constant(written_by_owner(typed, context), points), points))
        return [
            Ranking(query, [Part(kind, text_of(typed), query, best)], match.line, best)
            for kind, query, best in readings
        ]

    def _required(self, wanted: Requirement, description: str, passing: Sequence[Json]) -> Ranking:
        is_calibrated = self.context.generation.scale.thresholds is not None
        terms = [term_part(term, self.context, len(wanted.terms) == 1 and not wanted.look) for term in wanted.terms]
        certain, likely = sum(part.certain for part in terms) * is_calibrated, self._likely(wanted)
        having = [*likely, at_least(boolean(must=[part.query for part in terms]), max(certain - wanted.allowance, 0))]
        looks = self._looks(wanted, description, passing, having)
        line = max(certain + (wanted.look.good if wanted.look and wanted.decides else 0) - wanted.allowance, 0)

        if self._fills_head(wanted):
            query = boolean(must=[looks[0].query], should=[part.query for part in [*terms, *looks[1:]]])
        elif self.whole:
            query = boolean(should=[part.query for part in [*terms, *looks]])
        elif not looks or (wanted.decides and is_calibrated):
            query = _sum_of([*terms, *looks], likely)
        else:
            deciding, ordering = (looks, terms) if wanted.decides else (terms, looks)
            gate = at_least(_sum_of(deciding, likely), line) if deciding else fields.OURS
            query = boolean(must=[gate], should=[part.query for part in ordering])
        return Ranking(query, [*terms, *looks], line, sum(part.best for part in [*terms, *looks]), -wanted.doubt)

    def _looks(self, wanted: Requirement, description: str, passing: Sequence[Json], having: list[Json]) -> list[Part]:
        """The nearest are looked for among those that have the terms. Under the line, an example's are among all."""
        if not wanted.look:
            return []
        amongs = [[*passing, *having]] if wanted.terms else []
        amongs += [list(passing)] if self._is_among_all(wanted) else []
        is_lone = [part.negated for part, _ in self.examples] == [False] and not (description or wanted.terms)
        may_narrow = is_lone and self.strictness is not None
        return look_parts(wanted.look, description, self.examples, amongs, self.context, may_narrow, self.reach)

    def _likely(self, wanted: Requirement) -> list[Json]:
        """Cheap filters that the line implies, or that stand in for it where scores are not probabilities."""
        if (self.strictness or 0) < DEFAULT_STRICTNESS:
            return []
        plain = (term for term in wanted.terms if term.words and not term.stated)
        return [term.likely_in(self.context) for term in plain]


def _sum_of(parts: Sequence[Part], filters: Sequence[Json]) -> Json:
    needed, optional = ([part.query for part in parts if part.is_optional is each] for each in (False, True))
    return boolean(must=needed, should=optional, filter=filters)

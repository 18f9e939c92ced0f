"""Which terms a hit must have, which are set aside, and what the text encoder reads.

Tags and what the owner wrote are keywords, and all are required. A query with anything else is a description: the
text encoder reads it, and its words only add to the score.
"""

import numpy as np

from psm_es.query.evidence import Evidence
from psm_es.query.terms import Role, Term, text_of
from psm_es.text.matching import unaccented
from psm_es.text.restricted import is_code

COUNT_DIGITS = 2
"""A number of no more digits, unless it is a tag or a value, is a count or a size. Text has it by chance."""
FEW_PICTURES = 4
"""Words that fewer landmarks have together are too rare together to be required."""
SEEN_CONTRAST = 0.2
"""Unknown words narrow the known ones if they favour some pictures by this much, in text levels. `cheap` does not."""
OTHER_SUBJECT = 0.7
"""Under this fit, they make it another subject: `ice hockey` is not ice."""
BEST_FEW = 5


def set_roles(evidence: Evidence) -> None:
    roles, reading = _Roles(evidence), evidence.reading
    idle = [term for term in reading.content if roles.says_nothing(term)]
    for term in idle if reading.examples or len(idle) < len(reading.content) else ():
        term.role = Role.LOOSE if evidence.is_stated(term) else Role.FILLER
        reading.note("set aside", term.text)
        reading.typed = ""

    unsure = [term for term in reading.content if term.role is Role.REQUIRED and roles.needs_encoder(term)]
    if roles.reads_text and (unsure or roles.words_fall_short()):
        roles.describe([term for term in unsure if not term.words])
    elif any(term.translated for term in reading.content):
        # The words find the pictures, and the text that they stand for puts the closest first.
        reading.text = text_of([term for term in reading.content if roles.is_visible(term)])
    for term in reading.content:
        if term.values and term.role is Role.REQUIRED:
            reading.note("filter", term.text, evidence.shown(term))


class _Roles:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.reading, self.context = evidence, evidence.reading, evidence.context
        self.lexicon, self.is_sentence = evidence.lexicon, evidence.reading.is_sentence
        self.reads_text = self.context.generation.space.reads_text

    def says_nothing(self, term: Term) -> bool:
        """Whether requiring the term would only empty the results, or narrow them by chance."""
        if term.words or term.values or term.quoted or self.needs_encoder(term) or self._is_withheld(term):
            return False
        if self.is_sentence and self.reads_text:
            return False
        uses, is_count = self.evidence.uses(term), term.key.isdecimal() and len(term.key) <= COUNT_DIGITS
        return not uses.as_label and (is_count or not uses.beside_tags)

    def needs_encoder(self, term: Term) -> bool:
        if not self.reads_text or term.private or term.values:
            return False
        return term.guessed and not term.translated if term.words else not self.evidence.is_name(term)

    def is_visible(self, term: Term) -> bool:
        """Whether the text encoder can be trusted with it."""
        if self._is_withheld(term):
            return False
        if not set(self.lexicon.jargon).isdisjoint(term.words):
            return term.guessed
        # In a sentence a number is description, and so is a trait. A code that the owner wrote never is.
        if self.is_sentence:
            return not (is_code(term.key) and len(term.key) > COUNT_DIGITS and self.evidence.is_stated(term))
        return not (term.private or self.evidence.is_name(term))

    def words_fall_short(self) -> bool:
        """Whether known words still need the text encoder. Tags and names never do."""
        content, evidence = self.reading.content, self.evidence
        prose = [term for term in content if term.words and not (evidence.is_tag(term) or term.guessed or term.values)]
        if self.is_sentence:
            return 2 * len(prose) >= len(content) or not all(term.words or term.values for term in content)
        if len(content) < 2 or any(map(evidence.is_name, content)):
            return False
        is_scene = self.reading.is_prose and 2 * len(prose) > len(content)
        return is_scene or (bool(prose or any(term.translated for term in content)) and self._are_apart(content))

    def describe(self, unknown: list[Term]) -> None:
        """The text encoder reads all that it can see, and the terms that it stands in for become loose."""
        reading = self.reading
        visible = [term for term in reading.content if self.is_visible(term)]
        hidden = [term for term in reading.content if term not in visible]
        kept = text_of([term for term in reading.terms if term not in hidden])
        reading.text = reading.typed if reading.typed and not hidden else kept
        known = [term for term in visible if term.words and not term.values]
        tags = [term for term in known if self.evidence.is_tag(term) and not self.is_sentence]
        if self._are_apart(tags):
            tags = []
        elif known and unknown and (tags or not reading.is_prose) and not any(term.quoted for term in unknown):
            fit, contrast = self._effect(tags or known)
            is_noun = unknown[-1] is reading.content[-1] and unknown[-1].is_ordinary(self.evidence.language)
            if is_noun and fit < OTHER_SUBJECT:
                tags = []
            elif contrast < SEEN_CONTRAST:
                return self._leave_to_the_owner(unknown)
        reading.text_decides = True
        reading.note("description", reading.text, reading.text)
        for term in visible:
            if not (term in tags or (term.words and term.quoted)):
                term.role = Role.LOOSE
        return None

    def _leave_to_the_owner(self, unseen: list[Term]) -> None:
        """Words that no picture shows stay required if the owner wrote them there, and are set aside if not."""
        if idle := [term for term in unseen if not self.evidence.uses(term).beside_tags]:
            self.reading.note("set aside", text_of(idle))
        for term in idle:
            term.role = Role.LOOSE

    def _is_withheld(self, term: Term) -> bool:
        return unaccented(term.key) in self.lexicon.withheld_keys

    def _are_apart(self, terms: list[Term]) -> bool:
        """Whether the collection hardly has these words together. The text encoder may still see what is meant."""
        words = [term.words for term in terms if term.words]
        return len(words) > 1 and self.context.landmarks.showing(words).sum() < FEW_PICTURES

    def _effect(self, known: list[Term]) -> tuple[float, float]:
        """Of the known terms' pictures: how well the best few fit the text, and how its other words favour them."""
        landmarks = self.context.landmarks
        shown = landmarks.of_terms(term.words for term in known)
        members = landmarks.vectors[shown >= shown.max(initial=0) / 2]
        if len(members) <= BEST_FEW:
            return OTHER_SUBJECT, 0.0
        fits, without = (members @ self.context.encode(text) for text in (self.reading.text, text_of(known)))
        best, gains = np.argsort(fits)[-BEST_FEW:], fits - without
        return float(fits[best].mean()), float(gains[best].mean() - gains.mean())

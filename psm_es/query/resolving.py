"""Settling the terms that the model does not know, by asking the collection.

Such a term is, in this order: something that the owner wrote, a typing error, or a synonym of the model's words.
`roles` decides about what is left.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import groupby

import numpy as np

from psm_es.errors import EngineError
from psm_es.query.context import Context
from psm_es.query.evidence import Evidence
from psm_es.query.reading import Condition, Reading
from psm_es.query.roles import BEST_FEW, FEW_PICTURES, set_roles
from psm_es.query.spelling import correction
from psm_es.query.synonyms import SAME, Meaning, meaning_of
from psm_es.query.terms import Role, Term, split_terms, text_of

SHORT_WORD = 6
FOREIGN = 0.65
"""A word of no more letters is one error away from another by chance, as `Hund` is from `hand`. It is not mended if
the text encoder finds it this much like a different word."""
KIN = 0.7
"""A word of running text also stands for a tag that is this much like it, and is this sure of it."""
DESCRIBED = 0.3
"""Words only describe a noun if they lower the best pictures' fit by no more than this, in text levels."""


def resolve(reading: Reading, context: Context) -> None:
    """Gives each term its meaning and its role, and chooses what the text encoder reads."""
    for condition in reading.conditions:
        _choose_way(condition, context)
    evidence = Evidence(reading, context)
    resolver = _Resolver(evidence)
    reading.unwanted = [resolver.with_meanings(phrase) for phrase in reading.unwanted]
    for phrase in reading.unwanted:
        reading.note("negation", text_of(phrase), " ".join(map(evidence.shown, phrase)))
    reading.terms = resolver.with_meanings(reading.terms)
    set_roles(evidence)


def _choose_way(condition: Condition, context: Context) -> None:
    # A cluster may forbid regular expressions, which only the looser ways need.
    with suppress(EngineError):
        passed = (way for way in condition.ways if len(condition.ways) > 1 and context.count([way])[0])
        condition.way = next(passed, condition.way)


class _Resolver:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.reading, self.context = evidence, evidence.reading, evidence.context
        self.lexicon, self.language = evidence.lexicon, evidence.language
        self.reads_text = self.context.generation.space.reads_text

    def with_meanings(self, terms: list[Term]) -> list[Term]:
        self.evidence.count(terms)
        terms = self._corrected(terms)
        if not self.reads_text or self.reading.is_sentence:
            return terms
        steps, runs = list(self.reading.steps), groupby(terms, self._may_be_synonym)
        translated = [term for unknown, run in runs for term in (self._translated(list(run)) if unknown else run)]
        # If some of it is left for the text encoder, that reads it as it was typed, and only the noun is kept.
        if any(map(self._may_be_synonym, translated)):
            self.reading.steps = steps
            translated = [*terms[:-1], *self._noun(terms)]
        return [self._with_kin(term) for term in translated]

    def _may_be_synonym(self, term: Term) -> bool:
        return not (term.is_known or term.quoted or term.role is Role.FILLER or self.evidence.is_name(term))

    def _corrected(self, terms: list[Term]) -> list[Term]:
        """Words that no dictionary has are typing errors if all can be mended. If only some, it is another language."""
        unmatched = (term for term in terms if self._may_be_synonym(term) and not self.evidence.is_stated(term))
        mended = {term.text: self._mended(term) for term in unmatched if not term.is_ordinary(self.language)}
        if not any(mended.values()) or (self.reads_text and not all(mended.values())):
            return terms
        self.reading.typed = ""
        for text in filter(mended.get, mended):
            self.reading.note("spelling", text, mended[text])
        # Divided again, since a mended word may be part of a phrase.
        found = []
        for (quoted, weight), run in groupby(terms, lambda term: (term.quoted, term.weight)):
            text = " ".join(mended.get(term.text) or term.text for term in run)
            found += [replace(t, quoted=quoted, weight=weight) for t in split_terms(text, self.lexicon, self.language)]
        self.evidence.count(found)
        return found

    def _mended(self, term: Term) -> str:
        better = correction(term.text, self.context.generation)
        if not (better and self.reads_text and len(term.text) <= SHORT_WORD):
            return better
        meaning = self._meaning(term)
        meant = {column for words in meaning.terms for column in words} if meaning else set()
        is_same = any(meant & each.words.keys() for each in split_terms(better, self.lexicon, self.language))
        return "" if meaning and meaning.likeness >= FOREIGN and not is_same else better

    def _translated(self, run: list[Term]) -> list[Term]:
        """The run word by word, as `bolso negro` is read best, or as a whole, as `gafas de sol` is."""
        whole = Term([token for term in run for token in term.tokens], " ".join(term.key for term in run))
        readings = [[(replace(whole, weight=run[0].weight), self._meaning(whole))]]
        if len(run) == 2:
            readings.append([(term, self._meaning(term)) for term in run])
        best = max(readings, key=lambda each: min(meaning.likeness if meaning else 0 for _, meaning in each))
        terms = []
        for term, meaning in best:
            if meaning is None:
                return run
            # The first word stands where the text was typed, and any second one has no text of its own.
            parts = zip((term, Term([], "", weight=term.weight)), meaning.terms, strict=False)
            found = [replace(part, words=words, guessed=True, translated=True) for part, words in parts]
            self.reading.note("synonym", term.text, ", ".join(map(self.evidence.shown, found)))
            terms += found
        return terms

    def _noun(self, terms: list[Term]) -> list[Term]:
        """The last term, translated if the words before it only describe it: `warm clothes`, but not `ski boots`."""
        noun, context = terms[-1], self.context
        if not (len(terms) > 1 and self._may_be_synonym(noun) and noun.is_ordinary(self.language)):
            return [noun]
        texts = [context.encode(text) for text in (text_of(terms), noun.text)]
        whole, alone = np.sort(texts @ context.landmarks.vectors.T)[:, -BEST_FEW:].sum(axis=1) / BEST_FEW
        return self._translated([noun]) if whole >= alone - DESCRIBED else [noun]

    def _meaning(self, term: Term) -> Meaning | None:
        """The owner's tags come first. Words of running text serve where those have nothing."""
        lexicon, context = self.lexicon, self.context
        vector, jargon = context.encode(term.text), set(lexicon.jargon)
        for among in (lexicon.tag_words, range(len(lexicon.labels))):
            usable = [column for column in among if column not in jargon]
            if meaning := meaning_of(vector, context.generation.names, context.landmarks, usable):
                return meaning
        return None

    def _with_kin(self, term: Term) -> Term:
        """A word of running text such as `tee`, or a tag that few pictures have, also finds a tag that means it."""
        if not term.words or term.guessed or term.quoted or term.values:
            return term
        column, landmarks, is_tag = next(iter(term.words)), self.context.landmarks, self.evidence.is_tag(term)
        # In this order, because the dictionary takes half a second to load.
        if (is_tag and landmarks.showing([[column]]).sum() >= FEW_PICTURES) or not term.is_ordinary(self.language):
            return term
        generation = self.context.generation
        # A word that the owner often gives as a tag is a kind of its own, however often running text has it too.
        if not is_tag and generation.training["word_counts"]["tags"].get(term.key, 0) >= FEW_PICTURES:
            return term
        if column not in generation.kin:
            names, others = generation.names, [tag for tag in self.lexicon.tag_words if tag != column]
            found = meaning_of(names[column], names, landmarks, others)
            is_kin = found and len(found.terms) == 1 and found.likeness >= (SAME if is_tag else KIN)
            generation.kin[column] = found.terms[0] if found and is_kin else {}
        if not (kin := generation.kin[column]):
            return term
        term = replace(term, words=term.words | {other: KIN * sure for other, sure in kin.items()})
        self.reading.note("synonym", term.text, self.evidence.shown(term))
        return term

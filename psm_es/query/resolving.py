"""Settling the terms that the model does not know, by asking the collection.

A term is, in this order: something that the owner wrote, a typing error, a synonym of the model's words, or text for
the text encoder. One that is none of these is set aside.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import groupby

import numpy as np

from psm_es.document.fields import Predicted
from psm_es.errors import EngineError
from psm_es.model.semantic import CONFIDENT
from psm_es.query.clauses import all_of, labelled, stated
from psm_es.query.context import Context
from psm_es.query.parse import Part
from psm_es.query.reading import SHORT, Condition, Reading
from psm_es.query.spelling import correction
from psm_es.query.synonyms import Meaning, meaning_of
from psm_es.query.terms import BREAK, Role, Term, split_terms
from psm_es.text.matching import unaccented
from psm_es.text.restricted import is_code

COUNT_DIGITS = 2
"""A number of no more digits, unless it is a tag or a value, is a count or a size. Text has it by chance."""
SEEN_CONTRAST = 0.2
"""Unknown words narrow the known ones if they favour some pictures by this much, in text levels. `cheap` does not."""
FEW_PICTURES = 4
OTHER_SUBJECT = 0.7
"""Under this fit, they make it another subject: `ice hockey` is not ice."""
BEST_FEW = 5
KIN = 0.7
"""A word of running text also stands for a tag that is this much like it, and is this sure of it."""


def resolve(reading: Reading, context: Context) -> None:
    """Gives each term its meaning and its role, and chooses what the text encoder reads."""
    for condition in reading.conditions:
        _choose_way(condition, context)
    resolver = _Resolver(reading, context)
    reading.unwanted = [resolver.with_meanings(phrase) for phrase in reading.unwanted]
    for phrase in reading.unwanted:
        reading.note("negation", _text_of(phrase), " ".join(map(resolver.shown, phrase)))
    reading.terms = resolver.with_meanings(reading.terms)
    resolver.set_roles()


def _choose_way(condition: Condition, context: Context) -> None:
    # A cluster may forbid regular expressions, which only the looser ways need.
    with suppress(EngineError):
        passed = (way for way in condition.ways if len(condition.ways) > 1 and context.count([way])[0])
        condition.way = next(passed, condition.way)


def _text_of(terms: list[Term]) -> str:
    return " ".join(term.text for term in terms if term.key not in ("", BREAK))


class _Resolver:
    def __init__(self, reading: Reading, context: Context) -> None:
        self.reading, self.context, self.lexicon = reading, context, context.lexicon
        self.language = context.pointer.language
        self.reads_text = context.generation.space.reads_text
        self.is_sentence = reading.is_sentence
        self._counts: dict[str, tuple[int, int, int]] = {}
        self._translations: list[Term] = []

    def shown(self, term: Term) -> str:
        """The term as it is understood, in the owner's spelling."""
        if term.values:
            return " | ".join(str(Part(value, name)) for name, value in term.values)
        return " | ".join(self.lexicon.labels[column] for column in term.words) or term.text

    def with_meanings(self, terms: list[Term]) -> list[Term]:
        self._count(terms)
        terms = self._corrected(terms)
        if self.reads_text and not self.is_sentence:
            runs = groupby(terms, self._may_be_synonym)
            steps = list(self.reading.steps)
            translated = [term for unknown, run in runs for term in (self._translated(list(run)) if unknown else run)]
            # If some of it is left for the text encoder, that had better read all of it as it was typed.
            if any(map(self._may_be_synonym, translated)):
                translated, self.reading.steps = terms, steps
            terms = [self._with_kin(term) for term in translated]
        return terms

    def set_roles(self) -> None:
        reading = self.reading
        for term in reading.content:
            if self._says_nothing(term) and (reading.examples or not all(map(self._says_nothing, reading.content))):
                term.role = Role.FILLER if not self._stated(term) else Role.LOOSE
                reading.note("set aside", term.text)
                if not self.is_sentence:
                    reading.typed = ""
        described = [term for term in reading.content if term.role is Role.REQUIRED and self._needs_encoder(term)]
        if self.reads_text and (described or self._words_fall_short()):
            self._describe([term for term in described if not term.words])
        elif any(term in self._translations for term in reading.content):
            # The words found the pictures, and the text that they stand for puts the closest first.
            reading.text = _text_of([term for term in reading.content if self._is_visible(term)])
        for term in reading.content:
            if term.values and term.role is Role.REQUIRED:
                reading.note("filter", term.text, self.shown(term))

    # What the collection says about a term.

    def _count(self, terms: list[Term]) -> None:
        """In how many documents each unknown term is stated, is a tag or value, and is stated beside the tags."""
        pointer, likely = self.context.pointer, Predicted(self.context.pointer.live_prefix).likely
        new = {t.key: t for t in terms if t.role is not Role.FILLER and not t.words and not t.values}
        new = {key: term for key, term in new.items() if key not in self._counts}
        tags = [column for term in self.reading.terms for column in term.words if column in self.lexicon.tags]
        beside = [{"term": {likely: self.lexicon.labels[column]}} for column in tags[:SHORT]]
        filters = [
            each
            for term in new.values()
            for each in (stated(term, pointer), labelled(term, pointer), all_of([stated(term, pointer), *beside]))
        ]
        counts = iter(self.context.count(filters))
        self._counts.update(zip(new, zip(counts, counts, counts, strict=True), strict=True))

    def _stated(self, term: Term) -> bool:
        return bool(term.values) or self._counts.get(term.key, (0,))[0] > 0

    def _is_unmatched(self, term: Term) -> bool:
        return not (term.is_known or term.quoted or term.role is Role.FILLER or self._stated(term))

    def _is_tag(self, term: Term) -> bool:
        return next(iter(term.words), None) in self.lexicon.tags

    def _is_name(self, term: Term) -> bool:
        """Something that the owner wrote and that no dictionary has, such as a brand or a place."""
        is_written = self._stated(term) or (bool(term.words) and not term.guessed)
        return is_written and not self._is_tag(term) and not term.is_ordinary(self.language)

    def _may_be_synonym(self, term: Term) -> bool:
        return not (term.is_known or term.quoted or term.role is Role.FILLER or self._is_name(term))

    def _says_nothing(self, term: Term) -> bool:
        """Whether requiring the term would only empty the results, or narrow them by chance."""
        if term.words or term.values or term.quoted or self._needs_encoder(term):
            return False
        anywhere, as_label, beside_tags = self._counts.get(term.key, (0, 0, 0))
        if unaccented(term.key) in self.lexicon.withheld_keys or (self.is_sentence and self.reads_text):
            return False
        is_count = term.key.isdecimal() and len(term.key) <= COUNT_DIGITS
        return not as_label and (is_count or not anywhere or not beside_tags)

    def _needs_encoder(self, term: Term) -> bool:
        if not self.reads_text or term.private or term.values:
            return False
        if term.words:
            return term.guessed and term not in self._translations
        return not self._is_name(term)

    def _is_visible(self, term: Term) -> bool:
        """Whether the text encoder can be trusted with it."""
        if unaccented(term.key) in self.lexicon.withheld_keys:
            return False
        if not set(self.lexicon.jargon).isdisjoint(term.words):
            return term.guessed
        # In a sentence a number is description, and so is a trait. A long code never is.
        if self.is_sentence:
            return not (term.private and is_code(term.key) and len(term.key) > COUNT_DIGITS and self._stated(term))
        return not (term.private or self._is_name(term))

    # Other meanings for a run of terms.

    def _corrected(self, terms: list[Term]) -> list[Term]:
        """Words that no dictionary has are typing errors if all can be mended. If only some, it is another language."""
        strange = [term.text for term in terms if self._is_unmatched(term) and not term.is_ordinary(self.language)]
        mended = {text: correction(text, self.context.generation) for text in strange}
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
        self._count(found)
        return found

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
            first, *others = meaning.terms
            found = [replace(term, words=first, guessed=True)]
            found += [Term([], "", words, guessed=True, weight=term.weight) for words in others]
            self.reading.note("synonym", term.text, ", ".join(map(self.shown, found)))
            terms += found
        self._translations += terms
        return terms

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
        """A word of running text, such as `tee`, also finds the tag that means the same."""
        lexicon, column = self.lexicon, next(iter(term.words), None)
        if column is None or column in lexicon.tags or not lexicon.tags or term.guessed or term.quoted or term.values:
            return term
        if not term.is_ordinary(self.language):
            return term
        names = self.context.generation.names
        found = meaning_of(names[column], names, self.context.landmarks, lexicon.tag_words)
        if not found or len(found.terms) > 1 or found.likeness < KIN:
            return term
        term = replace(term, words=term.words | {other: KIN * sure for other, sure in found.terms[0].items()})
        self.reading.note("synonym", term.text, self.shown(term))
        return term

    # Descriptions.

    def _words_fall_short(self) -> bool:
        """Whether known words still need the text encoder. Tags and names never do: they are keywords."""
        content = self.reading.content
        prose = [t for t in content if t.words and not (self._is_tag(t) or t.guessed or t.values)]
        if self.is_sentence:
            return 2 * len(prose) >= len(content) or not all(term.words or term.values for term in content)
        if (
            len(content) < 2
            or not (prose or any(term in self._translations for term in content))
            or any(map(self._is_name, content))
        ):
            return False
        # Words that others join describe a scene.
        return (self.reading.is_prose and 2 * len(prose) > len(content)) or self._are_apart(content)

    def _are_apart(self, terms: list[Term]) -> bool:
        """Whether the collection hardly has these words together. The text encoder may still see what is meant."""
        words = [term.words for term in terms if term.words]
        return len(words) > 1 and (self.context.landmarks.of_terms(words) >= CONFIDENT).sum() < FEW_PICTURES

    def _describe(self, unknown: list[Term]) -> None:
        """The text encoder reads all that it can see, and the terms that it stands in for become loose."""
        reading = self.reading
        visible = [term for term in reading.content if self._is_visible(term)]
        hidden = [term for term in reading.content if term not in visible]
        kept = _text_of([term for term in reading.terms if term not in hidden])
        reading.text = reading.typed if reading.typed and not hidden else kept
        known = [term for term in visible if term.words and not term.values]
        tags = [term for term in known if self._is_tag(term) and not self.is_sentence]
        reading.text_decides = True
        if self._are_apart(tags):
            tags = []
        elif known and unknown and (tags or not reading.is_prose) and not any(term.quoted for term in unknown):
            fit, contrast = self._effect(known)
            is_noun = unknown[-1] is reading.content[-1] and unknown[-1].is_ordinary(self.language)
            if is_noun and fit < OTHER_SUBJECT:
                tags = []
            elif contrast < SEEN_CONTRAST:
                reading.text_decides = False
        if reading.text_decides:
            reading.note("description", reading.text, reading.text)
        else:
            reading.note("set aside", _text_of(unknown))
        for term in visible if reading.text_decides else unknown:
            if not (term in tags or (term.words and term.quoted)):
                term.role = Role.LOOSE

    def _effect(self, known: list[Term]) -> tuple[float, float]:
        """Of the known terms' pictures: how well the best few fit the text, and how its other words favour them."""
        landmarks = self.context.landmarks
        shown = landmarks.of_terms(term.words for term in known)
        members = landmarks.vectors[shown >= shown.max(initial=0) / 2]
        if len(members) <= BEST_FEW:
            return OTHER_SUBJECT, 0.0
        fits, without = (members @ self.context.encode(text) for text in (self.reading.text, _text_of(known)))
        best, gains = np.argsort(fits)[-BEST_FEW:], fits - without
        return float(fits[best].mean()), float(gains[best].mean() - gains.mean())

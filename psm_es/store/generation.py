"""One trained model, in parts that are loaded only when needed."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np

from psm_es.encoders import Space
from psm_es.errors import NotFound
from psm_es.model.estimator import Correction, Estimator, Record
from psm_es.model.mixture import Mixture
from psm_es.model.naming import distinction, memberships, only_where_best
from psm_es.model.semantic import Scale, SemanticModel, WordModel
from psm_es.store.blend import Blend
from psm_es.store.landmarks import Landmarks
from psm_es.store.lexicon import Lexicon
from psm_es.store.versions import from_stored
from psm_es.store.vocabulary import Vocabulary
from psm_es.vectors import Floats, unit

Values = dict[str, Any]
CORRECTIONS = "estimator.corrections"


@dataclass
class Generation:
    number: int
    space: Space
    suffix: str
    """Of the documents' vector fields for that encoder."""
    language: str
    load: Callable[[str], Values]
    landmarks: Landmarks | None = None
    """Set by whoever first needs them."""
    synonyms: dict[int, dict[int, float]] = field(default_factory=dict)
    """The tags that a word also stands for, as far as queries have worked them out."""
    readings: dict[object, tuple[object, Any]] = field(default_factory=dict)
    """How each word on its own was read, with what that depended on."""
    _vocabularies: dict[frozenset[str] | None, Vocabulary] = field(default_factory=dict)

    @cached_property
    def _words(self) -> Values:
        return self.load("words")

    @cached_property
    def lexicon(self) -> Lexicon:
        return from_stored(Lexicon, _within(self._words, "lexicon")).under_current_rules(self.language)

    @cached_property
    def scale(self) -> Scale:
        return from_stored(Scale, _within(self._words, "scale"))

    @property
    def summary(self) -> Values:
        """What it was trained on, and its held-out quality."""
        return dict(self._words["summary"])

    @cached_property
    def model(self) -> SemanticModel:
        values = self.load("model")
        mixture = from_stored(Mixture, _within(values, "mixture"))
        return SemanticModel(values["mean"], values["projection"], mixture, _estimator(values))

    @cached_property
    def training(self) -> Values:
        """The counts of words, and the text encoder's vectors for them."""
        return self.load("training")

    @cached_property
    def names(self) -> Floats:
        """(M, D) each word's name as a direction, whose product with an image is their fit in text levels."""
        lexicon = self.lexicon
        names: Floats = (self.training["names"][: len(lexicon.labels)] - lexicon.text_centre) / lexicon.word_level
        return names

    @cached_property
    def unit_names(self) -> Floats:
        return unit(self.names)

    @cached_property
    def concept_naming(self) -> Floats:
        """(K, M) how well each word names each concept, judged on the landmarks."""
        model, mixture = self.model, self.model.mixture
        try:
            sample = from_stored(Landmarks, self.load("landmarks"))
        except NotFound:  # A model of format 1 has none.
            return distinction(mixture.words, mixture.priors @ mixture.words)
        concepts = memberships(mixture.posteriors(model.project(sample.vectors)), mixture.priors)
        medians, means = np.zeros((2, *mixture.words.shape), np.float32)
        for concept in np.unique(concepts):
            members = sample.of_images(concepts == concept, means.shape[1])
            medians[concept], means[concept] = np.median(members, axis=0), members.mean(axis=0)
        overall = (np.bincount(concepts, minlength=len(means)) @ means / max(len(concepts), 1)).astype(np.float32)
        named, weaker = (only_where_best(distinction(each, overall), self.lexicon.taught) for each in (medians, means))
        # Where no word fits most members, one that fits many is better than none.
        return np.where(named.any(axis=1, keepdims=True), named, weaker)

    def vocabulary(self, shown: frozenset[str] | None = None) -> Vocabulary:
        """For the owner, or for a viewer who is shown some fields."""
        if shown not in self._vocabularies:
            lexicon = self.lexicon if shown is None else self.lexicon.showing(shown)
            self._vocabularies[shown] = Vocabulary(lexicon, lambda: self.training["word_counts"]["text"])
        return self._vocabularies[shown]


def parts(model: SemanticModel, scale: Scale, lexicon: Lexicon, summary: Values, training: Values) -> dict[str, Values]:
    arrays = {"mean": model.mean, "projection": model.projection} | _under("mixture", model.mixture)
    return {
        "words": _under("lexicon", lexicon) | _under("scale", scale) | {"summary": summary},
        "model": arrays | (_under("estimator", model.estimator) if model.estimator else {}),
        "training": training,
    }


def _under(prefix: str, value: Any) -> Values:
    if is_dataclass(value):
        inner = (_under(f"{prefix}.{each.name}", getattr(value, each.name)) for each in fields(value))
    elif prefix == CORRECTIONS:
        inner = (_under(f"{prefix}.{each.part}", each) for each in value)
    else:
        return {prefix: value}
    return {name: held for each in inner for name, held in each.items()}


def _estimator(values: Values) -> WordModel | None:
    if blend := _within(values, "blend"):
        return from_stored(Blend, blend | {"projection": values["projection"]})
    stored, kept = _within(values, "estimator"), (_within(values, f"{CORRECTIONS}.{n}") for n in range(len(Record())))
    corrections = [from_stored(Correction, each) for each in kept if each]
    return from_stored(Estimator, stored | {"corrections": corrections}) if stored else None


def _within(values: Values, prefix: str) -> Values:
    return {name.removeprefix(f"{prefix}."): value for name, value in values.items() if name.startswith(f"{prefix}.")}

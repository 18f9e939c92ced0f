"""A fitted model: from embeddings to concept posteriors and word scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from psm_es.model import chapter
from psm_es.model.estimator import Record
from psm_es.model.metrics import top_mask
from psm_es.model.mixture import Mixture
from psm_es.model.numerics import sigmoid
from psm_es.vectors import Floats, Mask, unit

CONFIDENT = 0.5
MAX_LIKELY = 128


class Prediction(NamedTuple):
    concepts: Floats
    """(N, K) P(z|f)."""
    probabilities: Floats
    """(N, M) P(w|f)."""
    log_scores: Floats
    """(N, M) log P(f|w), up to a constant for each word."""


@dataclass(frozen=True)
class Scale:
    """Each word's scores over the training images, frozen so that documents written later compare. All (M,)."""

    means: Floats
    """With `spreads`, it says how unusual a score is. It is the mean, raised for a word that needs little room."""
    spreads: Floats
    floors: Floats
    """The log-score that stands for an image whose document does not keep the word."""
    ceilings: Floats
    """The log-score of an image that certainly shows the word."""
    cut_offs: Floats
    """The probability from which a word is likely: worth keeping, and showing in a loose search."""
    thresholds: Floats | None = None
    """The probability from which an image is a hit. None if the scores are not probabilities: `cut_offs` then serve."""
    left_out: Floats | None = None
    """What a prediction is multiplied by where the owner tagged the image and left this tag out."""
    picture_order: float = 1.0
    """What an owner's word gains where the picture certainly shows it too."""
    kept: int = 48
    """How many words a document keeps a score for, apart from likely ones."""
    weighs_text: Mask | None = None
    """The words whose probability has taken the document's text into account already."""

    def certain(self, word: int) -> float:
        """The stored score of an image that certainly shows the word."""
        return float(self.ceilings[word] - self.floors[word])

    def select(self, prediction: Prediction) -> tuple[Mask, Mask]:
        """The words that each document keeps a score for, and among them those that pass the cut-off.

        The rest are chosen by how unusual their score is: by probability, the rare words would all be dropped.
        """
        likely = prediction.probabilities >= self.cut_offs
        if (crowded := likely.sum(axis=1) > MAX_LIKELY).any():
            likely[crowded] &= top_mask(prediction.probabilities[crowded], MAX_LIKELY)
        return likely | top_mask((prediction.log_scores - self.means) / self.spreads, self.kept), likely


class WordModel(Protocol):
    def log_odds(self, centred: Floats, records: Sequence[Record] = ()) -> Floats: ...


@dataclass(frozen=True)
class SemanticModel:
    mean: Floats
    projection: Floats
    """(D, L) into the whitened space of the concepts."""
    mixture: Mixture
    estimator: WordModel | None
    """None in the chapter's model, where the mixture alone scores words."""

    def project(self, embeddings: Floats) -> Floats:
        projected = (embeddings - self.mean) @ self.projection
        return projected.astype(np.float64) if self.estimator is None else unit(projected)

    def predict(self, embeddings: Floats, records: Sequence[Record] = ()) -> Prediction:
        """With a record for each embedding, or none."""
        projected = self.project(embeddings)
        concepts = self.mixture.posteriors(projected)
        if self.estimator is None:
            retrieval = chapter.log_retrieval(self.mixture, projected)
            return Prediction(concepts, chapter.annotation(self.mixture, projected), retrieval)
        probabilities = sigmoid(self.estimator.log_odds(embeddings - self.mean, records))
        # P(f|w) = P(w|f) / sum_g P(w|g), and the sum is the same for every image.
        return Prediction(concepts, probabilities, np.log(probabilities))

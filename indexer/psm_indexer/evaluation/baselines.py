"""The simple methods that the model is compared with. Each gives (test, M) P(w|f), and is tuned on `train` alone."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from scipy.optimize import minimize

from psm_es.model.estimator import tf_idf
from psm_es.model.metrics import mean_average_precision
from psm_es.model.numerics import sigmoid, softmax
from psm_es.vectors import Floats, Indices, Mask, unit

SHARPNESSES = (5, 10, 20, 40, 80, 160)
MBRM_SMOOTHING = 0.05
PENALTIES = (0.01, 0.1, 1.0, 10.0)
TUNING_IMAGES = 500
FOLDS = 4
TEXT_KEYS = 1500
TEXT_LENGTH = 0.3
ITERATIONS = 60


def kernel_estimate(train: Floats, truth: Mask, test: Floats) -> Floats:
    """Each training image votes for its words, by its cosine. The kernel's width is chosen by leaving images out."""
    has = truth.astype(np.float32)
    rows = np.random.default_rng(0).permutation(len(train))[:TUNING_IMAGES]
    among = train[rows] @ train.T
    among[np.arange(len(rows)), rows] = -2
    best = max(SHARPNESSES, key=lambda sharpness: mean_average_precision(softmax(sharpness * among) @ has, truth[rows]))
    votes: Floats = softmax(best * (test @ train.T)) @ has
    return votes


def mbrm(train: Floats, truth: Mask, test: Floats) -> Floats:
    """The chapter's peer, the multiple-Bernoulli relevance model, over one centred feature vector an image."""
    centre = train.mean(axis=0)
    votes = kernel_estimate(unit(train - centre), truth, unit(test - centre))
    smoothed: Floats = (1 - MBRM_SMOOTHING) * votes + MBRM_SMOOTHING * truth.mean(axis=0)
    return smoothed


def logistic_regression(train: Floats, truth: Mask, test: Floats) -> Floats:
    """One for each word. The penalty is chosen on a quarter of the training images."""
    centre = train.mean(axis=0)
    train, test = train - centre, test - centre
    held = np.random.default_rng(0).permutation(len(train)) % FOLDS == 0

    def quality(penalty: float) -> float:
        return mean_average_precision(_logits(train[~held], truth[~held], train[held], penalty), truth[held])

    return sigmoid(_logits(train, truth, test, max(PENALTIES, key=quality)))


def with_tf_idf(embeddings: Floats, texts: Sequence[Collection[str]]) -> Floats:
    """Beside each embedding, its text's commoner words, at about the length of a centred embedding."""
    uses = Counter(key for text in texts for key in text).most_common(TEXT_KEYS)
    idf = np.log(len(texts) / np.array([count for _, count in uses], np.float32))
    found = tf_idf(texts, {key: place for place, (key, _) in enumerate(uses)}, idf).toarray()
    return np.hstack([embeddings, TEXT_LENGTH * found])


def _logits(train: Floats, truth: Mask, test: Floats, penalty: float) -> Floats:
    rates = smoothed_rates(truth.sum(axis=0), len(truth))
    offsets = np.log(rates / (1 - rates)).astype(np.float32)
    weights = logistic_columns(train, truth.astype(np.float32), offsets, penalty, ITERATIONS)
    return np.asarray(test @ weights[:-1] + weights[-1] + offsets)


def smoothed_rates(totals: Floats | Indices, tries: int | Indices) -> Floats:
    """Never 0 or 1, so that they have log-odds."""
    rates: Floats = (totals + 0.5) / (tries + 1)
    return rates


def logistic_columns(features: Floats, labels: Floats, offsets: Floats, penalty: float, iterations: int) -> Floats:
    """(F + 1, M) a logistic regression for each column of `labels` (n, M), on `features` (n, F) and last a constant."""
    design = np.column_stack([features, np.ones(len(features), np.float32)])
    rates = smoothed_rates(labels.sum(axis=0), len(labels))
    # In these units every direction has about the same curvature, which the optimiser needs to be quick.
    variances, axes = np.linalg.eigh(design.T @ design)
    design = design @ axes
    steps = (1 / np.sqrt(np.maximum(variances, 0)[:, None] * rates * (1 - rates) + penalty)).astype(np.float32)

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(steps.shape).astype(np.float32) * steps
        logits = design @ weights + offsets
        probabilities = sigmoid(logits)
        losses = np.maximum(logits, 0) - np.log(np.maximum(probabilities, 1 - probabilities)) - labels * logits
        value = losses.sum(dtype=float) + penalty * (weights**2).sum(dtype=float) / 2
        gradient = design.T @ (probabilities - labels) + penalty * weights
        return float(value), (gradient * steps).ravel()

    found = minimize(loss, np.zeros(steps.size), jac=True, method="L-BFGS-B", options={"maxiter": iterations})
    return np.asarray(axes @ (found.x.reshape(steps.shape) * steps), np.float32)

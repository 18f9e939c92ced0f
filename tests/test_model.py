"""The default model on planted words."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array

from psm_es import PsmError
from psm_es.model import metrics, regression
from psm_es.model.blend_fit import _anchor
from psm_es.model.fit import fit_chapter, fit_default
from psm_es.model.numerics import logistic, logistic_columns
from psm_es.model.training_set import TrainingSet
from psm_es.vectors import quantise, unit

DIMENSIONS, WORDS = 96, 30


def world(seed=0, images=1500, noise=0.3):
    """Each word is a direction, and an image the noisy sum of its words."""
    rng = np.random.default_rng(seed)
    directions = unit(rng.normal(size=(WORDS, DIMENSIONS)))
    truth = rng.random((images, WORDS)) < 0.08
    truth[np.arange(images), rng.integers(WORDS, size=images)] = True
    embeddings = unit(truth @ directions + noise * rng.normal(size=(images, DIMENSIONS)) + 0.3)
    return embeddings, truth, directions


def training(embeddings, tags, names=None):
    everyday = None if names is None else unit(np.random.default_rng(1).normal(size=(50, DIMENSIONS)))
    counts = csr_array(np.asarray(tags, np.float32))
    return TrainingSet(
        embeddings,
        counts,
        csr_array(counts.shape),
        counts.sum(axis=1) > 0,
        np.ones(len(embeddings)),
        np.zeros(counts.shape[1], bool),
        names,
        everyday,
    )


def first(truth, count):
    return truth & (np.arange(len(truth)) < count)[:, None]


def quality(fit, embeddings, truth):
    return metrics.mean_average_precision(fit.model.predict(embeddings[-500:]).log_scores, truth[-500:])


def test_probabilities_are_calibrated_and_held_out_quality_is_honest():
    embeddings, truth, _ = world()
    fit = fit_default(training(embeddings, first(truth, 1000)))
    probabilities = fit.model.predict(embeddings[-500:]).probabilities
    for low, high in ((0.5, 1), (0.1, 0.5)):
        band = (probabilities >= low) & (probabilities <= high)
        # The regression's prior expects errors in the tags. These have none, so it is too cautious.
        assert -0.1 < probabilities[band].mean() - truth[-500:][band].mean() < 0.05
    assert quality(fit, embeddings, truth) > 0.75
    assert fit.quality == pytest.approx(quality(fit, embeddings, truth), abs=0.03)


def test_names_help_when_tags_are_few():
    embeddings, truth, names = world()
    alone, named = (
        quality(fit_default(training(embeddings, first(truth, 80), n)), embeddings, truth) for n in (None, names)
    )
    assert named > alone + 0.2
    assert named > metrics.mean_average_precision(embeddings[-500:] @ names.T, truth[-500:]) - 0.02


def test_shuffled_names_do_no_harm_and_one_jargon_word_is_found():
    embeddings, truth, names = world()
    tags = first(truth, 400)
    shuffled = fit_default(training(embeddings, tags, np.roll(names, 1, axis=0)))
    assert (
        quality(shuffled, embeddings, truth)
        > quality(fit_default(training(embeddings, tags)), embeddings, truth) - 0.01
    )
    trust = fit_default(training(embeddings, tags, names[[1, *range(1, WORDS)]])).trust
    assert trust[0] < 0.2
    assert trust[1:].min() > 0.8


def test_a_word_missing_from_most_images_that_show_it_still_ranks_them():
    embeddings, truth, _ = world(noise=0.2)
    tags = truth.copy()
    tags[np.random.default_rng(0).random(len(tags)) < 0.8, 0] = False
    scores = fit_default(training(embeddings, tags)).model.predict(embeddings).log_scores[~tags[:, 0], :1]
    assert metrics.mean_average_precision(scores, truth[~tags[:, 0], :1]) > 0.7


def test_tagging_only_two_subjects_does_not_name_everything_else():
    embeddings, truth, _ = world(noise=0.15)
    tags = first(truth, 500)[:, :2]
    confident = fit_default(training(embeddings, tags)).model.predict(embeddings[500:]).probabilities >= 0.5
    assert confident[~truth[500:, :2]].mean() < 0.03
    assert confident[truth[500:, :2]].mean() > 0.6


def test_a_taught_word_spreads_from_five_examples():
    embeddings, truth, _ = world(noise=0.1)
    tags = truth.copy()
    tags[np.flatnonzero(truth[:, 0])[5:], 0] = False
    fit = fit_default(replace(training(embeddings, tags), taught=np.arange(WORDS) == 0))
    probabilities = fit.model.predict(embeddings[-500:]).probabilities[:, 0]
    assert truth[-500:, 0][np.argsort(-probabilities)[:20]].mean() >= 0.9
    assert (probabilities >= 0.5).sum() >= 20


def test_leaving_an_image_out_equals_fitting_without_its_tag():
    embeddings, truth, _ = world(images=120)
    rotated, variances = embeddings - embeddings.mean(axis=0), np.linspace(1, 2, DIMENSIONS)
    anchors, left_out = _anchor(rotated, variances, csr_array(truth.astype(np.float32)))
    rows = np.flatnonzero(truth[:, 0])
    scale = (anchors[0] / (rotated[rows].mean(axis=0) / variances)).mean()
    naive = [scale * rotated[row] @ (rotated[rows[rows != row]].mean(axis=0) / variances) for row in rows]
    np.testing.assert_allclose(left_out.toarray()[rows, 0], naive, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("fit", [fit_default, fit_chapter])
@pytest.mark.parametrize("seed", range(24))
def test_degenerate_collections_give_a_model_or_a_message(seed, fit):
    rng = np.random.default_rng(seed)
    images, words = [1, 2, 3, 30][seed % 4], [0, 1, 5][seed % 3]
    embeddings = unit(rng.normal(size=([1, 2, images][seed // 8], DIMENSIONS)))[
        rng.integers([1, 2, images][seed // 8], size=images)
    ]
    tags = rng.random((images, words)) < rng.choice([0.5, 1])
    data = training(embeddings, tags, unit(rng.normal(size=(words, DIMENSIONS))) if seed % 5 else None)
    try:
        fitted = fit(replace(data, taught=tags.any(axis=0) & (seed % 2 == 0)))
    except PsmError as error:
        assert fit is fit_chapter
        assert "two different images with words" in str(error)
        return
    prediction = fitted.model.predict(np.concatenate([embeddings, unit(rng.normal(size=(3, DIMENSIONS)))]))
    arrays = [*vars(prediction).values(), *vars(fitted.scale).values()]
    assert all(np.isfinite(values).all() for values in arrays if values is not None)
    np.testing.assert_allclose(prediction.concepts.sum(axis=1), 1, rtol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_logistic_reaches_the_optimum(seed):
    rng = np.random.default_rng(seed)
    design, weights, prior, precision = (
        5 * rng.normal(size=(200, 3)),
        rng.random(200),
        3 * rng.normal(size=3),
        np.ones(3),
    )
    labels = (design[:, 0] + rng.normal(size=200) > 0).astype(float)

    def loss(b):
        return weights @ (np.logaddexp(0, design @ b) - labels * (design @ b)) + precision @ (b - prior) ** 2 / 2

    assert loss(logistic(design, labels, weights, np.zeros(1), prior, precision)) == pytest.approx(
        minimize(loss, prior).fun, abs=0.02
    )


def test_metrics_on_a_worked_example():
    scores = np.array([[0.9, 0.1, 0], [0.8, 0.7, 0], [0.3, 0.6, 0]])
    truth = np.array([[True, False, False], [False, False, False], [True, True, False]])
    assert metrics.mean_average_precision(scores, truth) == pytest.approx(((1 + 2 / 3) / 2 + 1 / 2) / 2)
    assert metrics.precision_curve(scores, truth, 2).tolist() == [0.5, 0.5]
    found = metrics.annotation_quality(metrics.top_mask(scores, 1), truth)
    assert found == pytest.approx({"precision": 0.75, "recall": 0.75, "f1": 0.75, "n_plus": 2})


def test_stored_embeddings_keep_their_direction():
    embeddings = world(images=50)[0]
    assert (unit(quantise(embeddings)) * embeddings).sum(axis=1).min() > 0.9998


def test_rejections_on_images_without_words_lower_a_words_probability():
    embeddings, truth, _ = world()
    data = training(embeddings, first(truth, 200))
    before = fit_default(data).model.predict(embeddings).probabilities[:, 0]
    rejected = np.zeros(truth.shape, np.float32)
    rejected[200 + np.argsort(-before[200:1000])[:30], 0] = 1
    after = fit_default(replace(data, rejected=csr_array(rejected))).model.predict(embeddings).probabilities[:, 0]
    assert after[1000:].sum() < 0.7 * before[1000:].sum()


@pytest.mark.parametrize("seed", range(3))
def test_each_column_of_a_joint_regression_is_its_own_regression_on_the_entries_that_count(seed):
    rng = np.random.default_rng(seed)
    features, offsets = rng.normal(size=(300, 6)).astype("f"), rng.normal(size=(300, 4)).astype("f")
    labels = (features[:, :4] + rng.normal(size=(300, 4)) > np.arange(4)).astype("f")
    counted = rng.random((300, 4)) < 0.7
    found = logistic_columns(features, labels, offsets, 0.5, 200, counted)
    design = np.column_stack([features, np.ones(300)])
    for column in range(4):
        own = (values[:, column].astype(float) for values in (labels, counted, offsets))
        np.testing.assert_allclose(found[:, column], logistic(design, *own, np.zeros(7), np.full(7, 0.5)), atol=0.08)


def test_the_regression_tells_sister_kinds_apart_from_three_examples_each(monkeypatch):
    rng = np.random.default_rng(0)
    kinds, (families, own) = np.arange(1500) % WORDS, unit(rng.normal(size=(2, WORDS, DIMENSIONS)))
    looks = unit(families[np.arange(WORDS) // 3] + 0.5 * own)
    embeddings = unit(looks[kinds] + 0.12 * rng.normal(size=(1500, DIMENSIONS)) + 0.1)
    truth = kinds[:, None] == np.arange(WORDS)
    data = training(embeddings, first(truth, 3 * WORDS))
    corrected = quality(fit_default(data), embeddings, truth)
    monkeypatch.setattr(regression, "SHARE", 0)
    assert corrected > quality(fit_default(data), embeddings, truth) + 0.02


def test_past_the_budget_only_the_commonest_words_are_corrected_and_the_rest_are_as_they_were(monkeypatch):
    embeddings, truth, names = world(images=400)
    data = training(embeddings, truth, names)
    monkeypatch.setattr(regression, "MOST_PAIRS", 5 * 400)
    model = fit_default(data).model
    monkeypatch.setattr(regression, "SHARE", 0)
    change = model.predict(embeddings).probabilities - fit_default(data).model.predict(embeddings).probabilities
    changed, uses = np.abs(change).max(axis=0) > 1e-4, truth.sum(axis=0)
    assert changed.sum() == 5
    assert uses[changed].min() >= uses[~changed].max()

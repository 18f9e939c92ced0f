"""The default model on planted words."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.sparse import csr_array

from psm_es import PsmError
from psm_es.model import metrics
from psm_es.model.estimator import Record
from psm_es.model.fit import fit_chapter, fit_default
from psm_es.model.naming import only_where_best
from psm_es.model.numerics import logistic
from psm_es.model.ridge import Ridge
from psm_es.model.settings import Settings
from psm_es.model.training_set import TrainingSet
from psm_es.vectors import quantise, unit
from psm_indexer.evaluation.baselines import logistic_columns
from psm_indexer.evaluation.metrics import annotation_quality, precision_curve

pytestmark = pytest.mark.quick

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
    none, has_tags = np.zeros(counts.shape[1], bool), counts.sum(axis=1) > 0
    keys = [[f"word{word}"] for word in range(counts.shape[1])]
    given = embeddings, counts, csr_array(counts.shape), has_tags, np.ones(len(embeddings))
    return TrainingSet(*given, none, ~none, has_tags, none, keys, names, everyday)


def first(truth, count):
    return truth & (np.arange(len(truth)) < count)[:, None]


def quality(fit, embeddings, truth):
    return metrics.mean_average_precision(fit.model.predict(embeddings[-500:]).log_scores, truth[-500:])


@pytest.mark.parametrize("seed", range(3))
def test_probabilities_are_calibrated_and_held_out_quality_is_honest(seed):
    embeddings, truth, _ = world(seed)
    fit = fit_default(training(embeddings, first(truth, 1000)))
    probabilities = fit.model.predict(embeddings[-500:]).probabilities
    for low, high in ((0.5, 1), (0.1, 0.5)):
        band = (probabilities >= low) & (probabilities <= high)
        assert abs(probabilities[band].mean() - truth[-500:][band].mean()) < 0.05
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
    assert shuffled.jargon.mean() > 0.9
    assert np.flatnonzero(fit_default(training(embeddings, tags, names[[1, *range(1, WORDS)]])).jargon).tolist() == [0]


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


def test_tags_compete_only_where_the_owner_gives_so_many():
    rng = np.random.default_rng(0)
    embeddings, truth, _ = world(images=2500, noise=0.15)
    order = truth * rng.random(truth.shape)
    two_at_most = truth & (order >= np.sort(order, axis=1)[:, [-2]])
    unlimited, limited = (fit_default(training(embeddings, tags)).model.estimator for tags in (truth, two_at_most))
    assert limited.rivalry.max() < min(unlimited.rivalry.min(), 0) - 0.2
    centred = embeddings - embeddings.mean(axis=0)
    change = limited.log_odds(centred) - replace(limited, rivalry=0 * limited.rivalry).log_odds(centred)
    assert change[truth.sum(axis=1) >= 4].mean() < 0 < change[truth.sum(axis=1) == 1].mean()
    assert change.max() < 0.5


def test_a_taught_word_spreads_from_five_examples():
    embeddings, truth, _ = world(noise=0.1)
    tags = truth.copy()
    tags[np.flatnonzero(truth[:, 0])[5:], 0] = False
    fit = fit_default(replace(training(embeddings, tags), taught=np.arange(WORDS) == 0))
    probabilities = fit.model.predict(embeddings[-500:]).probabilities[:, 0]
    assert truth[-500:, 0][np.argsort(-probabilities)[:20]].mean() >= 0.9
    assert (probabilities >= 0.5).sum() >= 20


@pytest.mark.parametrize("seed", range(3))
def test_leaving_an_image_out_equals_fitting_without_it(seed):
    rng = np.random.default_rng(seed)
    features, labels = rng.normal(size=(40, 12)).astype("f"), (rng.random((40, 2)) < 0.3).astype("f")
    rows, centred = np.arange(40), labels - labels[:30].mean(axis=0)
    ridge = Ridge(features.__getitem__, rows < 30, csr_array(labels), 0.5)

    def without(row, rows):
        kept = [each for each in rows if each != row]
        gram = features[kept].T @ features[kept] + 0.5 * np.eye(12)
        return features[row] @ np.linalg.solve(gram, features[kept].T @ centred[kept])

    before = np.array([without(n, range(30)) for n in rows])
    np.testing.assert_allclose(ridge.left_out(rows) * ridge.deviations, before, atol=1e-4)
    ridge.judge(1, rows[30:], 1)
    after = np.column_stack([before[:, 0], [without(n, rows)[1] for n in rows]])
    np.testing.assert_allclose(ridge.left_out(rows) * ridge.deviations, after, atol=1e-4)
    fitted = features @ ridge.weights[:, 1] * ridge.deviations[1]
    np.testing.assert_allclose(fitted, _fitted(features, centred[:, 1]), atol=1e-4)


def _fitted(features, labels):
    return features @ np.linalg.solve(features.T @ features + 0.5 * np.eye(12), features.T @ labels)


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
    arrays = [*prediction, *vars(fitted.scale).values()]
    assert all(np.isfinite(values).all() for values in arrays if values is not None)
    np.testing.assert_allclose(prediction.concepts.sum(axis=1), 1, rtol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_logistic_reaches_each_groups_optimum(seed):
    rng = np.random.default_rng(seed)
    design, weights, groups = 5 * rng.normal(size=(400, 3)), rng.random(400), rng.integers(2, size=400)
    labels, priors = (design[range(400), groups] + rng.normal(size=400) > 0).astype(float), 3 * rng.normal(size=(3, 3))

    def loss(b, group):
        each = np.logaddexp(0, design @ b) - labels * (design @ b)
        return weights * (groups == group) @ each + ((b - priors[group]) ** 2).sum() / 2

    for group, found in enumerate(logistic(design, labels, weights, priors, np.ones(3), groups)):
        assert loss(found, group) == pytest.approx(minimize(loss, priors[group], group).fun, abs=0.02)


def test_metrics_on_a_worked_example():
    scores = np.array([[0.9, 0.1, 0], [0.8, 0.7, 0], [0.3, 0.6, 0]])
    truth = np.array([[True, False, False], [False, False, False], [True, True, False]])
    assert metrics.mean_average_precision(scores, truth) == pytest.approx(((1 + 2 / 3) / 2 + 1 / 2) / 2)
    assert precision_curve(scores, truth, 2).tolist() == [0.5, 0.5]
    found = annotation_quality(metrics.top_mask(scores, 1), truth)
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
def test_each_column_of_a_joint_regression_is_its_own_regression(seed):
    rng = np.random.default_rng(seed)
    features, offsets = rng.normal(size=(300, 6)).astype("f"), rng.normal(size=(300, 4)).astype("f")
    labels = (features[:, :4] + rng.normal(size=(300, 4)) > np.arange(4)).astype("f")
    found = logistic_columns(features, labels, offsets, 0.5, 200)
    prior, precision = np.append(np.zeros(7), 1)[None], np.append(np.full(7, 0.5), 1e9)
    for column in range(4):
        design = np.column_stack([features, np.ones(300), offsets[:, column]])
        own = logistic(design, labels[:, column], np.ones(300), prior, precision, np.zeros(300, int))
        np.testing.assert_allclose(found[:, column], own[0, :7], atol=0.08)


def test_every_word_of_a_large_vocabulary_gets_the_regression():
    embeddings, truth, _ = world(noise=0.2)
    data = training(embeddings, first(truth, 1000))
    fit = fit_default(data, Settings(weights=200 * WORDS))
    assert len(fit.model.estimator.centres) <= 200
    assert fit.skill.min() > 0.7
    assert quality(fit, embeddings, truth) > quality(fit_default(data), embeddings, truth) - 0.02


def catalogue(title_of, fields_of=lambda row, words: []):
    """Pictures that are hard to read, of which the first 1,000 are tagged. All have a record."""
    embeddings, truth, _ = world(noise=0.45)
    shown = [np.flatnonzero(row).tolist() for row in truth]
    records = [Record(fields_of(row, words), title_of(row, words)) for row, words in enumerate(shown)]
    data = training(embeddings, first(truth, 1000))
    return replace(data, records=records, described=np.ones(len(records), bool)), truth


def test_titles_and_fields_help_and_a_document_without_them_loses_nothing():
    data, truth = catalogue(
        lambda row, words: [f"word{words[0]}" if row % 2 else f"other{words[0]}", f"noise{row % 7}"],
        lambda row, words: [f"maker{words[-1] // 2}"],
    )
    fit, plain = fit_default(data), fit_default(replace(data, records=()))
    prediction, truth = fit.model.predict(data.embeddings[-500:], data.records[-500:]), truth[-500:]
    read = metrics.mean_average_precision(prediction.log_scores, truth)
    assert len(fit.model.estimator.corrections) == 2
    assert read > quality(plain, data.embeddings, truth) + 0.15
    assert fit.quality == pytest.approx(read, abs=0.04)
    sure = prediction.probabilities >= 0.5
    assert prediction.probabilities[sure].mean() == pytest.approx(truth[sure].mean(), abs=0.05)
    bare = fit.model.predict(data.embeddings[-500:], [Record()] * 500).probabilities
    np.testing.assert_allclose(bare, plain.model.predict(data.embeddings[-500:]).probabilities, atol=1e-5)


@pytest.mark.parametrize(
    "title_of",
    [
        lambda row, words: [f"noise{row % 50}", f"more{row % 31}"],
        lambda row, words: [f"word{word}" for word in words] if row < 1000 else ["untitled"],
    ],
    ids=["noise", "a copy of the tags"],
)
def test_text_that_says_nothing_of_untagged_images_is_not_read(title_of):
    assert not fit_default(catalogue(title_of)[0]).model.estimator.corrections


def test_a_name_is_not_guessed_from_looks_unless_it_can_be_seen_or_is_written():
    embeddings, truth, names = world(noise=0.15)
    tags = first(truth, 1000)
    tags[np.flatnonzero(tags[:, 0])[2:], 0] = False
    model = fit_default(replace(training(embeddings, tags, names), proper=np.arange(WORDS) < 2)).model
    likely = model.predict(np.concatenate([embeddings[1000:], names[:1]])).probabilities.max(axis=0)
    assert (likely[0] <= 0.1, likely[1] > 0.9) == (True, True)
    assert model.predict(names[:1], [Record(text=["word0"])]).probabilities[0, 0] > 0.1


def test_a_word_is_as_likely_as_its_narrower_ones():
    embeddings, truth, _ = world()
    data = replace(training(embeddings, first(truth, 500)), tree=np.array([[0, 1], [0, 2], [3, 2]]))
    found = fit_default(data).model.predict(embeddings).probabilities
    assert (found[:, 0] >= found[:, 1:3].max(axis=1)).all() and (found[:, 3] >= found[:, 2]).all()


def test_confirming_the_best_hits_never_loses_the_others_and_judging_gives_a_skill():
    embeddings, truth, names = world(noise=0.15)
    data = training(embeddings, np.zeros_like(truth), names)
    best = np.argsort(-embeddings @ names.T, axis=0)

    def taught(count, rejections=0):
        tags, refused = np.zeros((2, *truth.shape), np.float32)
        for word in range(WORDS):
            is_right = truth[best[:, word], word]
            tags[best[is_right, word][:count], word] = refused[best[~is_right, word][:rejections], word] = 1
        fit = fit_default(replace(data, counts=csr_array(tags), rejected=csr_array(refused), taught=tags.any(axis=0)))
        hits = fit.model.predict(embeddings).probabilities >= fit.scale.thresholds
        return annotation_quality(hits, truth)["f1"], fit.skill

    none, *more = (taught(count)[0] for count in (0, 1, 3, 10))
    assert none > 0.5 and min(more) > none - 0.01
    assert np.isfinite(taught(5, 25)[1]).all()


def test_a_taught_word_names_only_the_concepts_that_it_fits_best():
    naming = np.array([[0.8, 0.8], [0.7, 0.7], [0.5, 0.5]], np.float32)
    assert (only_where_best(naming, [1]) > 0).tolist() == [[True, True], [True, True], [True, False]]

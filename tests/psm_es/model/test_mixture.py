"""EM against the equations written out naively, and on planted concepts."""

from itertools import islice, pairwise

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.stats import multivariate_normal

from psm_es.model import chapter, mixture
from psm_es.model.mixture import Mixture, Rules

pytestmark = pytest.mark.quick


def random_problem(seed, images=25, words=6, concepts=3, dimensions=2):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(0.6, (images, words)) * rng.uniform(0.5, 1.5, (images, words))
    counts[np.arange(images), rng.integers(words, size=images)] += 1
    roots = rng.normal(size=(concepts, dimensions, dimensions))
    covariances = roots @ roots.transpose(0, 2, 1) + np.eye(dimensions)
    model = Mixture(
        rng.dirichlet(np.ones(concepts) * 5),
        rng.normal(size=(concepts, dimensions)),
        covariances,
        rng.dirichlet(np.ones(words), concepts),
    )
    return rng.normal(size=(images, dimensions)), counts, model


def densities(model, features):
    return np.stack(
        [multivariate_normal(*gaussian).pdf(features) for gaussian in zip(model.means, model.covariances, strict=True)],
        1,
    )


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_a_step_follows_the_equations(seed, exact, monkeypatch):
    monkeypatch.setattr(mixture, "BLOCK", 7)
    features, n, model = random_problem(seed)
    weighted = model.priors * densities(model, features)
    joint = weighted[:, None, :] * model.words.T[None]  # 7.3, before the sum over k
    given_image = weighted / weighted.sum(1, keepdims=True)  # 7.7
    given_pair = n[:, :, None] * joint / joint.sum(2, keepdims=True)  # 7.8, times n
    weights = given_pair.sum(1) if exact else n.sum(1)[:, None] * given_image

    (_, log_likelihood), (after, _) = islice(mixture.iterate(model, features, csr_array(n), Rules(exact, ridge=0)), 2)
    assert log_likelihood == pytest.approx((n * np.log(joint.sum(2))).sum())  # 7.6
    for k, w in enumerate(weights.T):
        np.testing.assert_allclose(after.means[k], np.average(features, 0, w))  # 7.12
        np.testing.assert_allclose(after.covariances[k], np.cov(features.T, aweights=w, bias=True))  # 7.13
    np.testing.assert_allclose(after.priors, given_pair.sum((0, 1)) / n.sum())  # 7.14
    np.testing.assert_allclose(after.words, (given_pair.sum(0) / given_pair.sum((0, 1))).T)  # 7.15


@pytest.mark.parametrize("seed", range(3))
def test_annotation_and_retrieval_follow_the_equations(seed):
    features, _, model = random_problem(seed)
    p = densities(model, features)
    np.testing.assert_allclose(chapter.annotation(model, features), p / p.sum(1, keepdims=True) @ model.words)  # 7.20
    given_word = model.priors[:, None] * model.words / (model.priors @ model.words)
    np.testing.assert_allclose(np.exp(chapter.log_retrieval(model, features)), p @ given_word)  # 7.21


def test_a_shared_variance_is_the_same_gaussian():
    features, _, model = random_problem(0)
    own = Mixture(model.priors, model.means, np.tile(0.3 * np.eye(2), (3, 1, 1)), model.words)
    shared = Mixture(model.priors, model.means, np.array(0.3), model.words)
    np.testing.assert_allclose(shared.log_densities(features), np.log(densities(own, features)))


@pytest.mark.parametrize("seed", range(20))
def test_exact_em_never_lowers_the_likelihood(seed):
    features, counts, model = random_problem(seed, images=80)
    steps = [value for _, value in islice(mixture.iterate(model, features, csr_array(counts), Rules(ridge=0)), 20)]
    assert all(after >= before - 1e-8 for before, after in pairwise(steps))
    assert steps[-1] > steps[0]


@pytest.mark.parametrize("planted", [2, 3, 5])
def test_planted_concepts_and_their_number_are_recovered(planted):
    rng = np.random.default_rng(planted)
    means, words = 12 * np.eye(6)[:planted], np.repeat(np.eye(planted), 3, axis=1) / 3
    concepts = np.arange(300) % planted
    features = means[concepts] + rng.normal(size=(300, 6))
    fitted = chapter.fit_by_mdl(features, csr_array(rng.multinomial(12, words[concepts]).astype(float)), seed=0)

    assert len(fitted.priors) == planted
    _, order = linear_sum_assignment(np.linalg.norm(means[:, None] - fitted.means, axis=2))
    np.testing.assert_allclose(fitted.means[order], means, atol=0.5)
    np.testing.assert_allclose(fitted.words[order], words, atol=0.07)
    np.testing.assert_allclose(fitted.priors, 1 / planted, atol=0.01)


def test_the_description_length_counts_the_chapters_parameters():
    parameters = (4 - 1) + 4 * (7 - 1) + 4 * (50 - 1) + 3**2
    assert chapter.description_score(-100, 4, 50, 7, 3) == pytest.approx(-100 - parameters / 2 * np.log(7 * 50))

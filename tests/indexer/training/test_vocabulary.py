"""From a sample to a vocabulary. No engine is asked, and nothing is downloaded."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from psm_es.encoders import SPACES
from psm_es.text.words import verb_root
from psm_indexer.sources.keywords import names_in
from psm_indexer.state.options import ModelOptions
from psm_indexer.training.fitting import Names, fit_sample
from psm_indexer.training.people import homonyms
from psm_indexer.training.sample import Picture, Sample, _usual_spellings
from psm_indexer.training.thesaurus import ancestors

pytestmark = pytest.mark.quick


def sample_of(worded, spellings=()):
    """Each picture is its words' directions and some noise. `worded` gives its terms."""
    rng = np.random.default_rng(0)
    directions = {word: rng.normal(size=160) for word in ("shoe", "bag", "puma", "red")}
    pictures = []
    for number in range(400):
        shown = [rng.choice(["shoe", "bag"]), *(word for word in ("puma", "red") if rng.random() < 0.3)]
        vector = sum(directions[word] for word in shown) + rng.normal(size=160)
        pictures.append(Picture([str(number)], np.rint(10 * vector).astype(np.int8), 1, worded(shown, rng)))
    return Sample(pictures, dict(spellings), [], [], [])


def labels_for(sample):
    return set(fit_sample(sample, ModelOptions(), "en", Names(SPACES["classic"], {}), lambda *_: None)[0].labels)


def test_running_text_gives_only_words_that_can_be_seen_as_the_owner_writes_them():
    def worded(shown, rng):
        phrases = ["red shoe"] if {"red", "shoe"} <= set(shown) else []
        return dict.fromkeys([*shown, *phrases, *(["sale"] if rng.random() < 0.2 else [])], 0.7)

    assert labels_for(sample_of(worded, {"shoe": ["shoes", "shoe"]})) == {"shoes", "bag", "puma", "red"}


def test_a_tag_on_nearly_everything_is_bookkeeping_but_a_rare_invisible_one_stays():
    def worded(shown, rng):
        return dict.fromkeys([*shown, "imported", *(["favourite"] if rng.random() < 0.1 else [])], 1.0)

    assert labels_for(sample_of(worded)) == {"shoe", "bag", "puma", "red", "favourite"}


@pytest.mark.parametrize(
    ("name", "elsewhere", "weight", "is_learned"),
    [
        ("lily", "flower", 1.0, True),
        ("lily", None, 1.0, True),
        ("lily", "girl", 1.0, False),
        ("lily", "flower", 0.7, False),
        ("krzysztof", "flower", 1.0, False),
    ],
)
def test_a_name_is_learned_as_a_thing_only_from_tagged_pictures_of_another_look(name, elsewhere, weight, is_learned):
    rng = np.random.default_rng(0)
    looks = {look: rng.normal(size=32) for look in ("girl", "flower", "car")}
    shown = [
        ("girl", {name: 1.0}, {name}),
        ("car", {}, set()),
        *([(elsewhere, {name: weight}, set())] if elsewhere else []),
    ] * 5
    codes = [np.rint(20 * looks[look] + rng.normal(size=32)).astype(np.int8) for look, _, _ in shown]
    _, terms, named = zip(*shown, strict=True)
    assert homonyms(codes, terms, named, "en") == ({name} if is_learned else set())


def test_importing_the_library_leaves_pillows_limit_alone():
    script = "from PIL import Image as I; n = I.MAX_IMAGE_PIXELS; import psm_es.ranker, psm_es.images.decoding as d; "
    subprocess.run([sys.executable, "-c", script + "assert I.MAX_IMAGE_PIXELS == n < d.MAX_PIXELS"], check=True)


def vocabulary_for(sample, **options):
    return fit_sample(sample, ModelOptions(**options), "en", Names(SPACES["classic"], {}), lambda *_: None)[0]


def test_an_owner_with_tags_is_suggested_only_those_as_they_are_typed():
    sample = sample_of(lambda shown, rng: {word: 0.7 if word == "red" else 1.0 for word in shown})
    sample.typed = {"shoe": "Shoes, walking", "bag": "bag", "puma": "puma"}
    vocabulary = vocabulary_for(sample)
    assert dict(zip(vocabulary.labels, vocabulary.suggestions, strict=True)) == sample.typed | {"red": ""}
    assert [vocabulary.labels[word] for word in np.flatnonzero(vocabulary.proper)] == ["shoe"]


def test_a_term_with_a_comma_is_barred_whole():
    sample = sample_of(lambda shown, rng: dict.fromkeys([*shown, *["bag red"] * ("puma" in shown)], 1.0))
    assert set(vocabulary_for(sample, never_predict=["bag, red"]).labels) == {"shoe", "puma"}
    sample.typed = {"bag red": "bag, red"}
    assert set(vocabulary_for(sample, never_predict=["bag, red"]).labels) == {"shoe", "puma", "bag", "red"}


def test_a_verb_is_shown_as_somebody_wrote_it():
    for verb in ("playing", "riding", "played", "skiing", "leaping"):
        usual, _ = _usual_spellings({}, Counter([verb]), "en")
        assert usual[verb_root(verb, "en")] == [verb]


@pytest.mark.parametrize("seed", range(10))
def test_a_term_lies_under_all_that_can_be_reached_from_it(seed):
    edges = np.random.default_rng(seed).random((8, 8)) < 0.15
    reached = np.linalg.matrix_power(edges + np.eye(8), 8) > 0
    found = ancestors((str(low), str(high)) for low, high in zip(*np.nonzero(edges), strict=True))
    for word, row in enumerate(reached):
        assert sorted(found.get(str(word), [])) == [str(each) for each in np.flatnonzero(row) if each != word]


@pytest.mark.parametrize(
    ("keyword", "names"),
    [
        ("people > nudes > female", []),
        ("People > Nudes > Female", []),
        ("people > actions: postures and motions > sitting", []),
        ("people > named individuals > Turner, J.M.W.", ["Turner, J.M.W."]),
        ("People|Teachers|Rose", ["Rose"]),
        ("People|Williams|John", ["Williams", "John"]),
        ("people/friends/lily", ["lily"]),
    ],
)
def test_a_class_under_people_is_no_name(keyword, names):
    assert names_in([keyword]) == names

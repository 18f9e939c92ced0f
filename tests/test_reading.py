"""From text to DSL, and from a sample to a vocabulary. No engine is asked, and nothing is downloaded."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opensearchpy import OpenSearch

from psm_es import PsmError
from psm_es.encoders import SPACES
from psm_es.engine.client import Engine
from psm_es.model.semantic import Scale
from psm_es.query.compile import compile_plan
from psm_es.query.context import Context
from psm_es.query.parse import parse
from psm_es.query.plan import make_plan
from psm_es.query.reading import read
from psm_es.query.spelling import correction
from psm_es.store.generation import Generation
from psm_es.store.lexicon import Lexicon
from psm_es.store.pointer import Pointer
from psm_es.text.matching import search_keys
from psm_es.text.words import key
from psm_indexer.state.options import ModelOptions
from psm_indexer.training.fitting import Names, fit_sample
from psm_indexer.training.sample import Picture, Sample

TAGS = ["shirts", "tshirts", "red", "navy blue", "blue", "sky", "clouds", "white", "sunset", "people", "cars"]
TAGS += ["flip flops", "no entry", "café", "東京", "本"]
LABELS = [*TAGS, "t shirt", "blue shirt", "run"]
FIELDS = {
    "price": {"exact": "fields.price", "number": "numbers.price"},
    "year": {"exact": "fields.year", "number": "numbers.year"},
    "brand": {"exact": "fields.brand"},
}
LEXICON = Lexicon(
    labels=LABELS,
    columns={key(word, "en"): n for n, word in enumerate(LABELS)},
    jargon=[],
    withheld=["marie curie"],
    placeholders=[],
    word_level=0,
    text_centre=np.zeros(1),
    image_centre=np.zeros(1),
    tag_words=list(range(len(TAGS))),
    values={"franco leone": [("brand", "Franco Leone")], "2011": [("year", "2011")]},
)


def reading_of(text, language="en", fields=FIELDS, literal=False):
    return read(parse(text, literal), LEXICON, fields, language)


def shown(terms):
    """A word of the model by its label, and anything else as typed, in brackets."""
    return [LABELS[next(iter(term.words))] if term.words else f"[{term.text}]" for term in terms]


@pytest.mark.parametrize(
    ("query", "terms"),
    [
        ("Navy Blue SHIRT", ["navy blue", "shirts"]),
        ("blue shirts", ["blue", "shirts"]),
        ("T shirts, t-shirt", ["tshirts", "tshirts"]),
        ("flipflops", ["flip flops"]),
        ("cafe", ["café"]),
        ("show me photos of red cars", ["red", "cars"]),
        ("Franco Leone shirts", ["[franco leone]", "shirts"]),
        ("year 2011 shirts", ["[2011]", "shirts"]),
        ("KX-450 red", ["[kx 450]", "red"]),
        ("no entry", ["no entry"]),
        ("the who", ["[the]", "[who]"]),
        ("東京タワー", ["東京", "[タワー]"]),
        ("本日", ["[本日]"]),
        ("Marie Curie running", ["[marie curie]", "run"]),
    ],
)
def test_terms(query, terms):
    assert shown(reading_of(query).content) == terms


@pytest.mark.parametrize(
    ("query", "language", "wanted", "unwanted"),
    [
        ("shirts not red", "en", ["shirts"], [["red"]]),
        ("shirts, except navy blue", "en", ["shirts"], [["navy blue"]]),
        ("shirts but not in red", "en", ["shirts"], [["red"]]),
        ("not red shirts", "en", ["shirts"], [["red"]]),
        ("non-red shirts", "en", ["shirts"], [["red"]]),
        ("sky without clouds at sunset", "en", ["sky", "sunset"], [["clouds"]]),
        ("sky without white clouds", "en", ["sky"], [["white", "clouds"]]),
        ("sky with no people or cars, sunset", "en", ["sky", "sunset"], [["people"], ["cars"]]),
        ("sky no people sunset", "en", ["sky", "sunset"], [["people"]]),
        ('sky -"white clouds" -cars', "en", ["sky"], [["white", "clouds"], ["cars"]]),
        ('shirts "not" red', "en", ["shirts", "[not]", "red"], []),
        ("perfume no 5", "en", ["[perfume]", "[5]"], []),
        ("non-iron shirts", "en", ["[non iron]", "shirts"], []),
        ("shirts not", "en", ["shirts"], []),
        ("Himmel ohne Wolken am Abend", "de", ["[himmel]", "[abend]"], [["[wolken]"]]),
        ("barco no mar", "pt", ["[barco]", "[mar]"], []),
    ],
)
def test_a_negation_ends_where_its_phrase_ends(query, language, wanted, unwanted):
    reading = reading_of(query, language)
    assert (shown(reading.content), list(map(shown, reading.unwanted))) == (wanted, unwanted)


@pytest.mark.parametrize(
    ("query", "field", "bounds"),
    [
        ("shirts under 50", "price", {"lt": 50}),
        ("under $49.99 shirts", "price", {"lt": 49.99}),
        ("shirts over 20 euros", "price", {"gt": 20}),
        ("shirts <20", "price", {"lt": 20}),
        ("shirts price:<=20", "price", {"lte": 20}),
        ("shirts between 10 and 20", "price", {"gte": 10, "lte": 20}),
        ("shirts since 2012", "year", {"gte": 2012}),
        ("shirts from 2011 to 2013", "year", {"gte": 2011, "lte": 2013}),
        ("shirts year under 2012", "year", {"lt": 2012}),
    ],
)
def test_ranges_as_people_say_them(query, field, bounds):
    reading = reading_of(query)
    assert [condition.way for condition in reading.conditions] == [{"range": {f"numbers.{field}": bounds}}]
    assert shown(reading.content) == ["shirts"]


def test_a_range_without_a_field_is_set_aside_and_a_count_is_no_range():
    reading = reading_of("shirts under 50", fields={})
    assert (shown(reading.content), reading.steps) == (
        ["shirts"],
        [{"kind": "set aside", "typed": "under 50", "read": ""}],
    )
    assert reading_of("a red fox jumps over 2 cars").conditions == []


def test_literal_text_has_no_operators():
    reading = reading_of('red -shirts like:x price:5 "sky"', literal=True)
    assert (reading.unwanted, reading.examples, reading.conditions) == ([], [], [])
    assert {"red", "shirts", "sky"} < set(shown(reading.content))


def context():
    size = len(LABELS)
    generation = Generation(1, SPACES["classic"], "", "en", lambda part: {"word_counts": {"text": {}}})
    generation.lexicon = LEXICON
    floors = -np.arange(4.0, 4 + size)
    generation.scale = Scale(*np.ones((2, size)), floors, np.zeros(size), np.full(size, 0.1), np.full(size, 0.4))
    pointer = Pointer("uid", False, "en", {}, "index", "classic/1", "classic/1", generation=1, fields=FIELDS)
    return Context(Engine(OpenSearch("http://127.0.0.1:9")), pointer, generation)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("shrits", "shirts"),
        ("sunnset", "sunset"),
        ("tsirts", "tshirts"),
        ("redcars", "red cars"),
        ("qwerty", ""),
        ("skt", ""),
    ],
)
def test_typing_errors(typed, meant):
    assert correction(typed, context().generation) == meant


@pytest.mark.parametrize(("strictness", "probability"), [(0.5, 0.4), (0, 0.4**4), (1, 0.4**0.25)])
def test_the_cut_off_is_on_the_product_of_the_words(strictness, probability):
    compiled = compile_plan(make_plan(reading_of("red shirts"), [], context(), strictness), context())
    certain = 4 + 6
    assert compiled.least == pytest.approx(certain + math.log(probability))
    assert [compiled.score(points) for points in (compiled.least, compiled.best)] == pytest.approx([0.05, 1])


PIECES = [
    *TAGS,
    *[
        "not",
        "no",
        "or",
        ",",
        "-",
        '"',
        ":",
        "^2",
        "..",
        "under",
        "between",
        "and",
        "50",
        "2011",
        "year:",
        "price:<",
        "brand:",
        "word:",
        "tag:",
        "é",
        "日",
    ],
    " ",
    " ",
]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8).map("".join), st.booleans())
def test_any_text_compiles_or_names_a_bad_bound(text, literal):
    try:
        reading = reading_of(text, literal=literal)
    except PsmError as error:
        assert not literal
        assert "field" in str(error) or "may be" in str(error)
        return
    compiled = compile_plan(make_plan(reading, [], context(), 0.5), context())
    assert 0 <= compiled.zero <= compiled.least <= compiled.best
    json.dumps(compiled.clause(), allow_nan=False)


def test_looser_spellings_of_a_text():
    assert {"krivoklat", "kx450", "kx", "450", "日本", "cafe"} <= set(
        search_keys("Křivoklát KX-450 日本の Cafés", "en")
    )
    assert "日本" not in search_keys("本日", "en")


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


def test_importing_the_library_leaves_pillows_limit_alone():
    script = "from PIL import Image as I; n = I.MAX_IMAGE_PIXELS; import psm_es.ranker, psm_es.images.decoding as d; "
    subprocess.run([sys.executable, "-c", script + "assert I.MAX_IMAGE_PIXELS == n < d.MAX_PIXELS"], check=True)

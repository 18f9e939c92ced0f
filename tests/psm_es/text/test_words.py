"""Words from tags, captions, queries and lists."""

import random

import pytest

from psm_es import PsmError
from psm_es.query.syntax import Part, parse
from psm_es.text.extraction import words_from
from psm_es.text.numbers import as_number, readings
from psm_es.text.restricted import is_restricted
from psm_es.text.words import key
from psm_indexer.sources.word_lists import read_vocabulary, read_withheld_words, withheld_keys

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    "spellings",
    [
        ("Dog", "dog ", "dogs", "dog's"),
        ("t-shirt", "T Shirts"),
        ("St. Louis", "st louis"),
        ("Dänemark", "DA\u0308NEMARK"),
        ("woman", "Women"),
        ("leaf", "leaves"),
        ("kurta", "kurtas"),
        ("men", "mens", "men's"),
    ],
)
def test_spellings_of_one_word_share_a_key(spellings):
    assert len({key(spelling, "en") for spelling in spellings}) == 1


@pytest.mark.parametrize(
    "pair", [("glass", "glasses"), ("short", "shorts"), ("c", "c++"), ("frozen", "freeze"), ("काम", "कम"), ("?", "!")]
)
def test_different_words_do_not(pair):
    assert key(pair[0], "en") != key(pair[1], "en")


def test_a_caption_gives_nouns_phrases_adjectives_and_action_verbs():
    found = words_from("Two brown dogs are running quickly through the tall grass with a tennis ball.", "en")
    assert found.keys() == {
        "brown",
        "dog",
        "brown dog",
        "run",
        "tall",
        "grass",
        "tall grass",
        "tennis",
        "ball",
        "tennis ball",
    }
    assert found["dog"] > found["run"]


def test_a_language_without_a_tagger_or_a_lemmatiser_still_gives_words():
    assert words_from("Die Hunde und die Boote", "de").keys() == {"hund", "boot"}
    assert words_from("河上的桥", "zh").keys() >= {"河", "桥"}


def test_a_german_noun_and_its_plural_are_one_word():
    for forms in (("Taube", "Tauben"), ("Hund", "Hunde"), ("Rock", "Röcke")):
        assert len({key(form, "de") for form in forms}) == 1


@pytest.mark.parametrize(
    ("language", "never", "fine"),
    [
        ("de", ["Muslimin", "schwanger", "Juden", "schwarzer Mann", "Juni"], ["schwarzer Hund", "Kirche", "Mann"]),
        ("es", ["embarazada", "mujer musulmana", "hombre negro", "judío"], ["gato negro", "iglesia", "negro"]),
        ("fr", ["handicapé", "femme enceinte", "juif"], ["chat noir", "éléphant africain"]),
        ("en", ["беременная", "těhotná"], ["Christmas", "gravity", "Asia", "immigration office"]),
    ],
)
def test_traits_are_restricted_in_other_languages(language, never, fine):
    assert [word for word in never + fine if is_restricted(key(word, language))] == never


def test_restricted_words():
    never = ["2019", "W60005L2", "June 2020", "Muslim", "asian women", "black man", "Pregnant", "12"]
    never += ["Caucasian male", "muslim bride", "East Asian", "Middle Eastern", "breast cancer", "diabetes", "May"]
    fine = ["f-16", "4x4", "african elephant", "buddhist temple", "black", "black dog", "people", "mayflower"]
    assert [word for word in never + fine if is_restricted(key(word, "en"))] == never


def test_the_query_syntax():
    assert parse('tiger -"polar bear" snow^2 -like:a/b.jpg^.5 year:2011..2013 “navy blue” "unclosed - x^') == [
        Part("tiger"),
        Part("polar bear", negated=True, quoted=True),
        Part("snow", weight=2),
        Part("a/b.jpg", "like", negated=True, weight=0.5),
        Part("2011..2013", "year"),
        Part("navy blue", quoted=True),
        *map(Part, ['"unclosed', "-", "x^"]),
    ]


def test_any_part_survives_being_written_and_parsed():
    rng = random.Random(0)
    for _ in range(2000):
        value, field = ("".join(rng.choices('ab "\\:^-2\n“”é', k=rng.randint(least, 6))) for least in (1, 0))
        part = Part(value, field, rng.random() < 0.5, weight=rng.choice([1, 0.125, 2]))
        [parsed] = parse(str(part))
        assert (parsed.value, parsed.field, parsed.negated, parsed.weight) == (value, field, part.negated, part.weight)


@pytest.mark.parametrize(
    "text",
    [
        "Rock,Röcke|Kilt,skirt\nBoot\n",
        "\ufeffMy words;;\r\n\r\n Term ;SYNONYMS;Gloss\r\nRock;Röcke, Kilt;skirt\r\n;;\r\nBoot;;\r\n",
        "gloss\tterm\tsynonyms\nskirt\tRock\tRöcke; Kilt\n\tBoot\n",
        '# comment\n"Rock", "Röcke, Kilt", "skirt"\nBoot',
        "Words, as of 2024\nTerm;Synonyms;Gloss\nRock;Röcke|Kilt;skirt\nTerm;Synonyms;Gloss\nBoot\n",
        "Rock;Röcke, Kilt;skirt\rBoot\r",
    ],
)
def test_a_vocabulary_as_people_save_it(tmp_path, text):
    (tmp_path / "terms.csv").write_bytes(text.encode())
    assert read_vocabulary(tmp_path / "terms.csv") == [
        {"term": "Rock", "synonyms": ["Röcke", "Kilt"], "gloss": "skirt"},
        {"term": "Boot", "synonyms": [], "gloss": ""},
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a\nb,c,d,e\n", "line 2: has more cells"),
        ("Röcke".encode("cp1252"), "not UTF-8.*--encoding"),
        (b"tiger\nword\nlion\n", "line 2: 'word' may be a header or a term"),
    ],
)
def test_a_bad_vocabulary_names_its_cause(tmp_path, data, cause):
    (tmp_path / "terms.csv").write_bytes(data)
    with pytest.raises(PsmError, match=cause):
        read_vocabulary(tmp_path / "terms.csv")


def test_a_term_may_look_like_a_header_or_a_comment(tmp_path):
    (tmp_path / "terms.txt").write_text("term\ntiger\nword\n#metoo\n# a comment\n")
    assert [entry["term"] for entry in read_vocabulary(tmp_path / "terms.txt")] == ["tiger", "word", "#metoo"]


@pytest.mark.parametrize("text", ["Oslo\n#metoo\n", "Oslo, #metoo", '"Oslo";;\r\n# mine\r\n"#metoo";;', "Oslo\t#metoo"])
def test_no_listed_word_is_lost(tmp_path, text):
    (tmp_path / "never.txt").write_text(text)
    assert withheld_keys(read_withheld_words(tmp_path / "never.txt"), (), "en") >= {"oslo", key("#metoo", "en")}


@pytest.mark.parametrize(
    ("typed", "numbers"),
    [
        ("12,5", [12.5]),
        ("-$1,300", [-1300]),
        ("$3.499", [3.499]),
        ("0,125", [0.125]),
        ("1.300", [1.3]),
        ("１２ kg", [12]),
        ("1,300", [1.3, 1300]),
        ("1.300 €", [1.3, 1300]),
        *(
            (other, [])
            for other in ("2011-05-04", "4.5.2011", "1,2,3", "38 40", "A4", "nan", "12 herons", True, 10**400)
        ),
    ],
)
def test_numbers_as_people_type_them(typed, numbers):
    assert readings(typed) == numbers


def test_a_price_is_read_back_in_any_style():
    chance = random.Random(0)
    for _ in range(500):
        price = round(chance.choice([-1, 1]) * 10 ** chance.uniform(-1, 9), 2)
        marks = chance.choice([",.", ".,", " ,", "\u202f,", "’."])
        typed = f"{price:,.2f}".translate(str.maketrans(",.", marks)) + chance.choice(["", " €", " CHF", "%"])
        assert as_number(typed) == price, typed

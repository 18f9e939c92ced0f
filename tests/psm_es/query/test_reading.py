"""From text to a reading and its DSL, on the collection of stand_in.py. No engine is asked, and nothing downloaded."""

import json
import math
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psm_es import PsmError
from psm_es.query.compile import compile_plan
from psm_es.query.cutoff import make_plan
from psm_es.query.examples import EncodedExample
from psm_es.query.meanings.amounts import price_fields
from psm_es.query.meanings.spelling import nearest
from psm_es.query.reader import read
from psm_es.query.syntax import Part, parse
from psm_es.query.text_match import text_match
from psm_es.query.vectors import vector_query
from psm_es.text.matching import search_keys, sequence
from psm_es.text.spoken_dates import said_periods
from stand_in import FIELDS, LABELS, TAGS, Encoder, encoded, new_context

pytestmark = pytest.mark.quick

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def query_of(text, literal=False, **options):
    return read(parse(text, literal), new_context(**options), literal)


def shown(alternative):
    """A word of the model by its label, what the owner must have stated in brackets, and a description in braces."""
    wanted = alternative.wanted
    terms = [LABELS[next(iter(term.words))] if term.words else f"[{term.text}]" for term in wanted.terms]
    return terms + [f"{{{wanted.description}}}"] * wanted.is_described


def steps(query, *kinds):
    return [(step["kind"], step["typed"], step["read"]) for step in query.steps if not kinds or step["kind"] in kinds]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Navy Blue SHIRT", ["navy blue", "shirts"]),
        ("blue shirts", ["blue", "shirts"]),
        ("T shirts, t-shirt", ["tshirts", "tshirts"]),
        ("flipflops", ["flip flops"]),
        ("cafe", ["café"]),
        ("show me photos of red cars", ["red", "cars"]),
        ("Franco Leone shirts", ["[franco leone]", "shirts"]),
        ("year 2011 shirts", ["[year 2011]", "shirts"]),
        ("no entry", ["no entry"]),
        ("boat, sailing", ["boat, sailing"]),
        ("the who", ["{the who}"]),
        ("東京タワー", ["東京", "{東京タワー}"]),
        ("本日", ["{本日}"]),
        ("Marie Curie beach", ["[marie curie]", "beach"]),
        ("Constable boats", ["[constable]", "boats"]),
        ("Henry Moore", ["[henry moore]"]),
        ("Joseph Turner dog", ["[joseph turner]", "dog"]),
        ("Constable lighthouse", ["[constable]", "{lighthouse}"]),
        ("works by Turner", ["[turner]"]),
        ("puma shirts", ["puma", "shirts"]),
        ("next shirts", ["[next]", "shirts"]),
        ("dog next to the sunset", ["dog", "sunset"]),
        ("AB1234", ["[ab1234]"]),
        ("lighthouse", ["{lighthouse}"]),
        ("grass", ["grass"]),
        ("A small dog leaps for a ball on the grass.", ["{A small dog leaps for a ball on the grass.}"]),
        ("shrits 32", ["shirts"]),
    ],
)
def test_terms_and_descriptions(text, terms):
    [alternative] = query_of(text).alternatives
    assert shown(alternative) == terms


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ("Hund", ("synonym", "hund", "dog")),
        ("rote Uhr", ("synonym", "rote uhr", "watches, red")),
        ("black timepiece", ("synonym", "timepiece", "watches")),
        ("cheap watches", ("set aside", "cheap", "")),
        ("taxi", ("description", "taxi", "taxi")),
        ('"Hund"', ("description", "Hund", "Hund")),
        ("wallts", ("spelling", "wallts", "wallets")),
    ],
)
def test_unknown_words_become_the_models_only_if_they_mean_as_much(text, step):
    [(kind, typed, found)] = steps(query_of(text))
    assert (kind, typed, set(found.split(", "))) == (*step[:2], set(step[2].split(", ")))


@pytest.mark.parametrize(
    ("text", "requests", "readings"),
    [
        ("dog", 0, 0),
        ("grass", 0, 0),
        ("red shirts by Franco Leone", 1, 0),
        ("red shirts", 0, 0),
        ("rote Uhr", 1, 1),
        ("a dog leaps at a lighthouse", 1, 1),
    ],
)
def test_known_words_cost_nothing_and_the_encoder_is_asked_once(text, requests, readings):
    context = new_context()
    compile_plan(make_plan(read(parse(text), context), [], context, 0.5), context)
    assert (context.engine.requests <= requests, len(encoded)) == (True, readings)


@pytest.mark.parametrize(
    ("text", "alternatives"),
    [
        ("watches or wallets", ["watches", "wallets"]),
        ("watches OR wallets or boats", ["watches", "wallets", "boats"]),
        ("red shirts or blue cars or black watches", ["red shirts", "blue cars", "black watches"]),
        (" or ".join(TAGS[:15]), TAGS[:15]),
        ("red or blue shirts", ["red shirts", "blue shirts"]),
        ("red, green or blue shirts", ["red shirts", "green shirts", "blue shirts"]),
        ("black watches or wallets", ["black watches", "black wallets"]),
        ("watches or black wallets", ["watches", "black wallets"]),
        ("red shirts or blue cars", ["red shirts", "blue cars"]),
        ("Turner or Constable", ["[turner]", "[constable]"]),
        ("boats by Henry Moore or Turner", ["boats [henry moore]", "boats [turner]"]),
        ("taxi or lighthouse", ["{taxi}", "{lighthouse}"]),
        ("year:2011 watches or wallets", ["watches", "wallets"]),
    ],
)
def test_either(text, alternatives):
    *found, verbatim = query_of(text).alternatives
    assert (sorted(" ".join(shown(each)) for each in found), shown(verbatim)) == (sorted(alternatives), [])
    assert {len(each.filters) for each in found} == {text.count(":")}


@pytest.mark.parametrize(
    ("text", "language", "wanted", "unwanted"),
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
        ('sky -"white clouds" -cars', "en", ["sky"], [["[white clouds]"], ["cars"]]),
        ("beach without people and boats", "en", ["beach"], [["people"], ["boats"]]),
        ("beach without people and with boats", "en", ["beach", "boats"], [["people"]]),
        ("a cyclist, not wearing a helmet", "en", ["cyclist"], [["helmet"]]),
        ("dog isn't black", "en", ["dog"], [["black"]]),
        ("dog isn’t black", "en", ["dog"], [["black"]]),
        ("sky without a lighthouse", "en", ["sky"], [["{lighthouse}"]]),
        ("shirts not", "en", ["shirts"], []),
        ("perfume no 5", "en", ["{perfume no 5}"], []),
        ("non-iron wardrobe", "en", ["{non-iron wardrobe}"], []),
        ("Himmel ohne Wolken am Abend", "de", ["{Himmel am Abend}"], [["{Wolken}"]]),
        ("barco no mar", "pt", ["{barco no mar}"], []),
    ],
)
def test_a_negation_ends_where_its_phrase_ends(text, language, wanted, unwanted):
    [found] = query_of(text, language=language).alternatives
    assert (shown(found), [shown(each) for each, _ in found.unwanted]) == (wanted, unwanted)


@pytest.mark.parametrize("literal", [False, True])
@pytest.mark.parametrize("text", ["nike air max 90", "AB1234", "No News", "Non Profit Gala", "dog show", "vitamin A"])
def test_an_operators_word_inside_a_name_is_part_of_the_name(text, literal):
    query = query_of(text, literal)
    [found] = query.alternatives
    assert (found.filters, found.unwanted, steps(query, "negation", "set aside")) == ([], [], [])
    assert " ".join(token.typed for token in found.typed) == text


def ranges_in(clause):
    if isinstance(clause, list):
        return [each for inner in clause for each in ranges_in(inner)]
    return (
        [clause["range"]] if "range" in clause else ranges_in(list(clause["bool"].values())) if "bool" in clause else []
    )


@pytest.mark.parametrize(
    ("text", "field", "bounds"),
    [
        ("shirts under 50", "price", {"lt": 50}),
        ("under $49.99 shirts", "price", {"lt": 49.99}),
        ("shirts over 20 euros", "price", {"gt": 20}),
        ("shirts up to 20 €", "price", {"lte": 20}),
        ("shirts <20", "price", {"lt": 20}),
        ("shirts price:<=20", "price", {"lte": 20}),
        ("shirts between 10 and 20", "price", {"gte": 10, "lte": 20}),
        ("shirts weight over 2 kg", "weight", {"gt": 2000}),
        ("shirts since 2012", "year", {"gte": 2012}),
        ("shirts from 2011 to 2013", "year", {"gte": 2011, "lte": 2013}),
        ("shirts of the 1990s", "year", {"gte": 1990, "lte": 1999}),
        ("shirts year under 2012", "year", {"lte": 2011}),
    ],
)
def test_ranges_as_people_say_them(text, field, bounds):
    [found] = query_of(text, fields={name: spec for name, spec in FIELDS.items() if name != "date"}).alternatives
    assert (ranges_in(found.filters), shown(found)) == ([{f"numbers.{field}": bounds}], ["shirts"])


@pytest.mark.parametrize(
    ("text", "period"),
    [
        ("March 2019", "2019-03"),
        ("before March 2019", "..2019-02"),
        ("after March 2019", "2019-04.."),
        ("14 July 2023", "2023-07-14"),
        ("July 14, 2023", "2023-07-14"),
        ("1930s", "1930..1939"),
        ("from the 1930s", "1930..1939"),
        ("1960-1980", "1960..1980"),
        ("between 1960 and May 1980", "1960-01..1980-05"),
        ("19th century", "1800..1899"),
        ("nineteenth-century", "1800..1899"),
        ("July", "2024-07 | date:2023-07 | …"),
        ("in May", "2024-05 | date:2023-05 | …"),
        ("last summer", "2024-06..2024-08"),
        ("last winter", "2023-12..2024-02"),
        ("last December", "2023-12"),
        ("yesterday", "2024-10-15"),
        ("last week", "2024-10-07..2024-10-13"),
        ("this year", "2024"),
    ],
)
def test_dates_as_people_say_them(text, period):
    query = query_of(f"sunset {text}")
    assert ([read for _, _, read in steps(query)], shown(query.alternatives[0])) == ([f"date:{period}"], ["sunset"])


@seeded
@given(
    st.dates(datetime(1100, 1, 1).date(), datetime(2099, 1, 1).date()), st.sampled_from(["%d %B %Y", "%B %d, %Y", "%F"])
)
def test_a_day_is_read_back_and_what_is_last_is_over(day, form):
    now = datetime(day.year, day.month, day.day)
    assert said_periods(now.strftime(form).lower(), now) == [(now, now + timedelta(days=1))]
    for unit in ("week", "month", "year", "summer", "winter", "july"):
        [last] = said_periods(f"last {unit}", now)
        assert now - timedelta(days=366) <= last.end <= now


def test_a_range_without_a_field_is_set_aside_and_a_count_or_a_march_is_no_range():
    query = query_of("shirts under 50", fields={})
    assert (shown(query.alternatives[0]), steps(query)) == (["shirts"], [("set aside", "under 50", "")])
    for text in ("a red fox jumps over 2 cars", "people march", "shirts 10 12 14"):
        assert query_of(text).alternatives[0].filters == []


@pytest.mark.parametrize(
    ("columns", "paid"),
    [
        (["Wholesale price", "Recommended retail price"], ["Recommended retail price"]),
        (["Sale price", "Regular price"], ["Sale price", "Regular price"]),
        (["Cost per item", "Variant Compare At Price", "Variant Price"], ["Variant Price"]),
        (["list_price", "sale_price"], ["sale_price", "list_price"]),
        (["cost"], ["cost"]),
        (["Wholesale price"], []),
    ],
)
def test_the_price_is_what_a_shopper_pays(columns, paid):
    assert price_fields({name: {"number": name} for name in columns}) == paid


@pytest.mark.parametrize(
    "text",
    [
        "asian",
        "asian woman",
        "asian person people human face",
        "a young Asian smiling woman waits by the lighthouse at sunset",
        "woman who is asian",
        '"asian woman" lighthouse',
        "lighthouse -asian",
    ],
)
def test_a_trait_never_reaches_the_encoder_at_any_length(text):
    context = new_context()
    query = read(parse(text), context)
    make_plan(query, [], context, 0.5)
    assert "asian" not in " ".join(encoded).lower()
    assert "asian" in steps(query, "withheld")[0][1]


def test_a_traits_word_may_describe_a_thing():
    assert shown(query_of("asian elephant").alternatives[0]) == ["{asian elephant}"]


def test_literal_text_has_no_operators():
    query = query_of('red -shirts like:x price:5 "sky" sun*', literal=True)
    [found] = query.alternatives
    assert (found.unwanted, query.examples, found.filters) == ([], [], [])
    assert not any(token.quoted or token.is_prefix for token in found.typed)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("shrits", "shirts"),
        ("sunnset", "sunset"),
        ("tsirts", "tshirts"),
        ("sunsts", "sunset"),
        ("redcars", "red cars"),
        ("qwerty", ""),
        ("skt", ""),
    ],
)
def test_typing_errors(typed, meant):
    assert nearest(typed, new_context())[:1] == ([meant] if meant else [])


def compiled(text, strictness=0.5, literal=False):
    context = new_context()
    return compile_plan(make_plan(read(parse(text, literal), context, literal), [], context, strictness), context)


@pytest.mark.parametrize(("strictness", "probability"), [(0.5, 0.4), (0, 0.4**4), (1, 0.4**0.25)])
def test_the_cut_off_is_on_the_product_of_the_words(strictness, probability):
    found = compiled("red shirts", strictness)
    certain = sum(4 + LABELS.index(word) for word in ("red", "shirts"))
    assert found.least == pytest.approx(certain + math.log(probability))
    assert [found.score(points) for points in (found.least, found.best)] == pytest.approx([0.05, 1])


OPERATORS = ["not", "no", "or", "OR", "isn't", "under", "between", "and", "50", "2011", "1930s", "last", "July", "max"]
SIGNS = [",", "-", '"', ":", "^2", "^0", "..", "*", "year:", "price:<", "brand:", "word:", "tag:", "has:", "title:"]
PIECES = [*TAGS, *OPERATORS, *SIGNS, "person:", "taxi", "asian", "Turner", "é", "日", *[" "] * 30]


@settings(seeded, max_examples=600)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join), st.booleans())
def test_any_text_compiles_or_names_a_bad_bound(text, literal):
    try:
        found = compiled(text, literal=literal)
    except PsmError as error:
        assert not literal
        assert "field" in str(error) or "may be" in str(error)
        return
    assert 0 <= found.zero <= found.least <= found.best
    json.dumps(found.clause(), allow_nan=False)


@seeded
@given(st.lists(st.sampled_from([*OPERATORS, "red", "shirts", "-cars", "year:2011", "sun*"]), min_size=1, max_size=5))
def test_quoted_text_is_never_read_as_an_operator(words):
    [found] = query_of(f"dog {Part(' '.join(words), quoted=True)} sky").alternatives
    assert (found.filters, found.unwanted) == ([], [])
    assert [(token.typed, token.is_prefix) for token in found.typed if token.quoted] == [(" ".join(words), False)]


def test_a_rare_word_weighs_more_than_a_common_one():
    context = new_context()
    [found] = read(parse("gala shirts wander"), context).alternatives
    rare, common = text_match(found.typed, context, None).query["bool"]["must"][0]["bool"]["should"]
    assert ("gala" in str(rare), rare["constant_score"]["boost"] > common["constant_score"]["boost"]) == (True, True)


def test_looser_spellings_of_a_text():
    assert {"krivoklat", "kx450", "kx", "450", "日本", "cafe", "istanbul", "muenchen", "서울"} <= set(
        search_keys("Křivoklát KX-450 日本の Cafés İstanbul München 서울에서", "en")
    )
    assert "日本" not in search_keys("本日", "en")


def test_a_number_is_one_term_of_a_phrase():
    assert sequence("Cables 1,5m, KX-450 / 41.12. 1,000", "en") == ["cable", "1.5", "m", "kx", "450", "41.12", "1000"]
    assert sequence("3.9.71", "en") == sequence("3/9/71", "en") == ["3", "9", "71"]


def requirements(text):
    context = new_context()
    return make_plan(read(parse(text), context), (), context, 0.5).branches[0].requirements


def test_known_words_that_no_picture_has_together_are_also_a_description():
    words, description = requirements("a dog with cars and boats")
    assert (len(words.terms), words.look) == (3, None)
    assert (description.terms, description.decides, description.doubt) == ([], True, 0)
    for borne_out_or_short in ("dog grass ball", "dog with cars"):
        assert [each.look for each in requirements(borne_out_or_short)] == [None]


@pytest.mark.parametrize(
    ("text", "words"),
    [("a small dog leaps high over some wet grass", {"dog", "grass"}), ("a small Hund leaps very high", {"dog"})],
)
def test_a_description_counts_the_models_words_in_it_or_else_the_nearest(text, words):
    [wanted] = requirements(text)
    counted = {LABELS[column] for column, weight in wanted.look.words.items() if weight > 0.01}
    assert (wanted.terms, counted, wanted.look.surest) == ([], words, 0.5)


@pytest.mark.parametrize(
    "frame", ["I'm looking for {}", "can you find me {}", "do you have any {}?", "we’d like to see all {} please"]
)
@pytest.mark.parametrize(
    "subject", ["red shirts", "lighthouse", "pictures by Turner", "dog or boats", "cars not red", "from the 1930s"]
)
def test_a_request_is_read_as_its_subject(frame, subject):
    def understood(text):
        found = query_of(text).alternatives
        return [(" ".join(shown(each)).replace("?", "").replace(" please", ""), each.filters) for each in found]

    assert understood(frame.format(subject)) == understood(subject)


@pytest.mark.parametrize("text", ["looking at a lighthouse", "can opener", "something to sail in", "I want"])
def test_first_words_that_do_not_ask_are_part_of_the_subject(text):
    assert query_of(text).alternatives[0].wanted.description == text


def test_a_name_is_required_beside_a_description_of_any_length():
    for name in ("Constable", "Franco Leone"):
        [wanted] = requirements(f"a tall lighthouse shines over rough dark waves late one stormy evening, {name}")
        assert [term.text for term in wanted.terms] == [name.lower()]


def test_an_examples_tag_counts_as_far_as_its_pictures_look_like_the_example():
    context, tags = new_context(), ["dog", "hall"]
    example = EncodedExample(Encoder().vector("red dog"), np.isin(LABELS, tags).astype("f"), np.ones(1))
    asked = vector_query("", [], [], [(Part("a", "like"), example)], [], context)
    dog, hall = (asked.words[LABELS.index(tag)] for tag in tags)
    assert (dog, hall) == pytest.approx((context.weights.tags, 0), abs=0.01)


def test_a_known_words_reading_is_kept_until_the_fields_change():
    context = new_context()
    first = read(parse("puma"), context)
    first.steps.append({"kind": "loosened"})
    again = read(parse("puma"), context)
    assert (again.alternatives is first.alternatives, again.steps) == (True, first.steps[:-1])
    other = replace(context, pointer=context.pointer.with_fields({}))
    assert read(parse("puma"), other).alternatives is not first.alternatives

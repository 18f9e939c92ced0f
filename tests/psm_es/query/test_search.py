"""Queries against real engines, on a collection of ours and an attached one."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from pictures import ids, kinds, png, write_pictures
from psm_es import PsmError
from psm_es.document.schema import Document
from psm_es.vectors import unit


def test_a_word_finds_tagged_images_first_and_then_untagged_ones(shared):
    found = ids(shared.search("green"))
    assert set(found[:14]) == {row["id"] for row in shared.rows if "green" in row.get("tags", ())}
    assert set(found[14:20]) == {row["id"] for row in shared.rows if "green" in row["id"] and "tags" not in row}
    assert len(found) == 20


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("green dots", {"green-dots"}),
        ("GREEN Dot", {"green-dots"}),
        ("green -dots", {"green-stripes"}),
        ("-green -red", {"blue-dots", "blue-stripes"}),
        ("word:green word:stripes", {"green-stripes"}),
        ("like:green-dots-8 blue dots", {"blue-dots"}),
    ],
)
def test_words_combine(shared, query, expected):
    assert kinds(shared.search(f"{query} split:test")) == expected


def test_a_weight_decides_between_two_words(shared):
    for heavy, light in (("green", "blue"), ("blue", "green")):
        assert all(id.startswith(heavy) for id in ids(shared.search(f"{heavy}^3 {light} split:test", all=True, size=6)))


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("year:2011..2013", 18),
        ("year:..2010", 6),
        ("YEAR:2019", 6),
        ("split:TEST", 18),
        ("-split:test", 42),
        ("date:2011..2013", 18),
        ("date:2012-06", 6),
        ("year:soon", 0),
        ("year:<2012", 12),
        ("year:>=2018", 12),
        ("before 2012", 12),
        ("year between 2011 and 2013", 18),
        ("date:2012-13", 12),
        ("tag:green", 14),
        ("tag:dot -tag:red", 14),
        ("", 60),
    ],
)
def test_filters(shared, query, count):
    assert len(shared.search(query)["hits"]) == count


@pytest.mark.parametrize(
    "query", ["St. Louis", '"st louis"', "2019", "Da\u0308nemark", "桥", "c++", "<script>", "navy blue"]
)
def test_awkward_tags_are_found_first(shared, query):
    assert ids(shared.search(query))[0] == "red-stripes-0"


@pytest.mark.parametrize("query", ["Marie Curie", "curie", "muslim", "Brücke", "läuft über die Brücke"])
def test_names_traits_and_foreign_captions_match_their_own_image_only(shared, query):
    assert ids(shared.search(query)) == ["red-dots-1"]


def test_names_dates_and_traits_are_never_predicted(shared):
    labels = shared.ranker().live().generation.lexicon.labels
    assert "st. louis" in labels
    assert not {"marie curie", "marie", "curie", "2019", "muslim"} & set(labels)


def test_nothing_typed_is_an_error_but_a_bound_that_cannot_be_compared(shared):
    ranker, rng = shared.ranker(), random.Random(0)
    pieces = [
        *"\"\\-:^ .*/+(){}[]~!?'%\0\u202e\ud800",
        "..",
        "year:",
        "date:",
        "tag:",
        "word:",
        "concept:",
        "split:",
        "red",
        "7",
        "1e999",
        "nan",
        "🐯",
    ]
    queries = ["a/b", '"unclosed', "12:30", "t-shirt", "AND", "-people", "red^0", "concept:99999", "x" * 3000]
    for query in queries + ["".join(rng.choices(pieces, k=rng.randint(1, 7))) for _ in range(120)]:
        try:
            assert len(ranker.search(query, size=3, explain=True, all=rng.random() < 0.5)["hits"]) <= 3, query
        except PsmError as error:
            assert (".." in query, "This field holds" in str(error)) == (True, True), query


def test_an_absent_subject_gives_nothing_unless_all_is_asked_for(shared):
    assert shared.search("submarine")["hits"] == []
    assert len(shared.search("submarine", all=True)["hits"]) == 60


def test_limits_are_named(shared):
    for query, limit in (("x" * 4001, "4,000 characters"), ("a " * 101, "100 words"), ("like:a " * 17, "16 example")):
        with pytest.raises(PsmError, match=limit):
            shared.search(query)
    with pytest.raises(PsmError, match="10,000"):
        shared.search("red", offset=9999, size=2)


def test_the_largest_queries_stay_within_the_engines_clauses(shared):
    codes, words = [f"kx-{n}" for n in range(50)], ["red", "dots", "Dänemark", "Brücke"] * 25
    for query in (
        " ".join(words),
        " ".join(codes),
        " or ".join(words[:49]) + " July",
        " or ".join(codes[:32]),
        " ".join(f"-{word}" for word in words),
        "like:red-dots-1 " + " or ".join(f"date:{2000 + n}" for n in range(32)),
    ):
        assert set(shared.search(query, explain=True, facets=True, size=5)) >= {"hits", "near"}


def test_an_example_finds_its_kind_and_only_an_id_is_left_out(shared):
    assert kinds(shared.search("", "blue-dots-8", size=9)) == {"blue-dots"}
    assert "blue-dots-8" not in ids(shared.search("", "blue-dots-8", all=True))
    for upload in (shared.folder / "bluedots-8.png", png("blue", "dots", 8, size=(300, 225))):
        result = shared.search("", upload, size=9)
        assert (ids(result)[0], kinds(result)) == ("blue-dots-8", {"blue-dots"})


def test_a_negated_example_pushes_its_kind_down(shared):
    def place(query):
        return np.mean([rank for rank, id in enumerate(ids(shared.search(query, all=True))) if "blue-stripes" in id])

    assert place("like:blue-dots-8 -like:blue-stripes-8^2") > place("like:blue-dots-8") + 3


@pytest.mark.parametrize("sort", [None, "date", "-year"])
@pytest.mark.parametrize("query", ["", "dots", "like:red-dots-3"])
def test_pages_neither_repeat_nor_skip(shared, query, sort):
    ranker, whole = shared.ranker(), ids(shared.search(query, sort=sort))
    pages = [ranker.search(query, size=7, offset=offset, sort=sort) for offset in range(0, len(whole), 7)]
    assert [id for page in pages for id in ids(page)] == whole
    assert [page["more"] for page in pages] == [True] * (len(pages) - 1) + [False]
    if sort:
        numbers = [int(id[-1]) for id in whole]
        assert numbers == sorted(numbers, reverse=sort.startswith("-"))


def test_engine_scores_are_the_models_scores(shared):
    ranker, documents = shared.ranker(), shared.documents()
    generation = ranker.live().generation
    # Otherwise a score of 1 is kept for a title that says just this.
    ranker.weights = replace(ranker.weights, text_line=3)
    hits = ranker.search("green^2 dots split:test", all=True)["hits"]
    vectors = unit(np.concatenate([Document.of(documents[hit["id"]]).codes("", 160) for hit in hits]))
    columns = [generation.lexicon.labels.index(word) for word in ("green", "dots")]
    log_posteriors = np.log(generation.model.predict(vectors).probabilities[:, columns])
    floors, order = generation.scale.floors[columns], generation.scale.picture_order
    expected = np.maximum(log_posteriors - floors, 0.01) @ [2, 1] / ((order - floors) @ [2, 1])
    assert len(hits) == 18
    # The engines keep nine bits of a stored score, so it may be off by one part in 256.
    np.testing.assert_allclose([hit["score"] for hit in hits], expected, rtol=0.004, atol=0.001)


@pytest.mark.parametrize(
    "query", ["red stripes^2", "like:red-dots-3 -like:blue-dots-1 green", "2019", "concept:0", "navy blue"]
)
def test_explanations_add_up_to_the_score(shared, query):
    hits = shared.search(query, explain=True, size=10)["hits"]
    assert hits
    for hit in hits:
        assert sum(reason["points"] for reason in hit["why"]) == pytest.approx(hit["score"], abs=0.001)
    # The base is what the parts leave over, so it is the same for all hits only if the parts are right.
    assert np.ptp([hit["why"][-1]["points"] for hit in hits]) < 0.002


def test_facets_count_confident_words_and_fields(shared):
    result = shared.search("green", facets=True)
    assert result["total"] == 20
    assert {entry["value"]: entry["count"] for entry in result["facets"]["words"]} == {
        "green": 20,
        "dots": 10,
        "stripes": 10,
    }
    assert result["facets"]["fields"]["split"] == [{"value": "train", "count": 14}, {"value": "test", "count": 6}]


def test_show_annotate_and_concepts(shared, tmp_path):
    shown = shared.run("show", "blue-dots-9")
    assert (shown["width"], shown["height"], shown["tags"]) == (128, 96, [])
    assert {entry["word"] for entry in shown["words"] if entry["probability"] >= 0.5} == {"blue", "dots"}
    assert set(shown["concepts"][0]["words"][:2]) == {"blue", "dots"}
    (tmp_path / "new.png").write_bytes(png("green", "stripes", 99))
    assert {entry["word"] for entry in shared.run("annotate", tmp_path / "new.png")[0]["words"][:2]} == {
        "green",
        "stripes",
    }
    largest = shared.run("concepts")["concepts"][0]
    assert set(largest["words"][:2]) == set(largest["images"][0].split("-")[:2])
    assert "no image with the id" in shared.refused("show", "nothing")


def test_the_command_line_takes_a_leading_minus_and_prints_dsl(shared):
    assert kinds(shared.run("search", "green", "-dots")) == {"green-stripes"}
    body = shared.run("search", "green dots", "--dsl")
    assert {hit["_id"] for hit in shared.engine.search(shared.name, body)["hits"]["hits"]} == set(
        ids(shared.search("green dots"))
    )
    assert "No good matches" in shared.invoke("search", "submarine").stdout
    assert "--sise" in shared.refused("search", "red", "--sise", "3")


def test_one_ranker_serves_many_threads(shared):
    ranker, queries = shared.ranker(), ["red", "blue dots", "like:green-dots-1"] * 8
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda query: ids(ranker.search(query)), queries)) == [
            ids(ranker.search(q)) for q in queries
        ]


def test_a_short_page_is_the_top_of_a_long_one(site):
    """Engines skip documents that seem unable to reach the top, so a clause must not understate its scores."""
    site.rows = write_pictures(site.folder, each=60)
    site.rows += [{"id": "essay", "path": "", "captions": ["Green stripes"]}]
    site.index()
    for example in ("green-stripes-8", "blue-dots-1", "red-stripes-4"):
        for words, everything in product(("", "red", "blue^0.1 dots^0.1 red^0.1"), (False, True)):
            query = f"like:{example} {words}"
            assert (
                ids(site.search(query, size=3, all=everything)) == ids(site.search(query, all=everything, size=400))[:3]
            )


def test_editing_returned_dsl_changes_no_later_query(shared):
    def empty(value):
        if isinstance(value, dict | list):
            for inner in value.values() if isinstance(value, dict) else value:
                empty(inner)
            value.clear()

    ranker = shared.ranker()
    for build in (ranker.query, ranker.rescore):
        before = repr(build(""))
        empty(build(""))
        assert repr(build("")) == before


def test_the_surest_guesses_are_in_the_models_order_though_their_scores_tie(shared):
    generation, stored = shared.ranker().live().generation, shared.documents()
    hits = ids(shared.search("dots split:test"))
    vectors = unit(np.concatenate([Document.of(stored[id]).codes("", 160) for id in hits]))
    probabilities = generation.model.predict(vectors).probabilities[:, generation.lexicon.labels.index("dots")]
    log_odds = np.log(probabilities / (1 - probabilities))
    assert (len(hits), np.ptp(np.log(probabilities)) < 0.1 < np.ptp(log_odds)) == (9, True)
    assert np.diff(log_odds).max() < 0.1

"""Queries as people type them, on a small shop in real engines."""

import shutil

import pytest

from conftest import Site
from pictures import ids, kinds, png, write_pictures
from psm_es.document import sampling
from psm_es.query import parts
from psm_indexer.training import field_values, people, sample

BRANDS = {"red": "Clarks", "green": "Franco Leone", "blue": "Öko Schuh"}
MAPPING = {name: {"type": "keyword"} for name in ("path", "tags", "brand", "season", "artist")}
MAPPING |= {"title": {"type": "text"}, "price": {"type": "float"}, "year": {"type": "integer"}}


@pytest.fixture(scope="module", params=["own", "attached"])
def shop(request, node, tmp_path_factory):
    site = Site(node, tmp_path_factory.mktemp("shop"), f"shop-{request.param}")
    for number, row in enumerate(site.rows):
        del row["date"]
        colour = row["id"].split("-")[0]
        row |= {"brand": BRANDS[colour], "season": ["Summer", "Winter"][number % 2], "price": 10 * (number % 10) + 5}
        row |= {"title": BRANDS[colour]} if "tags" in row else {}
    rows = {row["id"]: row for row in site.rows}
    rows["red-dots-9"]["brand"] = BRANDS["green"]
    del rows["red-dots-8"]["brand"]
    rows["blue-dots-0"] |= {"title": "Café in Křivoklát, KX-450, pack of 2", "artist": "John Hallam"}
    rows["blue-dots-1"] |= {"title": "日本の写真 ZR900", "artist": "Hallamby"}
    rows["blue-dots-2"] |= {"title": "本日の写真", "medium": "Mezzotint on paper"}
    (site.folder / "Lisbon trip").mkdir()
    shutil.move(site.folder / rows["blue-dots-3"]["path"], site.folder / "Lisbon trip/old_tram.png")
    rows["blue-dots-3"]["path"] = "Lisbon trip/old_tram.png"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PSM_ES_HOME", str(tmp_path_factory.mktemp("home")))
        if request.param == "own":
            site.index()
        else:
            site.create_index(mappings={"properties": MAPPING})
            site.attach("--text-fields", "tags,title")
    yield site
    site.remove()


def steps(result):
    return [(step["kind"], step["typed"], step["read"]) for step in result["read_as"]]


@pytest.mark.parametrize(
    ("query", "same_as", "step"),
    [
        ("green stirpes", "green stripes", ("spelling", "stirpes", "stripes")),
        ("dots not green", "dots -green", ("negation", "green", "green")),
        ("dots except gren", "dots -green", ("negation", "green", "green")),
        ("dots 32", "dots", ("set aside", "32", "")),
        ("2 dots", "dots", ("set aside", "2", "")),
        ("dots xqzzy", "dots", ("set aside", "xqzzy", "")),
        ("stripes krivoklat", "stripes", ("set aside", "krivoklat", "")),
        ("summer dots", "season:Summer dots", ("filter", "summer", "season:Summer")),
        ("dots 2011", "year:2011 dots", ("filter", "2011", "year:2011")),
        ("dots under 30", "price:..25 dots", ("filter", "under 30", "price:<30")),
        ("dots not winter", "season:Summer dots", ("negation", "winter", "season:Winter")),
        ("oko schuh dots", 'brand:"öko schuh" dots', ("filter", "oko schuh", 'brand:"Öko Schuh"')),
    ],
)
def test_a_query_is_read_in_the_collections_words_and_says_so(shop, query, same_as, step):
    result = shop.search(query)
    assert result["hits"]
    assert set(ids(result)) == set(ids(shop.search(same_as)))
    assert step in steps(result)


def test_quotes_keep_a_word_as_typed_and_an_unknown_subject_finds_nothing(shop):
    for query in ('"stirpes"', 'dots "32"', "32", "xqzzy season:Summer"):
        assert shop.search(query)["hits"] == [], query


def test_a_value_that_nearly_all_have_does_not_take_over_a_tag_of_the_same_name(site, monkeypatch):
    monkeypatch.setattr(field_values, "OFTEN_SAID", 0.5)  # Here a tag is on a third of the images.
    for row in site.rows:
        row["stage"] = "green" if "tags" in row else "ripe"
    site.index()
    assert set(ids(site.search("green"))) == {row["id"] for row in site.rows if row["id"].startswith("green")}


def test_what_the_owner_stated_outranks_a_guess(shop):
    assert "clarks" in shop.ranker().live().generation.lexicon.labels
    red = {row["id"] for row in shop.rows if row["id"].startswith("red")}
    assert set(ids(shop.search("clarks"))) == red - {"red-dots-9"}
    assert ids(shop.search("clarks"))[-1] == "red-dots-8"


@pytest.mark.parametrize(
    ("queries", "number"),
    [
        (["cafe", "CAFÉS", "Krivoklat", "KX450", "kx-450", "KX 450", "artist:Hallam", "artist:jöhn"], 0),
        (["日本", "ZR-900", "zr 900"], 1),
        (["本日"], 2),
        (["lisbon", "tram", "old_tram"], 3),
    ],
)
def test_all_of_the_owners_text_is_found(shop, queries, number):
    assert {query: ids(shop.search(query)) for query in queries} == {
        query: [f"blue-dots-{number}"] for query in queries
    }


def test_a_word_in_any_column_of_ours_is_found_but_no_unnamed_field_of_an_owners_index(shop):
    assert ids(shop.search("mezzotint")) == ([] if shop.name.endswith("attached") else ["blue-dots-2"])


def test_a_filter_takes_any_case_and_a_whole_value_before_a_part(shop):
    assert len(shop.search('brand:"ÖKO schuh"')["hits"]) == len(shop.search("brand:oko")["hits"]) == 20
    assert ids(shop.search("artist:hallamby")) == ["blue-dots-1"]
    assert shop.search('artist:"Hallam"')["hits"] == shop.search("artist:a.*")["hits"] == []


def test_words_are_shown_as_the_owner_wrote_them(shop):
    labels = shop.ranker().live().generation.lexicon.labels
    assert not {"clark", "stripe", "dot"} & set(labels)


@pytest.mark.parametrize("example", ["red-dots-1", "red-dots-9"])
def test_a_picture_keeps_what_it_shows_and_takes_what_the_words_name(shop, example):
    for words, kind in (("blue", "blue-dots"), ("this but in green", "green-dots"), ("stripes", "red-stripes")):
        result = shop.search(words, example)
        assert (kinds(result), len(result["hits"]) >= 8) == ({kind}, True)


def test_a_facet_opens_what_it_counted_and_a_sort_the_same_hits(shop):
    result = shop.search("", "green-dots-1", facets=True)
    assert result["total"] == len(result["hits"]) < 30
    assert set(ids(shop.search("", "green-dots-1", sort="price"))) == set(ids(result))
    for entry in result["facets"]["fields"]["season"]:
        assert len(shop.search(f"season:{entry['value']}", "green-dots-1")["hits"]) == entry["count"]


@pytest.mark.parametrize(
    "query",
    [
        "green",
        "green^3 dots",
        "dots not red",
        "cafe",
        "like:red-dots-1",
        "like:red-dots-1 blue",
        "concept:0",
        "year:2011",
    ],
)
@pytest.mark.parametrize("everything", [False, True])
def test_scores_run_from_0_to_1_and_a_callers_boost_only_multiplies_them(shop, query, everything):
    expected = {hit["id"]: hit["score"] for hit in shop.search(query, all=everything)["hits"]}
    assert 0 <= min(expected.values()) <= max(expected.values()) <= 1
    assert max(expected.values()) > 0.4
    for boost in (1, 5):
        body = {"query": {"bool": {"must": shop.ranker().query(query, all=everything), "boost": boost}}, "size": 60}
        found = {hit["_id"]: hit["_score"] / boost for hit in shop.engine.search(shop.name, body)["hits"]["hits"]}
        assert found == pytest.approx(expected, abs=1e-4)


def test_a_tag_that_the_owner_left_out_is_less_likely(site):
    site.rows[0]["tags"] = ["stripes", "orange"]
    site.index()
    assert "red-stripes-0" not in ids(site.search("red"))
    assert {"red-stripes-8", "red-stripes-9"} < set(ids(site.search("red")))
    assert "red-stripes-0" in ids(site.search("red", strictness=0))


def test_totals_and_facets_count_what_is_listed(site):
    shutil.copy(site.folder / "reddots-9.png", site.folder / "copy.png")
    site.rows.append(site.rows[19] | {"path": "copy.png"})
    for row in site.rows:
        del row["id"]
    site.index()
    result = site.search("red dots", facets=True)
    assert result["total"] == len(result["hits"]) == 10
    assert {entry["value"]: entry["count"] for entry in result["facets"]["fields"]["split"]} == {"train": 7, "test": 3}


def test_documents_with_several_pictures_and_placeholders(site):
    (site.folder / "soon.png").write_bytes(png("green", "stripes", 500))
    for number in range(100, 112):
        (site.folder / f"{number}.png").write_bytes(png("red", "dots", number))
    (site.folder / "odd.png").write_bytes(png("blue", "stripes", 77))
    site.rows += [{"id": f"soon{n}", "path": "soon.png", "tags": [f"thing{'abcdefgh'[n]}"]} for n in range(8)]
    site.rows += [{"id": f"many{n}", "path": [f"{100 + 4 * n + k}.png" for k in range(4)]} for n in range(3)]
    site.rows += [{"id": "mixed", "path": ["soon.png", "100.png", "odd.png"]}]
    site.create_index()
    site.attach()

    found = site.search("", png("green", "stripes", 500), strictness=0.3)
    assert kinds({"hits": found["hits"][:10]}) == {"green-stripes"}
    assert not any(id.startswith("soon") for id in ids(found))
    first = site.search("", png("blue", "stripes", 77, size=(256, 192)))["hits"][0]
    assert (first["id"], first["picture"]) == ("mixed", 2)
    assert [hit["picture"] for hit in site.search("red dots", all=True)["hits"] if hit["id"] == "mixed"] == [1]
    # They are three of thirteen such documents, and would come first for every example if pictures added up.
    firsts = [ids(site.search("", f"red-dots-{n}"))[0] for n in range(10)]
    assert sum(id.startswith("many") for id in firsts) <= 6


def test_past_the_caps_a_sample_keeps_rare_tags_every_name_and_the_ranking(site, monkeypatch):
    for module, name, value in (
        (sample, "WITH_WORDS", 60),
        (sample, "WITHOUT_WORDS", 5),
        (people, "NAMES_AT_ONCE", 7),
        (sampling, "LANDMARKS", 50),
        (parts, "SCAN_LIMIT", 10),
    ):
        monkeypatch.setattr(module, name, value)
    site.rows = write_pictures(site.folder, each=30)
    names = [f"Anna {first}{second}" for first in "BCDFG" for second in ("ach", "erg", "ink", "olm")]
    for row, name in zip(site.rows, names, strict=False):
        row["people"] = [name]
    site.rows[100]["tags"] += ["rarity"]
    site.index()
    generation = site.ranker().live().generation
    assert 60 < generation.summary["images"] < 120
    assert (len(generation.lexicon.withheld), "rarity" in generation.lexicon.labels) == (20, True)
    assert 30 < len(generation.load("landmarks")["codes"]) < 70
    assert (
        kinds(site.search("green dots split:test")) == kinds(site.search("", "green-dots-1", size=20)) == {"green-dots"}
    )


def test_many_documents_with_several_pictures_do_not_hide_an_uploads_resized_copy(site):
    for number in range(100, 250):
        (site.folder / f"{number}.png").write_bytes(png("red", "dots", number))
    site.rows += [{"id": f"pair{n}", "path": [f"{100 + 2 * n + k}.png" for k in range(2)]} for n in range(75)]
    site.create_index(settings={"number_of_shards": 4})
    site.attach()
    hits = site.search("", png("red", "dots", 8, size=(256, 192)))["hits"]
    # A copy comes before any likeness, by more than likeness alone can give.
    assert (hits[0]["id"], hits[0]["score"] > 2 * hits[1]["score"]) == ("red-dots-8", True)

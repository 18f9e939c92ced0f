"""Kinds of query that are easily misread, and the ranking around the cut-off, on a catalogue in real engines."""

import random
import shutil
from datetime import date, timedelta
from itertools import combinations

import pytest

from conftest import Site
from pictures import ids, kinds, png, write_pictures
from psm_es.query import cutoff
from psm_es.query.results import page

TITLES = [
    "Nike Air Max 90",
    "No News",
    "Non Profit Gala",
    "The dog show",
    "Vitamin A",
    "Vitamin C, a tablet",
    "HDMI cable 15 m",
    "HDMI cable 1.5 m",
    "HDMI cable 5 m",
    "Bowl 41.12",
    "Bowl 12.41",
    "İstanbul",
    "Bahnhof München",
    "서울에서",
    "Lederjacke",
    "Old man by the sea",
    "Man by the old sea wall",
    "Harbour at dusk with three fishing boats",
    "Harbour study",
    "Truth or Dare",
    "Dots without red",
    "Study 1960-65",
    "Green",
    "Kestrel",
    "Icon series 3.9.71",
    "The gull of Refuge",
    "Carpet beater",
    "Basket beaver",
    "Dare",
    "Untitled",
]
DATES = ["1845-01-01", "1934-05-01", "1975-07-02", "2019-02-28", "2019-03-15", "2019-04-01", "2023-07-14", "2023-07-15"]
KEYWORDS = ("path", "tags", "brand", "artist", "sku", "people")
MAPPING = {name: {"type": "keyword"} for name in KEYWORDS} | {"name": {"type": "text"}, "notes": {"type": "text"}}
MAPPING |= {name: {"type": "float"} for name in ("Wholesale price", "Regular price", "Sale price")}


@pytest.fixture(scope="module", params=["own", "attached"])
def catalogue(request, node, tmp_path_factory):
    site = Site(node, tmp_path_factory.mktemp("catalogue"), f"catalogue-{request.param}")
    rows, tagged = site.rows, [row for row in site.rows if "tags" in row]
    for number, row in enumerate(rows):
        del row["year"], row["date"]
        row |= {"Wholesale price": 10, "Regular price": 100 + number}
        row |= {"artist": ["John Constable", "J. M. W. Turner", "Henry Moore OM, CH", "Gwen John"][number % 4]}
    for row, title in zip(tagged, TITLES, strict=False):
        row["name"] = title
    for row, day in zip(rows, [*DATES, str(date.today() - timedelta(days=1))], strict=False):
        row["date"] = day
    rows[30] |= {"Regular price": 40, "brand": "Next", "sku": "AB1234"}
    rows[31] |= {"Sale price": 30, "brand": "Next", "sku": "QX-77310"}
    rows[40] |= {
        "people": ["Anna Berg"],
        "notes": "A long note on the coast, where a kestrel was once seen by a warden",
    }
    rows[41] |= {"people": ["Anna Holm", "Eva Berg"]}
    rows[42] |= {"people": ["Dots"], "tags": ["blue", "stripes"]}
    shutil.move(site.folder / rows[50]["path"], site.folder / "IMG_4821.PNG")
    rows[50]["path"] = "IMG_4821.PNG"
    (site.folder / rows[51]["path"]).write_bytes(png("blue", "dots", 1, size=(96, 128)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PSM_ES_HOME", str(tmp_path_factory.mktemp("home")))
        if request.param == "own":
            site.index()
        else:
            site.create_index(
                mappings={"properties": MAPPING | {"date": {"type": "date"}}}, settings={"number_of_shards": 3}
            )
            site.attach("--text-fields", "tags,people", "--title-field", "name", "--match-fields", "sku,notes")
    yield site
    site.remove()


def titles(result):
    return [hit["title"] for hit in result["hits"]]


def places(site, query, **options):
    order = {row["id"]: number for number, row in enumerate(site.rows)}
    return sorted(order[id] for id in ids(site.search(query, **options)))


@pytest.mark.parametrize("literal", [False, True])
def test_a_documents_own_title_finds_it_first(catalogue, literal):
    assert [titles(catalogue.search(title, literal=literal))[0] for title in TITLES] == TITLES


def test_a_title_with_one_word_wrong_finds_it_first(catalogue):
    rng = random.Random(0)
    for title in (title for title in TITLES if len(title.split()) > 4):
        for place in range(len(title.split())):
            words = title.split()
            words[place] = rng.choice(["study", "green", "evening"])
            result = catalogue.search(" ".join(words))
            assert [*result["hits"], *result["near"]][0]["title"] == title, words


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("the one called harbour study please", "Harbour study"),
        ("do we have no news somewhere", "No News"),
        ("red dots like the dog show", "The dog show"),
        ("refuge gull", "The gull of Refuge"),
        ("icon evening 3/9/71", "Icon series 3.9.71"),
        ("carpet beaeer", "Carpet beater"),
        ("basket beaeer", "Basket beaver"),
    ],
)
def test_a_title_is_found_first_however_it_is_asked_for(catalogue, query, title):
    assert titles(catalogue.search(query))[:1] == [title]


def test_a_spelling_is_mended_to_the_word_that_stands_with_the_rest(catalogue):
    steps = (step for rest in ("carpet", "basket") for step in catalogue.search(f"{rest} beaeer")["read_as"])
    assert [step["read"] for step in steps if step["kind"] == "spelling"] == ["beater", "beaver"]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("air max 90", ["Nike Air Max 90"]),
        ('"No News"', ["No News"]),
        ("non profit", ["Non Profit Gala"]),
        ("dog show", ["The dog show"]),
        ("cable 15 m", ["HDMI cable 15 m"]),
        ("5m", ["HDMI cable 5 m"]),
        ("1,5 m", ["HDMI cable 1.5 m"]),
        ("41.12", ["Bowl 41.12"]),
        ("istanbul", ["İstanbul"]),
        ("Muenchen", ["Bahnhof München"]),
        ("서울", ["서울에서"]),
        ("Jacke", ["Lederjacke"]),
        ('"old man"', ["Old man by the sea"]),
        ('"man old"', []),
        ("kestrel", ["Kestrel", "Dare"]),
        ("title:kestrel", ["Kestrel"]),
        ('title:"fishing boats"', ["Harbour at dusk with three fishing boats"]),
        ("title:leder*", ["Lederjacke"]),
    ],
)
def test_the_owners_text_is_matched_as_a_search_engine_would(catalogue, query, found):
    result = catalogue.search(query)
    assert titles(result) == found
    assert not [step for step in result["read_as"] if step["kind"] in ("negation", "set aside")]


def test_order_counts(catalogue):
    assert titles(catalogue.search("man old"))[:2] == ["Man by the old sea wall", "Old man by the sea"]
    assert titles(catalogue.search("old man"))[:2] == ["Old man by the sea", "Man by the old sea wall"]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("March 2019", [4]),
        ("before March 2019", [0, 1, 2, 3]),
        ("14 July 2023", [6]),
        ("1930s", [1]),
        ("1960-1980", [2]),
        ("19th century stripes", [0]),
        ("July before 2024", [2, 6, 7]),
        ("yesterday", [8]),
        ("Constable 1840s", [0]),
        ("under 50", [30, 31]),
        ("next", [30, 31]),
        ("AB1234", [30]),
        ("ab123", [30]),
        ("QX-773", [31]),
        ("IMG_4821.PNG", [50]),
        ("IMG_48*", [50]),
        ("Anna Berg", [40]),
        ("person:anna", [40, 41]),
        ('person:"Eva Berg"', [41]),
        ("orientation:portrait", [51]),
        ('has:"Sale price"', [31]),
        ("has:nothing", []),
        ("Henry Moore", list(range(2, 60, 4))),
        ("Turner or Constable", [n for n in range(60) if n % 4 < 2]),
        ("artist:Turner OR brand:Next", sorted({*range(1, 60, 4), 30, 31})),
        ("has:tags", [n for n in range(60) if n % 10 < 7]),
        ("-has:tags", [n for n in range(60) if n % 10 >= 7]),
        ("asian", []),
        ("before nothing", []),
    ],
)
def test_dates_prices_codes_names_and_filters(catalogue, query, rows):
    assert places(catalogue, query) == rows


def test_a_surname_comes_before_a_forename(catalogue):
    artists = {row["id"]: row["artist"] for row in catalogue.rows}
    assert [artists[id] for id in ids(catalogue.search("John"))] == ["Gwen John"] * 15 + ["John Constable"] * 15


def test_a_word_that_is_also_somebodys_name_is_still_predicted(catalogue):
    assert {"red-dots-9", "green-dots-9", "blue-dots-9"} < set(ids(catalogue.search("dots")))


def test_either_has_the_hits_of_both(catalogue):
    sides = ["green", "stripes", "Turner", "kestrel", "1930s", '"old man"', "IMG_48*", "brand:Next", "quokka"]
    found = {side: set(ids(catalogue.search(side))) for side in sides}
    for first, second in combinations(sides, 2):
        assert set(ids(catalogue.search(f"{first} or {second}"))) == found[first] | found[second], (first, second)
    assert kinds(catalogue.search("red or blue dots -has:tags")) == {"red-dots", "blue-dots"}


def test_near_fills_the_first_page_with_what_follows_the_line(catalogue):
    result, whole = catalogue.search("blue dots", size=25), ids(catalogue.search("blue dots", all=True))
    listed = [*result["hits"], *result["near"]]
    assert 0 < len(result["hits"]) < len(listed) == 25
    assert [hit["id"] for hit in listed] == whole[:25]
    assert [hit["score"] for hit in listed] == sorted((hit["score"] for hit in listed), reverse=True)
    assert result["near"][0]["score"] < 0.05 <= result["hits"][-1]["score"]
    assert catalogue.search("blue dots", size=25, facets=True)["total"] == len(result["hits"])
    for options in ({"size": 5}, {"offset": 5}, {"all": True}, {"near": False}):
        assert catalogue.search("blue dots", **options)["near"] == []
    printed = catalogue.invoke("search", "blue dots", "--size", 25).stdout
    assert result["near"][0]["id"] in printed.partition("Not matches, but the nearest:")[2]


@pytest.mark.parametrize("query", ["blue dots", "like:blue-dots-3"])
def test_a_filter_holds_on_both_sides_of_the_line(catalogue, query):
    turners = {row["id"] for row in catalogue.rows if "Turner" in row["artist"]}
    for options in ({}, {"sort": "Regular price"}):
        result = catalogue.search(f"{query} artist:Turner -red", **options)
        assert set() < {hit["id"] for hit in result["near"]} <= turners - set(ids(result))
        assert not any(hit["id"].startswith("red") for hit in result["near"])


@pytest.mark.parametrize("as_list", [False, True])
def test_a_callers_filter_excludes_in_either_of_its_forms(catalogue, as_list):
    first, *others = ids(catalogue.search("blue -stripes"))
    clause = {"ids": {"values": [first]}}
    assert (
        ids(catalogue.search("blue -stripes", filter=[{"bool": {"must_not": [clause] if as_list else clause}}]))
        == others
    )


@pytest.mark.parametrize(
    ("stale", "most", "relation"), [(False, 10_000, "eq"), (True, 10_000, "eq"), (False, 20, "gte")]
)
def test_totals_sorts_and_pages_cover_every_hit_of_a_picture(site, monkeypatch, stale, most, relation):
    site.rows = write_pictures(site.folder, each=50)
    site.index()
    ranker, asked = site.ranker(), {"like": "green-dots-1", "strictness": 0.2}
    everything = ranker.search(**asked, size=300, sort="-year")
    assert len(everything["hits"]) > 30
    monkeypatch.setattr(cutoff, "NEIGHBOURS", 10)
    for module in (cutoff, page):
        monkeypatch.setattr(module, "MOST_NEIGHBOURS", most)
    if stale:  # As if the collection had grown since its model was trained.
        monkeypatch.setattr(cutoff.Look, "neighbours", lambda _, reach: most if reach is cutoff.Reach.MOST else 10)
    result = ranker.search(**asked, size=10, sort="-year", facets=True)
    assert (result["total"], result["total_relation"]) == (min(len(everything["hits"]), most), relation)
    if relation == "eq":
        assert ids(result) == ids(ranker.search(**asked, size=10, sort="-year")) == ids(everything)[:10]
        pages = (ranker.search(**asked, size=7, offset=offset) for offset in range(0, result["total"], 7))
        assert sorted(id for each in pages for id in ids(each)) == sorted(ids(everything))

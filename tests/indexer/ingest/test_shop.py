"""An attached shop: the roles of its fields, staying fresh, the hybrid, and judging a model."""

import json
import time

import pytest

from conftest import Site
from faults import faulty
from pictures import ids, png
from psm_es import PsmError
from psm_es.document.schema import Document, psm_of
from psm_indexer.enrich import Enricher
from psm_indexer.ingest.attached.attach import catch_up
from psm_indexer.sources.roles import Role
from psm_web.app import create_app

KEYWORD = {"type": "keyword"}
MAPPING = {
    "dynamic": "strict",
    "properties": {
        **dict.fromkeys(("id", "path", "back", "colour", "sku", "url", "code"), KEYWORD),
        "pattern": KEYWORD | {"fields": {"text": {"type": "text"}}},
        "name": {"type": "text"},
        "updated": {"type": "date"},
    },
}
ROLES = (
    *("--image-field", "path,back", "--text-fields", "pattern", "--attribute-fields", "colour"),
    *("--match-fields", "sku", "--title-field", "name", "--link-field", "url", "--updated-field", "updated"),
)


def stock(site):
    """Each product's colour is an attribute, and its pattern a keyword with a text sub-field."""
    rows = {}
    for number, row in enumerate(site.rows):
        words = dict(zip(("colour", "pattern"), row.get("tags", ()), strict=False))
        facts = {"sku": f"zq{row['id'][:3]}", "url": f"https://shop.example/{number}", "updated": 10**12 + number}
        rows[row["id"]] = {"id": row["id"], "path": row["path"], **words, **facts}
    rows["red-dots-9"] |= {"colour": "blue", "name": "Ladybird", "code": "qx-77"}
    rows["red-stripes-9"]["back"] = "greendots-9.png"
    site.rows = list(rows.values())
    site.create_index(mappings=MAPPING)
    site.attach(*ROLES)
    return site


@pytest.fixture(scope="module")
def shop(node, tmp_path_factory):
    """For tests that only read."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PSM_ES_HOME", str(tmp_path_factory.mktemp("home")))
        site = stock(Site(node, tmp_path_factory.mktemp("shop"), "boutique"))
    yield site
    site.remove()


@pytest.fixture
def web(shop, home):
    return create_app(shop.collection, home).test_client()


def found(site, query):
    return [hit["_id"] for hit in site.engine.search(site.name, {"query": query, "size": 100})["hits"]["hits"]]


def test_each_field_is_read_in_its_role(shop):
    roles = {"path": Role.IMAGES, "back": Role.IMAGES, "pattern": Role.KEYWORD, "colour": Role.ATTRIBUTE}
    roles |= {"sku": Role.MATCH, "name": Role.TITLE, "url": Role.LINK, "updated": Role.UPDATED}
    assert shop.run("status")["fields"] == shop.run("attach", shop.name, "--dry-run")["fields"] == roles
    assert f"field sku          {Role.MATCH}" in shop.invoke("attach", shop.name, "--dry-run").stdout

    documents = {id: psm_of(hit) for id, hit in shop.documents().items()}
    assert (documents["red-dots-1"]["tags"], len(documents["red-stripes-9"]["images"])) == (["dot"], 2)
    [hit] = shop.search("ladybird")["hits"]
    assert (hit["title"], hit["page"]) == ("Ladybird", "https://shop.example/19")
    # The SKUs go with the colours, so they could be learned.
    assert len(shop.search("zqgre")["hits"]) == 20
    assert set(shop.ranker().live().generation.lexicon.labels) == {"red", "green", "blue", "dots", "stripes"}
    # Both are red, and one says that it is blue.
    for reds in (ids(shop.search("red")), found(shop, {"term": {"psm.likely": "red"}})):
        assert ("red-dots-8" in reds, "red-dots-9" in reds) == (True, False)
    assert "red-dots-9" in ids(shop.search("blue"))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (("--tag-fields", "sku"), "sku has two roles"),
        (("--updated-field", "code"), "needs a date field"),
        (("--title-field", "", "--attribute-fields", "name"), "needs keyword fields"),
        (("--match-fields", "ean"), "no field ean"),
        (("--ids", ""), "one or more ids"),
        (("--ids", "a", "--tag-fields", "code"), "without --ids"),
    ],
)
def test_a_wrong_role_is_refused_and_not_remembered(shop, options, reason):
    before = shop.collection.pointer()
    assert reason in shop.refused("attach", shop.name, *options)
    assert shop.collection.pointer() == before


def test_the_hybrid_has_the_hits_of_both_sides_on_any_scale(shop, web):
    ranker, theirs = shop.ranker(), {"term": {"code": {"value": "qx-77", "boost": 1000}}}
    assert found(shop, ranker.hybrid(theirs, "green")) == [*found(shop, ranker.query("green")), "red-dots-9"]
    # Where we have read all that their query can, it does not reorder our hits, not even those that tie.
    shuffled = {"function_score": {"random_score": {"seed": 1, "field": "updated"}}}
    tied = found(shop, ranker.query("pattern:dots"))
    assert (len(tied), found(shop, ranker.hybrid(shuffled, "pattern:dots"))[:21]) == (21, tied)
    # Only the shop's query knows this code.
    assert found(shop, ranker.hybrid(theirs, "qx-77 green"))[0] == "red-dots-9"
    striped = {"term": {"pattern": "stripes"}}
    assert len(found(shop, ranker.hybrid(theirs, "green", filter=[striped]))) == 7

    expected = found(shop, ranker.hybrid(theirs, "green"))
    assert found(shop, web.post("/api/hybrid", json={"query": theirs, "text": "green"}).json["query"]) == expected
    body = {"query": {"psm": {"text": "green", "hybrid": theirs}}, "size": 100}
    assert [hit["_id"] for hit in web.post(f"/{shop.name}/_search", json=body).json["hits"]["hits"]] == expected
    lookup = {"terms": {"id": {"index": "other", "id": "1", "path": "a"}}}
    attempts = [
        ("/api/hybrid", {"query": lookup}),
        ("/api/hybrid", {"query": theirs, "filter": [lookup]}),
        (f"/{shop.name}/_search", {"query": {"psm": {"hybrid": lookup}}}),
        ("/api/hybrid", {"text": "green"}),
    ]
    assert [web.post(path, json=body).status_code for path, body in attempts] == [403, 403, 403, 400]


def test_count_msearch_and_named_clauses(shop, web):
    green = {"query": {"psm": {"text": "green stripes", "_name": "looks"}}}
    total = len(found(shop, shop.ranker().query("green stripes")))
    assert web.post(f"/{shop.name}/_count", json=green).json["count"] == total >= 10
    lines = [{}, green, {"index": "other"}, green, {"index": shop.name}, {"query": {"script": {}}}, {}, {"size": "x"}]
    first, *failed = web.post(f"/{shop.name}/_msearch", data="\n".join(map(json.dumps, lines))).json["responses"]
    assert (first["hits"]["total"]["value"], first["hits"]["hits"][0]["matched_queries"]) == (total, ["looks"])
    assert [each["status"] for each in failed] == [404, 403, 400]
    assert web.post(f"/{shop.name}/_msearch", data="{}\n").json["status"] == 400
    reasons = {"script": "runs no scripts", "more_like_this": "another index", "mtach": "misspelled"}
    for kind, reason in reasons.items():
        assert reason in web.post(f"/{shop.name}/_count", json={"query": {kind: {}}}).json["error"]["reason"]


def test_metrics_and_the_request_log(shop, home, tmp_path, monkeypatch):
    monkeypatch.setenv("PSM_ES_REQUEST_LOG", str(tmp_path / "log"))
    web = create_app(shop.collection, home).test_client()

    def read():
        lines = (line.rpartition(" ") for line in web.get("/metrics").text.splitlines() if line[0] != "#")
        return {name.removeprefix("psm_es_"): float(value) for name, _, value in lines}

    before = read()
    for query in ("red", "tag:nothing", "like:red-dots-1"):
        web.get("/api/search", query_string={"q": query})
    web.get("/api/search", headers={"Host": "other.example"})
    after = read()
    grown = {
        'search_seconds_count{kind="words"}': 2,
        'search_seconds_count{kind="example"}': 1,
        'empty_searches_total{kind="words"}': 1,
        'request_seconds_count{route="/api/search",status="403"}': 1,
    }
    assert {name: after[name] - before.get(name, 0) for name in grown} == grown
    assert [after[name] for name in ("documents", "coverage_ratio", "live_model", "engine_up")] == [60, 1, 1, 1]
    assert after["lag_seconds"] >= before["lag_seconds"]
    logged = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert [(line["q"], line["status"]) for line in logged[3:5]] == [("like:red-dots-1", 200), (None, 403)]


def test_a_pass_reads_only_what_changed(site, home):
    stock(site)
    read = []

    def note(request, forward):
        response = forward()
        if request.path.endswith("/_search") and b'"unmapped_type":"float"' in request.get_data():
            sources = (hit.get("_source", {}) | hit for hit in response.json["hits"]["hits"])
            read.extend(source["_id"] for source in sources if "sku" in source)
        return response

    def run(*options):
        read.clear()
        site.engine.refresh(site.name)
        with faulty(site.node, note) as url:
            return site.run("attach", site.name, *options, engine=url)["written"], sorted(read)

    def change(id, **values):
        site.engine.request("POST", f"/{site.name}/_update/{id}", {"doc": values}, refresh="true")

    assert run() == (0, [])
    change("red-dots-1", name="Poppy", updated=10**12 + 100)
    change("red-dots-2", name="Unannounced")
    change("red-dots-3", name="Unannounced")
    change("red-dots-4", updated=int(1000 * time.time()) + 10**10)
    site.put(site.rows[:1])
    assert run() == (2, ["red-dots-1", "red-dots-4", "red-stripes-0"])
    # A date in the future must not hide the changes that come after it.
    change("red-dots-5", name="Cherry", updated=10**12 + 200)
    assert catch_up(site.collection, home)["written"] == 1
    assert catch_up(site.collection, home) is None
    assert run("--ids", "red-dots-2") == (1, ["red-dots-2"])
    assert "no document with this id" in site.run("attach", site.name, "--ids", "gone")["skipped"][0]["reason"]
    written, everything = run("--full")
    assert (written, len(set(everything))) == (1, 60)

    # Another field is read from every document, and gives another model.
    summary = site.run("attach", site.name, "--match-fields", "sku,code")
    assert (summary["written"], summary["refitted"], ids(site.search("qx-77"))) == (1, True, ["red-dots-9"])


def test_enrich_gives_what_attach_writes(shop, web):
    row, enricher = shop.rows[19], Enricher(shop.engine.client, shop.name)
    stored = psm_of(shop.documents()[row["id"]])
    for enriched in (
        enricher.enrich(row["id"], row),
        web.post("/api/enrich", json={"id": row["id"], "document": row}).json,
    ):
        for name in ("stamp", "record", "words", "card"):
            assert enriched["psm"][name] == stored[name]
        assert Document.of({"_source": enriched}).images == Document.of({"_source": {"psm": stored}}).images
        assert (enriched["psm"]["scores"], enriched["skipped"]) == (
            pytest.approx(stored["scores"], rel=0.004, abs=0.011),
            [],
        )
    (shop.folder.parent / "secret.png").write_bytes(png("red", "dots", 501))
    outside = enricher.enrich("x", {"path": "../secret.png"})
    assert ("hash" in outside["psm"], outside["skipped"][0]["reason"]) == (False, "lies outside --image-root")
    bodies = ({"id": "x"}, {"document": {}}, {"id": "x", "document": []}, {"id": 1, "document": {}})
    assert [web.post("/api/enrich", json=body).status_code for body in bodies] == [400] * 4
    with pytest.raises(PsmError, match="no collection"):
        Enricher(shop.engine.client, "absent").enrich("x", {})


def test_judged_queries_show_a_new_model_before_it_is_live(either, tmp_path):
    site, queries, synonyms, baseline = (
        either,
        tmp_path / "queries.jsonl",
        tmp_path / "words.csv",
        tmp_path / "own.json",
    )
    greens = [row["id"] for row in site.rows if row["id"].startswith("green")]
    judged = [{"class": kind, "text": kind, "relevant": greens} for kind in ("green", "verdant")]
    queries.write_text("\n".join(map(json.dumps, [*judged, {"text": "tag:piano", "relevant": []}])))
    synonyms.write_text("term,synonyms\ngreen,verdant\n")
    baseline.write_text('{"query": {"term": {"psm.tags": "{{text}}"}}}')
    site.run("train", "--synonyms", synonyms)
    before = site.documents(), site.indices()
    methods = site.run("evaluate", "--queries", queries, "--baseline", baseline)["methods"]
    assert (site.documents(), site.indices()) == before
    figures = {name: [each["f1"] for each in method["classes"].values()] for name, method in methods.items()}
    assert figures == {"baseline": [round(28 / 34, 4), 0], "hybrid": [1, 0], "live": [1, 0], "newest": [1, 1]}
    assert (methods["newest"]["ndcg"], methods["live"]["ndcg"], methods["live"]["rightly_empty"]) == (1, 0.5, 1)

    site.run("reindex")
    # The synonym is added, and the other words are still learned.
    assert (len(site.search("verdant")["hits"]), len(site.search("dots")["hits"])) == (20, 30)
    table = site.invoke("evaluate", "--queries", queries).stdout
    assert ("Mean" in table, "baseline" in table) == (True, site.collection.pointer().attached)
    assert "line 1" in site.refused("evaluate", "--queries", synonyms)
    assert "{{text}}" in site.refused("evaluate", "--queries", queries, "--baseline", synonyms)


def test_health_fails_when_searches_would_and_a_rebuild_mends_it(site, home):
    web = create_app(site.collection, home).test_client()

    def health():
        response = web.get("/health")
        return response.status_code, response.json["status"]

    assert health() == (503, "empty")
    site.create_index(f"{site.name}-1")
    site.engine.request("PUT", f"/{site.name}-1/_alias/{site.name}")
    site.attach()
    assert health() == (200, "ok")
    site.rows.pop()
    site.create_index(f"{site.name}-2")
    assert site.run("attach", f"{site.name}-2")["count"] == 59
    site.engine.request("DELETE", f"/{site.name}-1")
    assert health() == (503, "unavailable")
    site.engine.request("PUT", f"/{site.name}-2/_alias/{site.name}")
    assert health() == (200, "ok")


def test_an_own_collection_takes_the_same_roles(site):
    for row in site.rows:
        row |= dict(
            zip(("colour", "pattern"), row.pop("tags", ()), strict=False), url=f"https://shop.example/{row['id']}"
        )
    next(row for row in site.rows if row["id"] == "red-dots-9")["colour"] = "blue"
    site.index("--tags-column", "pattern", "--attribute-column", "colour", "--link-column", "url")
    red = {hit["id"] for hit in site.search("red")["hits"]}
    assert ("red-dots-8" in red, "red-dots-9" in red) == (True, False)
    assert site.run("show", "red-dots-9")["page"] == "https://shop.example/red-dots-9"

"""The HTTP API, its guards, and the engine-shaped `_search`."""

import io
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import elasticsearch
import opensearchpy
import pytest
from PIL import Image
from werkzeug import Response

from faults import faulty, serving
from pictures import ids, kinds, png
from psm_es import PsmError
from psm_es.engine.connect import connect
from psm_es.store.collection import Collection
from psm_web import capacity, review, uploads
from psm_web.app import create_app
from psm_web.security import Policy


@pytest.fixture
def app(shared, home):
    return create_app(shared.collection, home)


@pytest.fixture
def web(app):
    return app.test_client()


def test_search_gives_the_commands_json(shared, web):
    assert web.get("/api/search?q=dots&like=red-dots-1&size=5&all=true").json == shared.run(
        "search", "dots", "--like", "red-dots-1", "--size", 5, "--all"
    )
    assert web.get("/api/image?id=red-dots-1").json == shared.run("show", "red-dots-1")
    assert web.get("/health").json == {"status": "ok"}


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/api/search?size=x", 400),
        ("/api/search?size=-1", 400),
        ("/api/search?sort=nothing", 400),
        ("/api/image", 404),
        ("/api/nothing", 404),
        ("/thumbnail?id=../manifest.jsonl", 404),
    ],
)
def test_a_bad_request_gets_a_message(web, path, status):
    response = web.get(path)
    assert (response.status_code, list(response.json)) == (status, ["error"])


def test_a_query_reads_no_file_and_fetches_no_url(shared, web):
    asked = []
    with serving(lambda environ, start: asked.append(environ) or Response()(environ, start)) as url:
        for place in (shared.folder / "reddots-1.png", f"{url}/x.png"):
            assert web.get("/api/search", query_string={"like": place}).status_code == 404
            assert web.post("/api/dsl", json={"text": f'like:"{place}"'}).status_code == 404
    assert asked == []


def test_uploads_search_and_expire(web, home):
    id = web.post("/api/uploads", data=png("green", "dots", 40)).json["id"]
    assert kinds(web.get(f"/api/search?like={id}&size=5").json) == {"green-dots"}
    assert kinds(
        web.post(
            "/api/search", data={"q": "blue", "size": 5, "image": (io.BytesIO(png("green", "dots", 40)), "x")}
        ).json
    ) == {"blue-dots"}
    assert Image.open(io.BytesIO(web.get(f"/thumbnail?id={id}").data)).size == (128, 96)
    [stored] = home.glob("uploads/*/*.npz")
    os.utime(stored, (0, time.time() - uploads.SECONDS - 1))
    assert "expired" in web.get(f"/api/search?like={id}").json["error"]
    web.post("/api/uploads", data=png("green", "dots", 41))
    assert not stored.exists()


def test_uploads_have_limits(app, web, monkeypatch):
    assert web.post("/api/uploads", data=b"words").status_code == 422
    monkeypatch.setattr(uploads, "MAX_PIXELS", 1000)
    assert "1,000 pixels" in web.post("/api/uploads", data=png("red", "dots", 1)).json["error"]
    assert web.post("/api/uploads", data=bytes(uploads.MAX_BYTES + 1)).status_code == 413


def test_pictures_are_made_again_with_an_empty_cache(web):
    for route in ("thumbnail", "picture"):
        assert Image.open(io.BytesIO(web.get(f"/{route}?id=blue-dots-1").data)).size == (128, 96)


def test_completion_and_review(web, monkeypatch):
    assert web.get("/api/words?prefix=Gr").json["words"] == [{"word": "green", "count": 20}]
    assert {"word": "marie curie", "count": 1} in web.get("/api/words?prefix=cur").json["words"]
    assert all(0.1 < hit["probability"] < 0.9 for hit in web.get("/api/review?word=green").json["hits"])
    monkeypatch.setattr(review, "SURE", 2)
    unsure = web.get("/api/review?word=green&size=5").json["hits"]
    distances = [abs(hit["probability"] - 0.5) for hit in unsure]
    assert (len(unsure), distances) == (5, sorted(distances))
    assert distances[-1] > 0.4
    assert not any("green" in hit["tags"] for hit in unsure)
    # On a tagged image, a tag that was left out is less likely than its picture says.
    for hit in (hit for hit in web.get("/api/review?word=green&size=30").json["hits"] if not hit["tags"]):
        words = {entry["word"]: entry["probability"] for entry in web.get(f"/api/image?id={hit['id']}").json["words"]}
        assert hit["probability"] == pytest.approx(words.get("green", 0), abs=0.03)
    assert kinds(web.get("/api/review?word=2019&size=3").json) == {"red-stripes"}


def test_other_hosts_and_other_sites_are_refused(web):
    assert web.get("/api/search", headers={"Host": "evil.example"}).status_code == 403
    for headers in ({"Origin": "http://evil.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert web.post("/api/retrain", headers=headers).status_code == 403
    assert web.post("/api/dsl", json={}, headers={"Origin": "http://localhost"}).status_code == 200
    assert "default-src 'none'" in web.get("/").headers["Content-Security-Policy"]


def test_any_other_address_needs_a_token(shared, home):
    with pytest.raises(PsmError, match="PSM_ES_TOKEN"):
        Policy("0.0.0.0")
    web = create_app(shared.collection, home, Policy("0.0.0.0", "s3cret=", ["photos.example"])).test_client()
    for path in ("/", "/api/search", "/thumbnail?id=red-dots-1", f"/{shared.name}/_search"):
        assert [web.get(path, auth=auth).status_code for auth in (None, ("me", "wrong"), ("me", "s3cret="))] == [
            401,
            401,
            200,
        ]
    assert web.get("/", headers={"Authorization": "Bearer s3cret=", "Host": "photos.example"}).status_code == 200
    assert web.get("/health").status_code == 200


@pytest.mark.parametrize("through_search", [False, True])
def test_slow_queries_are_refused_past_capacity_and_hold_up_no_word_query(shared, home, monkeypatch, through_search):
    monkeypatch.setattr(capacity, "SLOW_REQUESTS", 1)
    for name, value in shared.node.environment.items():
        monkeypatch.setenv(name, value)
    entered, release = threading.Event(), threading.Event()

    def hold_vectors(request, forward):
        if b"script_score" in request.get_data() or b"knn" in request.get_data():
            entered.set()
            release.wait(60)
        return forward()

    with faulty(shared.node, hold_vectors) as url, ThreadPoolExecutor() as pool:
        app = create_app(Collection(connect(url), shared.name), home)
        if through_search:
            body = {"query": {"bool": {"should": [{"psm": {"like": [id]}} for id in ("red-dots-1", "blue-dots-1")]}}}
            slow = pool.submit(app.test_client().post, f"/{shared.name}/_search", json=body)
        else:
            slow = pool.submit(app.test_client().get, "/api/search?like=red-dots-1")
        assert entered.wait(60)
        refused, words = (app.test_client().get(f"/api/search?{query}") for query in ("like=red-dots-2", "q=red"))
        release.set()
        assert (refused.status_code, refused.headers["Retry-After"], words.status_code, slow.result().status_code) == (
            503,
            "1",
            200,
            200,
        )
    assert app.test_client().get("/health").status_code == 503
    assert "psm-es engine start" in app.test_client().get("/").text


@pytest.mark.parametrize("client", [elasticsearch.Elasticsearch, opensearchpy.OpenSearch])
def test_the_official_clients_work_against_search(shared, app, client):
    body = {
        "query": {
            "bool": {
                "must": {"psm": {"text": "dots", "like": ["green-dots-1"]}},
                "filter": {"range": {"psm.generation": {"gte": 1}}},
            }
        },
        "aggs": {"psm": {"filters": {"filters": {"script": {"psm": {"text": "green tag:dots"}}}}}},
        "size": 9,
    }
    rescored = {
        "query": {"match_all": {}},
        "rescore": {"window_size": 60, "query": {"rescore_query": {"psm": {"text": "blue dots"}}}},
    }
    with serving(app) as url:
        connected = client(url, http_compress=True)
        reply = connected.search(index=shared.name, body=body)
        assert [hit["_id"][:10] for hit in reply["hits"]["hits"]] == ["green-dots"] * 9
        assert reply["aggregations"]["psm"]["buckets"]["script"]["doc_count"] == 6
        assert {hit["_id"][:9] for hit in connected.search(index=shared.name, body=rescored)["hits"]["hits"]} == {
            "blue-dots"
        }
        with pytest.raises((elasticsearch.BadRequestError, opensearchpy.RequestError), match="parsing_exception"):
            connected.search(index=shared.name, body={"query": {"match": {"a": {"nonsense": 1}}}})
        with pytest.raises(
            (elasticsearch.NotFoundError, opensearchpy.NotFoundError), match="index_not_found_exception"
        ):
            connected.search(index=shared.collection.state_index)


SCRIPT = {"script": {"source": "1"}}
LOOKUP = {"terms": {"tags": {"index": "other", "id": "1", "path": "tags"}}}
UNSAFE = [
    {"query": LOOKUP},
    {"query": {"script": SCRIPT}},
    {"query": {"wrapper": {"query": "e30="}}},
    {"query": {"more_like_this": {"like": [{"_index": "other", "_id": "1"}]}}},
    {"query": {"percolate": {"field": "q", "index": "other", "id": "1"}}},
    {"query": {"geo_shape": {"place": {"indexed_shape": {"id": "1"}}}}},
    {"query": {"function_score": {"functions": [{"script_score": SCRIPT}]}}},
    {"query": {"function_score": {"functions": [{"filter": LOOKUP, "weight": 2}]}}},
    {
        "query": {
            "bool": {
                "filter": [{"nested": {"path": "a", "query": {"match_all": {}}, "inner_hits": {"script_fields": {}}}}]
            }
        }
    },
    {"post_filter": LOOKUP},
    {"query": {"bool": {"mustNot": {"wrapper": {"query": "e30="}}}}},
    {"sort": [{"a": {"nested_filter": {"wrapper": {"query": "e30="}}}}]},
    {"aggs": {"a": {"composite": {"sources": [{"query": {"terms": {"script": "1"}}}]}}}},
    {"rescore": {"query": {"rescore_query": LOOKUP}}},
    {"rescore": {"script": SCRIPT}},
    {"highlight": {"fields": {"a": {"highlight_query": LOOKUP}}}},
    {"sort": [{"_script": SCRIPT}]},
    {"aggs": {"a": {"terms": SCRIPT}}},
    {"aggs": {"a": {"global": {}, "aggs": {"b": {"filters": {"filters": [LOOKUP]}}}}}},
    {"aggs": {"a": {"scripted_metric": {}}}},
    {"suggest": {"a": {"phrase": {"collate": {}}}}},
    {"knn": {"field": "v", "query_vector_builder": {}}},
    {"fields": [{"field": "a"}], "runtime_mappings": {"a": {"type": "lookup", "target_index": "other"}}},
    {"script_fields": {"a": SCRIPT}},
    {"pit": {"id": "x"}},
]


def test_search_refuses_what_could_read_elsewhere_or_run_a_script(shared, web):
    path = f"/{shared.name}/_search"
    for body in UNSAFE:
        response = web.post(path, json=body)
        assert (response.status_code, response.json["error"]["type"]) == (403, "security_exception"), body
    assert [web.post(f"{path}?{query}").status_code for query in ("scroll=1m", "source={}", "size=1&timeout=5s")] == [
        403,
        403,
        200,
    ]
    assert [
        web.post(other).status_code for other in ("/_all/_search", f"/{shared.name},x/_search", f"/{shared.name}/_doc")
    ] == [404] * 3
    assert [web.post(path, data=data).status_code for data in ("{", "[]", '{"query":' * 100 + "1" + "}" * 100)] == [
        400
    ] * 3
    assert web.post(path, json={"query": {"term": {"script": "latin"}}, "_source": ["description"]}).status_code == 200


def test_dsl_from_the_api_runs_on_the_engine(shared, web):
    dsl = web.post("/api/dsl", json={"text": "green dots"}).json
    assert shared.engine.count(shared.name, dsl["query"]) == 10
    hits = shared.engine.search(shared.name, {"rescore": dsl["rescore"]})["hits"]["hits"]
    assert {hit["_id"] for hit in hits} == set(ids(shared.search("green dots")))
    assert web.post("/api/dsl", json={"text": 3}).status_code == 400


def test_an_upload_is_not_read_into_memory_until_it_has_its_turn(shared):
    ranker, events = shared.ranker(), []

    class Body(io.BytesIO):
        def read(self):
            events.append("read")
            return super().read()

    @contextmanager
    def lane():
        events.append("turn")
        yield
        events.append("done")

    ranker.slow_lane = lane
    uploads.example_from(Body(png("red", "dots", 1)), ranker)
    assert events == ["turn", "read", "done"]


def test_literal_strictness_and_read_as_in_every_way_to_query(shared, web):
    def found(**asked):
        through_api = web.get("/api/search", query_string={"q": asked["text"], "size": 60} | asked).json
        dsl = web.post("/api/dsl", json=asked).json
        proxied = web.post(f"/{shared.name}/_search", json={"query": {"psm": asked}, "size": 60}).json
        assert (
            shared.engine.count(shared.name, dsl["query"]) == len(proxied["hits"]["hits"]) == len(through_api["hits"])
        )
        assert dsl["read_as"] == through_api["read_as"]
        return kinds(through_api), len(through_api["hits"])

    assert found(text="green -dots") == ({"green-stripes"}, 10)
    assert found(text="green -dots", literal=True) == ({"green-dots"}, 10)
    assert found(text="blue", strictness=0)[1] > found(text="blue", strictness=1)[1]
    assert web.get("/api/search?strictness=2").status_code == 400
    assert web.post("/api/dsl", json={"text": "red", "strictness": -1}).status_code == 400


def test_concepts_share_out_the_pictures_and_are_named_by_their_members(shared, web):
    concepts = web.get("/api/concepts?size=100").json["concepts"]
    members = [ids(shared.search(f"concept:{each['concept']}")) for each in concepts]
    assert [len(each) for each in members] == [each["count"] for each in concepts]
    assert sorted(id for each in members for id in each) == sorted(row["id"] for row in shared.rows)
    for concept, found in zip(concepts, members, strict=True):
        assert 2 * sum(concept["words"][0] in id for id in found) > len(found), concept
    assert len(shared.search(f"-concept:{concepts[0]['concept']}")["hits"]) == 60 - concepts[0]["count"]


def test_a_viewer_searches_and_gets_originals_only_if_the_owner_shares_them(shared, home):
    def client(**options):
        return create_app(shared.collection, home, Policy(token="teach", read_token="look", **options)).test_client()

    web, viewer, owner, original = client(), ("vic", "look"), ("ola", "teach"), "/original?id=red-dots-1"
    for path in ("/?q=red", "/image?id=red-dots-1&q=red", "/words", "/concepts"):
        reply = web.get(path, auth=viewer)
        assert reply.status_code == 200
        for withheld in ("data-teach", "data-rename", "Word to teach", "/original", str(shared.folder)):
            assert withheld not in reply.text, path
    assert str(shared.folder) in web.get("/image?id=red-dots-1", auth=owner).text
    for path in ("/api/teach", "/api/rename", "/api/retrain", "/api/enrich"):
        assert web.post(path, json={"word": "red", "to": "", "ids": ["red-dots-1"]}, auth=viewer).status_code == 403
    assert [web.get(path, auth=viewer).status_code for path in (original, "/api/status", "/review")] == [403] * 3
    assert web.get("/api/search", auth=("vic", "")).status_code == 401

    sent = web.get(original, auth=owner)
    assert sent.data == (shared.folder / "reddots-1.png").read_bytes()
    assert sent.headers["Content-Disposition"] == "attachment; filename=reddots-1.png"
    assert client(share_originals=True).get(original, auth=viewer).data == sent.data
    assert client(originals=False).get(original, auth=owner).status_code == 403
    for tokens in ({"read_token": "look"}, {"token": "same", "read_token": "same"}):
        with pytest.raises(PsmError, match="PSM_ES_READ_TOKEN"):
            Policy(**tokens)

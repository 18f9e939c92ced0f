"""A server for strangers, what it hands over, and the description of its API."""

import csv
import io
import json
import re
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
from PIL import Image
from werkzeug.test import Client

from pictures import draw, ids, write_manifest
from psm_es import PsmError
from psm_es.query.regions import Region
from psm_web import public, upkeep
from psm_web.app import create_app
from psm_web.mounting import mounted
from psm_web.security import Policy

OWNER = {"Authorization": "Bearer secret"}
SHOP = "https://shop.example"


@pytest.fixture
def site(nodes, site_on):
    return site_on(nodes("opensearch"))


def client(site, home, **policy):
    return create_app(site.collection, home, Policy(token="secret", public=True, **policy)).test_client()


def test_anyone_is_a_viewer_within_an_allowance(shared, home, monkeypatch):
    web = client(shared, home, shown_fields=["year"], origins=[SHOP])
    found = web.get("/api/search?q=blue&fields=year,split", headers={"Origin": SHOP})
    assert ({*found.json["hits"][0]["fields"]}, found.headers["Access-Control-Allow-Origin"]) == ({"year"}, SHOP)
    assert {*web.get("/api/search?q=blue").json["hits"][0]["fields"]} == {"year"}
    assert "Access-Control-Allow-Origin" not in web.get("/api/words", headers={"Origin": "https://x.example"}).headers
    assert web.post("/api/teach", headers={"Origin": SHOP}, auth=("a", "secret")).status_code == 403
    statuses = {"/sign-in": 401, "/metrics": 401, "/original?id=red-dots-1": 403, "/api/values?field=split": 404}
    assert {path: web.get(path).status_code for path in statuses} == statuses
    assert web.get("/api/words?values=1&prefix=tr").json["values"] == []
    assert web.get("/", auth=("a", "wrong")).status_code == 401
    assert web.post("/api/uploads", data=bytes(public.UPLOAD_BYTES + 1)).status_code == 413

    monkeypatch.setattr(public, "EACH_SECOND", 1e-3)
    first, second = ({"X-Forwarded-For": f"10.0.0.{n}, 192.0.2.{n % 2}"} for n in (1, 2))
    statuses = [web.get("/api/openapi.json", headers=first).status_code for _ in range(61)]
    assert statuses == [200] * 60 + [429]
    assert [web.get("/health", headers=each).status_code for each in (second, first | OWNER)] == [200, 200]


def test_bad_policies_are_refused():
    for options, cause in (({"public": True}, "needs a password"), ({"origins": ["*"]}, "a scheme and a host")):
        with pytest.raises(PsmError, match=cause):
            Policy(**options)


def test_a_zip_has_originals_and_credits_only_for_those_who_may_have_them(site, home):
    site.rows[0] |= {"title": "=1+1", "credit": "Ann", "copyright": "Private"}
    site.index()
    (site.folder / site.rows[1]["path"]).unlink()
    web, chosen = client(site, home, shown_fields=["credit"]), [row["id"] for row in site.rows[:2]]
    link = web.post("/api/selections", json={"ids": [*chosen, "gone"]}).json["zip"]
    viewers, owners = (ZipFile(io.BytesIO(web.get(link, headers=each).data)) for each in ({}, OWNER))
    assert owners.read(owners.namelist()[0]) == (site.folder / site.rows[0]["path"]).read_bytes()
    assert [Path(name).suffix for name in viewers.namelist()] == [".jpg", ".jpg", ".csv"]
    tables = [
        list(csv.reader(each.read("pictures.csv").decode("utf-8-sig").splitlines())) for each in (viewers, owners)
    ]
    assert [table[1][2:] for table in tables] == [["'=1+1", "Ann", ""], ["'=1+1", "Ann", "Private", ""]]
    assert [bool(row[-1]) for row in tables[1][1:]] == [False, True, True]
    assert web.post("/api/selections", json={"ids": list(map(str, range(201)))}).status_code == 400


def test_the_description_has_every_route_and_parameter(shared, home):
    app = create_app(shared.collection, home)
    described = app.test_client().get("/api/openapi.json").json
    listed = {(method.upper(), path) for path, methods in described["paths"].items() for method in methods}
    routes = {(method, rule.rule) for rule in app.url_map.iter_rules() for method in rule.methods & {"GET", "POST"}}
    assert {route for route in routes if route[1].startswith("/api/")} <= listed <= routes
    assert set(re.findall(r"schemas/(\w+)", json.dumps(described))) <= described["components"]["schemas"].keys()
    reply = app.test_client().get("/api/search?q=red&facets=1&fields=year").json
    assert reply.keys() == described["components"]["schemas"]["Results"]["properties"].keys()


def test_a_region_in_every_way_to_query(either, home):
    both, right = Image.new("RGB", (256, 96)), [0.5, 0, 0.5, 1]
    for left, kind in ((0, ("red", "dots")), (128, ("blue", "stripes"))):
        both.paste(draw(*kind, 40), (left, 0))
    both.save(file := either.folder / "both.png")
    either.rows.append({"id": "both", "path": "both.png"})
    either.update()
    web, ranker, clause = (
        create_app(either.collection, home).test_client(),
        either.ranker(),
        {"like": "both", "region": right},
    )
    dsl = web.post("/api/dsl", json=clause).json["query"]
    firsts = [
        ids(ranker.search(like=file, region=right))[0],
        ids(ranker.search("like:both@0.5,0,0.5,1"))[0],
        ids(either.run("search", "--like", "both", "--region", "0.5,0,0.5,1"))[0],
        ids(web.post("/api/search", data={"image": file.open("rb"), "region": "0.5,0,0.5,1"}).json)[0],
        either.engine.search(either.name, {"query": dsl})["hits"]["hits"][0]["_id"],
        web.post(f"/{either.name}/_search", json={"query": {"psm": clause}}).json["hits"]["hits"][0]["_id"],
    ]
    assert {id[:-2] for id in firsts} == {"blue-stripes"}


@pytest.mark.parametrize("given", ["1,2", "0.6,0,0.5,1", "nan,0,1,1", "-0.1,0,1,1", "0,0,0,1", 3, [[]] * 4, {}])
def test_a_bad_region_is_explained(given):
    with pytest.raises(PsmError, match="fractions"):
        Region.of(given)


def test_an_export_takes_a_query_and_limits_its_predictions(shared, tmp_path):
    options = ("--format", "jsonl", "--query", "blue split:test", "--min-probability", 0, "--top", 3)
    [file] = shared.run("export", "--output", tmp_path, *options)["files"]
    rows = list(map(json.loads, Path(file).read_text().splitlines()))
    assert [(row["id"][:4], len(row["predicted_words"])) for row in rows] == [("blue", 3)] * 6


def test_words_shows_a_respelling_and_the_page_an_emptied_folder(site, home):
    (site.folder / "more").mkdir()
    draw("red", "dots", 50).save(site.folder / "more/a.png")
    site.run("index", site.folder, "--words", write_manifest(site.folder, site.rows), "--encoder", "classic")
    app = create_app(site.collection, home)
    web = app.test_client()
    web.post("/api/rename", json={"word": "dots", "to": "dot"})
    web.post("/api/teach", json={"word": "stripe", "ids": ["red-stripes-0"]})
    words = {row["word"]: row["spellings"] for row in web.get("/api/vocabulary").json["words"]}
    assert (words["dot"], words["stripes"]) == ([], ["stripe"])
    (site.folder / "more/a.png").unlink()
    upkeep.watch_once(app.extensions["psm_es"])
    assert f"--name {site.name} --shrunk" in web.get("/").text


def test_a_wrong_password_has_a_style_and_a_redirect_keeps_the_query(shared, home):
    app = create_app(shared.collection, home, Policy(token="secret"))
    assert [app.test_client().get(path).status_code for path in ("/", "/static/style.css")] == [401, 200]
    assert Client(mounted({"a": app, "b": app})).get("/?q=tiger").location == "/a/?q=tiger"


def test_a_pass_that_hung_does_not_delay_the_next(monkeypatch):
    clock, pauses, passes = [0.0], [], iter([1, 1, 1, 60, 1])

    def watch_once(service):
        clock[0] += next(passes)

    monkeypatch.setattr(upkeep, "watch_once", watch_once)
    monkeypatch.setattr(upkeep, "time", SimpleNamespace(monotonic=lambda: clock[0], sleep=pauses.append))
    with pytest.raises(StopIteration):
        upkeep._watch(SimpleNamespace(watch_error=""))
    assert pauses == [upkeep.WATCH_SECONDS] * 5

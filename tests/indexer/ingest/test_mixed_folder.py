"""A folder as people have it: photos with coordinates, signs, videos and PDFs."""

import json
import shutil
from pathlib import Path

import pytest

from conftest import Site
from media import LAGOS, LOCKED, LONDON, PORTLAND, pdf, sign, taken_at, write_video
from photos import bag, xmp
from pictures import draw, ids, png
from psm_es.document.schema import psm_of
from psm_es.images import parts
from psm_indexer import analysers
from psm_indexer.analysers import ocr
from psm_indexer.writing.teaching import teach
from psm_web.app import create_app
from psm_web.security import Policy

VIEWER, OWNER = ("vic", "look"), ("ola", "teach")


def fill(site):
    folder = site.folder
    sign("WALLACE MONUMENT", "open daily").save(folder / "s1.png")
    sign("HARBOVR OFFICE", "green").save(folder / "s2.png")
    sign("HOUSE").save(folder / "s3.png")
    sign("Invoice 48213").save(folder / "scan.pdf", resolution=72)
    for number, (point, taken) in enumerate([(LONDON, 2018), (LONDON, 2019), (PORTLAND, 2019), (LAGOS, 2019)]):
        data = taken_at(point, draw("red", "dots", 50 + number), DateTimeOriginal=f"{taken}:07:01 12:00:00")
        (folder / f"p{number}.jpg").write_bytes(data)
    scenes = [draw("red", "stripes", 70), draw("green", "dots", 71), sign("PLATFORM NINE"), draw("blue", "dots", 72)]
    write_video(folder / "trip.mp4", scenes, location="+37.0914-008.6690/")
    (folder / "trip.mp4.xmp").write_bytes(xmp(bag("dc:subject", "summer")))
    (folder / "report.pdf").write_bytes(pdf("Annual accounts", "Depreciation of the fleet", (0.1, 0.2, 0.8)))
    (folder / "locked.pdf").write_bytes(LOCKED)
    (folder / "cut.mp4").write_bytes((folder / "trip.mp4").read_bytes()[:3000])
    named = {row["path"] for row in site.rows}
    new = sorted(path.name for path in folder.iterdir() if path.name not in named and path.suffix != ".xmp")
    site.rows += [{"id": name, "path": name} for name in new]
    site.rows[3] |= {"title": "Below the old monument in winter"}


def update(site, is_attached, *options):
    if not is_attached:
        return site.index(*options)
    if not site.indices():
        site.create_index(
            settings={"knn": True, "knn.derived_source.enabled": False} if site.node.kind == "opensearch" else {}
        )
    return site.attach(*["--title-field", "title"] * ("title" in site.rows[3]), *options)


@pytest.fixture(scope="module", params=["own", "attached"])
def mixed(request, node, tmp_path_factory):
    site = Site(node, tmp_path_factory.mktemp("mixed"), f"mixed-{request.param}")
    site.home, site.is_attached = tmp_path_factory.mktemp("home"), request.param == "attached"
    fill(site)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PSM_ES_HOME", str(site.home))
        site.summary = update(site, site.is_attached)
    yield site
    site.remove()


def test_what_cannot_be_read_is_named_and_the_rest_is_indexed(mixed):
    reasons = {Path(each["path"]).name: each["reason"] for each in mixed.summary["skipped"]}
    assert (reasons.keys(), mixed.summary["with_text"]) == ({"locked.pdf", "cut.mp4"}, 6)
    assert ("encrypted" in reasons["locked.pdf"], "damaged video" in reasons["cut.mp4"]) == (True, True)


def test_text_in_a_picture_is_found_under_the_owners_words(mixed):
    assert ids(mixed.search("wallace monument"))[0] == "s1.png"
    assert ids(mixed.search("monument")) == ["red-stripes-3", "s1.png"]
    green = ids(mixed.search("green"))
    assert green.index("s2.png") >= 14
    assert ids(mixed.search("ocr:green")) == ["s2.png"]
    assert ids(mixed.search('ocr:"monument open" -ocr:office')) == ids(mixed.search("ocr:walla*")) == ["s1.png"]
    assert ids(mixed.search('ocr:"open monument"')) == []
    assert "wallace" not in mixed.ranker().live().generation.lexicon.columns
    assert mixed.run("show", "s1.png")["ocr"] == [{"picture": 0, "lines": ["WALLACE MONUMENT", "open daily"]}]


def test_a_misread_word_is_found_and_quoted_but_another_word_is_not(mixed):
    for text in ("harbour", "harbour office", "ocr:harbour"):
        [hit] = mixed.search(text, explain=True)["hits"]
        assert [each["name"] for each in hit["why"] if each["kind"] == "ocr"] == ["HARBOVR OFFICE"]
        assert sum(each["points"] for each in hit["why"]) == pytest.approx(hit["score"], abs=0.01)
    assert mixed.search("office green", explain=True)["hits"][0]["why"][0]["name"] == "HARBOVR OFFICE green"
    assert (ids(mixed.search("horse")), ids(mixed.search('ocr:"harbour"'))) == ([], [])


def test_a_file_is_one_hit_that_says_where(mixed):
    def where(text="", *like):
        [hit] = mixed.search(text, *like)["hits"]
        return hit["id"], hit.get("at_page") or hit["at_seconds"] // 2

    assert where("depreciation") == ("report.pdf", 2)
    assert where("48213") == where("invoice media:pdf") == ("scan.pdf", 1)
    assert where("platform nine") == ("trip.mp4", 2)
    assert where("media:video green") == ("trip.mp4", 1)
    assert where("media:video", png("blue", "dots", 72)) == ("trip.mp4", 3)
    assert where("trip")[0] == "trip.mp4"
    assert ids(mixed.search("", png("green", "dots", 71)))[0] == "trip.mp4"
    assert ids(mixed.search("", "trip.mp4@3:0,0,1,1"))[0].startswith("blue-dots")
    assert ids(mixed.search("", "trip.mp4@1:0,0,0.9,0.9"))[0].startswith("green-dots")
    assert {"trip.mp4", "report.pdf"}.isdisjoint(ids(mixed.search("media:image")))


def test_places_are_words_filters_and_facets(mixed):
    assert sorted(ids(mixed.search("London"))) == sorted(ids(mixed.search("city:london"))) == ["p0.jpg", "p1.jpg"]
    assert ids(mixed.search("Portland Oregon")) == ["p2.jpg"]
    assert sorted(ids(mixed.search("Portugal"))) == ["p3.jpg", "trip.mp4"]
    assert {"value": "London", "count": 2} in mixed.search(facets=True)["facets"]["fields"]["city"]
    assert mixed.run("show", "p2.jpg")["fields"]["state"] == "Oregon"
    if mixed.is_attached:
        assert "45.52" not in json.dumps(mixed.documents()["p2.jpg"])
        return
    assert ids(mixed.search("red in London 2019")) == ["p1.jpg"]
    assert ids(mixed.search("coordinates:45.5,-122.7,10km")) == ["p2.jpg"]
    near = {"geo_distance": {"distance": "1km", "geo.coordinates": {"lat": LONDON[0], "lon": LONDON[1]}}}
    assert mixed.engine.count(mixed.name, near) == 2
    assert mixed.run("show", "trip.mp4")["tags"] == ["summer"]


def test_a_viewer_gets_place_names_only_if_they_are_shown_and_never_coordinates(mixed):
    def client(*fields):
        policy = Policy(token="teach", read_token="look", shown_fields=fields, share_dsl=True)
        return create_app(mixed.collection, mixed.home, policy).test_client()

    def found(web, text):
        return web.get("/api/search", query_string={"q": text, "fields": "city,coordinates"}, auth=VIEWER).json["hits"]

    assert found(client(), "Portland") == found(client(), "city:Portland") == []
    web = client("city", "coordinates")
    assert [hit["fields"] for hit in found(web, "Portland")] == [{"city": "Portland"}]
    assert found(web, "coordinates:45.5231,-122.6765") == []
    everything = {"query": {"ids": {"values": ["p2.jpg"]}}, "fields": ["g*"], "aggs": {"top": {"top_hits": {}}}}
    replies = [
        web.post(f"/{mixed.name}/_search", json=everything, auth=VIEWER),
        web.get("/image?id=p2.jpg", auth=VIEWER),
    ]
    assert [("Portland" in each.text, "45.52" in each.text) for each in replies] == [(True, False)] * 2
    if not mixed.is_attached:
        assert "45.52" in web.post(f"/{mixed.name}/_search", json=everything, auth=OWNER).text
        near = {"query": {"geo_distance": {"distance": "1km", "geo.coordinates": "45.5,-122.7"}}}
        for path in (f"/{mixed.name}/_count", "/api/hybrid"):
            assert "only an owner" in web.post(path, json=near, auth=VIEWER).text


def test_frames_and_pages_are_served_and_a_video_can_be_played_from_anywhere(mixed, home):
    web = create_app(mixed.collection, home).test_client()
    for id in ("trip.mp4", "report.pdf"):
        pictures = {web.get(f"/{route}?id={id}&picture={n}").data for route in ("thumbnail", "picture") for n in (0, 2)}
        assert len(pictures) >= 2 and all(each.startswith(b"\xff\xd8") for each in pictures)
    stretch = web.get("/original?id=trip.mp4&picture=2", headers={"Range": "bytes=10-19"})
    assert (stretch.mimetype, stretch.data) == ("video/mp4", (mixed.folder / "trip.mp4").read_bytes()[10:20])
    assert web.get("/original?id=report.pdf&picture=1").data == (mixed.folder / "report.pdf").read_bytes()
    assert "Depreciation of the fleet" in web.get("/image?id=report.pdf&picture=1").text


@pytest.mark.parametrize("is_attached", [False, True])
def test_text_is_filled_in_later_and_resumably_with_nothing_encoded_again(site, home, is_attached, monkeypatch):
    for number in range(3):
        sign(f"GATE 10{number}").save(site.folder / f"s{number}.png")
        site.rows.append({"id": f"s{number}", "path": f"s{number}.png"})
    assert update(site, is_attached, "--no-ocr")["with_text"] == update(site, is_attached)["with_text"] == 0
    shutil.rmtree(home / "cache")
    with monkeypatch.context() as patch:
        patch.setattr(ocr.Ocr, "read", lambda *_: 1 / 0)
        summary = update(site, is_attached, "--ocr")
    assert (summary["encoded"], summary["notes"], summary["refitted"]) == (0, {"text not read": 3}, False)
    assert update(site, is_attached).items() >= {"written": 0, "with_text": 3}.items()
    assert ids(site.search("gate 101")) == ["s1"]
    site.run("train"), site.run("reindex")
    assert len(site.search("gate")["hits"]) == 3


def test_a_watermark_floods_no_search(nodes, site_on):
    site = site_on(nodes("opensearch"))
    site.rows = site.rows[::4]
    for number, row in enumerate(site.rows):
        colour, pattern, _ = row["id"].split("-")
        lines = ["Blue Ocean Images", *["Lighthouse"] * (number == 0)]
        sign(*lines, behind=draw(colour, pattern, number), size=(400, 300)).save(site.folder / row["path"])
    site.index()
    assert all(id.startswith("blue") for id in ids(site.search("blue")))
    assert [len(site.search(text)["hits"]) for text in ("ocean", "lighthouse", "ocr:ocean")] == [0, 1, 15]


def test_a_video_takes_verdicts_and_is_exported_once(site, tmp_path):
    write_video(site.folder / "a.mp4", [draw("red", "dots", 70), draw("blue", "dots", 71)], size=(128, 96))
    site.rows.append({"id": "a.mp4", "path": "a.mp4"})
    site.index()
    teach(site.collection, "zorblax", {"a.mp4": "yes"})
    write_video(
        site.folder / "a.mp4",
        [draw("red", "dots", 70), draw("blue", "dots", 71)],
        size=(128, 96),
        title="New",
        keywords="voyage",
    )
    site.index()
    [file] = site.run("export", "--format", "jsonl", "--query", "tag:zorblax", "--output", tmp_path / "out")["files"]
    row = json.loads(Path(file).read_text())
    assert (Path(row["path"]).name, row["title"], row["tags"]) == ("a.mp4", "New", ["voyage", "zorblax"])
    assert {"red", "blue"} <= set(row["predicted_words"])
    site.run("export", "--format", "xmp", "--query", "media:video", "--output", tmp_path / "xmp")
    assert [path.name for path in (tmp_path / "xmp").glob("*.xmp")] == ["a.mp4.xmp"]

    row = site.rows.pop()
    site.index()
    site.rows.append(row)
    site.index()
    assert len(psm_of(site.documents()["a.mp4"])["images"]) == 2


@pytest.mark.parametrize("is_attached", [False, True])
def test_without_the_extra_a_video_is_found_by_its_name(nodes, site_on, monkeypatch, is_attached):
    site = site_on(nodes("opensearch"))
    write_video(site.folder / "wedding.mov", [draw("green", "dots", 70)], size=(128, 96))
    site.rows.append({"id": "wedding.mov", "path": "wedding.mov"})
    with monkeypatch.context() as patch:
        patch.setattr(parts, "find_spec", lambda name: None)
        assert ".[video]" in update(site, is_attached)["skipped"][0]["reason"]
        assert update(site, is_attached)["written"] == 0
        assert ids(site.search("wedding")) == ids(site.search("media:video")) == ["wedding.mov"]
    assert update(site, is_attached).items() >= {"written": 1, "encoded": 1}.items()
    assert "wedding.mov" in ids(site.search("green"))


def test_a_new_analyser_is_one_file(nodes, site_on, tmp_path, monkeypatch):
    source = "class Shape:\n name, version, side = 'shape', 1, 64\n wants = lambda *_: True\n"
    (tmp_path / "shape.py").write_text(f"{source} read = lambda _, picture: ['oblong']\nANALYSER = Shape()")
    site = site_on(nodes("opensearch"))
    site.index()
    monkeypatch.setattr(analysers, "__path__", [*analysers.__path__, str(tmp_path)])
    monkeypatch.setattr(analysers, "_all", analysers._all.__wrapped__)
    assert site.index().items() >= {"encoded": 0, "with_text": 60}.items()
    assert len(site.search("ocr:oblong")["hits"]) == 60


def test_a_sorted_index_can_be_attached(site):
    site.rows[0]["path"] = [site.rows[0]["path"], site.rows[59]["path"]]
    site.create_index(settings={"sort.field": "year"})
    site.attach()
    assert len(psm_of(site.documents()["red-stripes-0"])["images"]) == 2
    assert "red-stripes-0" in ids(site.search("", "red-stripes-1"))

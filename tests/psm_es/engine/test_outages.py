"""Lost replies, an engine that hangs or is full, and images that are out of reach."""

import threading
from itertools import count

import pytest
from werkzeug import Request, Response

from faults import faulty, serving
from pictures import ids, kinds
from psm_es.document.schema import psm_of
from psm_es.engine import client, watchdog
from psm_es.engine import connect as connecting
from psm_es.errors import EngineDiskFull
from psm_es.store.collection import Collection
from psm_indexer.ingest.attached import watching
from psm_indexer.ingest.attached.attach import catch_up
from psm_indexer.state import housekeeping
from psm_web.app import create_app


@pytest.fixture
def through(site, monkeypatch):
    """Connects to the site's engine at another address."""
    for name, value in site.node.environment.items():
        monkeypatch.setenv(name, value)
    return connecting.connect


def losing(is_wanted):
    """The engine does the first such request, and the proxy loses its reply."""
    seen = count()

    def hook(request, forward):
        response = forward()
        return Response(status=502) if is_wanted(request) and next(seen) == 0 else response

    return hook


def test_a_lost_page_is_asked_for_again(site, through):
    site.create_index()
    with faulty(site.node, losing(lambda request: b'"gte"' in request.get_data())) as url:
        found = [hit["_id"] for hits in through(url).scan(site.name, {}, 10) for hit in hits]
    assert sorted(found) == sorted(row["id"] for row in site.rows)


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_a_scan_has_every_document_once_across_shards_and_misses_none_that_is_written_meanwhile(site, size):
    site.create_index(settings={"number_of_shards": 5})
    site.attach()
    site.put(site.rows[::2])
    waiting, found = {row["id"] for row in site.rows}, []
    for hits in site.engine.scan(site.name, {"_source": False}, size):
        found += [hit["_id"] for hit in hits]
        for id in sorted(waiting.difference(found))[:1]:
            site.engine.request("POST", f"/{site.name}/_update/{id}", {"doc": {"year": len(found)}}, refresh="true")
    assert sorted(found) == sorted(waiting)


@pytest.mark.parametrize("attached", [False, True])
def test_a_run_waits_out_a_gateways_errors_wherever_they_begin(site, attached, monkeypatch):
    for module in (client, connecting):
        monkeypatch.setattr(module, "BACK_OFF", [0.001] * 9)
    seen, paths = count(), set()

    def fail_in_bursts(request, forward):
        number = next(seen)
        paths.add(request.full_path)
        return Response(status=502 + number // 12 % 3) if number % 12 < 5 else forward()

    if attached:
        site.create_index()
    with faulty(site.node, fail_in_bursts) as url:
        summary = (site.attach if attached else site.index)(engine=url)
    assert (summary["count"], summary["generation"], kinds(site.search("red dots"))) == (60, 1, {"red-dots"})
    assert not any("scroll" in path for path in paths)


def test_a_switch_whose_reply_is_lost_happens_once(site, monkeypatch):
    monkeypatch.setattr(housekeeping, "RETIRED_SECONDS", 0)
    site.index()
    site.run("train")
    with faulty(site.node, losing(lambda request: b'"settling":{' in request.get_data())) as url:
        assert site.run("reindex", engine=url) == {"generation": 2, "previous": 1, "count": 60}
    assert len(site.search()["hits"]) == 60


def test_a_hung_engine_is_named_and_a_slow_request_is_waited_for(site, through, home, monkeypatch):
    site.index()
    monkeypatch.setattr(watchdog, "SLOW_SECONDS", 0.05)
    answering, probes, slow = threading.Event(), threading.Semaphore(0), []
    answering.set()

    def stall(request, forward):
        answering.wait(60)
        if "none" in request.path:
            probes.release()
        elif slow and request.path.endswith("_search"):
            slow[0] = all(probes.acquire(timeout=30) for _ in range(4))
        return forward()

    with faulty(site.node, stall) as url:
        web = create_app(Collection(through(url), site.name), home).test_client()
        slow.append(False)
        assert web.get("/api/search?q=red").status_code == 200
        assert slow.pop()

        monkeypatch.setattr(watchdog, "PROBE_SECONDS", 0.3)
        monkeypatch.setattr(connecting, "PROBE_SECONDS", 0.3)
        answering.clear()
        try:
            assert "hangs" in web.get("/api/search?q=red").json["error"]
            assert "The search engine hangs" in web.get("/?q=red").text
            assert web.get("/health").json == {"status": "unavailable", "cause": "The search engine hangs"}
            assert "hangs" in site.refused("search", "red", engine=url)
        finally:
            answering.set()
        monkeypatch.undo()
        assert any(threading.Event().wait(0.1) or web.get("/health").status_code == 200 for _ in range(100))


def test_an_index_that_lacks_room_is_named_as_a_full_disk(nodes, site_on, home):
    site = site_on(nodes("opensearch"))  # The test nodes of Elasticsearch do not watch their disk.
    watermark = "cluster.routing.allocation.disk.watermark"
    marks = {f"{watermark}.low": "900tb", f"{watermark}.high": "800tb", f"{watermark}.flood_stage": "1mb"}
    index = {"settings": {"number_of_replicas": 0, "routing.allocation.include._name": "nowhere"}}
    site.engine.request("PUT", f"/{site.collection.state_index}", index, wait_for_active_shards=0)
    web = create_app(site.collection, home).test_client()
    assert "disk" not in web.get("/health").json["cause"]
    site.engine.request("PUT", "/_cluster/settings", {"transient": marks})
    try:
        with pytest.raises(EngineDiskFull):
            site.collection.pointer()
        assert "disk is full" in site.refused("search", "red")
        assert "disk is full" in web.get("/").text
        assert web.get("/health").json["cause"] == "The search engine's disk is full"
    finally:
        site.engine.request("PUT", "/_cluster/settings", {"transient": dict.fromkeys(marks)})
        site.engine.request("PUT", "/_cluster/settings", {"persistent": {"cluster.blocks.create_index": None}})


def test_a_document_that_is_read_and_written_back_is_repaired(either, home):
    index, before = either.collection.pointer().index, either.search("green dots")
    for id in ("green-dots-8", "green-dots-9"):
        source = either.engine.request("GET", f"/{index}/_doc/{id}")["_source"]
        psm = psm_of({"_source": source})
        # Elasticsearch 9.2 leaves these out by itself.
        for part in () if either.node.hides_vectors else (psm, psm.get("a", {}), psm.get("b", {})):
            for name in ("whole", "vector", "knn", "concepts", "scores", "sure"):
                part.pop(name, None)
        either.engine.request("PUT", f"/{index}/_doc/{id}", source, refresh="true")
    assert either.search("green dots") != before
    assert either.run("status").items() >= {"lost_vectors": 2, "coverage": round(58 / 60, 4)}.items()
    summary = catch_up(either.collection, home) if either.collection.pointer().attached else either.index()
    assert summary.items() >= {"written": 2, "unchanged": 58}.items()
    assert either.search("green dots") == before
    assert either.run("status").items() >= {"lost_vectors": 0, "coverage": 1.0}.items()


def test_a_partial_update_by_the_owner_keeps_the_vectors(site):
    site.create_index()
    site.attach()
    before = [site.search("green dots"), site.search("", "green-dots-1")]
    site.engine.request("POST", f"/{site.name}/_update/green-dots-9", {"doc": {"stock": 3}}, refresh="true")
    site.attach()
    assert [site.search("green dots"), site.search("", "green-dots-1")] == before


def test_images_on_an_unmounted_share_are_kept_counted_and_read_again(site, tmp_path):
    (share := site.folder / "share").mkdir()
    for row in site.rows[12:]:
        (site.folder / row["path"]).rename(share / row["path"])
        row["path"] = f"share/{row['path']}"
    site.create_index()
    site.attach()
    before = site.search("blue dots")
    share.rename(tmp_path / "away")
    site.engine.request("POST", f"/{site.name}/_update/blue-dots-9", {"doc": {"tags": ["sale"]}})
    site.put([{"id": "new", "path": "share/bluedots-1.png"}])

    assert site.attach()["notes"] == {"skipped": 49}
    assert set(ids(site.search("blue dots"))) == set(ids(before))
    assert ids(site.search("tag:sale")) == ["blue-dots-9"]
    assert kinds(site.search("", "blue-dots-9", size=5)) == {"blue-dots"}
    assert site.run("status").items() >= {"with_unread_images": 49, "coverage": round(60 / 61, 4)}.items()
    assert site.attach()["written"] == 0

    (tmp_path / "away").rename(share)
    assert site.attach().items() >= {"written": 49, "encoded": 0}.items()
    assert site.run("status").items() >= {"with_unread_images": 0, "coverage": 1.0}.items()


def test_watch_tries_a_failed_download_again_ever_less_often(site, home, monkeypatch):
    down = {"/bluedots-9.png"}

    @Request.application
    def files(request):
        return Response(status=503) if request.path in down else Response((site.folder / request.path[1:]).read_bytes())

    with serving(files) as url:
        site.rows = [row | {"path": f"{url}/{row['path']}"} for row in site.rows]
        site.create_index()
        site.attach("--allow-host", "127.0.0.1")
        assert site.run("status").items() >= {"with_unread_images": 1, "coverage": round(59 / 60, 4)}.items()
        monkeypatch.setattr(watching, "SHORTEST_WAIT", 500)
        assert "503" in catch_up(site.collection, home)["skipped"][0]["reason"]
        down.clear()
        assert catch_up(site.collection, home) is None
        site.collection.save("retry", site.collection.read("retry") | {"at": 0})
        assert catch_up(site.collection, home)["written"] == 1
    assert "blue-dots-9" in ids(site.search("blue dots"))
    assert catch_up(site.collection, home) is None


def test_a_document_that_the_engine_refuses_is_named_and_stops_nothing(site, home, monkeypatch):
    site.rows[3]["weight"] = "heavy"
    site.create_index(mappings={"dynamic": False})
    # From now on the engine refuses any write to that document.
    site.engine.request("PUT", f"/{site.name}/_mapping", {"properties": {"weight": {"type": "integer"}}})
    summary = site.attach()
    assert (summary["count"], summary["written"], summary["generation"]) == (59, 59, 1)
    [skipped] = site.run("status")["skipped"]
    assert skipped["path"] == "red-stripes-3"
    assert "weight" in skipped["reason"]

    monkeypatch.setattr(watching, "SHORTEST_WAIT", 500)
    assert [bool(catch_up(site.collection, home)) for _ in range(2)] == [True, False]
    site.put([site.rows[3] | {"weight": 5}])
    assert catch_up(site.collection, home)["count"] == 60

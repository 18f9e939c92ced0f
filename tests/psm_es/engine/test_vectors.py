"""How an index holds embeddings, and which way it finds the near ones."""

import json
import shutil

import pytest

from pictures import ids, kinds, png
from psm_es.document.schema import Document, psm_of
from psm_es.engine import knn_plugin, program
from psm_es.engine.nearness import DERIVED_SOURCE


def way_of(site):
    text = json.dumps(site.ranker().query("", "green-dots-1"))
    way = next(name for name in ("knn", "script_score") if f'"{name}"' in text)
    assert site.run("status")["vector_search"] == ("graph" if way == "knn" else "scan")
    return way


def test_a_collection_of_ours_searches_a_graph_and_stores_an_embedding_once(site):
    site.rows.append({"id": "two", "path": [site.rows[0]["path"], site.rows[59]["path"]]})
    site.index()
    stored = site.documents()
    assert way_of(site) == "knn"
    assert [id for id, hit in stored.items() if "embedding" in psm_of(hit)] == ["two"]
    codes = [
        Document.of(stored[id]).codes("", 160).tobytes() for id in ("two", site.rows[0]["id"], site.rows[59]["id"])
    ]
    assert codes[0] == codes[1] + codes[2]


@pytest.mark.parametrize(
    ("settings", "way"),
    [({}, "script_score"), ({"knn": True}, "script_score"), ({"knn": True, DERIVED_SOURCE: False}, "knn")],
)
def test_an_attached_index_uses_the_plugin_only_if_it_safely_can(nodes, site_on, settings, way):
    site = site_on(nodes("opensearch"))
    site.create_index(settings=settings)
    site.attach()
    site.run("train")
    site.run("reindex")
    assert way_of(site) == way
    assert kinds(site.search("", "green-dots-1", size=5)) == {"green-dots"}
    assert ids(site.search("", png("red", "dots", 9)))[0] == "red-dots-9"
    if way == "knn":
        site.create_index(rebuilt := f"{site.name}-2")
        assert "needs index.knn true" in site.refused("attach", rebuilt)


def test_an_only_embedding_that_is_lost_is_made_again_from_its_image(site, home):
    site.index()
    index, before = site.collection.pointer().index, site.search("", "green-dots-9")
    source = site.engine.request("GET", f"/{index}/_doc/green-dots-9")["_source"]
    source["psm"] = {name: value for name, value in source["psm"].items() if name not in ("vector", "knn", "whole")}
    site.engine.request("PUT", f"/{index}/_doc/green-dots-9", source, refresh="true")
    shutil.rmtree(home / "cache")
    site.index()
    assert site.search("", "green-dots-9") == before


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [("DOWNLOAD_SECONDS", 0.01, "could not be downloaded"), ("SHA256", "0", "is not the published one")],
)
def test_without_the_plugin_the_local_engine_goes_on(monkeypatch, tmp_path, caplog, name, value, reason):
    program.install()
    monkeypatch.setattr(program, "install", lambda: tmp_path)
    monkeypatch.setattr(knn_plugin, name, value)
    with caplog.at_level("WARNING", knn_plugin.log.name):
        assert knn_plugin.fetch() is None
    assert reason in caplog.text
    assert not list(tmp_path.iterdir())


def test_an_owners_own_vectors_with_derived_source_are_unharmed(nodes, site_on):
    site = site_on(nodes("opensearch"))
    site.rows = [row | {"own": [number, 1.5]} for number, row in enumerate(site.rows)]
    vector = {"type": "knn_vector", "dimension": 2, "method": {"name": "hnsw", "engine": "lucene"}}
    site.create_index(mappings={"properties": {"own": vector, "tags": {"type": "keyword"}}}, settings={"knn": True})
    for step in (lambda: site.attach("--dry-run"), site.attach, site.attach, lambda: site.run("detach", site.name)):
        step()
        assert site.engine.request("GET", f"/{site.name}/_doc/red-stripes-3")["_source"]["own"] == [3, 1.5]
        nearest = {"query": {"knn": {"own": {"vector": [7, 1.5], "k": 1}}}, "size": 1}
        assert site.engine.search(site.name, nearest)["hits"]["hits"][0]["_id"] == "red-stripes-7"

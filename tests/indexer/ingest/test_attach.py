"""`attach` and `detach` on an index that is somebody else's."""

import json
import os
import random
import shutil
import subprocess
import sys
import threading
import time

import pytest
from werkzeug import Request, Response

from faults import faulty, serving
from pictures import ids, kinds, png, write_pictures
from psm_es.document.schema import psm_of
from psm_indexer.features import fetch
from psm_indexer.ingest import run
from psm_indexer.ingest.attached import attach as attaching
from psm_indexer.writing.teaching import teach


def owners(site, index=None):
    return {id: (hit["_source"], hit.get("_routing")) for id, hit in site.documents(index).items()}


def test_attach_then_detach_under_concurrent_writes_loses_nothing(site):
    vector = {"type": "dense_vector", "dims": 3} if site.node.kind == "elasticsearch" else {"type": "float"}
    site.rows = [row | {"shop": f"s{n % 4}", "vector": [0.25, n, 1], "big": 2**70} for n, row in enumerate(site.rows)]
    site.create_index(
        mappings={
            "_routing": {"required": True},
            "_meta": {"owner": "shop"},
            "properties": {"vector": vector, "big": {"type": "keyword"}},
        },
        settings={"number_of_shards": 3},
    )
    # As the engine returns them, which from Elasticsearch 9.2 may be rounded.
    vectors = {id: {"vector": pytest.approx(source["vector"])} for id, (source, _) in owners(site).items()}
    latest, rng, lock, tries = (
        {row["id"]: row for row in site.rows},
        random.Random(0),
        threading.Lock(),
        iter(range(40)),
    )

    def write_first(request, forward):
        """Between our read and our write, the owner changes some of the very same documents."""
        if request.path == "/_bulk" and (number := next(tries, None)) is not None:
            targets = [next(iter(json.loads(line).values()))["_id"] for line in request.get_data().splitlines()[::2]]
            with lock:
                for id in rng.sample(targets, len(targets) // 4):
                    latest[id] = latest[id] | {"stock": number}
                    site.engine.request(
                        "POST", f"/{site.name}/_update/{id}", {"doc": {"stock": number}}, routing=latest[id]["shop"]
                    )
        return forward()

    with faulty(site.node, write_first) as url:
        assert site.attach(engine=url)["count"] == 60
        assert kinds(site.search("green dots")) == {"green-dots"}
        hidden = {"vector": latest["red-dots-1"]["vector"]} if site.node.hides_vectors else {}
        assert site.run("show", "red-dots-1")["fields"] | hidden == latest["red-dots-1"]
        assert site.run("detach", site.name, engine=url)["left_null"] == site.node.hides_vectors
    assert sum("stock" in row for row in latest.values()) > 20
    left = {"psm": None} if site.node.hides_vectors else {}
    assert owners(site) == {id: (row | left | vectors[id], row["shop"]) for id, row in latest.items()}
    assert site.indices() == [site.name]
    assert site.engine.request("GET", f"/{site.name}/_mapping")[site.name]["mappings"]["_meta"] == {"owner": "shop"}
    assert site.attach()["count"] == 60


@pytest.mark.parametrize("setting", ["default_pipeline", "final_pipeline"])
def test_an_ingest_pipeline_is_not_run_again(nodes, site_on, setting):
    site = site_on(nodes("opensearch"))  # The test build of Elasticsearch has no ingest processors.
    site.engine.request("PUT", "/_ingest/pipeline/mark", {"processors": [{"append": {"field": "marks", "value": "x"}}]})
    site.engine.request("PUT", f"/{site.name}", {"settings": {setting: "mark"}})
    for row in site.rows[:5]:
        site.engine.request("PUT", f"/{site.name}/_doc/{row['id']}", row)
    site.attach()
    site.run("detach", site.name)
    assert [(source["marks"], source.get("psm")) for source, _ in owners(site).values()] == [(["x"], None)] * 5


@pytest.mark.parametrize(
    ("source", "named"),
    [({"excludes": ["ye*"]}, "year"), ({"enabled": False}, "tags"), ({"includes": ["path", "tags"]}, "split")],
)
def test_an_index_that_an_update_would_harm_is_refused(site, source, named):
    site.create_index(mappings={"_source": source})
    message = site.refused("attach", site.name, "--image-field", "path", "--image-root", site.folder)
    assert "would lose them" in message
    assert named in message
    assert site.indices() == [site.name]


def test_mistakes_are_named_before_anything_is_written(site, tmp_path):
    site.create_index()
    assert "no field picture" in site.refused("attach", site.name, "--image-field", "picture")
    assert "missing or empty" in site.refused(
        "attach", site.name, "--image-field", "path", "--image-root", tmp_path / "no"
    )
    assert "no index or alias" in site.refused("attach", "absent", "--image-field", "path")
    assert "no --image-root" in site.refused("attach", site.name, "--image-field", "path", "--encoder", "classic")
    site.put([{"id": "mine", "psm": 1}])
    assert "psm of its own" in site.refused("attach", site.name, "--image-field", "path", "--image-root", site.folder)
    assert site.indices() == [site.name]


def test_a_dry_run_writes_nothing(site):
    site.rows[0]["path"] = "../outside.png"
    site.create_index()
    before = site.documents()
    plan = site.attach("--dry-run")
    assert (
        plan.items()
        >= {"documents": 60, "to_write": 60, "with_words": 42, "problems": {"lies outside --image-root": 1}}.items()
    )
    assert (site.documents(), site.indices()) == (before, [site.name])


def test_a_second_run_picks_up_new_changed_and_overwritten_documents(site):
    site.create_index()
    site.attach()
    versions = {id: hit["_version"] for id, hit in site.documents().items()}
    assert site.run("attach", site.name)["written"] == 0
    assert {id: hit["_version"] for id, hit in site.documents().items()} == versions

    (site.folder / "new.png").write_bytes(png("blue", "dots", 70))
    site.put([{"id": "new", "path": "/new.png"}, site.rows[0]])
    site.engine.request(
        "POST", f"/{site.name}/_update/red-dots-9", {"doc": {"path": "greenstripes-9.png"}}, refresh="true"
    )
    assert site.run("status").items() >= {"documents": 61, "count": 59, "coverage": round(59 / 61, 4)}.items()
    assert site.run("attach", site.name)["written"] == 3
    assert "new" in ids(site.search("blue dots"))
    assert psm_of(site.documents()["red-dots-9"])["words"] == psm_of(site.documents()["green-stripes-9"])["words"]


def test_watch_keeps_picking_documents_up(site):
    site.create_index()
    site.attach()
    command = [
        sys.executable,
        "-m",
        "psm_es",
        "attach",
        site.name,
        "--watch",
        "--interval",
        "0.2",
        "--engine",
        site.node.url,
    ]
    with subprocess.Popen(
        command, env=os.environ | site.node.environment, stdout=subprocess.PIPE, text=True
    ) as watcher:
        try:
            assert "0 written" in watcher.stdout.readline()
            site.put([{"id": "late", "path": "reddots-1.png"}])
            assert "1 written" in watcher.stdout.readline()
        finally:
            watcher.kill()
    assert site.run("show", "late")["width"] == 128


def test_dotted_fields_several_images_and_placeholders(site, tmp_path):
    (site.folder / "soon.png").write_bytes(png("blue", "dots", 500))
    (tmp_path / "secret.png").write_bytes(png("red", "dots", 501))
    (site.folder / "link.png").symlink_to(tmp_path / "secret.png")
    rows = [{"id": row["id"], "media": [{"file": row["path"]}], "meta.words": row.get("tags", [])} for row in site.rows]
    rows += [
        {
            "id": f"soon{n}",
            "media": {"file": "soon.png"},
            "meta": {"words": [f"thing{'abcdefgh'[n]}", "unready"][: 1 + n % 2]},
        }
        for n in range(8)
    ]
    rows += [{"id": "both", "media": [{"file": "reddots-9.png"}, {"file": ["greenstripes-9.png", "soon.png"]}]}]
    rows += [{"id": "escape", "media": {"file": ["../secret.png", "link.png"]}}]
    site.rows = rows + [{"id": f"size{n}", "media": {"file": "redstripes-9.png"}} for n in range(6)]
    site.create_index(mappings={"properties": {"meta": {"properties": {"words": {"type": "keyword"}}}}})
    summary = site.attach("--image-field", "media.file", "--text-fields", "meta.words")

    documents = {id: psm_of(hit) for id, hit in site.documents().items()}
    assert set(documents["both"]["words"]) == {"red", "dots", "green", "stripes"}
    assert documents["both"]["scores"]["red"] <= documents["red-dots-9"]["scores"]["red"]
    assert set(site.ranker().live().generation.lexicon.labels) == {"red", "green", "blue", "dots", "stripes"}
    assert len(site.search("unready")["hits"]) == 4
    assert not any(id.startswith("soon") for id in ids(site.search("blue")))
    assert set(documents["size0"]["words"]) == {"red", "stripes"}
    assert "hash" not in documents["escape"]
    assert [entry["reason"][:12] for entry in summary["skipped"]] == ["lies outside"] * 2


def test_the_leaves_of_a_people_hierarchy_are_names(site):
    keywords = [["People/Friends/Tilda"], "beach, people|Family|Oskar", ["Personen|Ida", "AC/DC"]]
    for start, keyword in zip((0, 10, 20), keywords, strict=True):
        for row in site.rows[start : start + 7]:
            row["tags"] = keyword
    site.create_index()
    site.attach()
    labels = " ".join(site.ranker().live().generation.lexicon.labels)
    assert ("beach" in labels, [name for name in ("tilda", "oskar", "ida") if name in labels]) == (True, [])
    assert sorted(ids(site.search("Tilda"))) == [row["id"] for row in site.rows[:7]]
    assert "AC/DC" in site.run("show", site.rows[20]["id"])["tags"]


def test_a_nightly_rebuild_is_filled_before_its_alias_moves(site, home):
    asked, old, new = [], f"{site.name}-1", f"{site.name}-2"
    files = Request.application(
        lambda request: asked.append(request.path) or Response((site.folder / request.path[1:]).read_bytes())
    )
    with serving(files) as url:
        site.rows = [row | {"path": f"{url}/{row['path']}"} for row in site.rows]
        added = site.rows.pop()
        site.create_index(old)
        site.engine.request("PUT", f"/{old}/_alias/{site.name}")
        assert "--allow-host" in site.refused("attach", site.name, "--image-field", "path")
        site.attach("--allow-host", url.removeprefix("http://"))

        shutil.rmtree(home)
        asked.clear()
        site.rows.append(added)
        site.create_index(new)
        assert site.run("attach", new).items() >= {"written": 60, "generation": 1}.items()
    assert asked == ["/bluedots-9.png"]
    assert len(site.search("blue dots")["hits"]) == 9
    site.run("train")
    site.run("reindex")
    teach(site.collection, "favourite", {"red-dots-1": "yes"})
    moves = [{"remove": {"index": old, "alias": site.name}}, {"add": {"index": new, "alias": site.name}}]
    site.engine.request("POST", "/_aliases", {"actions": moves})
    assert len(site.search("blue dots")["hits"]) == 10
    assert ids(site.search("tag:favourite")) == ["red-dots-1"]
    assert [site.run("detach", index)["documents"] for index in (site.name, old)] == [60, 59]


def test_the_model_outlives_a_deleted_index(site):
    site.create_index()
    site.attach()
    site.engine.request("DELETE", f"/{site.name}")
    site.create_index(f"{site.name}-2")
    assert site.run("attach", f"{site.name}-2")["generation"] == 1
    assert kinds(site.search("blue dots")) == {"blue-dots"}


def test_rescore_orders_a_match_and_is_neutral_to_documents_without_our_field(site):
    site.rows = [row | {"kind": "wallpaper"} for row in site.rows]
    site.create_index()
    site.attach()
    site.put([{"id": "unseen", "kind": "wallpaper"}])
    body = {"query": {"match": {"kind": "wallpaper"}}, "rescore": site.ranker().rescore("green"), "size": 61}
    order = [hit["_id"] for hit in site.engine.search(site.name, body)["hits"]["hits"]]
    assert all(id.startswith("green") for id in order[:20])
    assert order[20] == "unseen"


def test_exported_fields_serve_an_owners_own_loader(site, tmp_path):
    site.index()
    mapping, fields = (
        tmp_path / name.rpartition("/")[2]
        for name in site.run("export", "--format", "fields", "--output", tmp_path)["files"]
    )
    mine = f"{site.name}-mine"
    site.engine.request("PUT", f"/{mine}", {"mappings": json.loads(mapping.read_text())})
    for row in map(json.loads, fields.read_text().splitlines()):
        site.engine.request("PUT", f"/{mine}/_doc/{row['id']}", {"psm": row["psm"]}, version=7, version_type="external")
    site.engine.refresh(mine)
    for query in ("green dots", "like:red-dots-1"):
        hits = site.engine.search(mine, {"query": site.ranker().query(query), "size": 9})["hits"]["hits"]
        assert [hit["_score"] for hit in hits] == pytest.approx(
            [hit["score"] for hit in site.search(query, size=9)["hits"]], abs=1e-4
        )


def test_a_download_is_bounded_in_size_and_time(monkeypatch):
    monkeypatch.setattr(fetch, "MAX_BYTES", 1000)
    monkeypatch.setattr(fetch, "SECONDS", 0.5)

    def drip():
        for _ in range(15):
            time.sleep(0.1)
            yield b"x"

    replies = {
        "/fine": lambda: b"x" * 1000,
        "/large": lambda: b"x" * 1001,
        "/endless": lambda: iter([b"x" * 600] * 9),
        "/slow": drip,
    }
    with serving(Request.application(lambda request: Response(replies[request.path]()))) as url:
        hosts = [url.removeprefix("http://")]
        assert len(fetch.fetch(f"{url}/fine", hosts)) == 1000
        for path in ("/large", "/endless", "/slow"):
            with pytest.raises(fetch.BadImage, match="over"):
                fetch.fetch(url + path, hosts)
        monkeypatch.setattr(fetch, "TIMEOUTS", 1)
        with pytest.raises(fetch.BadImage, match="keeps timing out"):
            fetch.fetch(f"{url}/fine", hosts)
        monkeypatch.setattr(fetch, "REST_SECONDS", 0)
        with pytest.raises(fetch.BadImage, match="not an allowed host"):
            fetch.fetch(f"{url}/fine", ["127.0.0.1:1"])


def test_the_early_model_is_fitted_to_a_sample_of_the_whole_index(site, monkeypatch):
    site.rows = write_pictures(site.folder, each=40)
    for module in (run, attaching):
        monkeypatch.setattr(module, "EARLY_MODEL", 60)
    site.create_index()
    assert site.attach().items() >= {"generation": 2, "written": 240, "unchanged": 0}.items()
    early = site.collection.generation(site.collection.pointer(), 1)
    assert early.summary["images"] < 200
    assert set(early.lexicon.labels) == {"red", "green", "blue", "dots", "stripes"}

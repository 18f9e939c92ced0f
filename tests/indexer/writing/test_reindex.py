"""Switching models: without a gap for readers, and whatever goes wrong for the writer."""

import json
import random
import shutil
import threading
from dataclasses import replace
from itertools import count

import pytest
from werkzeug import Response

from faults import faulty
from pictures import ids, kinds
from psm_es.document.schema import psm_of
from psm_es.errors import Busy
from psm_es.store.pointer import Pointer
from psm_indexer.progress import silent
from psm_indexer.state import housekeeping, lease
from psm_indexer.writing import attached, switch
from psm_indexer.writing.teaching import teach


def scores(ranker, query="green dots"):
    result = ranker.search(query, size=60, all=True)
    return result["generation"], {hit["id"]: round(hit["score"], 3) for hit in result["hits"]}


def train_another(site):
    """The chapter's model, whose scores are nothing like the default's."""
    return site.run("train", "--model", "chapter", "--concepts", 6)


def test_train_reindex_and_rollback_read_no_image(either, home):
    first = scores(either.ranker())
    shutil.rmtree(either.folder)
    shutil.rmtree(home)
    trained = train_another(either)
    assert (trained["new"]["generation"], trained["live"]["generation"]) == (2, 1)
    assert trained["live"]["held_out_map"] > 0.95
    assert scores(either.ranker()) == first
    assert either.run("reindex") == {"generation": 2, "previous": 1, "count": 60}
    assert scores(either.ranker())[1] != first[1]
    assert either.run("rollback")["generation"] == 1
    assert scores(either.ranker()) == first


def test_the_same_seed_gives_the_same_model(either):
    first = scores(either.ranker())[1]
    either.run("train")
    either.run("reindex")
    assert scores(either.ranker()) == (2, first)


def test_searches_during_switches_see_one_whole_model(either):
    ranker, seen, done = either.ranker(), [], threading.Event()
    expected = dict([scores(ranker)])

    def search_on():
        for _ in range(20_000):
            try:
                seen.append(scores(ranker))
            except Exception as error:
                seen.append((None, error))
            if done.wait(0.005):
                return

    reader = threading.Thread(target=search_on)
    reader.start()
    try:
        for command in ("reindex", "rollback", "reindex"):
            if command == "reindex":
                either.run("train", "--model", "chapter", "--concepts", 3 + len(expected))
            either.run(command)
            expected |= dict([scores(either.ranker())])
        threading.Event().wait(1.2)
    finally:
        done.set()
        reader.join()
    assert len({json.dumps(found) for found in expected.values()}) == 3
    assert (seen[0][0], seen[-1][0]) == (1, 3)
    assert [pair for pair in seen if pair[1] != expected.get(pair[0])] == []


def test_kept_dsl_outlives_a_switch(either):
    words, concept = (either.ranker().query(text) for text in ("green dots", "concept:0"))
    for _ in range(2):
        either.run("train")
        either.run("reindex")
    assert either.engine.count(either.name, words) == 10
    assert either.engine.count(either.name, concept) == 0


def test_a_run_cut_off_at_any_write_leaves_a_whole_model_and_the_next_finishes(either, monkeypatch):
    monkeypatch.setattr(attached, "FRESH_SECONDS", 0)
    expected = dict([scores(either.ranker())])
    train_another(either)
    either.run("reindex")
    expected |= dict([scores(either.ranker())])

    for stage in count(1):
        writes = count(1)
        dead = []

        def cut(request, forward, stage=stage, writes=writes, dead=dead):
            # The write lands, and the process never hears of it or does anything more.
            is_write = request.method in ("PUT", "DELETE") or request.path in ("/_bulk", "/_aliases")
            response = None if dead else forward()
            if dead or (is_write and next(writes) == stage):
                dead.append(True)
                return Response(status=500)
            return response

        with faulty(either.node, cut) as url:
            either.invoke("rollback", engine=url)
        generation, found = scores(either.ranker())
        assert found == expected[generation]
        assert either.engine.count(either.name) == 60
        either.run("rollback")
        assert scores(either.ranker()) == (1, expected[1])
        either.run("reindex")
        if not dead:
            break
    assert stage > 4
    assert len(either.indices()) <= 3


def test_a_resumed_run_writes_only_what_is_left(either, monkeypatch):
    scan = type(either.engine).scan
    monkeypatch.setattr(type(either.engine), "scan", lambda engine, index, body, size=0: scan(engine, index, body, 20))
    train_another(either)
    written, lock = [], threading.Lock()

    def allow(most):
        def hook(request, forward):
            with lock:
                if request.path == "/_bulk":
                    if len(written) >= most:
                        return Response(status=500)
                    written.append(request.get_data().count(b"\n") // 2)
            return forward()

        return faulty(either.node, hook)

    with allow(1) as url:
        either.refused("reindex", engine=url)
    with allow(99) as url:
        assert either.run("reindex", engine=url)["count"] == 60
    assert (written[0], sum(written)) == (20, 60)


def rejecting(status, times):
    """Refuses the first item of a bulk request, which the engine then never sees."""
    left = iter(range(times))

    def hook(request, forward):
        if request.path != "/_bulk" or next(left, None) is None:
            return forward()
        action, _, *rest = request.get_data().splitlines(keepends=True)
        response = (
            forward(b"".join(rest))
            if rest
            else Response('{"items": []}', headers={"X-Elastic-Product": "Elasticsearch"}, mimetype="application/json")
        )
        refusal = {next(iter(json.loads(action))): {"status": status, "error": {"type": "x", "reason": "injected"}}}
        response.data = json.dumps({"items": [refusal, *json.loads(response.data)["items"]]})
        return response

    return hook


def test_a_busy_engine_is_waited_out(either):
    train_another(either)
    items, requests = rejecting(429, 2), count()
    with faulty(either.node, lambda *call: Response(status=429) if next(requests) % 9 == 8 else items(*call)) as url:
        assert either.run("reindex", engine=url)["generation"] == 2
    assert {psm_of(hit)["generation"] for hit in either.documents().values()} == {2}


def test_a_rejected_item_stops_the_switch(either):
    first = scores(either.ranker())
    train_another(either)
    with faulty(either.node, rejecting(400, 1)) as url:
        assert "injected" in either.refused("reindex", engine=url)
    assert scores(either.ranker()) == first
    assert either.run("reindex")["generation"] == 2


def test_a_silently_lost_document_is_noticed(site):
    site.index()

    def lose_one(request, forward):
        if request.path != "/_bulk":
            return forward()
        lines = request.get_data().splitlines(keepends=True)
        return forward(b"".join(lines[2:4] + lines[2:]))

    with faulty(site.node, lose_one) as url:
        assert "59 documents, not 60" in site.refused("reindex", engine=url)
    assert site.run("reindex")["count"] == 60


def test_an_engine_restart_leaves_the_old_index_serving(site, monkeypatch):
    monkeypatch.setattr("psm_es.engine.client.BACK_OFF", [0.01])
    site.index()
    first = scores(site.ranker())
    train_another(site)

    def restart(request, forward):
        if request.path == "/_bulk":
            site.node.stop()
        return forward() if site.node.process.poll() is None else Response(status=502)

    with faulty(site.node, restart) as url:
        site.refused("reindex", engine=url)
    site.node.start().wait()
    assert scores(site.ranker()) == first
    assert site.run("reindex") == {"generation": 2, "previous": 1, "count": 60}


def test_two_runs_cannot_overlap(either):
    with lease.leased(either.collection):
        for command in ("train", "reindex"):
            assert "Another run" in either.refused(command)
    assert either.run("train")["generation"] == 2


def test_a_run_that_lost_its_lease_switches_nothing(either):
    train_another(either)

    def stall(stage, done, total):
        if done:
            stalled.commit(Pointer.held_by, replace(stalled.pointer.lease, until=0))
            either.run("train", "--model", "default")

    with pytest.raises(Busy), lease.leased(either.collection) as stalled:
        switch.reindex(stalled, stall)
    assert either.run("status").items() >= {"generation": 1, "trained": 3}.items()
    assert either.run("reindex")["generation"] == 3


def test_old_generations_are_pruned_and_strangers_are_not(site, monkeypatch):
    monkeypatch.setattr(housekeeping, "RETIRED_SECONDS", 0)
    site.index()
    stranger = f"psm-es.{site.name}.images-0"
    site.create_index(stranger)
    with lease.leased(site.collection) as held:
        held.commit(Pointer.retiring, [*held.pointer.retired, stranger])
    for _ in range(3):
        site.run("train")
        site.run("reindex")
    assert set(site.indices()) == {stranger, site.collection.state_index, site.collection.pointer().index}
    assert {id.split("-")[1] for id in site.documents(site.collection.state_index) if id.startswith("model")} == {
        "3",
        "4",
    }


def test_a_damaged_model_is_named_and_can_be_replaced(either):
    site = either
    chunk = site.collection.stored("model-1-words-0")["_source"]
    site.collection.save("model-1-words-0", chunk | {"data": "AAAA" + chunk["data"][4:]})
    assert "is damaged" in site.refused("search", "red")
    site.run("train")
    site.run("reindex")
    assert len(site.search("red")["hits"]) == 20


def test_a_correction_made_during_a_reindex_is_kept(either):
    either.run("train")

    def correct(stage, done, total):
        if done:
            teach(either.collection, "green", {"green-dots-9": "no"})

    with lease.leased(either.collection) as held:
        switch.reindex(held, correct)
    assert "green-dots-9" not in ids(either.search("green"))
    with lease.leased(either.collection) as held:
        switch.rollback(held, silent)
    assert "green-dots-9" not in ids(either.search("green"))
    assert kinds(either.search("green")) == {"green-dots", "green-stripes"}


def live_model(site):
    return site.run("status")["model"]["model"]


def test_the_options_of_a_trial_or_of_a_rolled_back_model_do_not_stick(site):
    site.index()
    for steps, word in (((), "candy"), (("reindex", "rollback"), "awning")):
        train_another(site)
        for step in steps:
            site.run(step)
        for row in site.rows[:17]:
            row["tags"] = [*row.get("tags", ()), word]
        assert site.index()["refitted"]
        assert live_model(site) == "default"
    site.index("--model", "chapter", "--concepts", 6)
    assert site.run("train")["new"]["model"] == live_model(site) == "chapter"


def test_a_clearly_worse_model_does_not_go_live_by_itself(site):
    site.index()
    tagged = [row for row in site.rows if "tags" in row]
    for row, other in zip(tagged, random.Random(0).sample([row["tags"] for row in tagged], len(tagged)), strict=True):
        row["tags"] = [*other, "new"]
    summary = site.index()
    assert (summary["generation"], summary["refitted"]) == (1, False)
    assert "psm-es reindex" in summary["held_back"]
    assert kinds(site.search("green split:test")) == {"green-dots", "green-stripes"}
    assert site.run("reindex")["generation"] == 2

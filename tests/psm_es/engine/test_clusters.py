"""Authentication, least privileges, two nodes, and Dask workers."""

import json
import os
import signal
import subprocess
import sys
from base64 import b64encode

import pytest
from distributed import LocalCluster, SchedulerPlugin
from werkzeug import Response

from engines import GUARDED, PASSWORD, Node
from faults import faulty, serving
from pictures import ids, kinds, write_pictures
from psm_es.document.schema import psm_of
from psm_es.engine.local import free_port
from psm_es.model import mixture
from psm_indexer.writing.teaching import teach

QUERIES = ["green", "red dots", "like:blue-dots-3", "like:red-dots-1 stripes -blue"]


def results(site):
    return [[(hit["id"], round(hit["score"], 3)) for hit in site.search(query, size=15)["hits"]] for query in QUERIES]


@pytest.mark.parametrize("kind", ["elasticsearch", "secured"])
@pytest.mark.parametrize("attached", [False, True])
def test_the_documented_privileges_are_enough(nodes, site_on, attached, kind):
    site = site_on(nodes(kind), GUARDED)
    users = {role: {"environment": {"PSM_ES_USER": role}} for role in ("search", "index", "attach")}
    writer = users["attach" if attached else "index"]
    if attached:
        site.create_index()
    (site.attach if attached else site.index)(**writer)
    teach(site.collection, "x", {"red-dots-1": "yes"})
    for command in ("train", "reindex", "rollback"):
        site.run(command, **writer)
    assert kinds(site.run("search", "green dots", "--like", "green-dots-1", **users["search"])) == {"green-dots"}
    status = site.run("status", **users["search"])
    assert status["count"] == 60
    refusal = site.refused("train", **users["search"])
    assert "unauthorized" in refusal or "no permissions" in refusal
    assert PASSWORD not in refusal + json.dumps(status)
    if attached:
        assert site.run("detach", site.name, **writer)["documents"] == 60


def test_connection_failures_name_their_cause_and_no_secret(nodes, site_on):
    site = site_on(nodes("elasticsearch"))
    message = site.refused("status", environment={"PSM_ES_CA_FILE": ""})
    assert ("unable to get local issuer" in message, "PSM_ES_CA_FILE" in message) == (True, True)
    assert "no readable PEM" in site.refused("status", environment={"PSM_ES_CA_FILE": __file__})
    with serving(Response("hello")) as stranger:
        cases = {
            site.node.url: "refused the credentials",
            f"http://127.0.0.1:{free_port()}": "Is it running",
            stranger: "neither Elasticsearch nor",
        }
        for url, cause in cases.items():
            command = [sys.executable, "-m", "psm_es", "status", "--engine", url.replace("//", "//elastic:hunter2@")]
            done = subprocess.run(command, env=os.environ | site.node.environment, capture_output=True, text=True)
            assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1), done.stderr
            assert cause in done.stderr
            assert "hunter2" not in done.stderr
    inline = site.run(
        "status", engine=site.node.url.replace("//", f"//elastic:{PASSWORD}@"), environment={"PSM_ES_PASSWORD": ""}
    )
    assert inline["engine"] == site.node.url


@pytest.mark.parametrize(
    ("environment", "header"),
    [({"PSM_ES_API_KEY": "abc"}, "ApiKey abc"), ({"PSM_ES_USER": "a", "PSM_ES_PASSWORD": "b:c"}, "Basic YTpiOmM=")],
)
def test_credentials_reach_the_engine(site, environment, header):
    sent = []

    def note_and_log_in(request, forward):
        sent.append(request.headers.get("Authorization"))
        request.environ["HTTP_AUTHORIZATION"] = "Basic " + b64encode(f"elastic:{PASSWORD}".encode()).decode()
        return forward()

    with faulty(site.node, note_and_log_in) as url:
        assert site.run("status", engine=url, environment=environment)["engine_kind"].lower() == site.node.kind
    assert sent == [header] * 2


@pytest.fixture
def two_nodes(node):
    port = free_port()
    common = {"discovery.seed_hosts": [f"127.0.0.1:{port}"]}
    first = Node(
        node.kind, common | {"node.name": "one", "transport.port": port, "cluster.initial_master_nodes": ["one"]}
    )
    second = Node(node.kind, common | {"node.name": "two", "node.roles": ["data"]})
    try:
        first.start(), second.start()
        yield first.wait("wait_for_nodes=2"), second
    finally:
        second.remove(), first.remove()


def check_switch_with_late_replicas(site):
    """Under segment replication a refresh reaches only the primaries, and here the replicas follow very slowly."""
    settings = {"index_patterns": [f"psm-es.{site.name}.*"], "template": {"settings": {"replication.type": "SEGMENT"}}}
    site.engine.request("PUT", "/_index_template/segments", settings)
    site.engine.request("PUT", "/_cluster/settings", {"transient": {"indices.replication.max_bytes_per_sec": "20kb"}})
    assert site.index("--shards", 2, "--replicas", 1).items() >= {"count": 60, "generation": 1}.items()
    site.run("train")
    assert site.run("reindex") == {"generation": 2, "previous": 1, "count": 60}
    site.engine.request("PUT", "/_cluster/settings", {"transient": {"indices.replication.max_bytes_per_sec": None}})


def test_two_nodes_give_the_same_hits_and_survive_the_loss_of_one(two_nodes, site, site_on):
    site.index()
    spread = site_on(two_nodes[0])
    spread.index("--shards", 3, "--replicas", 1)
    two_nodes[0].wait("wait_for_status=green")
    shards = spread.engine.request("GET", f"/_cat/shards/{spread.name}", format="json")
    assert sorted(shard["node"] for shard in shards) == ["one"] * 3 + ["two"] * 3
    assert results(spread) == results(site)
    if site.node.kind == "opensearch":
        check_switch_with_late_replicas(site_on(two_nodes[0]))
    two_nodes[1].stop()
    assert results(spread) == results(site)


def test_dask_workers_give_the_local_result_even_if_one_is_killed(nodes, site_on, tmp_path, monkeypatch):
    here, there = site_on(nodes("opensearch")), site_on(nodes("opensearch"))
    here.rows, there.rows = (write_pictures(site.folder, each=30) for site in (here, there))
    monkeypatch.setattr(mixture, "BLOCK", 32)
    here.index()

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        killed, ran = [], set()

        class Killer(SchedulerPlugin):
            """Kills a worker while it holds a task: one that encodes, and later one of EM."""

            name = "killer"

            def transition(self, key, start, finish, *arguments, **details):
                kind = next((name for name in ("analyse", "expect") if name in str(key)), None)
                if kind and finish == "processing" and kind not in ran:
                    ran.add(kind)
                    worker = cluster.scheduler.tasks[key].processing_on
                    killed.append(worker.pid)
                    os.kill(worker.pid, signal.SIGKILL)

        cluster.scheduler.add_plugin(Killer())
        summary = there.index(
            "--scheduler", cluster.scheduler_address, environment={"PSM_ES_HOME": str(tmp_path / "other")}
        )
    assert (summary["encoded"], len(killed)) == (180, 2)
    assert {id: psm_of(hit)["knn"] for id, hit in there.documents().items()} == {
        id: psm_of(hit)["knn"] for id, hit in here.documents().items()
    }
    assert results(there) == results(here)
    assert ids(there.search("concept:0", size=5)) == ids(here.search("concept:0", size=5))

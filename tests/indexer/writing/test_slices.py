"""Re-indexing in slices: in threads, in processes and on Dask."""

import os
import subprocess
import sys
from itertools import count

import psutil
import pytest
from distributed import LocalCluster
from werkzeug import Response

from faults import faulty
from psm_es.document.schema import psm_of
from psm_indexer.writing import slices


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(slices, "SLICE_SIZES", (7, 7))


def predicted(site):
    return {id: (psm_of(hit)["generation"], psm_of(hit)["scores"]) for id, hit in site.documents().items()}


def test_processes_write_what_threads_do(either):
    first = predicted(either)
    either.run("train", "--model", "chapter", "--concepts", 6)
    assert either.run("reindex", "--workers", 2) == {"generation": 2, "previous": 1, "count": 60}
    assert {generation for generation, _ in predicted(either).values()} == {2}
    either.run("rollback", "--workers", 2)
    assert predicted(either) == {id: (1, pytest.approx(scores, abs=0.011)) for id, (_, scores) in first.items()}


def test_dask_workers_write_slices_with_their_own_credentials(site, tmp_path):
    site.index()
    site.run("train")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    if site.node.secure:
        with LocalCluster(n_workers=1, env={"PSM_ES_CA_FILE": site.node.ca_file}, **options) as cluster:
            assert "refused the credentials" in site.refused("reindex", "--scheduler", cluster.scheduler_address)
    with LocalCluster(n_workers=2, threads_per_worker=1, env=site.node.environment, **options) as cluster:
        assert site.run("reindex", "--scheduler", cluster.scheduler_address)["count"] == 60
        assert (
            sum("write_slice" in str(entry[0]) and entry[2] == "memory" for entry in cluster.scheduler.transition_log)
            == 8
        )
    assert {generation for generation, _ in predicted(site).values()} == {2}


def test_the_workers_of_a_killed_run_stop_writing(nodes, site_on):
    site, writes = site_on(nodes("opensearch")), count(1)
    site.index()
    site.run("train")
    family = []

    def kill_at_first_write(request, forward):
        if request.path == "/_bulk" and next(writes) == 1:
            family.extend(psutil.Process(process.pid).children())
            process.kill()
            process.wait()
        return forward()

    program = "from psm_indexer.writing import slices; slices.SLICE_SIZES = 2, 2; from psm_es.cli import main; main()"
    with faulty(site.node, kill_at_first_write) as url:
        arguments = ["reindex", "--workers", "2", "--name", site.name, "--engine", url]
        process = subprocess.Popen(
            [sys.executable, "-c", program, *arguments], env=os.environ, stderr=subprocess.DEVNULL
        )
        try:
            assert process.wait(120) == -9
            _, alive = psutil.wait_procs(family, 10)
            assert (len(family) >= 2, alive) == (True, [])
        finally:
            for child in (child for child in family if child.is_running()):
                child.kill()
    assert next(writes) <= 3
    assert site.run("reindex") == {"generation": 2, "previous": 1, "count": 60}


def test_a_workers_failure_keeps_its_message(nodes, site_on):
    site = site_on(nodes("opensearch"))
    site.index()
    full = Response('{"error": {"type": "x", "reason": "No space left"}}', 500, mimetype="application/json")
    with faulty(site.node, lambda request, forward: full if request.path == "/_bulk" else forward()) as url:
        message = site.refused("reindex", "--workers", 2, engine=url)
    assert message.endswith("The engine's disk is full. Free some space, and try again.\n")

"""The engine that starts by itself."""

import json
import os
import secrets
import shutil
import subprocess
import sys

import psutil
import pytest
import urllib3
from click.testing import CliRunner
from opensearchpy import OpenSearch

from engines import HEAP, QUICK_START
from pictures import write_manifest, write_pictures
from psm_es.cli import cli
from psm_es.engine import local, program
from psm_es.errors import EngineHangs


def psm(*arguments):
    return json.loads(
        subprocess.run(
            [sys.executable, "-m", "psm_es", *arguments, "--json"], stdout=subprocess.PIPE, check=True
        ).stdout
    )


@pytest.fixture
def state(home, monkeypatch):
    spaced = home / "with spaces"
    monkeypatch.setenv("PSM_ES_HOME", str(spaced))
    yield spaced / "engine.json"
    local.stop()
    shutil.rmtree(local.folder())


def start_as_the_earlier_release_did(state):
    state.parent.mkdir()
    saved = {"id": secrets.token_hex(8), "port": local.free_port()}
    state.write_text(json.dumps(saved))
    settings = {"discovery.type": "single-node", "http.port": saved["port"], "cluster.name": "psm-es"}
    process = program.launch(local.folder(), settings, HEAP, [QUICK_START])
    state.write_text(json.dumps(saved | {"pid": process.pid}))
    url = f"http://127.0.0.1:{saved['port']}"
    assert urllib3.request("GET", url, retries=urllib3.Retry(600, backoff_factor=0.1, backoff_max=0.3)).status == 200
    assert urllib3.request("PUT", f"{url}/kept/_doc/1?refresh", json={}).status == 201
    return url


def test_it_is_its_owners_alone_is_reused_and_recovers(state, tmp_path, monkeypatch):
    plain = start_as_the_earlier_release_did(state)
    psm("index", write_manifest(tmp_path, write_pictures(tmp_path)), "--encoder", "classic")
    first = json.loads(state.read_text())
    engine, address = psutil.Process(first["pid"]), psm("engine", "start")["engine"]
    assert psm("status", "--engine", plain) == psm("status", "--engine", address) == psm("status")
    assert psm("status")["engine"] == plain
    assert json.loads(state.read_text()) == first
    assert not program.is_root() or engine.uids().real != 0

    listening = {
        (c.laddr.ip.removeprefix("::ffff:"), c.laddr.port) for c in engine.net_connections() if c.status == "LISTEN"
    }
    assert listening == {("127.0.0.1", first["port"])}
    assert OpenSearch(address).count(index="kept")["count"] == 1
    erase, login = f"{plain}/kept/_delete_by_query?q=*", urllib3.util.parse_url(address).auth
    assert urllib3.request("POST", erase).status == urllib3.request("GET", plain).status == 401
    assert urllib3.request("POST", erase, headers=urllib3.make_headers(basic_auth=f"{login}x")).status == 401
    from_a_page = urllib3.make_headers(basic_auth=login) | {"Origin": "http://127.0.0.1:1"}
    assert urllib3.request("POST", erase, headers=from_a_page).status == 403
    assert first["secret"] not in " ".join(engine.cmdline()) + (local.folder() / "engine.log").read_text()
    assert (state.stat().st_mode & 0o077, state.parent.stat().st_mode & 0o077) == (0, 0)

    with monkeypatch.context() as patch:
        patch.setattr(program, "FULL_MB", 1 << 40)
        assert "disk is full" in CliRunner().invoke(cli, ["train"]).stderr
        assert "green-dots" in CliRunner().invoke(cli, ["search", "green dots"]).stdout

    engine.suspend()
    while engine.status() != psutil.STATUS_STOPPED:
        psutil.wait_procs([engine], 0.1)
    with pytest.raises(EngineHangs):
        local.start()
    engine.resume()
    # An index that cannot be opened, as on a full disk, must not keep the next start waiting.
    stuck = {"settings": {"routing.allocation.include._name": "nowhere"}}
    OpenSearch(address).indices.create(index="stuck", body=stuck, wait_for_active_shards=0)

    # As after a reboot: the engine is gone, and its process id is another program's.
    engine.kill()
    while local._is_alive(engine):
        psutil.wait_procs([engine], 0.1)
    state.write_text(json.dumps(first | {"pid": os.getpid()}))
    assert psm("engine", "stop") == {"stopped": False}
    assert len(psm("search", "green dots")["hits"]) == 10
    assert psm("engine", "stop") == {"stopped": True}

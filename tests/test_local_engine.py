"""The engine that starts by itself."""

import json
import os
import shutil
import subprocess
import sys

import psutil
import pytest

from pictures import write_manifest, write_pictures
from psm_es.engine import local, program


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


def test_it_starts_when_needed_is_reused_and_recovers(state, tmp_path):
    psm("index", write_manifest(tmp_path, write_pictures(tmp_path)), "--encoder", "classic")
    first = json.loads(state.read_text())
    engine = psutil.Process(first["pid"])
    assert psm("status")["engine"] == psm("engine", "start")["engine"] == f"http://127.0.0.1:{first['port']}"
    assert json.loads(state.read_text()) == first
    assert not program.is_root() or engine.uids().real != 0
    assert {c.laddr.ip.removeprefix("::ffff:") for c in engine.net_connections() if c.status == "LISTEN"} == {
        "127.0.0.1"
    }

    # As after a reboot: the engine is gone, and its process id is another program's.
    engine.kill()
    while local._is_alive(engine):
        psutil.wait_procs([engine], 0.1)
    state.write_text(json.dumps(first | {"pid": os.getpid()}))
    assert psm("engine", "stop") == {"stopped": False}
    assert len(psm("search", "green dots")["hits"]) == 10
    assert psm("engine", "stop") == {"stopped": True}

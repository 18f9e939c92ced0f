"""The local engine: one OpenSearch for each home, started when needed and left running."""

import json
import logging
import os
import secrets
import socket
import time
from contextlib import suppress
from pathlib import Path

import psutil
import urllib3
from filelock import FileLock

from psm_es import paths
from psm_es.engine import program
from psm_es.errors import PsmError

START_SECONDS = 240

log = logging.getLogger(__name__)


def start() -> str:
    """The engine's address, once it answers."""
    paths.home().mkdir(parents=True, exist_ok=True)
    with FileLock(paths.home() / "engine.lock"):
        state = _state()
        process = _process()
        if process is None:
            state = {"id": state.get("id") or secrets.token_hex(8), "port": free_port(int(state.get("port", 0)))}
            _save(state)
            program.install()
            log.info("Starting the local engine.")
            settings = {"discovery.type": "single-node", "http.port": state["port"], "cluster.name": "psm-es"}
            process = psutil.Process(program.launch(folder(), settings, os.environ.get("PSM_ES_HEAP", "1g")).pid)
            _save(state | {"pid": process.pid})
        url = f"http://127.0.0.1:{state['port']}"
        wait_until_ready(url, process, folder() / "engine.log")
        return url


def stop() -> bool:
    """Whether it was running."""
    process = _process()
    if process is None:
        return False
    process.terminate()
    deadline = time.monotonic() + 60
    while _is_alive(process):
        if time.monotonic() > deadline:
            process.kill()
        time.sleep(0.1)
    return True


def folder() -> Path:
    return program.ROOT_FOLDER / f"engine-{_state().get('id')}" if program.is_root() else paths.home() / "engine"


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until_ready(url: str, process: psutil.Process, log_file: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while _is_alive(process) and time.monotonic() < deadline:
        with suppress(urllib3.exceptions.HTTPError):
            health = f"{url}/_cluster/health?wait_for_status=yellow&timeout=1s"
            if urllib3.request("GET", health, retries=False, timeout=5).status == 200:
                return
        time.sleep(0.2)
    lines = log_file.read_text("utf-8", "replace").splitlines()
    cause = next((line for line in reversed(lines) if line.strip() and not line[0].isspace()), "no output")
    raise PsmError(f"The local engine did not start: {cause[:300]} (see {log_file}).")


def _process() -> psutil.Process | None:
    """After a reboot the saved process id may be another program's, so its command line is checked."""
    with suppress(psutil.Error, KeyError):
        process = psutil.Process(int(_state()["pid"]))
        if f"-Dopensearch.path.conf={folder() / 'config'}" in process.cmdline():
            return process
    return None


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        # A process holds its files and port until its last thread has gone.
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    return False


def _state() -> dict[str, str | int]:
    path = paths.home() / "engine.json"
    return dict(json.loads(path.read_bytes())) if path.exists() else {}


def _save(state: dict[str, str | int]) -> None:
    with paths.replacing(paths.home() / "engine.json") as scratch, scratch.open("w") as file:
        json.dump(state, file)
        file.flush()
        os.fsync(file.fileno())

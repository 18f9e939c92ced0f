"""The local engine: one OpenSearch for each home, started when needed and left running."""

import json
import logging
import os
import secrets
import shutil
import socket
import time
from contextlib import suppress
from pathlib import Path

import psutil
import urllib3
from filelock import FileLock

from psm_es import paths
from psm_es.engine import guard, knn_plugin, program
from psm_es.engine.dialect import Json
from psm_es.engine.watchdog import PROBE_SECONDS
from psm_es.errors import EngineDiskFull, EngineHangs, PsmError

START_SECONDS = 240
STOP_SECONDS = 15
"""Then it is killed, which loses nothing that it has acknowledged."""
POLL_SECONDS = 0.2
IDLE_POLLS = 10
"""An engine that has had nothing to do for this many polls will not open the indices that are still closed."""

log = logging.getLogger(__name__)


def start() -> str:
    """The engine's address with its secret, once it answers."""
    with FileLock(paths.home() / "engine.lock"):
        state, process = _state(), _process()
        if process and guard.java_option(state.get("secret", "")) not in process.cmdline():
            log.info("Restarting the local engine, so that it asks for its secret.")
            stop()
            process = None
        if process is None:
            state, process = _launch(state)
        if state.get("ready"):
            try:
                _health(state)
                return _address(state)
            except urllib3.exceptions.ReadTimeoutError:
                raise EngineHangs(f"http://127.0.0.1:{state['port']}") from None
            except urllib3.exceptions.HTTPError:
                # It is on its way out.
                stop()
                state, process = _launch(state)
        _wait_until_ready(state, process)
        # Only a shortcut for later commands, so a full disk need not stop this one.
        with suppress(OSError):
            _save(state | {"ready": True})
        return _address(state)


def running_port() -> int | None:
    with suppress(OSError):
        return _state().get("port") if _process() else None
    return None


def is_running_on(port: int) -> bool:
    return running_port() == port


def stop() -> bool:
    """Whether it was running."""
    process = _process()
    if process is None:
        return False
    process.terminate()
    deadline = time.monotonic() + STOP_SECONDS
    while _is_alive(process):
        if time.monotonic() > deadline:
            process.kill()
        time.sleep(0.1)
    return True


def folder() -> Path:
    return paths.ROOT_FOLDER / f"engine-{_state().get('id')}" if program.is_root() else paths.home() / "engine"


def disk_is_full(data: Path) -> bool:
    return shutil.disk_usage(data).free < program.FULL_MB << 20


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        # On Windows this option would allow a port that is in use.
        if os.name != "nt":
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _launch(before: Json) -> tuple[Json, psutil.Process]:
    state: Json = {
        "id": before.get("id") or secrets.token_hex(8),
        "secret": before.get("secret") or secrets.token_hex(24),
        "port": free_port(before.get("port", 0)),
    }
    _save(state)
    home, heap = guard.guarded_home(*filter(None, [knn_plugin.fetch()])), os.environ.get("PSM_ES_HEAP", "1g")
    log.info("Starting the local engine.")
    settings = {"discovery.type": "single-node", "http.port": state["port"], "cluster.name": "psm-es"}
    settings |= {"cluster.default_number_of_replicas": 0} | guard.SETTINGS
    state["pid"] = program.launch(folder(), settings, heap, [guard.java_option(state["secret"])], home).pid
    process = psutil.Process(state["pid"])
    _save(state)
    return state, process


def _address(state: Json) -> str:
    return f"http://{guard.USER}:{state['secret']}@127.0.0.1:{state['port']}"


def _health(state: Json) -> Json:
    """Empty until the engine has any to tell."""
    login = urllib3.make_headers(basic_auth=f"{guard.USER}:{state['secret']}")
    url = f"http://127.0.0.1:{state['port']}/_cluster/health?local=true"
    reply = urllib3.request("GET", url, headers=login, retries=False, timeout=PROBE_SECONDS)
    return dict(reply.json()) if reply.status == 200 else {}


def _wait_until_ready(state: Json, process: psutil.Process) -> None:
    """Until it has opened every index that it can. One that it cannot must not keep people from the others."""
    deadline, idle = time.monotonic() + START_SECONDS, 0
    while _is_alive(process) and time.monotonic() < deadline:
        with suppress(urllib3.exceptions.HTTPError):
            health = _health(state)
            work = ("initializing_shards", "number_of_pending_tasks", "number_of_in_flight_fetch")
            idle = idle + 1 if health and not any(health[name] for name in work) else 0
            if health.get("status") in ("green", "yellow") or (idle >= IDLE_POLLS and health["unassigned_shards"]):
                return
            if idle >= IDLE_POLLS and disk_is_full(folder()):
                break
        time.sleep(POLL_SECONDS)
    if disk_is_full(folder()):
        raise EngineDiskFull
    log_file = folder() / "engine.log"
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


def _state() -> Json:
    path = paths.home() / "engine.json"
    return dict(json.loads(path.read_bytes())) if path.exists() else {}


def _save(state: Json) -> None:
    with paths.replacing(paths.home() / "engine.json") as scratch, scratch.open("w") as file:
        scratch.chmod(0o600)
        json.dump(state, file)
        file.flush()
        os.fsync(file.fileno())

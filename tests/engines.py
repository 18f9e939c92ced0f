"""Real nodes of both engines for the tests. Elasticsearch runs with TLS and authentication, as a real cluster does."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
import trustme
import urllib3

from psm_es.engine import knn_plugin, local, program

PASSWORD = "test-password-1"
GUARDED = "guarded"
"""The collection that the documented roles are set up for, each with a user of its own name."""
HEAP = "768m"
# Short-lived nodes spend most of their time in the optimising compiler.
QUICK_START = "-XX:TieredStopAtLevel=1"


def require(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def documented_roles(kind="elasticsearch"):
    text = (Path(__file__).parents[1] / "docs/operations.md").read_text("utf-8")
    return json.loads(re.findall(r"```json\n(.*?)```", text, re.DOTALL)[kind == "opensearch"].replace("NAME", GUARDED))


def knn_home():
    """Collections of ours then use the k-NN plugin. Attached indices are made without `index.knn`, and are scanned."""
    home, plugin = program.install() / "test-home", knn_plugin.fetch()
    assert plugin, "the k-NN plugin could not be downloaded"
    with program.installing():
        if not home.exists():
            program.make_home(home, plugin)
    return home


class Node:
    """`folder` is not one of pytest's, which only their owner can enter."""

    def __init__(self, kind, settings=None, secure=False):
        self.kind, self.secure = kind, secure
        if kind == "elasticsearch":
            require(os.environ.get("PSM_ES_TEST_ELASTICSEARCH"), "PSM_ES_TEST_ELASTICSEARCH, an unpacked Elasticsearch")
        self.folder = Path(tempfile.mkdtemp(prefix="psm-es-test-"))
        self.port = local.free_port()
        self.url = f"{'https' if secure else 'http'}://127.0.0.1:{self.port}"
        self.settings = {"http.port": self.port} | (settings or {"discovery.type": "single-node"})
        self.ca_file = str(self.folder / "ca.pem") if secure else None
        self.environment = (
            {"PSM_ES_USER": "elastic", "PSM_ES_PASSWORD": PASSWORD, "PSM_ES_CA_FILE": self.ca_file} if secure else {}
        )
        self.process = None

    @property
    def hides_vectors(self):
        """From 9.2, Elasticsearch leaves vectors out of `_source` unless they are asked for."""
        if self.kind != "elasticsearch":
            return False
        [server] = Path(os.environ["PSM_ES_TEST_ELASTICSEARCH"]).glob("lib/elasticsearch-[0-9]*.jar")
        return tuple(map(int, re.findall(r"\d+", server.name))) >= (9, 2)

    def start(self):
        watchful = {"cluster.routing.allocation.disk.watermark.enable_for_single_data_node": True}
        self.process = (
            program.launch(self.folder, watchful | self.settings, HEAP, [QUICK_START], knn_home())
            if self.kind == "opensearch"
            else self._launch()
        )
        return self

    def wait(self, condition="wait_for_status=yellow"):
        headers = urllib3.make_headers(basic_auth=f"elastic:{PASSWORD}") if self.secure else {}
        http = urllib3.PoolManager(ca_certs=self.ca_file, headers=headers, retries=False, timeout=10)
        deadline = time.monotonic() + 300
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(urllib3.exceptions.HTTPError):
                if http.request("GET", f"{self.url}/_cluster/health?timeout=1s&{condition}").status == 200:
                    return self
            time.sleep(0.3)
        raise RuntimeError((self.folder / "engine.log").read_text()[-3000:])

    def stop(self):
        self.process.terminate()
        self.process.wait(120)

    def remove(self):
        if self.process:
            self.stop()
        shutil.rmtree(self.folder)

    def _launch(self):
        home = self.folder / "home"
        program.install()
        options = {
            "env": {
                "PATH": os.environ["PATH"],
                "ES_JAVA_HOME": str(program.java().parents[1]),
                "ES_JAVA_OPTS": f"-Xms{HEAP} -Xmx{HEAP} {QUICK_START}",
            }
        }
        options |= {"cwd": self.folder, **program.unprivileged()}
        if not home.exists():
            shutil.copytree(os.environ["PSM_ES_TEST_ELASTICSEARCH"], home)
            settings = {"network.host": "127.0.0.1", "transport.port": 0, "xpack.security.enabled": self.secure}
            settings["cluster.routing.allocation.disk.threshold_enabled"] = False
            if self.secure:
                authority = trustme.CA()
                authority.cert_pem.write_to_path(self.ca_file)
                certificate = authority.issue_cert("127.0.0.1")
                certificate.private_key_pem.write_to_path(home / "config/key.pem")
                certificate.cert_chain_pems[0].write_to_path(home / "config/cert.pem")
                settings["xpack.security.http.ssl"] = {"enabled": True, "key": "key.pem", "certificate": "cert.pem"}
                # Users in files, because this distribution cannot make the index that API keys are kept in.
                roles = documented_roles()
                (home / "config/roles.yml").write_text(
                    "".join(f"{role}:\n  indices: {json.dumps(body['indices'])}\n" for role, body in roles.items())
                )
                (home / "config/users").write_text("".join(f"{role}:{PASSWORD}\n" for role in roles))
                (home / "config/users_roles").write_text("".join(f"{role}:{role}\n" for role in roles))
            (home / "config/elasticsearch.yml").write_text(json.dumps(settings | self.settings))
            for path in [self.folder, *self.folder.rglob("*")] if "user" in options else ():
                os.chown(path, options["user"], options["group"])
            if self.secure:
                command = [home / "bin/elasticsearch-keystore", "add", "-x", "-f", "bootstrap.password"]
                subprocess.run(command, input=PASSWORD.encode(), check=True, capture_output=True, **options)
        with (self.folder / "engine.log").open("ab") as log:
            return subprocess.Popen(
                [home / "bin/elasticsearch"], stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
            )

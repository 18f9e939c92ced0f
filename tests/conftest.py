import base64
import json
import os
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from engines import Node, require
from pictures import write_manifest, write_pictures
from psm_es import Ranker
from psm_es.cli import cli
from psm_es.engine import bulk
from psm_es.engine.client import path_of
from psm_es.engine.connect import connect
from psm_es.store.collection import Collection
from releases import CACHE, dump
from secured import SecuredOpenSearch

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def pytest_ignore_collect(collection_path, config):
    """The quick tests import no file that has none of them, and so run without the heavy extras."""
    is_skipped = config.getoption("markexpr") == "quick" and collection_path.match("test_*.py")
    return True if is_skipped and "mark.quick" not in collection_path.read_text("utf-8") else None


@pytest.fixture(scope="session")
def nodes():
    """Each kind is started when first asked for, and kept."""
    started = {}

    def get(kind):
        if kind not in started:
            started[kind] = SecuredOpenSearch() if kind == "secured" else Node(kind, secure=kind == "elasticsearch")
            started[kind].start()
        return started[kind].wait()

    yield get
    for node in started.values():
        node.remove()


@pytest.fixture(scope="session", params=["opensearch", "elasticsearch"])
def node(request, nodes):
    return nodes(request.param)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees the developer's own collections or credentials."""
    for name in ("ENGINE", "USER", "PASSWORD", "API_KEY", "CA_FILE", "TOKEN", "AWS_REGION", "REQUEST_LOG"):
        monkeypatch.delenv(f"PSM_ES_{name}", raising=False)
    path = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("PSM_ES_HOME", str(path))
    return path


@dataclass
class Site:
    """A folder of pictures and a name in an engine, driven through the command line."""

    node: Node
    folder: Path
    name: str

    def __post_init__(self):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in self.node.environment.items():
                patch.setenv(name, value)
            self.engine = connect(self.node.url)
        self.collection = Collection(self.engine, self.name)
        self.rows = write_pictures(self.folder)

    def invoke(self, *arguments, engine=None, environment=None):
        named = [] if "--name" in arguments or arguments[0] == "list" else ["--name", self.name]
        variables = self.node.environment | {"PSM_ES_ENGINE": engine or self.node.url} | (environment or {})
        return CliRunner().invoke(cli, [*map(str, arguments), *named], env=variables, catch_exceptions=False)

    def run(self, *arguments, **options):
        result = self.invoke(*arguments, "--json", **options)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def refused(self, *arguments, **options):
        result = self.invoke(*arguments, **options)
        assert result.exit_code != 0, result.output
        return result.stderr

    def index(self, *options, **more):
        return self.run("index", write_manifest(self.folder, self.rows), "--encoder", "classic", *options, **more)

    def ranker(self):
        return Ranker(self.engine.client, self.name)

    def search(self, text="", *like, **options):
        return self.ranker().search(text, like, **({"size": 200} | options))

    def create_index(self, name=None, mappings=None, settings=None):
        """An index of the owner's, with the rows as its documents."""
        fields = {
            "path": {"type": "keyword"},
            "tags": {"type": "keyword"},
            "year": {"type": "integer"},
            "date": {"type": "date"},
        }
        body = {
            "mappings": mappings or {"properties": fields},
            "settings": {"number_of_replicas": 0} | (settings or {}),
        }
        self.engine.request("PUT", path_of(name or self.name), body)
        self.put(self.rows, name)

    def put(self, rows, index=None):
        targets = (
            {"_index": index or self.name, "_id": row["id"]} | ({"routing": row["shop"]} if "shop" in row else {})
            for row in rows
        )
        bulk.write(self.engine, (bulk.Action("index", target, row) for target, row in zip(targets, rows, strict=True)))
        self.engine.refresh(index or self.name)

    def attach(self, *options, index=None, **more):
        fields = ("--image-field", "path", "--image-root", self.folder, "--text-fields", "tags")
        return self.run("attach", index or self.name, *fields, "--encoder", "classic", *options, **more)

    def update(self):
        """Brings a collection of either kind into line with the rows."""
        if not self.collection.pointer().attached:
            return self.index()
        wanted, held = {row["id"]: row for row in self.rows}, self.documents()
        gone = (bulk.Action("delete", {"_index": self.name, "_id": id}) for id in held.keys() - wanted.keys())
        bulk.write(self.engine, gone)
        self.put([row for id, row in wanted.items() if id not in held or held[id]["_source"]["path"] != row["path"]])
        return self.attach()

    def documents(self, index=None):
        self.engine.refresh(index or self.name)
        body = {"version": True} | ({"_source": {"exclude_vectors": False}} if self.node.hides_vectors else {})
        return {hit["_id"]: hit for hits in self.engine.scan(index or self.name, body) for hit in hits}

    def indices(self):
        return sorted(self.engine.request("GET", f"/*{self.name}*/_alias"))

    def remove(self):
        for index in self.indices():
            self.engine.request("DELETE", path_of(index))


@pytest.fixture
def site_on(tmp_path):
    made = []

    def make(node, name=None):
        made.append(Site(node, tmp_path / f"pictures{len(made)}", name or f"t{secrets.token_hex(4)}"))
        return made[-1]

    yield make
    for site in made:
        site.remove()


@pytest.fixture
def site(node, site_on):
    return site_on(node)


@pytest.fixture(params=["own", "attached"])
def either(request, site):
    """An indexed collection of each kind."""
    if request.param == "own":
        site.index()
    else:
        site.create_index()
        site.attach()
    return site


@pytest.fixture(scope="session", params=["own", "attached"])
def shared(request, node, tmp_path_factory):
    """The same for tests that only read, with some awkward words."""
    site = Site(node, tmp_path_factory.mktemp("shared"), f"shared-{request.param}")
    site.rows[0] |= {"tags": ["red", "stripes", "St. Louis", "2019", "Dänemark", "桥", "c++", "<script>", "navy blue"]}
    site.rows[11] |= {
        "title": "Ein Hund läuft über die Brücke",
        "people": ["Marie Curie"],
        "tags": ["red", "Dots ", "Muslim"],
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PSM_ES_HOME", str(tmp_path_factory.mktemp("home")))
        if request.param == "own":
            site.index()
        else:
            site.create_index()
            site.attach("--text-fields", "tags,title,people")
    yield site
    site.remove()


@pytest.fixture(params=[(format, kind) for format in (1, 2) for kind in ("own", "attached")], ids=str)
def released(request, node, tmp_path, home):
    format, kind = request.param
    site = Site(node, tmp_path / "pictures", f"released-{kind}")
    site.format, site.kind = format, kind
    for name, data in dump(1)["files"].items():
        (site.folder / name).write_bytes(base64.b64decode(data))
    (home / "cache").mkdir()
    # From format 2, a cache knows which collections use it.
    stored = dump(1)["cache"] if format == 1 else dump(format)["caches"][f"{node.kind} {kind}"]
    (home / CACHE).write_bytes(base64.b64decode(stored))
    for index, body in dump(format)["indices"][f"{node.kind} {site.kind}"].items():
        site.engine.request("PUT", f"/{index}", {name: part for name, part in body.items() if name != "documents"})
        documents = body["documents"].items()
        bulk.write(site.engine, (bulk.Action("index", {"_index": index, "_id": id}, doc) for id, doc in documents))
        site.engine.refresh(index)
    yield site
    site.remove()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    path = os.environ.get("PSM_ES_TEST_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    require(path, "Chromium on PATH, or PSM_ES_TEST_CHROMIUM")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)

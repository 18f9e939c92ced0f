import json
import secrets
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from engines import Node
from pictures import write_manifest, write_pictures
from psm_es import Ranker
from psm_es.cli import cli
from psm_es.engine import bulk
from psm_es.engine.client import path_of
from psm_es.engine.connect import connect
from psm_es.store.collection import Collection
from secured import SecuredOpenSearch

QUICK = {
    f"test_{name}.py"
    for name in (
        "catalogues",
        "columns",
        "dsl_bounds",
        "images",
        "ledger",
        "mixture",
        "model",
        "overlap",
        "parts",
        "photo_services",
        "places",
        "reading",
        "shop_exports",
        "sources",
        "metadata",
        "tagger",
        "vocabulary",
        "words",
    )
}
"""Apart from tests that ask for an engine, these start no server and download nothing."""


def pytest_ignore_collect(collection_path, config):
    """The quick tier imports no other file, and so runs without the heavy extras."""
    is_other = collection_path.name.startswith("test_") and collection_path.name not in QUICK
    return True if is_other and config.getoption("markexpr") == "quick" else None


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.name in QUICK and "nodes" not in item.fixturenames:
            item.add_marker("quick")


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

"""Dumps what this checkout stores, as the next fixture of test_released.py.

    uv run --group dev pytest -n 0 tests/dump_release.py

It starts from the files of the first fixture, so that every release is held to the same searches.
"""

import base64
import json
import lzma
import shutil
from pathlib import Path

from test_released import CACHE, dump

from conftest import Site
from pictures import ids
from psm_es.document.upgrade import DOCUMENT_FORMAT
from psm_indexer.writing.teaching import teach

SETTINGS = ("index.knn", "index.knn.derived_source.enabled")


def stored_by(site, kind, first):
    for name, data in first["files"].items():
        (site.folder / name).write_bytes(base64.b64decode(data))
    site.rows = [json.loads(line) for line in (site.folder / "manifest.jsonl").read_text().splitlines()]
    never = ("--never-predict", site.folder / "never.txt")
    if kind == "own":
        site.index(*never)
    else:
        site.create_index()
        site.attach("--text-fields", "tags,title,people", *never)
    teach(site.collection, "favourite", {"blue-dots-9": "yes", "green-dots-1": "yes"})
    teach(site.collection, "red", {"red-dots-2": "no"})
    site.run("train", "--seed", 1)
    site.run("reindex")
    teach(site.collection, "Späť", {"green-stripes-9": "yes"})
    return {
        index: body
        | {
            "settings": {name: value for name, value in body["settings"].items() if name in SETTINGS},
            "documents": {id: hit["_source"] for id, hit in site.documents(index).items()},
        }
        for index, body in site.engine.request("GET", f"/*{site.name}*", flat_settings="true").items()
    }


def test_dump(nodes, tmp_path, home):
    first, dumped = dump(1), {"indices": {}, "searches": {}, "caches": {}}
    for engine in ("opensearch", "elasticsearch"):
        for kind in ("own", "attached"):
            shutil.rmtree(tmp_path / "pictures", ignore_errors=True)
            site = Site(nodes(engine), tmp_path / "pictures", f"released-{kind}")
            dumped["indices"][f"{engine} {kind}"] = stored_by(site, kind, first)
            dumped["searches"][kind] = {query: sorted(ids(site.search(query))) for query in first["searches"][kind]}
            dumped["caches"][f"{engine} {kind}"] = base64.b64encode((home / CACHE).read_bytes()).decode()
            shutil.rmtree(home / "cache")
            assert site.run("backup", tmp_path / "backup.json")["verdicts"] == 4
    dumped["backup"] = (tmp_path / "backup.json").read_text("utf-8")
    text = json.dumps(dumped).replace(str(tmp_path), "/tmp")
    (Path(__file__).parent / f"fixtures/format-{DOCUMENT_FORMAT.version}.json.xz").write_bytes(
        lzma.compress(text.encode())
    )

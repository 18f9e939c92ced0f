"""Each guide's commands run, in their order, and its searches find something."""

import csv
import json
import shlex

import pytest
from click.testing import CliRunner

from manual import ROOT, blocks
from media import LONDON, sign, taken_at
from photos import bag, xmp
from pictures import draw
from psm_es.cli import cli
from psm_web import server
from psm_web.app import create_app

TERMS = {"red": "heron", "green": "jackets", "blue": "boats"}


def write_sources(site, folder):
    pictures, rows = folder / "Pictures", []
    site.folder.rename(pictures)
    (folder / "images").symlink_to(pictures)
    for number, row in enumerate(site.rows):
        tags = [TERMS[row["tags"][0]]] if "tags" in row else []
        (pictures / f"{row['path']}.xmp").write_bytes(xmp(bag("dc:subject", *tags)))
        said = {"price": 30 + number % 2 * 40, "artist": ["J. M. W. Turner", "Gwen John"][number % 2]}
        rows.append(
            {
                "id": row["id"],
                "image": f"Pictures/{row['path']}",
                "tags": "".join(tags),
                "date": 1925 + number % 10,
                **said,
            }
        )
    (pictures / "trip.jpg").write_bytes(
        taken_at(LONDON, draw("red", "dots", 50), DateTimeOriginal="2019:07:01 12:00:00")
    )
    sign("PLATFORM NINE").save(pictures / "station.png")
    for name, terms in (("products.csv", "tags"), ("catalogue.csv", "subjects")):
        with (folder / name).open("w") as file:
            csv.writer(file).writerows(
                [[terms if each == "tags" else each for each in rows[0]], *(r.values() for r in rows)]
            )
    (folder / "thesaurus.csv").write_text("term,broader\nheron,birds\n")
    (folder / "judged.jsonl").write_text(json.dumps({"text": "jackets", "relevant": ["green-dots-9"]}) + "\n")
    site.rows = [row | {"image": row["image"].removeprefix("Pictures/")} for row in rows]
    site.create_index("products", {"properties": {"tags": {"type": "keyword"}}})


@pytest.mark.parametrize("guide", sorted(path.name for path in (ROOT / "docs/guides").iterdir()))
def test_a_guide(guide, nodes, site_on, tmp_path, monkeypatch):
    def open_page(collections, home, policy, *_):
        assert create_app(collections[0], home, policy).test_client().get("/").status_code == 200

    site = site_on(node := nodes("opensearch"), "products")
    others = [site_on(node, name) for name in ("trial", "works")]
    write_sources(site, tmp_path)
    monkeypatch.setattr(server, "run_server", open_page)
    lines = [line for block in blocks("sh", "", f"guides/{guide}") for line in block.splitlines()]
    assert len(lines) > 5
    try:
        for _, command, *arguments in (shlex.split(line.replace("~", str(tmp_path))) for line in lines):
            arguments += {
                "index": ["--encoder", "classic"],
                "attach": ["--encoder", "classic"],
                "search": ["--json"],
            }.get(command, [])
            result = CliRunner().invoke(cli, [command, *arguments], env=node.environment | {"PSM_ES_ENGINE": node.url})
            assert result.exit_code == 0, (command, arguments, result.output)
            assert command != "search" or json.loads(result.stdout)["hits"], arguments
    finally:
        others[0].invoke("drop", "--yes", "--name", "images")

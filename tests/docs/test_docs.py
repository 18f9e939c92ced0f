"""The docs' examples run, and their references are complete.

Run this file, with tests/ in PYTHONPATH, to write docs/commands.md.
"""

import copy
import doctest
import json
import re

import click

from manual import ROOT, blocks
from psm_es.cli import cli
from psm_web.app import create_app


def best(hits):
    return {hit.get("_id", hit.get("id"))[:-2] for hit in hits[:7]}


def test_the_plain_dsl_example(shared):
    body = json.loads(blocks("json", shared.name)[shared.node.kind == "opensearch"])
    assert best(shared.engine.search(shared.name, body)["hits"]["hits"]) == {"green-dots"}


def own_client(site):
    """The client that an install gets. Its own `search` needs a server of its version, so on 8 ours stands in."""
    client = copy.copy(site.engine.client)
    if site.node.kind == "elasticsearch" and not site.node.hides_vectors:
        client.search = lambda index, body: site.engine.search(index, body)
    return client


def test_the_ranker_example(shared):
    variables = {"client": own_client(shared)}
    exec(blocks("python", shared.name)[1], variables)
    assert [best(variables[name]) for name in ("hits", "rescored", "found")] == [{"green-dots"}] * 3


def test_the_shop_and_pipeline_examples(site):
    site.rows = [
        row | {"price": 100 - n, "popularity": 1 + n % 2 / 2, "in_stock": n % 10 != 8, "model": f"m{n - (n % 10 == 1)}"}
        for n, row in enumerate(site.rows)
    ]
    site.rows[0]["title"] = "Green gift box"
    kinds = {"model": "keyword", "tags": "keyword", "title": "text", "popularity": "float"}
    site.create_index(mappings={"properties": {name: {"type": kind} for name, kind in kinds.items()}})
    site.attach()
    shop = {"client": own_client(site)}
    exec(blocks("python", site.name)[2], shop)

    def pages(**options):
        replies = [shop["search"]("green", page=page, size=10, **options) for page in range(3)]
        return [hit["_source"] for reply in replies for hit in reply["hits"]["hits"]], replies[0]["aggregations"]

    ranked, counts = pages()
    # Twenty are green. Two are out of stock, two share a model, and the shop's own query adds one by its title.
    assert len({row["model"] for row in ranked}) == len(ranked) == 17
    assert {"green-dots-9", "red-stripes-0"} <= {row["id"] for row in ranked}
    assert (ranked[0]["popularity"], ranked[-1]["id"]) == (1.5, "red-stripes-0")
    assert counts["words"]["buckets"][0] == {"key": "green", "doc_count": 18}
    prices = [row["price"] for row in pages(by_price=True)[0]]
    assert (prices, len(prices)) == (sorted(prices), 17)

    client = copy.copy(site.engine.client)
    client.index = lambda index, id, body, **options: site.engine.request("PUT", f"/{index}/_doc/{id}", body, **options)
    pipeline = {"client": client}
    exec(blocks("python", site.name)[0], pipeline)
    pipeline["save"]("new", {"path": "bluedots-9.png"}, 1000)
    site.engine.refresh(site.name)
    assert "new" in [hit["id"] for hit in site.search("blue dots")["hits"]]
    assert (site.attach()["written"], site.documents()["new"]["_version"]) == (0, 1000)


def test_the_api_references_example(shared, capsys, monkeypatch):
    monkeypatch.setattr("elasticsearch.Elasticsearch", lambda url: shared.engine.client)
    [example] = blocks("python", shared.name, "api.md")
    exec(example.replace("shoes", "dots"), {})
    assert [line[:8] for line in capsys.readouterr().out.splitlines()] == ["red-dots"] * 3


def test_the_taggers_example():
    [example] = blocks("python", "", "tagger.md")
    assert doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(example, {}, "tagger", None, 0)) == (0, 2)


def test_no_python_example_is_left_out_of_these_tests():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    counts = {page.name: page.read_text("utf-8").count("```python") for page in pages}
    assert {name: count for name, count in counts.items() if count} == {"api.md": 1, "plugin.md": 3, "tagger.md": 1}


def test_the_search_endpoint_example(shared, home):
    web = create_app(shared.collection, home).test_client()
    reply = web.post(f"/{shared.name}/_search", data=blocks("json", shared.name)[2]).json
    assert best(reply["hits"]["hits"]) == {"green-dots"}
    assert reply["aggregations"]["words"]["buckets"][0] == {"key": "green", "doc_count": 14}
    documented = (ROOT / "docs/web.md").read_text("utf-8")
    routes = [
        rule.rule for rule in web.application.url_map.iter_rules() if rule.endpoint.startswith(("api.", "media."))
    ]
    assert [route for route in routes if f" {route}" not in documented] == []


def reference(command, parent=None):
    context = click.Context(command, parent, command.name if parent else "psm-es", terminal_width=110)
    if not isinstance(command, click.Group):
        return f"\n## {context.command_path}\n\n```\n{command.get_help(context)}\n```\n"
    pages = "".join(reference(command.get_command(context, name), context) for name in command.list_commands(context))
    return pages if parent else f"# Commands\n\nThis is each command's `--help`.\n{pages}"


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text("utf-8").split() == reference(cli).split()


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (
                    page.name,
                    anchor,
                )


if __name__ == "__main__":
    (ROOT / "docs/commands.md").write_text(reference(cli), "utf-8")

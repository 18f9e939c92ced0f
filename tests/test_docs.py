"""The docs' examples run, and their references are complete. Run this file to write docs/commands.md."""

import json
import re
from pathlib import Path

import click
from elasticsearch8 import Elasticsearch

from engines import PASSWORD
from psm_es.cli import cli
from psm_web.app import create_app

ROOT = Path(__file__).parents[1]


def blocks(language, name):
    text = (ROOT / "docs/plugin.md").read_text("utf-8").replace('"products"', json.dumps(name))
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def best(hits):
    return {hit.get("_id", hit.get("id"))[:-2] for hit in hits[:7]}


def test_the_plain_dsl_example(shared):
    body = json.loads(blocks("json", shared.name)[shared.node.kind == "opensearch"])
    assert best(shared.engine.search(shared.name, body)["hits"]["hits"]) == {"green-dots"}


def test_the_ranker_example(shared):
    node, variables = shared.node, {"client": shared.engine.client}
    if node.kind == "elasticsearch":
        # The example's own searches need a client of the server's version, which here is 8.
        variables["client"] = Elasticsearch(node.url, ca_certs=node.ca_file, basic_auth=("elastic", PASSWORD))
    exec(blocks("python", shared.name)[0], variables)
    assert [best(variables[name]) for name in ("hits", "rescored", "found")] == [{"green-dots"}] * 3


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
    return (
        pages
        if parent
        else f"# Commands\n\nThis is each command's `--help`; `python tests/test_docs.py` writes it.\n{pages}"
    )


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text("utf-8").split() == reference(cli).split()


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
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

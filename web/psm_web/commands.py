"""`serve` and `demo`."""

import os
from typing import TYPE_CHECKING

import click

from psm_es import paths
from psm_es.commands.shared import engine_option, open_collection, say, with_collection
from psm_indexer.commands.shared import print_run, progress_bars

if TYPE_CHECKING:
    from psm_es.store.collection import Collection

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), help="Default: 8000, or a free one if that is taken."
)


@click.command()
@port_option
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any but loopback needs PSM_ES_TOKEN.",
)
@click.option(
    "--server-name",
    "names",
    multiple=True,
    metavar="HOST",
    help="A host name by which the server is reached. May be repeated.",
)
@with_collection
def serve(collection: "Collection", port: int | None, host: str, names: tuple[str, ...]) -> None:
    """Serve the search page, the JSON API and /NAME/_search."""
    from psm_web.security import Policy
    from psm_web.server import run_server

    policy = Policy(host, os.environ.get("PSM_ES_TOKEN", ""), names)
    run_server(collection, paths.home(), policy, port, lambda url: say(f"Serving {collection.name} at {url}"))


@click.command()
@port_option
@engine_option
@click.option("--name", default="psm-demo", show_default=True, help="The collection.")
def demo(port: int | None, engine: str | None, name: str) -> None:
    """Index a sample collection, and serve the page."""
    from psm_es.encoders import DEFAULT_ENCODER
    from psm_es.encoders.siglip.checkpoints import CHECKPOINTS
    from psm_es.engine import program
    from psm_indexer.ingest.own.synchronise import IndexOptions, index_source
    from psm_indexer.sources.demo import CREDIT, write_demo
    from psm_web.security import Policy
    from psm_web.server import run_server

    downloads = [f"the encoder ({CHECKPOINTS[DEFAULT_ENCODER].megabytes:,} MB)"]
    downloads += [] if engine else [f"OpenSearch with Java ({program.DOWNLOAD_MB} MB)"]
    say(f"The first run downloads {' and '.join(downloads)}. {CREDIT}")
    collection = open_collection(engine, name)
    with progress_bars() as progress:
        print_run(index_source(collection, write_demo(paths.home() / "demo"), IndexOptions(), paths.home(), progress))

    def announce(url: str) -> None:
        say("", f"Open {url} and try: fruit, vehicle -road, something to keep the rain off")
        say("A third of the pictures have no words. Add tagged:no to see only those. Ctrl-C stops the page.")
        say("", "For your own folder:", "  psm-es index ~/Pictures && psm-es serve")

    run_server(collection, paths.home(), Policy(token=os.environ.get("PSM_ES_TOKEN", "")), port, announce)

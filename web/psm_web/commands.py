"""`serve` and `demo`."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from psm_es import paths
from psm_es.commands.shared import engine_option, open_collection, say
from psm_es.errors import PsmError
from psm_indexer.commands.shared import print_run, progress_bars

if TYPE_CHECKING:
    from psm_es.store.collection import Collection
    from psm_web.security import Policy

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), help="Default: 8000, or a free one if that is taken."
)


def _prefix(context: click.Context, parameter: click.Parameter, value: str) -> str:
    segments = [segment for segment in value.split("/") if segment]
    if not all(re.fullmatch(r"[\w~-][\w.~-]*", segment, re.ASCII) for segment in segments):
        raise click.BadParameter("give a path of letters, digits and hyphens, such as /photos")
    return "".join(f"/{segment}" for segment in segments)


def _fields(context: click.Context, parameter: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    return [name.strip() for each in lists for name in each.split(",") if name.strip()]


def _policy(**options: Any) -> "Policy":
    from psm_web.security import Policy

    return Policy(
        token=os.environ.get("PSM_ES_TOKEN", ""), read_token=os.environ.get("PSM_ES_READ_TOKEN", ""), **options
    )


@click.command()
@port_option
@click.option(
    "--host",
    "bind",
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
@click.option("--prefix", default="", metavar="PATH", callback=_prefix, help="Serve under this path, such as /photos.")
@click.option("--watch", is_flag=True, help="Keep each collection up to date with its source.")
@click.option("--share-originals", is_flag=True, help="Let viewers download the files too, with their metadata.")
@click.option(
    "--show-fields",
    "shown_fields",
    multiple=True,
    metavar="A,B",
    callback=_fields,
    help="The fields that viewers get, beside titles, captions, tags, links, dates and predicted words.",
)
@click.option("--share-dsl", is_flag=True, help="Let viewers use /NAME/_search too, which reads the hidden fields.")
@click.option("--public", is_flag=True, help="Let anyone search as a viewer, within a limit for each client.")
@click.option(
    "--allow-origin",
    "origins",
    multiple=True,
    metavar="ORIGIN",
    help="Let this site's pages call the API. May be repeated.",
)
@click.option("--no-originals", is_flag=True, help="Let nobody download the files.")
@engine_option
@click.option(
    "--name",
    "served",
    multiple=True,
    default=["images"],
    metavar="NAME",
    help="The collection. May be repeated. Default: images.",
)
def serve(
    served: tuple[str, ...],
    engine: str | None,
    port: int | None,
    prefix: str,
    watch: bool,
    no_originals: bool,
    **access: Any,
) -> None:
    """Serve the search page, the JSON API and /NAME/_search."""
    from psm_web.server import run_server

    policy = _policy(originals=not no_originals, **access)
    collections = [open_collection(engine, name) for name in dict.fromkeys(served)]
    _check_shown(policy.shown_fields, collections)
    names = ", ".join(collection.name for collection in collections)
    run_server(collections, paths.home(), policy, port, lambda url: say(f"Serving {names} at {url}"), prefix, watch)


def _check_shown(names: Sequence[str], collections: Sequence["Collection"]) -> None:
    """Only a warning, since a later run may bring the field."""
    with suppress(PsmError):
        pointers = [collection.pointer() for collection in collections] if names else []
        for name in (name for name in names if not any(pointer.showing([name]).fields for pointer in pointers)):
            click.echo(f"--show-fields: there is no field named {name!r} so far.", err=True)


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
    from psm_indexer.sources.demo import CREDIT, FOLDER, write_demo
    from psm_web.server import run_server

    downloads = [f"the encoder ({CHECKPOINTS[DEFAULT_ENCODER].megabytes:,} MB)"]
    downloads += [] if engine else [f"OpenSearch with Java ({program.DOWNLOAD_MB} MB)"]
    say(f"The first run downloads {' and '.join(downloads)}. {CREDIT}")
    collection = open_collection(engine, name)
    with progress_bars() as progress:
        print_run(index_source(collection, write_demo(paths.home() / FOLDER), IndexOptions(), paths.home(), progress))

    def announce(url: str) -> None:
        say("", f"Open {url} and click one of its examples. Ctrl-C stops the page.")
        say("", "For your own folder:", "  psm-es index ~/Pictures && psm-es serve")

    run_server([collection], paths.home(), _policy(), port, announce)

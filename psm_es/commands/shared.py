"""Options and output that every command shares."""

import functools
import json
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from psm_es.store.collection import Collection

Function = Callable[..., Any]
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
engine_option = click.option(
    "--engine",
    metavar="URL",
    envvar="PSM_ES_ENGINE",
    show_envvar=True,
    help="Elasticsearch or OpenSearch. Default: the local engine.",
)


def open_collection(engine: str | None, name: str) -> "Collection":
    from psm_es.engine.connect import connect
    from psm_es.store.collection import Collection, check_name

    check_name(name)
    return Collection(connect(engine), name)


def with_collection(command: Function) -> Function:
    """Adds `--engine` and `--name`, and passes `collection` in their place."""

    @engine_option
    @click.option("--name", metavar="NAME", help="The collection. Default: images, or the name of the INDEX given.")
    @functools.wraps(command)
    def wrapped(engine: str | None, name: str | None, **arguments: Any) -> None:
        command(collection=open_collection(engine, name or arguments.get("index") or "images"), **arguments)

    return wrapped


def plain(text: object) -> str:
    """People's words must not drive the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(*lines: object) -> None:
    """A character that the output's encoding lacks, as in a legacy code page, is written as an escape."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    for line in lines:
        click.echo(plain(line).encode(encoding, "backslashreplace").decode(encoding))


def print_json(value: object) -> None:
    click.echo(json.dumps(value))

"""`psm-es engine`."""

import click

from psm_es.commands.shared import json_option, print_json, say


@click.group()
def engine() -> None:
    """Start or stop the local engine."""


@engine.command()
@json_option
def start(as_json: bool) -> None:
    """Start the local engine, installing it if need be, and print its address, which holds its secret."""
    from psm_es.engine import local

    url = local.start()
    print_json({"engine": url}) if as_json else say(url)


@engine.command()
@json_option
def stop(as_json: bool) -> None:
    """Stop the local engine. Its indices are kept."""
    from psm_es.engine import local

    stopped = local.stop()
    print_json({"stopped": stopped}) if as_json else say("Stopped." if stopped else "The local engine was not running.")

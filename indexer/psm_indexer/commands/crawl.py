"""`psm-es crawl`."""

import json
import shlex
from dataclasses import asdict, fields
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich.console import Console

from psm_es.commands.shared import say
from psm_es.errors import PsmError
from psm_indexer.crawl.options import Example, Options, Selectors

if TYPE_CHECKING:
    from psm_indexer.crawl.run import Summary

_POSITIVE = click.FloatRange(min=0, min_open=True)


@click.command(context_settings={"show_default": True})
@click.argument("urls", metavar="URL...", nargs=-1, required=True)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="crawl",
    help="Folder for the images, manifest and report. A crawl that is already there is resumed.",
)
@click.option("--allow-host", "allow_hosts", multiple=True, metavar="HOST", help="Also fetch from this host[:port].")
@click.option("--max-pages", type=click.IntRange(min=1), default=Options.max_pages, help="Pages in the whole crawl.")
@click.option("--max-depth", type=click.IntRange(0, 10_000), default=Options.max_depth, help="Links away from a URL.")
@click.option("--max-megabytes", type=_POSITIVE, default=Options.max_megabytes, help="Downloads in the whole crawl.")
@click.option("--max-minutes", type=_POSITIVE, default=Options.max_minutes, help="Time for this run.")
@click.option("--delay", type=click.FloatRange(min=0), default=Options.delay, help="Seconds between a host's requests.")
@click.option("--min-size", type=click.IntRange(min=0), default=Options.min_size, help="Shorter images are icons (px).")
@click.option(
    "--example",
    "examples",
    type=(str, str),
    multiple=True,
    metavar="IMAGE_URL CAPTION",
    help="An image on one of the URLs' pages, and its caption, to learn where captions are. May be repeated.",
)
@click.option("--image-selector", "image", default="", metavar="CSS", help="Take only the images in these elements.")
@click.option("--caption-selector", "caption", default="", metavar="CSS", help="These elements are the captions.")
@click.option("--text-selector", "text", default="", metavar="CSS", help="Take nearby text from these elements only.")
@click.option("--ignore-selector", "ignore", default="", metavar="CSS", help="Skip these elements' text and images.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
def crawl(output: Path, as_json: bool, **given: Any) -> None:
    """Collect a site's images and the words around them, as a manifest for `index`.

    Obeys robots.txt and stays on the hosts of the URLs.
    """
    if find_spec("scrapy") is None:
        raise PsmError("Crawling needs the crawl extra. In the checkout: pip install '.[crawl]'")
    from psm_indexer.crawl.run import run_crawl

    selectors = Selectors(**{field.name: given.pop(field.name) for field in fields(Selectors)})
    examples = tuple(Example(*pair) for pair in given.pop("examples"))
    if examples and selectors.caption:
        raise click.UsageError("--example learns --caption-selector, so give only one of them.")
    with Console(stderr=True).status("Crawling") as status:
        summary = run_crawl(Options(selectors=selectors, examples=examples, **given), output, status.update)
    next_command = shlex.join(["psm-es", "index", summary.manifest])
    if as_json:
        click.echo(json.dumps({**asdict(summary), "next": next_command}))
    else:
        _print_summary(summary, next_command)


def _print_summary(summary: "Summary", next_command: str) -> None:
    if summary.caption_selector:
        say(f"Captions come from --caption-selector {shlex.quote(summary.caption_selector)}.")
    say(f"Images: {summary.images:,}. Pages read: {summary.pages:,}.")
    if summary.left_out:
        say(f"Left out, and listed in {summary.report}:")
    for kind, reasons in summary.left_out.items():
        for reason, count in reasons.items():
            say(f"{count:>8,} {kind}{'s' * (count != 1)}: {reason}")
    if summary.stopped_by:
        remedy = "Raise it and run" if summary.stopped_by.startswith("--") else "Run"
        say(f"Stopped by {summary.stopped_by}. {remedy} the command again to continue.")
    if summary.images:
        say("Index them with:", f"  {next_command}")

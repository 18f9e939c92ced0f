"""`index`, `attach` and `detach`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from psm_es import paths
from psm_es.commands.shared import Function, json_option, plain, print_json, say, with_collection
from psm_es.errors import PsmError
from psm_es.fieldtypes import KINDS
from psm_indexer.commands.dask_workers import workers
from psm_indexer.commands.shared import (
    print_facts,
    print_preview,
    print_run,
    progress_bars,
    scheduler_option,
    with_model_options,
)

if TYPE_CHECKING:
    from psm_es.store.collection import Collection

ROLES = {
    "path": "The columns with the images' paths or URLs.",
    "id": "The column with the id.",
    "tags": "The columns with tags.",
    "title": "The columns with the title.",
    "captions": "The columns with running text.",
    "people": "The columns with people's names, which are never predicted.",
    "attribute": "Columns such as brand and colour, which are predicted only where empty.",
    "match": "Columns that are searched and never predicted, whatever their names and values.",
    "link": "The column with the http(s) address of a hit's own page.",
}


def _language(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if not value:
        return None
    import pycountry
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    if (code := value.lower()) in SUPPORTED_LANGUAGES or pycountry.languages.get(alpha_2=code):
        return code
    raise click.BadParameter(f"{value} is no known language. Give its ISO 639-1 code, such as en, de or cs")


def _column_types(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [value.rpartition("=") for value in values]
    if any(not name or (type and type not in KINDS) for name, _, type in pairs):
        raise click.BadParameter(f"give COLUMN=TYPE, where TYPE is one of {', '.join(KINDS)}")
    return {name.strip(): type for name, _, type in pairs}


def _names(context: click.Context, parameter: click.Parameter, value: str | None) -> list[str] | None:
    return None if value is None else [name.strip() for name in value.split(",") if name.strip()]


def _list_option(*names: str, help: str) -> Function:
    return click.option(*names, metavar="A,B", callback=_names, help=help)


def with_ingest_options(command: Function) -> Function:
    """What `index` and `attach` share, the model's options and the collection included."""
    encoders = "siglip2 (the default), siglip, classic or hub:NAME_OR_FOLDER. Another one encodes the collection again."
    hosts = "Fetch images from this host[:port]. May be repeated."
    for decorate in (
        with_collection,
        with_model_options,
        json_option,
        scheduler_option,
        click.option("--ocr/--no-ocr", default=None, help="Read the text in pictures. Default: on."),
        click.option("--allow-host", "hosts", multiple=True, metavar="HOST", help=hosts),
        click.option("--language", metavar="CODE", callback=_language, help="The language of the words. Default: en."),
        click.option("--encoder", metavar="NAME", help=encoders),
    ):
        command = decorate(command)
    return command


@click.command()
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option("--words", "sheet", metavar="SHEET", help="A sheet about some of the folder's files. '' clears it.")
@click.option("--image-root", metavar="DIR", help="The folder from which a manifest's paths count. '' clears it.")
@click.option(
    "--drafts/--no-drafts", "keeps_drafts", default=None, help="Also index a shop's rows that are not for sale."
)
@click.option("--folder-tags/--no-folder-tags", default=None, help="Use folder names as tags.")
@click.option(
    "--column-type",
    "column_types",
    multiple=True,
    metavar="COLUMN=TYPE",
    callback=_column_types,
    help=f"Settle what a column holds: {', '.join(KINDS)}. COLUMN= clears it. May be repeated.",
)
@click.option("--dry-run", is_flag=True, help="Show how each column and a few rows are read, and write nothing.")
@click.option("--limit", type=click.IntRange(1), help="Take a sample of this many, which a later run completes.")
@click.option(
    "--full", is_flag=True, help="Read every file and check every URL, whether or not it seems to have changed."
)
@click.option("--moved", is_flag=True, help="SOURCE is the collection's source, in a new place.")
@click.option(
    "--shrunk", is_flag=True, help="SOURCE has lost over half of its images, or all of a folder's, and that is right."
)
@click.option(
    "--shards", type=click.IntRange(1, 1024), help="Shards of the next index that is made. Default: the cluster's."
)
@click.option("--replicas", type=click.IntRange(0), help="Its replicas. Default: the cluster's.")
@with_ingest_options
def index(
    collection: "Collection", source: Path, dry_run: bool, scheduler: str | None, as_json: bool, **given: Any
) -> None:
    """Index a folder or manifest. A later run reads only what changed, and keeps the options of the last."""
    from psm_indexer.ingest.own.synchronise import IndexOptions, index_source, preview_source

    columns = {role: names for role in ROLES if (names := "\n".join(given.pop(f"{role}_column")))}
    shards, replicas = given.pop("shards"), given.pop("replicas")
    layout = {"number_of_shards": shards} if shards else {}
    layout |= {} if replicas is None else {"number_of_replicas": replicas}
    encoding = click.get_current_context().params["encoding"]
    options = IndexOptions(columns=columns, encoding=encoding, index_settings=layout, **given)
    if dry_run:
        with progress_bars() as progress:
            plan = preview_source(collection, source, options, progress)
        print_json(plan) if as_json else print_preview(plan)
        return
    with workers(scheduler), progress_bars() as progress:
        summary = index_source(collection, source, options, paths.home(), progress)
    print_json(summary) if as_json else print_run(summary)


index.params += [
    click.Option([f"--{role}-column"], metavar="A,B", multiple=True, help=help) for role, help in ROLES.items()
]


@click.command()
@click.argument("index")
@_list_option("--image-field", "image_fields", help="The fields with each document's image paths or URLs.")
@click.option(
    "--image-root", type=click.Path(path_type=Path), metavar="DIR", help="The folder that the paths lie under."
)
@_list_option("--text-fields", help="Fields with words, read as tags or as text by their name and mapping.")
@_list_option("--tag-fields", help="Fields whose values are tags.")
@_list_option("--attribute-fields", help="Keyword fields such as brand and colour, predicted only where empty.")
@_list_option("--match-fields", help="Fields such as SKUs, which are searched and never predicted.")
@_list_option("--people-fields", help="The fields with people's names, which are never predicted.")
@click.option("--title-field", metavar="FIELD", help="The field with a hit's title. Its words are learned too.")
@click.option("--link-field", metavar="FIELD", help="The field with the http(s) address of a hit's own page.")
@click.option(
    "--updated-field", metavar="FIELD", help="The date of each document's last change. Older ones are not read."
)
@click.option("--full", is_flag=True, help="Read every document, whatever --updated-field says, and check every URL.")
@_list_option("--ids", help="Read only these documents.")
@click.option("--dry-run", is_flag=True, help="Show the plan and how each field is read, and write nothing.")
@click.option("--watch", is_flag=True, help="Keep picking up new and changed documents.")
@click.option(
    "--interval", type=click.FloatRange(0.1), default=10, show_default=True, help="Seconds between --watch's passes."
)
@with_ingest_options
def attach(
    collection: "Collection",
    index: str,
    dry_run: bool,
    watch: bool,
    interval: float,
    scheduler: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Add ranking to an index or alias of yours, in one new field. A later run keeps the options of the last.

    An empty value, as in --tag-fields '', clears an option.
    """
    from psm_indexer.ingest.attached import attach as attaching
    from psm_indexer.ingest.attached.planning import AttachOptions, plan_attach

    options = AttachOptions(**given)
    if options.ids is not None and (watch or options.full):
        raise click.UsageError("--ids cannot be combined with --watch or --full.")
    if dry_run:
        plan = plan_attach(collection, index, options)
        return print_json(plan) if as_json else print_facts(plan)

    report = print_json if as_json else print_run
    with workers(scheduler):
        with progress_bars() as progress:
            summary: dict[str, Any] | None = attaching.attach(collection, index, options, paths.home(), progress)
        while True:
            if summary:
                report(summary)
            if not watch:
                return None
            time.sleep(interval)
            try:
                with progress_bars() as progress:
                    summary = attaching.catch_up(collection, paths.home(), progress)
            except PsmError as error:
                summary = None
                click.echo(f"{plain(error)} Trying again in {interval:g} s.", err=True)


@click.command()
@click.argument("index")
@json_option
@with_collection
def detach(collection: "Collection", index: str, as_json: bool) -> None:
    """Remove what `attach` added. People's corrections are kept."""
    from psm_indexer.ingest.attached.detach import detach as remove

    with progress_bars() as progress:
        summary = remove(collection, index, progress)
    print_json(summary) if as_json else say(
        f"Removed the psm field from {summary['documents']:,} documents of {index}."
    )

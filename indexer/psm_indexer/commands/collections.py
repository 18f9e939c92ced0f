"""`list`, `backup`, `restore` and `drop`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from psm_es import paths
from psm_es.commands.shared import engine_option, json_option, print_json, say, with_collection
from psm_indexer.commands.shared import progress_bars

if TYPE_CHECKING:
    from psm_es.store.collection import Collection

SHOWN_UNMATCHED = 20


@click.command("list")
@json_option
@engine_option
def list_all(engine: str | None, as_json: bool) -> None:
    """List the engine's collections."""
    from psm_es.engine.connect import connect
    from psm_indexer.reports.collections import list_collections

    found = list(list_collections(connect(engine)))
    if as_json:
        return print_json(found)
    if not found:
        return say("There are no collections. Make one with `psm-es index FOLDER`.")
    width = max(len(each["name"]) for each in found)
    return say(*(f"{c['name']:<{width}}  {c['kind']:<16} {c['count']:>11,}  {c['source']}".rstrip() for c in found))


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
@with_collection
def backup(collection: "Collection", file: Path, as_json: bool) -> None:
    """Save people's corrections and the model's options to FILE. All else can be rebuilt from the source."""
    from psm_indexer.state.backups import Backup

    made = Backup.of(collection)
    made.write(file)
    if as_json:
        return print_json({"name": collection.name, "backup": str(file), "verdicts": made.verdicts})
    return say(f"Saved {made.verdicts:,} verdicts and the options of {collection.name} to {file}.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@json_option
@with_collection
def restore(collection: "Collection", file: Path, as_json: bool) -> None:
    """Add a backup's corrections and options to a collection, under any name and before or after it is indexed."""
    from psm_indexer.ingest import restoring
    from psm_indexer.state.backups import Backup

    with progress_bars() as progress:
        summary = restoring.restore(collection, Backup.read(file), progress)
    if as_json:
        return print_json(summary)
    say(f"Restored {summary['verdicts']:,} verdicts to {collection.name}.")
    say(*(f"Unmatched: {each['path']}: {each['reason']}" for each in summary["unmatched"][:SHOWN_UNMATCHED]))
    if summary["refitted"]:
        say("A new model with the backup's options is live.")
    if not summary["exists"]:
        made_with = [
            f"--{name} {summary['made_with'][name]}" for name in ("encoder", "language") if name in summary["made_with"]
        ]
        say(f"They apply once you run `index` or `attach` with: {' '.join([f'--name {collection.name}', *made_with])}")
    return None


@click.command()
@click.option("--yes", is_flag=True, help="Do not ask.")
@json_option
@with_collection
def drop(collection: "Collection", yes: bool, as_json: bool) -> None:
    """Remove a collection, after saving its corrections to a file. Your images, and an index of yours, are kept."""
    from psm_indexer.ingest import dropping
    from psm_indexer.state.backups import Backup

    if not yes:
        verdicts, pointer = Backup.of(collection).verdicts, collection.find_pointer()
        size = f"{pointer.documents if pointer else 0:,} documents, {verdicts:,} verdicts"
        click.confirm(f"Drop {collection.name} ({size}) from {collection.engine.address}?", abort=True, err=True)
    with progress_bars() as progress:
        summary = dropping.drop(collection, paths.home(), progress)
    if as_json:
        return print_json(summary)
    say(*(f"Removed the psm field from {index}." for index in summary["detached"]))
    return say(
        f"Dropped {collection.name}. Its {summary['verdicts']:,} verdicts and options are in {summary['backup']}"
    )

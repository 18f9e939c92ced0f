"""`train`, `reindex` and `rollback`."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from psm_es.commands.shared import json_option, print_json, say, with_collection
from psm_indexer.commands.dask_workers import workers
from psm_indexer.commands.shared import progress_bars, scheduler_option, with_model_options

if TYPE_CHECKING:
    from psm_es.store.collection import Collection


@click.command()
@scheduler_option
@json_option
@with_model_options
@with_collection
def train(collection: "Collection", model_options: dict[str, Any], scheduler: str | None, as_json: bool) -> None:
    """Fit a new model to the features and words in the engine. `reindex` makes it live."""
    from psm_indexer.state.options import options_of
    from psm_indexer.training import fitting
    from psm_indexer.writing.switch import writing_run

    with workers(scheduler), progress_bars() as progress, writing_run(collection, progress) as lease:
        live = options_of(collection, lease.pointer, lease.pointer.generation)
        result = fitting.train(lease, replace(live, **model_options), progress)
    if as_json:
        return print_json({"generation": result["new"]["generation"]} | result)
    for role, model in result.items():
        if model:
            quality = "not measurable" if model["held_out_map"] is None else f"{model['held_out_map']:.3f}"
            say(
                f"{role:<5} model {model['generation']}: held-out mAP {quality}; {model['words']:,} words, "
                f"{model['concepts']} concepts, {model['images_with_words']:,} of {model['images']:,} images with words"
            )
    return say(f"Make it live with: psm-es reindex --name {collection.name}")


def _sliced(command: Callable[..., None]) -> Callable[..., None]:
    here = "Write with this many processes. Default: one for each core, for a large collection."
    there = "Write on this Dask cluster. Its workers must reach the engine, with credentials of their own."
    command = click.option("--scheduler", metavar="ADDRESS", help=there)(command)
    return click.option("--workers", "processes", type=click.IntRange(1, 1024), metavar="N", help=here)(command)


@click.command()
@_sliced
@json_option
@with_collection
def reindex(collection: "Collection", **options: Any) -> None:
    """Write the newest model to every document, and switch to it. Search goes on meanwhile."""
    _switch(collection, back=False, **options)


@click.command()
@_sliced
@json_option
@with_collection
def rollback(collection: "Collection", **options: Any) -> None:
    """Go back to the model that was live before. Images and corrections added since are kept."""
    _switch(collection, back=True, **options)


def _switch(collection: "Collection", back: bool, processes: int | None, scheduler: str | None, as_json: bool) -> None:
    from psm_indexer.writing import switch
    from psm_indexer.writing.workers import Workers

    if processes and scheduler:
        raise click.UsageError("Give either --workers or --scheduler.")
    chosen = Workers(processes or 0) if processes or scheduler else None
    with workers(scheduler), progress_bars() as progress, switch.writing_run(collection, progress) as lease:
        result = (switch.rollback if back else switch.reindex)(lease, progress, chosen)
    print_json(result) if as_json else say(f"Model {result['generation']} is live on {result['count']:,} documents.")

"""`train`, `reindex` and `rollback`."""

from typing import TYPE_CHECKING, Any

import click

from psm_es.commands.shared import json_option, print_json, say, with_collection
from psm_indexer.cluster import workers
from psm_indexer.commands.shared import progress_bars, scheduler_option, with_settings

if TYPE_CHECKING:
    from psm_es.store.collection import Collection


@click.command()
@scheduler_option
@json_option
@with_settings
@with_collection
def train(collection: "Collection", settings: dict[str, Any], scheduler: str | None, as_json: bool) -> None:
    """Fit a new model to the features and words in the engine. `reindex` makes it live."""
    from psm_indexer import training
    from psm_indexer.lease import leased
    from psm_indexer.settings import update_settings

    with leased(collection) as lease, workers(scheduler), progress_bars() as progress:
        was_due = lease.pointer.needs_refit
        update_settings(lease, settings)
        result = training.train(lease, progress)
        # Whether this model goes live is for `reindex` to say, not for the next `index`.
        lease.commit(needs_refit=was_due)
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


@click.command()
@json_option
@with_collection
def reindex(collection: "Collection", as_json: bool) -> None:
    """Write the newest model to every document, and switch to it. Search goes on meanwhile."""
    _switch(collection, as_json, back=False)


@click.command()
@json_option
@with_collection
def rollback(collection: "Collection", as_json: bool) -> None:
    """Go back to the model that was live before. Images and corrections added since are kept."""
    _switch(collection, as_json, back=True)


def _switch(collection: "Collection", as_json: bool, back: bool) -> None:
    from psm_indexer import reindexing
    from psm_indexer.lease import leased

    with leased(collection) as lease, progress_bars() as progress:
        result = reindexing.rollback(lease, progress) if back else reindexing.reindex(lease, progress)
    print_json(result) if as_json else say(f"Model {result['generation']} is live on {result['count']:,} documents.")

"""The owner's choices about a model. Each model keeps its own, and a new one starts from the live one's."""

from dataclasses import dataclass, field, replace
from typing import Any

from psm_es.errors import EngineError, PsmError
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_es.store.versions import from_stored

_REQUEST = "requested-options"


@dataclass(frozen=True)
class ModelOptions:
    model: str = "default"
    concepts: int = 0
    """The chapter's K; 0 leaves it to MDL."""
    seed: int = 0
    vocabulary: list[dict[str, Any]] = field(default_factory=list)
    """Each with a `term`, its `synonyms` and an English `gloss`."""
    never_predict: list[str] = field(default_factory=list)
    synonyms: list[dict[str, Any]] = field(default_factory=list)
    """Like `vocabulary`, but beside the words that are learned."""


def options_of(collection: Collection, pointer: Pointer, generation: int) -> ModelOptions:
    """Those that a model was trained with. Generation 0 has the defaults."""
    if stored := collection.read(_name(generation)):
        return from_stored(ModelOptions, stored)
    # Format 1 kept only the options that were given last, and the kind of each model.
    options = from_stored(ModelOptions, collection.read("settings"))
    try:
        return replace(options, model=collection.generation(pointer, generation).summary["model"])
    except EngineError:
        raise
    except PsmError:
        return options


def save_options(collection: Collection, generation: int, options: ModelOptions) -> None:
    collection.save(_name(generation), vars(options))


def request_options(collection: Collection, changes: dict[str, Any]) -> None:
    """Remembers the options of `index` or `attach` until their model is live, so that a killed run loses none."""
    if changes:
        collection.save(_REQUEST, collection.read(_REQUEST) | changes)


def requested_options(collection: Collection) -> ModelOptions | None:
    """Those that wait for the collection's first model, as after a `restore`."""
    stored = collection.read(_REQUEST)
    return from_stored(ModelOptions, stored) if stored else None


def drop_request(collection: Collection) -> None:
    if collection.read(_REQUEST):
        collection.forget(_REQUEST)


def next_options(collection: Collection, pointer: Pointer) -> ModelOptions:
    """The live model's, with any that are requested."""
    live = options_of(collection, pointer, pointer.generation)
    return from_stored(ModelOptions, vars(live) | collection.read(_REQUEST))


def _name(generation: int) -> str:
    """Named as a part of the model, so that it is pruned with it."""
    return f"model-{generation}-options"

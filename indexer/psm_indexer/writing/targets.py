"""Chooses a collection's target."""

from collections.abc import Sequence

from psm_es.document.schema import Document
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_indexer.writing.attached import AttachedIndex
from psm_indexer.writing.builder import Writer
from psm_indexer.writing.own import OwnIndex
from psm_indexer.writing.target import Target


def target_of(pointer: Pointer) -> Target:
    return AttachedIndex(pointer.source) if pointer.attached else OwnIndex()


def writer_for(collection: Collection, pointer: Pointer, only: Sequence[Document] = ()) -> Writer:
    """With `only`, the corrections of just those documents are read."""
    return Writer(collection, pointer, target_of(pointer), only=only)

"""Bringing stored documents up to today's format, word rules and lemmatiser. Nothing is ever taken back."""

from functools import partial
from pathlib import Path

from packaging.version import Version

from psm_es import paths
from psm_es.document import fields
from psm_es.document.schema import Document, Words
from psm_es.document.upgrade import current_edition
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.store.pointer import Pointer
from psm_es.text.rules import lemmatiser, rules_of
from psm_indexer.features.cache import open_cache
from psm_indexer.progress import Progress
from psm_indexer.state.lease import Lease
from psm_indexer.writing.builder import Writer
from psm_indexer.writing.given import words_of
from psm_indexer.writing.passes import abandon_copy, rewrite_until
from psm_indexer.writing.targets import target_of, writer_for


def upgrade(lease: Lease, progress: Progress) -> None:
    pointer, edition, installed = lease.pointer, current_edition(lease.pointer.language), lemmatiser()
    if rules_of(pointer.edition) > rules_of(edition):
        raise PsmError(f"{lease.collection.name} was last written by a later version of psm-es. Upgrade this one.")
    if pointer.edition != edition:
        _rewrite_all(lease, edition, progress)
    elif pointer.lemmatiser and Version(installed) < Version(pointer.lemmatiser):
        lease.commit(Pointer.lemmatised, pointer.lemmatiser, is_mixed=True)
        return
    elif pointer.lemmatiser not in ("", installed) or pointer.has_older_lemmas:
        _rewrite_changed_keys(lease, progress)
    if (lease.pointer.lemmatiser, lease.pointer.has_older_lemmas) != (installed, False):
        lease.commit(Pointer.lemmatised, installed, is_mixed=False)


def _rewrite_all(lease: Lease, edition: str, progress: Progress) -> None:
    target = target_of(lease.pointer)
    abandon_copy(lease)
    target.extend_mapping(lease)
    writer = writer_for(lease.collection, lease.pointer)
    for index in target.indices(lease.engine, lease.pointer):
        done = [{"term": {fields.EDITION: edition}}]
        rewrite_until(lease, writer, index, done, progress, write=partial(_rewrite_upgraded, paths.home()))
    lease.commit(Pointer.upgraded, edition)


def _rewrite_upgraded(home: Path, writer: Writer, hits: list[Json]) -> None:
    def identify(documents: list[Document]) -> None:
        """Format 1 knew neither which files are true copies, nor which picture a verdict was given on."""
        images = [image for document in documents for image in document.images]
        with open_cache(home) as cache:
            for image in (image for image in images if image.picture == image.hash):
                image.picture = cache.picture(image.hash) or image.hash
            cache.claim(writer.pointer.uid, ((image.hash, image.picture) for image in images))
        writer.corrections.follow(documents)

    writer.rewrite(hits, identify)


def _rewrite_changed_keys(lease: Lease, progress: Progress) -> None:
    """Only the documents to which this lemmatiser gives other keys than they have."""
    engine, pointer, writer = lease.engine, lease.pointer, writer_for(lease.collection, lease.pointer)

    def has_changed(hit: Json) -> bool:
        document = writer.target.document(hit)
        return bool(document and document.words != words_of(document, pointer.language, pointer.edition))

    def forget_words(documents: list[Document]) -> None:
        for document in documents:
            document.words = Words()

    for index in writer.target.indices(engine, pointer):
        done, total = 0, engine.count(index, fields.OURS)
        for hits in engine.scan(index, writer.request | {"query": fields.OURS}):
            if changed := list(filter(has_changed, hits)):
                abandon_copy(lease)
                lease.commit(Pointer.upgraded, pointer.edition)
                writer.rewrite(changed, forget_words)
            progress("Checking words", done := done + len(hits), total)
        engine.refresh(index)

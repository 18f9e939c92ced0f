"""Everything about an `attach` that can be known before the first write."""

import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from psm_es.document.fields import mark_of
from psm_es.document.schema import is_url
from psm_es.document.upgrade import current_edition
from psm_es.encoders import DEFAULT_ENCODER, space_named
from psm_es.engine.dialect import Json
from psm_es.errors import BadImage, PsmError
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_es.store.source import SourceSpec
from psm_indexer.features.hosts import check_host, named_hosts
from psm_indexer.features.locations import Locations, encoded, file_stamp, shown
from psm_indexer.ingest.attached.changes import is_due, read_fields, scan_documents
from psm_indexer.ingest.attached.records import image_locations, record_of, values_at
from psm_indexer.ingest.attached.survey import Survey
from psm_indexer.ingest.run import check_same_language


@dataclass(frozen=True)
class AttachOptions:
    """None, or empty, keeps what the collection had."""

    image_field: str | None = None
    image_root: Path | None = None
    text_fields: Sequence[str] = ()
    people_fields: Sequence[str] = ()
    hosts: Sequence[str] = ()
    encoder: str | None = None
    language: str | None = None
    model_options: dict[str, Any] = field(default_factory=dict)


def plan_attach(collection: Collection, index: str, options: AttachOptions) -> Json:
    """What `attach` would do. Nothing is written or fetched."""
    survey, pointer = prepare(collection, index, options)
    places = Locations.of(pointer)
    counts: Counter[str] = Counter(dict.fromkeys(("documents", "to_write", "with_words", "images"), 0))
    problems: Counter[str] = Counter()
    for hits in scan_documents(collection.engine, index, pointer):
        counts["documents"] += len(hits)
        for hit in (hit for hit in hits if is_due(hit, pointer)):
            record, locations = (
                record_of(hit, pointer.source, pointer.fields),
                image_locations(hit, pointer.source, places),
            )
            counts.update(
                to_write=1, with_words=bool(record.tags or record.title or record.captions), images=len(locations)
            )
            problems.update(filter(None, (_problem(location, places) for location in locations)))
    plan = {"name": collection.name, "indices": list(survey.indices), "adds_field": "psm", **counts}
    return plan | {"problems": dict(problems), "fits_a_model": not pointer.generation}


def prepare(collection: Collection, index: str, options: AttachOptions) -> tuple[Survey, Pointer]:
    """Checks everything that can be checked before the first write."""
    engine, name = collection.engine, collection.name
    survey = Survey.of(engine, index)
    survey.check_updatable()
    for other in survey.attached_names() - {mark_of(name)}:
        if Collection(engine, other).find_pointer():
            raise PsmError(f"{index} is attached already, as {other}. Add --name {other}.")
    existing = collection.find_pointer()
    if existing and not existing.attached:
        raise PsmError(f"{name} is a collection made by `psm-es index`. Choose another --name.")
    if existing:
        check_same_language(existing, name, options.language)

    for host in options.hosts:
        named_hosts(host, any_port=True)

    before = existing.source if existing else SourceSpec()
    source: SourceSpec = {
        "image_field": options.image_field or before.get("image_field", ""),
        "root": encoded(str(options.image_root.resolve())) if options.image_root else before.get("root", ""),
        "text_fields": list(options.text_fields or before.get("text_fields", ())),
        "people_fields": list(options.people_fields or before.get("people_fields", ())),
        "hosts": list(options.hosts or before.get("hosts", ())),
    }
    if not source["image_field"]:
        raise PsmError("Name the field that holds each document's image, with --image-field.")
    if existing:
        pointer = existing.encoding_with(space_named(options.encoder)) if options.encoder else existing
    else:
        space, language = space_named(options.encoder or DEFAULT_ENCODER), options.language or "en"
        # An earlier attachment may have left the plain fields mapped for vectors of another length.
        plain = "" if survey.vector_dimensions() - {space.dimensions} else space.fingerprint
        edition = current_edition(language)
        pointer = Pointer(
            secrets.token_hex(8), True, language, source, index, space.fingerprint, plain, edition=edition
        )
    pointer = pointer.reading_from(source).with_fields(survey.fields(read_fields(source)))

    root = Locations.of(pointer).root
    if root and not (Path(root).is_dir() and any(Path(root).iterdir())):
        raise PsmError(f"{shown(root)} is missing or empty. If it is on a share, is that mounted?")
    engine.refresh(index)
    at_random = {"query": {"function_score": {"random_score": {}}}, "size": 500, "_source": read_fields(source)}
    some = engine.search(index, at_random)["hits"]["hits"]
    for path in read_fields(source):
        if path not in survey.leaves() and not any(list(values_at(hit.get("_source"), path)) for hit in some):
            raise PsmError(f"{index} has no field {path}. It has: {', '.join(sorted(survey.leaves())[:40])}.")
    _check_some_image_is_reachable(some, pointer)
    return survey, pointer


def _problem(location: str, places: Locations) -> str:
    """What is wrong with a location, as far as can be told without reading it."""
    try:
        check_host(location, places.hosts) if is_url(location) else places.check_inside(location)
    except BadImage as error:
        return str(error)
    return "" if is_url(location) or file_stamp(location) else "the file does not exist"


def _check_some_image_is_reachable(hits: list[Json], pointer: Pointer) -> None:
    """A wrong root or a forgotten host must not rewrite every document as having no image."""
    places = Locations.of(pointer)
    problems = {at: _problem(at, places) for hit in hits for at in image_locations(hit, pointer.source, places)}
    if problems and all(problems.values()):
        location, problem = next(iter(problems.items()))
        raise PsmError(f"None of the {len(problems)} images tried can be read. {shown(location)}: {problem}.")

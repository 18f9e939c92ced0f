"""Everything about an `attach` that can be known before the first write."""

import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from psm_es.document.fields import mark_of
from psm_es.document.schema import is_url
from psm_es.document.upgrade import current_edition
from psm_es.document.values import values_at
from psm_es.encoders import DEFAULT_ENCODER, space_named
from psm_es.engine.dialect import Elasticsearch, Json
from psm_es.engine.nearness import DERIVED_SOURCE
from psm_es.errors import BadImage, PsmError
from psm_es.store.collection import Collection
from psm_es.store.files import check_inside
from psm_es.store.pointer import Pointer
from psm_es.store.source import SourceSpec
from psm_indexer.analysers import skipping
from psm_indexer.features.hosts import check_host, named_hosts
from psm_indexer.features.locations import Locations, encoded, file_stamp, shown
from psm_indexer.ingest.attached import scope
from psm_indexer.ingest.attached.changes import is_due, read_fields, scan_documents, worded_fields
from psm_indexer.ingest.attached.records import image_locations, record_of
from psm_indexer.ingest.attached.survey import Survey
from psm_indexer.ingest.run import check_same_language
from psm_indexer.sources.roles import Role, field_roles, stated_roles


@dataclass(frozen=True)
class AttachOptions:
    """None keeps what the collection had, and an empty value clears it."""

    image_fields: Sequence[str] | None = None
    image_root: Path | None = None
    text_fields: Sequence[str] | None = None
    people_fields: Sequence[str] | None = None
    tag_fields: Sequence[str] | None = None
    title_field: str | None = None
    link_field: str | None = None
    match_fields: Sequence[str] | None = None
    attribute_fields: Sequence[str] | None = None
    updated_field: str | None = None
    ids: Sequence[str] | None = None
    """Read only these documents."""
    is_watching: bool = False
    full: bool = False
    """Read every document, whatever the `updated_field` says."""
    hosts: Sequence[str] = ()
    ocr: bool | None = None
    encoder: str | None = None
    language: str | None = None
    model_options: dict[str, Any] = field(default_factory=dict)


def plan_attach(collection: Collection, index: str, options: AttachOptions) -> Json:
    """What `attach` would do. Nothing is written or fetched."""
    survey, pointer = prepare(collection, index, options)
    places = Locations.of(pointer)
    counts: Counter[str] = Counter(dict.fromkeys(("documents", "to_write", "with_words", "images"), 0))
    problems: Counter[str] = Counter()
    query = scope.of_ids(options.ids).query if options.ids else scope.EVERYTHING
    for hits in scan_documents(collection.engine, index, pointer, query):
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
    before = collection.find_pointer()
    fits = not (before and before.generation and reads_alike(before.source, pointer.source))
    roles = field_roles(pointer.source, pointer.fields)
    return plan | {"problems": dict(problems), "fits_a_model": fits, "fields": roles}


def reads_alike(one: SourceSpec, other: SourceSpec) -> bool:
    """Whether the same fields give a model its images and words."""
    first, second = (
        {path: role for path, role in field_roles(source, {}).items() if role not in (Role.LINK, Role.UPDATED)}
        for source in (one, other)
    )
    return first == second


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

    source = _source(existing.source if existing else SourceSpec(), options)
    if options.ids is not None and not (existing and existing.generation and options.ids):
        raise PsmError("--ids takes one or more ids, of an index that has been attached in full before.")
    if options.ids and existing and (index != existing.index or not reads_alike(source, existing.source)):
        raise PsmError("Another index or other fields concern every document. Run it without --ids.")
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
    pointer = pointer.reading_from(source).with_fields(survey.fields(worded_fields(source)))
    native = survey.takes_native_vectors(engine.dialect)
    # On OpenSearch the choice decides how the index is searched, so it holds for as long as the collection does.
    if not pointer.generation or isinstance(engine.dialect, Elasticsearch):
        pointer = pointer.with_native_vectors(native)
    elif pointer.native_vectors and not native:
        raise PsmError(
            f"{name} uses the k-NN plugin, so {index} needs index.knn true and index.{DERIVED_SOURCE} false. "
            "Create it so, or give it another --name."
        )

    root = Locations.of(pointer).root
    if root and not (Path(root).is_dir() and any(Path(root).iterdir())):
        raise PsmError(f"{shown(root)} is missing or empty. If it is on a share, is that mounted?")
    engine.refresh(index)
    at_random = {"query": {"function_score": {"random_score": {}}}, "size": 500, "_source": read_fields(source)}
    some = engine.search(index, at_random)["hits"]["hits"]
    for path in read_fields(source):
        if path not in survey.leaves() and not any(list(values_at(hit.get("_source"), path)) for hit in some):
            raise PsmError(f"{index} has no field {path}. It has: {', '.join(sorted(survey.leaves())[:40])}.")
    _check_roles(pointer)
    _check_some_image_is_reachable(some, pointer)
    return survey, pointer


def _source(before: SourceSpec, options: AttachOptions) -> SourceSpec:
    given: Json = {name: value for name, value in vars(options).items() if name in SourceSpec.__annotations__}
    given["hosts"] = options.hosts or None
    given["skipped_analysers"] = skipping(before, "ocr", options.ocr)
    given["root"] = options.image_root and encoded(str(options.image_root.resolve()))
    if options.image_fields:
        given["image_field"], *given["further_image_fields"] = options.image_fields
    source: Json = {"root": "", "text_fields": [], "people_fields": [], "hosts": [], **before}
    source |= {
        name: value if isinstance(value, str) else list(value) for name, value in given.items() if value is not None
    }
    if "image_field" not in source:
        raise PsmError("Name the field that holds each document's image, with --image-field.")
    return cast(SourceSpec, source)


def _check_roles(pointer: Pointer) -> None:
    seen: dict[str, Role] = {}
    for path, role in stated_roles(pointer.source):
        if seen.setdefault(path, role) is not role:
            raise PsmError(
                f"{path} has two roles: '{seen[path]}' and '{role}'. Options are remembered, and '' clears one."
            )
        mapped = pointer.fields.get(path, {})
        if role is Role.UPDATED and mapped.get("date") != path:
            raise PsmError(f"--updated-field needs a date field that is not nested, and {path} is none.")
        if role is Role.ATTRIBUTE and "exact" not in mapped:
            raise PsmError(f"--attribute-fields needs keyword fields that are not nested, and {path} is none.")


def _problem(location: str, places: Locations) -> str:
    """What is wrong with a location, as far as can be told without reading it."""
    try:
        check_host(location, places.hosts) if is_url(location) else check_inside(places.root, location)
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

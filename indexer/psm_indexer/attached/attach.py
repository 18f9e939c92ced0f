"""`attach`: adds our field to the documents of an owner's index, and changes nothing else."""

import secrets
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from psm_es.documents import mapping, psm_of
from psm_es.encoders import SPACES, load_encoder
from psm_es.engine import bulk
from psm_es.engine.client import Engine, path_of
from psm_es.engine.dialect import Json
from psm_es.errors import BadImage, PsmError
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_indexer import indices
from psm_indexer.attached.records import image_locations, record_of, values_at
from psm_indexer.attached.survey import Survey
from psm_indexer.cache import Cache, open_cache
from psm_indexer.describe import describe
from psm_indexer.encoding import in_batches
from psm_indexer.fetch import check_host, is_url
from psm_indexer.lease import leased
from psm_indexer.listing import stamp_of
from psm_indexer.locations import Locations, encoded, file_stamp, shown
from psm_indexer.progress import Progress, silent
from psm_indexer.run import Notes, Run, check_same_encoding
from psm_indexer.settings import update_settings
from psm_indexer.writer import VERSIONED, write_safely

SCAN_SIZE = 100
"""Small, so that a page is encoded well before the scroll expires."""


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
    settings: dict[str, Any] = field(default_factory=dict)


def attach(collection: Collection, index: str, options: AttachOptions, home: Path, progress: Progress = silent) -> Json:
    engine = collection.engine
    survey, planned = _prepare(collection, index, options)
    if not planned.generation:
        load_encoder(planned.space).prepare()
        indices.create_collection(collection, planned)
    with leased(collection) as lease, open_cache(home) as cache:
        follows_alias = _follows_alias(engine, lease.pointer, survey)
        where = {"upcoming": index} if follows_alias else {} if lease.pointer.generation else {"index": index}
        # Filters must fit the index that is being searched, which is not yet the rebuilt one.
        searched = Survey.of(engine, lease.pointer.index) if follows_alias else survey
        lease.commit(source=planned.source, fields=searched.fields(_read_fields(planned.source)), **where)
        update_settings(lease, options.settings)
        for concrete, body in survey.indices.items():
            if body["mappings"].get("properties", {}).get("psm", {}).get("properties", {}).get("id", {}).get(
                "meta"
            ) != {"psm_es": collection.name[:50]}:
                psm = mapping(engine.dialect, planned.space.dimensions, collection.name, attached=True)
                engine.request("PUT", path_of(concrete, "_mapping"), {"properties": {"psm": psm}})

        run = Run(lease, Notes(), progress)
        _fill(run, index, cache)
        if not follows_alias and index != lease.pointer.index:
            engine.refresh(index)
            lease.commit(index=index, indexing=True, upcoming="")
        return run.finish(index) | {"index": index}


def catch_up(collection: Collection, home: Path, progress: Progress = silent) -> Json | None:
    """A later pass of `--watch`, over whichever index is live. It takes the lease only if there is work."""
    pointer = collection.pointer()
    for hits in _scan(collection.engine, pointer.index, pointer):
        # An image that failed is not tried again until its document changes, or there is other work.
        if any(not _holds(hit, pointer, _stamp(hit, pointer) + _failure_mark(hit)) for hit in hits):
            return attach(collection, collection.pointer().index, AttachOptions(), home, progress)
    return None


def _failure_mark(hit: Json) -> str:
    return "".join(str(psm_of(hit).get("stamp", "")).partition("!")[1:])


def plan_attach(collection: Collection, index: str, options: AttachOptions) -> Json:
    """What `attach` would do. Nothing is written or fetched."""
    survey, pointer = _prepare(collection, index, options)
    places = Locations.of(pointer)
    counts: Counter[str] = Counter(dict.fromkeys(("documents", "to_write", "with_words", "images"), 0))
    problems: Counter[str] = Counter()
    for hits in _scan(collection.engine, index, pointer):
        counts["documents"] += len(hits)
        for hit in (hit for hit in hits if _is_due(hit, pointer)):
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


def _prepare(collection: Collection, index: str, options: AttachOptions) -> tuple[Survey, Pointer]:
    """Checks everything that can be checked before the first write."""
    engine, name = collection.engine, collection.name
    survey = Survey.of(engine, index)
    survey.check_updatable()
    for other in survey.attached_names() - {name[:50]}:
        if Collection(engine, other).find_pointer():
            raise PsmError(f"{index} is attached already, as {other}. Add --name {other}.")
    existing = collection.find_pointer()
    if existing and not existing.attached:
        raise PsmError(f"{name} is a collection made by `psm-es index`. Choose another --name.")
    if existing:
        check_same_encoding(existing, name, options.encoder, options.language)

    before = existing.source if existing else {}
    source: Json = {
        "image_field": options.image_field or before.get("image_field"),
        "root": encoded(str(options.image_root.resolve())) if options.image_root else before.get("root", ""),
        **{
            part: list(getattr(options, part) or before.get(part, ()))
            for part in ("text_fields", "people_fields", "hosts")
        },
    }
    if not source["image_field"]:
        raise PsmError("Name the field that holds each document's image, with --image-field.")
    space = SPACES[options.encoder or "siglip"]
    fresh = Pointer(secrets.token_hex(8), True, space.fingerprint, options.language or "en", source, index)
    pointer = replace(existing or fresh, source=source, fields=survey.fields(_read_fields(source)))

    root = Locations.of(pointer).root
    if root and not (Path(root).is_dir() and any(Path(root).iterdir())):
        raise PsmError(f"{shown(root)} is missing or empty. If it is on a share, is that mounted?")
    engine.refresh(index)
    at_random = {"query": {"function_score": {"random_score": {}}}, "size": 500, "_source": _read_fields(source)}
    some = engine.search(index, at_random)["hits"]["hits"]
    for path in _read_fields(source):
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


def _follows_alias(engine: Engine, pointer: Pointer, survey: Survey) -> bool:
    """Whether searches stay on the owner's alias, which will move to this index when the owner says so."""
    if survey.name == pointer.index or survey.is_alias or not pointer.generation:
        return False
    return indices.owner_of(engine, pointer.index) is not None and Survey.of(engine, pointer.index).is_alias


def _read_fields(source: Json) -> list[str]:
    return [source["image_field"], *source["text_fields"], *source["people_fields"]]


def _reading(pointer: Pointer) -> Json:
    return VERSIONED | {
        "_source": [*_read_fields(pointer.source), "psm.stamp", "psm.id", "psm.a.generation", "psm.b.generation"]
    }


def _scan(engine: Engine, index: str, pointer: Pointer) -> Iterator[list[Json]]:
    return engine.scan(index, _reading(pointer), SCAN_SIZE)


def _stamp(hit: Json, pointer: Pointer) -> str:
    locations = image_locations(hit, pointer.source, Locations.of(pointer))
    files = [file_stamp(location) for location in locations if not is_url(location)]
    return stamp_of(pointer.uid, vars(record_of(hit, pointer.source, pointer.fields)), locations, files)


def _holds(hit: Json, pointer: Pointer, stamp: str) -> bool:
    psm = psm_of(hit)
    return psm.get("stamp") == stamp and psm.get(pointer.slot, {}).get("generation", 0) == pointer.generation


def _is_due(hit: Json, pointer: Pointer) -> bool:
    return not _holds(hit, pointer, _stamp(hit, pointer))


def _fill(run: Run, index: str, cache: Cache) -> None:
    engine, source, places = run.lease.engine, run.lease.pointer.source, Locations.of(run.lease.pointer)
    done, total = 0, engine.count(index)
    for hits in _scan(engine, index, run.lease.pointer):
        due = [hit for hit in hits if _is_due(hit, run.lease.pointer)]
        run.totals["unchanged"] += len(hits) - len(due)
        done += len(hits) - len(due)
        for batch in in_batches(due, lambda hit: image_locations(hit, source, places)):
            counted: set[str] = set()
            write_safely(engine, batch, _reading(run.lease.pointer), lambda now: _updates(run, now, cache, counted))  # noqa: B023
            done += len(batch)
            run.advance(done, total)


def _updates(run: Run, hits: list[Json], cache: Cache, counted: set[str]) -> Iterable[bulk.Action]:
    """`counted` has the ids whose first try is already in the run's totals."""
    pointer = run.lease.pointer
    places = Locations.of(pointer)
    stamps = [_stamp(hit, pointer) for hit in hits]
    wanted = [image_locations(hit, pointer.source, places) for hit in hits]
    seen = run.see((location for locations in wanted for location in locations), cache)

    changed, documents = [], []
    for hit, stamp, locations in zip(hits, stamps, wanted, strict=True):
        pictures = {places.reference(at): features for at in locations if (features := seen[at].features)}
        # A document with a failed image is tried on every run, and written only if the outcome differs.
        stamp += f"!{len(pictures)}" if len(pictures) < len(locations) else ""
        holds = _holds(hit, pointer, stamp)
        if hit["_id"] not in counted:
            counted.add(hit["_id"])
            run.totals["unchanged" if holds else "written"] += 1
            for location in (location for location in locations if not seen[location].features):
                run.skip(location, f"{seen[location].reason} (document {hit['_id']})")
        if not holds:
            changed.append(hit)
            documents.append(
                describe(record_of(hit, pointer.source, pointer.fields), pictures, stamp, pointer.language)
            )
    if not documents:
        return []
    writer = run.writer
    return map(writer.action, changed, writer.build(documents))

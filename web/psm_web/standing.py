"""What a page should say about a collection that is not up to date, and what to do about it."""

import shlex
from pathlib import Path

from psm_es.document.fields import OURS
from psm_es.engine.dialect import Json
from psm_es.store.files import decoded
from psm_es.store.pointer import Pointer
from psm_indexer import progress
from psm_indexer.features.locations import shown
from psm_indexer.state.lease import is_active
from psm_web.security import visitor
from psm_web.service import Service


def standing(service: Service, pointer: Pointer) -> Json:
    """`run` is how far a run under way has come, and `problems` are sentences. Only an owner can act on those.

    `stage` changes when a first model goes live, and when the run ends.
    """
    return _standing(service, pointer) | {"stage": f"{bool(pointer.generation):d}{pointer.indexing:d}"}


def _standing(service: Service, pointer: Pointer) -> Json:
    if pointer.lease and is_active(pointer.lease):
        if pointer.generation and not pointer.indexing:
            return {"run": None, "problems": []}
        note = service.ranker.collection.read(progress.NOTE)
        return {"run": note if note.get("token") == pointer.lease.token else {"stage": "Starting"}, "problems": []}
    return {"run": None, "problems": _problems(service, pointer) if visitor().is_owner else []}


def _problems(service: Service, pointer: Pointer) -> list[str]:
    name, problems = service.collection.name, []
    source = decoded(pointer.source.get("path") or pointer.source["root"])
    verb = f"attach {pointer.index}" if pointer.attached else f"index {shlex.quote(shown(source))}"
    command = f"`psm-es {verb} --name {name}`"
    if source and not Path(source).exists():
        option = f"{verb} --image-root NEW-PLACE" if pointer.attached else "index NEW-PLACE --moved"
        remedy = f"Put it back or, if it has moved, run `psm-es {option} --name {name}`."
        problems.append(f"The source {shown(source)} is missing. {remedy}")
    elif service.watch_error:
        problems.append(f"The collection is not being kept up to date. {service.watch_error}")
    problems += service.watch_notes
    problems = [each.replace("add --shrunk", f"run `psm-es {verb} --name {name} --shrunk`") for each in problems]
    if pointer.indexing or not pointer.generation:
        problems.append(f"A run stopped before it had finished, so pictures may be missing. To finish it: {command}")
    elif pointer.attached and (waiting := service.ranker.engine.count(pointer.index, {"bool": {"must_not": OURS}})):
        are = "document is" if waiting == 1 else "documents are"
        problems.append(f"{waiting:,} new {are} not searched yet. Run {command}, or serve with `--watch`.")
    return problems

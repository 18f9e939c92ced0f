"""Judged queries: the live model, the newest one and the owner's own query, side by side."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from psm_es.engine.dialect import Json
from psm_es.errors import EngineError, NotFound, PsmError
from psm_es.ranker import Live, Ranker
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_indexer.evaluation.trial import trial_of_newest
from psm_indexer.progress import Progress
from psm_indexer.sources.cleaning import as_text
from psm_indexer.sources.roles import Role, field_roles
from psm_indexer.sources.word_lists import read_text

DEPTH = 1000
"""The hits that F1 counts."""
GAINS = 1 / np.log2(np.arange(2, 12))
"""Of a relevant hit at each of the first ten ranks."""
TEXT = "{{text}}"
"""Stands for a query's text in the owner's baseline."""


@dataclass(frozen=True)
class Judged:
    kind: str
    text: str
    like: list[str]
    relevant: frozenset[str]


Method = Callable[[Judged], list[str]]


def read_queries(path: Path) -> list[Judged]:
    """JSON Lines with `text` or `like` or both, the `relevant` ids, and perhaps a `class`."""
    queries = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        row = _object(line)
        text, like, relevant = as_text(row.get("text")), as_text(row.get("like")), row.get("relevant")
        if not (text or like) or not isinstance(relevant, list):
            raise PsmError(f"{path}, line {number}: expected a JSON object with text or like, and a list `relevant`.")
        kind = as_text(row.get("class")) or "queries"
        queries.append(Judged(kind, text, [like] if like else [], frozenset(map(as_text, relevant))))
    if not any(query.relevant for query in queries):
        raise PsmError(f"{path} has no query with a relevant id.")
    return queries


def read_baseline(path: Path) -> Json:
    """One query clause, or a search body that has one."""
    body = _object(read_text(path))
    query = body.get("query", body)
    if not isinstance(query, dict) or TEXT not in json.dumps(query):
        raise PsmError(f'{path} must hold a query in JSON, such as {{"match": {{"title": "{TEXT}"}}}}.')
    return query


def judge(collection: Collection, queries: Sequence[Judged], baseline: Json | None, progress: Progress) -> Json:
    """Each method's figures. Nothing that searches see is changed."""
    ranker = Ranker(collection.engine, collection.name)
    live = ranker.live()
    pointer, methods = live.pointer, dict[str, Json]()

    def run(name: str, method: Method) -> None:
        rankings = []
        for query in queries:
            try:
                rankings.append(method(query))
            except (EngineError, NotFound) as error:
                raise PsmError(f"{name}, on the query {query.text or query.like[0]!r}: {error}") from error
            progress(f"Judging: {name}", len(rankings), len(queries))
        methods[name] = _figures(queries, rankings)

    def by_dsl(build: Callable[[Judged], Json], query: Judged) -> list[str]:
        reply = collection.engine.search(pointer.index, {"query": build(query), "size": DEPTH, "_source": False})
        return [hit["_id"] for hit in reply["hits"]["hits"] if hit["_id"] not in query.like]

    if theirs := baseline or _default_baseline(pointer):
        hybrid = ranker.pinned(live).hybrid
        run("baseline", partial(by_dsl, lambda query: _filled(theirs, query.text)))
        run("hybrid", partial(by_dsl, lambda query: hybrid(_filled(theirs, query.text), query.text, query.like)))
    run("live", partial(_search, ranker.pinned(live)))
    if pointer.trained != pointer.generation:
        with trial_of_newest(collection, progress) as trial:
            run("newest", partial(_search, ranker.pinned(Live(trial, collection.generation(trial)))))
    return {"queries": len(queries), "live": pointer.generation, "newest": pointer.trained, "methods": methods}


def _search(ranker: Ranker, query: Judged) -> list[str]:
    return [hit["id"] for hit in ranker.search(query.text, query.like, size=DEPTH, near=False)["hits"]]


def _default_baseline(pointer: Pointer) -> Json | None:
    """BM25 over the fields that an attached index's words come from."""
    roles = field_roles(pointer.source, pointer.fields) if pointer.attached else {}
    worded = (path for path, role in roles.items() if role not in (Role.IMAGES, Role.LINK, Role.UPDATED))
    paths = [pointer.fields.get(path, {}).get("text", path) for path in worded]
    return {"multi_match": {"query": TEXT, "fields": paths, "type": "most_fields", "lenient": True}} if paths else None


def _filled(template: Json, text: str) -> Json:
    return _object(json.dumps(template).replace(TEXT, json.dumps(text)[1:-1]))


def _object(text: str) -> dict[str, Any]:
    """Empty if the text is no JSON object."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _figures(queries: Sequence[Judged], rankings: Sequence[list[str]]) -> Json:
    """nDCG at 10 and F1, averaged within each class and then over them. Queries without answers are counted apart."""
    scores: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    silent = []
    for query, ranked in zip(queries, rankings, strict=True):
        if not (relevant := query.relevant):
            silent.append(not ranked)
            continue
        gained = sum(gain for gain, id in zip(GAINS, ranked, strict=False) if id in relevant)
        f1 = 2 * len(relevant.intersection(ranked)) / (len(ranked) + len(relevant))
        scores[query.kind].append((gained / GAINS[: len(relevant)].sum(), f1))

    def means(pairs: Sequence[Sequence[float]]) -> dict[str, float]:
        return {name: round(fmean(pair[place] for pair in pairs), 4) for place, name in enumerate(("ndcg", "f1"))}

    classes = {kind: means(pairs) for kind, pairs in scores.items()}
    overall = means([list(each.values()) for each in classes.values()])
    return overall | {"rightly_empty": round(fmean(silent), 4) if silent else None, "classes": classes}

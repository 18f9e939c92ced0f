"""The Python API: DSL for your own requests, or whole searches."""

import copy
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from psm_es.document import shown
from psm_es.document.fields import GIVEN, OURS
from psm_es.document.predicted import real_codes
from psm_es.document.schema import Document, psm_of
from psm_es.encoders import Space, load_encoder, load_text_encoder
from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.errors import BadImage, NotFound, PsmError
from psm_es.model.semantic import CONFIDENT
from psm_es.query.compile import Target, compile_plan
from psm_es.query.explain import explain as explain_hits
from psm_es.query.facets import facet_aggregations, read_facets
from psm_es.query.fields import sort_order
from psm_es.query.parse import Part, parse
from psm_es.query.plan import Example, Plan, make_plan
from psm_es.query.reading import Reading, read
from psm_es.results import Details, PredictedWord
from psm_es.store.collection import Collection
from psm_es.store.generation import Generation
from psm_es.store.pointer import FRESH_SECONDS, Pointer
from psm_es.vectors import Floats, quantise, unit

if TYPE_CHECKING:
    from psm_es.images.decoding import Picture

MAX_DEPTH = 10_000
SCAN_LIMIT = 50_000
"""Up to this many documents, an engine without vector search compares an example with all of them."""
CANDIDATE_CONCEPTS = 6

Image = bytes | os.PathLike[str]
Like = str | Image | Example
"""A document's id, an image file's bytes, or its `pathlib.Path`. A string is never read as a path."""
T = TypeVar("T")


@dataclass(frozen=True)
class Live:
    """What one request sees. Using one pointer throughout keeps two models from mixing."""

    pointer: Pointer
    generation: Generation


class Ranker:
    """Thread-safe, and follows a model switch within a second."""

    def __init__(
        self,
        client: Any,
        name: str = "images",
        *,
        named_examples: Callable[[str], Example | None] = lambda _: None,
        slow_lane: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        """`named_examples` can supply images for `like:NAME`; `slow_lane` is held by queries that need vectors."""
        self.engine = client if isinstance(client, Engine) else Engine(client)
        self.collection = Collection(self.engine, name)
        self._named_examples = named_examples
        self.slow_lane = slow_lane
        self._seen: tuple[float, Pointer] | None = None
        self._pinned: Live | None = None

    def query(
        self, text: str = "", like: Like | Sequence[Like] = (), *, all: bool = False, filter: Sequence[Json] = ()
    ) -> Json:
        """A query clause. Give your filters here too, so that vector search looks only among what they let through."""
        # A copy, because callers edit their DSL, and some clauses are constants.
        return copy.deepcopy(self._planned(text, like, lambda plan, live: self._compile(plan, live, all, filter)))

    def rescore(
        self,
        text: str = "",
        like: Like | Sequence[Like] = (),
        *,
        window: int = 200,
        weight: float = 1.0,
        filter: Sequence[Json] = (),
    ) -> Json:
        """A request's `rescore` section: adds `weight` times our score to that of the top `window` hits.

        A document without our field scores as one at the relevance cut-off: under good matches, over poor ones.
        """

        def build(plan: Plan, live: Live) -> Json:
            scale = live.generation.scale
            levels = np.maximum(scale.ceilings + np.log(scale.cut_offs) - scale.floors, 0)
            neutral = sum(word.weight * float(levels[word.column]) for word in plan.words)
            neutral += plan.similarity.weight * (1 + plan.similarity.least) if plan.similarity else 0
            unseen = {"bool": {"must_not": OURS}}
            either = [self._compile(plan, live, True, filter), {"constant_score": {"filter": unseen, "boost": neutral}}]
            query = {"rescore_query": {"bool": {"should": either}}, "rescore_query_weight": weight}
            return {"window_size": window, "query": query | {"score_mode": "total"}}

        return copy.deepcopy(self._planned(text, like, build))

    def search(
        self,
        text: str = "",
        like: Like | Sequence[Like] = (),
        *,
        size: int = 20,
        offset: int = 0,
        all: bool = False,
        sort: str | None = None,
        filter: Sequence[Json] = (),
        facets: bool = False,
        explain: bool = False,
    ) -> Json:
        """`{"hits": [{"id", "score", ...}], "more", "generation"}`. `all` lifts the cut-off and duplicate folding."""
        if size < 0 or offset < 0 or size + offset > MAX_DEPTH:
            raise PsmError(f"size and offset must not be negative, and may add up to {MAX_DEPTH:,}.")

        def run(plan: Plan, live: Live) -> Json:
            pointer = live.pointer
            body = {
                "query": self._compile(plan, live, all, filter, size),
                "from": offset,
                "size": min(size + 1, MAX_DEPTH - offset),
                "sort": sort_order(pointer.fields, sort),
                **shown.CARDS,
                **({"stored_fields": [], "_source": GIVEN} if explain else {}),
                "track_total_hits": facets,
                **({"aggs": facet_aggregations(pointer)} if facets else {}),
            }
            reply = self._fetch(pointer.index, body, fold=not all)
            if plan.least_best and not all and reply["hits"]["hits"] and not self._any_good(plan, live, body, reply):
                reply = self.engine.search(pointer.index, body | {"query": {"match_none": {}}})
            found = reply["hits"]["hits"]
            hits = [shown.read_card(hit) | {"score": hit["sort"][-2]} for hit in found[:size]]
            if explain:
                reasons = explain_hits(
                    plan, [d for hit in found[:size] if (d := Document.of(hit))], live.generation, self.engine.dialect
                )
                hits = [hit | {"why": why} for hit, why in zip(hits, reasons, strict=True)]
            result = {"hits": hits, "more": len(found) > size, "generation": live.generation.number}
            if facets:
                result |= {
                    "total": reply["hits"]["total"]["value"],
                    "facets": read_facets(pointer, reply["aggregations"]),
                }
            return result

        return self._planned(text, like, run)

    def annotate(self, image: Image | str | Example, size: int = shown.SHOWN_WORDS) -> list[PredictedWord]:
        """`[{"word", "probability"}]` for an image file's path or bytes, the likeliest first."""
        vector = (image if isinstance(image, Example) else self.example(image)).vector

        def words(live: Live) -> list[PredictedWord]:
            probabilities = live.generation.model.predict(vector[None]).probabilities[0]
            return shown.word_list(probabilities, live.generation, size)

        return self.consistently(words)

    def show(self, id: str) -> Details:
        return self.consistently(
            lambda live: shown.details(
                cast(Document, Document.of(hit := self.document(id, live))),
                hit["_source"],
                live.generation,
                live.pointer.attached,
            )
        )

    def example(self, image: Image | str, max_pixels: int | None = None) -> Example:
        """Encodes an image file once, for use in many queries."""
        from psm_es.images import decoding

        with self.slow_lane():
            try:
                data = image if isinstance(image, bytes) else decoding.read_file(os.fspath(image))
                picture = decoding.decode(data, max_pixels=max_pixels or decoding.MAX_PIXELS)
            except BadImage as error:
                raise BadImage(str(error) if isinstance(image, bytes) else f"{image}: {error}") from error
            return self.encode(picture, decoding.content_hash(data))

    def encode(self, picture: "Picture", hash: str) -> Example:
        vector = load_encoder(self.live().pointer.space).image(picture.image, alone=True)
        return Example(unit(quantise(vector)), hashes=[hash])

    def document(self, id: str, live: Live, source: list[str] | bool = True) -> Json:
        usable = 0 < len(id.encode(errors="replace")) <= 512
        found = self.engine.by_ids(live.pointer.index, [id], {"_source": source}) if usable else []
        if not found or not psm_of(found[0]):
            raise NotFound(f"{self.collection.name} has no image with the id {id!r}.")
        return found[0]

    def live(self, fresh: bool = False) -> Live:
        seen, now = self._seen, time.monotonic()
        if fresh or seen is None or now - seen[0] > FRESH_SECONDS or not seen[1].generation:
            self._seen = seen = now, self.collection.pointer()
        return Live(seen[1], self.collection.generation(seen[1]))

    def pinned(self, live: Live) -> "Ranker":
        """A ranker that stays on one model, for several calls within `consistently`."""
        ranker = copy.copy(self)
        ranker._pinned = live
        return ranker

    def consistently(self, work: Callable[[Live], T]) -> T:
        """Runs `work` on the live index and model, and again if they were replaced under it."""
        if self._pinned:
            return work(self._pinned)
        live = self.live()
        while True:
            started = time.monotonic()
            try:
                result = work(live)
                # An attached index is rewritten in place, so a slow request may have outlasted its slot.
                if not live.pointer.attached or time.monotonic() - started < FRESH_SECONDS:
                    return result
                if self.live(fresh=True).generation is live.generation:
                    return result
            except PsmError:
                if self.live(fresh=True).pointer.switched_at == live.pointer.switched_at:
                    raise
            live = self.live()

    def _planned(self, text: str, like: Like | Sequence[Like], use: Callable[[Plan, Live], T]) -> T:
        parts, given = parse(text), {}
        for number, item in enumerate([like] if isinstance(like, str | bytes | os.PathLike | Example) else like):
            name = item if isinstance(item, str) else f"image {number + 1}"
            if not isinstance(item, str):
                given[name] = item if isinstance(item, Example) else self.example(item)
            parts.append(Part(name, "like"))

        def work(live: Live) -> T:
            pointer = live.pointer
            reading = read(parts, live.generation.lexicon, pointer.fields, pointer.language, pointer.space.reads_text)
            with self.slow_lane() if reading.needs_vectors else nullcontext():
                return use(self._plan(reading, given, live), live)

        return self.consistently(work)

    def _plan(self, reading: Reading, given: Mapping[str, Example], live: Live) -> Plan:
        pointer, generation = live.pointer, live.generation
        names = [part.value for part in reading.examples]
        examples = [given.get(name) or self._named_examples(name) or self._stored_example(name, live) for name in names]
        plan = make_plan(reading, generation.lexicon, examples, lambda text: _embed(pointer.space, text))

        liked = [example.vector for part, example in zip(reading.examples, examples, strict=True) if not part.negated]
        narrow = self.engine.dialect.scans and pointer.documents > SCAN_LIMIT and len(plan.pulls) == 1
        if liked and (pointer.imageless or narrow):
            prediction = generation.model.predict(np.array(liked))
            if narrow:
                plan.example_concepts = np.argsort(-prediction.concepts[0])[:CANDIDATE_CONCEPTS].tolist()
            if pointer.imageless:
                words = shown.word_list(prediction.probabilities.max(axis=0), generation)[:16]
                plan.example_words = {w["word"]: 2 * w["probability"] for w in words if w["probability"] >= CONFIDENT}
        return plan

    def _stored_example(self, id: str, live: Live) -> Example:
        psm = psm_of(hit := self.document(id, live))
        codes = real_codes(cast(Document, Document.of(hit)), live.generation)
        if not len(codes):
            raise PsmError(f"{id!r} has no picture to compare with.")
        return Example(unit(unit(codes).mean(axis=0)), id, psm["hash"], psm.get("fold", ""))

    def _compile(self, plan: Plan, live: Live, everything: bool, filters: Sequence[Json], depth: int = 0) -> Json:
        target = Target(self.engine.dialect, live.pointer, live.generation.lexicon.labels)
        return compile_plan(plan, target, everything, filters, depth)

    def _fetch(self, index: str, body: Json, fold: bool) -> Json:
        """Folding makes the engine score every match. A first page without duplicates is the same without it."""
        if not (fold and body["from"]):
            reply = self.engine.search(index, body)
            folds = [hit["fields"]["psm.fold"][0] for hit in reply["hits"]["hits"]]
            if not fold or len(set(folds)) == len(folds):
                return reply
        return self.engine.search(index, body | {"collapse": {"field": "psm.fold"}})

    def _any_good(self, plan: Plan, live: Live, body: Json, reply: Json) -> bool:
        if max(hit["sort"][-2] for hit in reply["hits"]["hits"]) >= plan.least_best:
            return True
        if not body["from"] and "_score" in body["sort"][0]:
            return False
        best = self.engine.search(live.pointer.index, {"query": body["query"], "size": 1, "_source": False})
        return bool((best["hits"]["max_score"] or 0) >= plan.least_best)


@lru_cache(maxsize=1024)
def _embed(space: Space, text: str) -> Floats:
    vector: Floats = load_text_encoder(space).texts([text], alone=True)[0]
    return vector

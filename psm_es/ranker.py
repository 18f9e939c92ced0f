"""The Python API: DSL for your own requests, or whole searches."""

import copy
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar

from psm_es.document import fields, shown
from psm_es.document.schema import Document, psm_of
from psm_es.document.schema import Image as StoredImage
from psm_es.engine.client import Engine
from psm_es.engine.dialect import Json
from psm_es.errors import BadImage, NotFound, PsmError
from psm_es.one_core import one_core
from psm_es.query.clauses import constant, none_of
from psm_es.query.compile import compile_plan
from psm_es.query.context import Context
from psm_es.query.cutoff import DEFAULT_STRICTNESS, LOOSER, make_plan
from psm_es.query.examples import EncodedExample, Example, outside_example, read_example, stored_example, stored_file
from psm_es.query.hybrid import hybrid
from psm_es.query.reader import Query, read
from psm_es.query.regions import WHOLE, Fractions, Region, split_region, with_region
from psm_es.query.results.page import Page, find_hits, has_hits, results_of
from psm_es.query.syntax import Part, parse
from psm_es.query.vectors import Examples
from psm_es.query.weights import FITTED
from psm_es.results import Details, PredictedWord, Results, Step
from psm_es.store.blank import blank_generation
from psm_es.store.collection import Collection
from psm_es.store.generation import Generation
from psm_es.store.pointer import FRESH_SECONDS, Pointer

RESCORE_WEIGHT = 10.0
"""Our scores run from 0 to 1, and BM25's to about this."""
LONGEST_ID = 512

Image = bytes | os.PathLike[str]
Like = str | Image | Example
"""A document's id, an image file's bytes, or its `pathlib.Path`. A string is never read as a path."""
T = TypeVar("T")


@dataclass(frozen=True)
class Live:
    """What one request sees. Using one pointer throughout keeps two models from mixing."""

    pointer: Pointer
    generation: Generation


@dataclass(frozen=True)
class Searched:
    """One search that was answered."""

    collection: str
    kind: str
    """`words`, `description`, `example`, or `browse` for an empty query."""
    seconds: float
    is_empty: bool


class Ranker:
    """Ranks the images of one collection. It is thread-safe, and follows a model switch within a second.

    Every failure is a `psm_es.PsmError`, whose message says what to do.
    """

    def __init__(
        self,
        client: Any,
        name: str = "images",
        *,
        named_examples: Callable[[str], Example | None] = lambda _: None,
        pictures: Callable[[StoredImage, Pointer], bytes] = stored_file,
        slow_lane: Callable[[], AbstractContextManager[object]] = nullcontext,
        on_search: Callable[[Searched], object] = lambda _: None,
    ) -> None:
        """Makes no request yet.

        Args:
            client: Your own client, from `elasticsearch`, `elasticsearch8` or `opensearch-py`.
            name: The collection: the `--name` of `psm-es index`, or the index that was attached.
            named_examples: Asked first for each `like:NAME`. It returns a result of `example`, or None for an id.
            pictures: Reads an indexed picture, for a region of it. The default reads files, and no URLs.
            slow_lane: Returns a context that is held while a query encodes or compares vectors, to limit those.
            on_search: Called after each `search`, for your metrics.
        """
        self.engine = client if isinstance(client, Engine) else Engine(client)
        self.collection = Collection(self.engine, name)
        self._named_examples = named_examples
        self._pictures = pictures
        self.slow_lane = slow_lane
        self.weights = FITTED
        self._on_search = on_search
        self._seen: tuple[float, Pointer] | None = None
        self._pinned: Live | None = None
        self._shown: frozenset[str] | None = None

    def search(
        self,
        text: str = "",
        like: Like | Sequence[Like] = (),
        *,
        region: Fractions | None = None,
        size: int = 20,
        offset: int = 0,
        all: bool = False,
        strictness: float | None = None,
        literal: bool = False,
        sort: str | None = None,
        filter: Sequence[Json] = (),
        facets: bool = False,
        explain: bool = False,
        near: bool = True,
    ) -> Results:
        """Finds images, and returns one page of them.

        Args:
            text: The query, as a person would type it.
            like: Example images: ids, image files' bytes or paths, or results of `example`.
            region: Only this part of each example: left, top, width and height as fractions.
            size: How many hits to return.
            offset: How many hits to pass over. With `size` it may reach 10,000.
            all: Return every image, the nearest first, with no cut-off and with each copy on its own.
            strictness: From 0 for more hits to 1 for only the surest. The default is 0.5, and a little less if known
                words would find nothing.
            literal: Read `-`, `:`, `^` and quotes as plain text.
            sort: A field to order the hits by, with `-` before it for descending order.
            filter: Clauses of your own that every hit must pass.
            facets: Also return `total`, `total_relation`, `digest` and `facets`.
            explain: Give each hit its reasons, as `why`.
            near: While the hits leave room on the first page, return the next best images as `near`.
        """
        page = Page(size, offset, sort, filter, facets, explain, near)
        began = time.perf_counter()

        def answer(query: Query, examples: Examples, context: Context) -> tuple[Results, str]:
            plan = make_plan(query, examples, context, _strictness(all, strictness))
            found = find_hits(plan, page, context)
            if strictness is None and not all and plan.may_loosen and not has_hits(found, page, context):
                looser = find_hits(make_plan(query, examples, context, LOOSER), page, context)
                if looser.above:
                    query.steps.append({"kind": "loosened", "typed": text, "read": f"strictness {LOOSER}"})
                    found = looser
            return results_of(found, page, context), _kind(text, query)

        results, kind = self._reading(text, self._parts(like, region), literal, answer, portable=False)
        is_empty = not (results["hits"] or results["more"] or offset)
        self._on_search(Searched(self.collection.name, kind, time.perf_counter() - began, is_empty))
        return results

    def query(
        self,
        text: str = "",
        like: Like | Sequence[Like] = (),
        *,
        region: Fractions | None = None,
        all: bool = False,
        strictness: float | None = None,
        literal: bool = False,
        filter: Sequence[Json] = (),
    ) -> Json:
        """Returns a query clause for your own request. It scores from 0 to 1.

        Args:
            text: As for `search`.
            like: As for `search`.
            region: As for `search`.
            all: Match every image, with no cut-off.
            strictness: From 0 for more hits to 1 for only the surest. The default is 0.5.
            literal: As for `search`.
            filter: Your request's filters, so that vector search looks only among what they let through.
        """

        def build(query: Query, examples: Examples, context: Context) -> Json:
            return compile_plan(
                make_plan(query, examples, context, _strictness(all, strictness)), context, filter
            ).clause()

        # A copy, because callers edit their DSL, and some clauses are constants.
        return copy.deepcopy(self._reading(text, self._parts(like, region), literal, build))

    def hybrid(
        self,
        query: Json,
        text: str = "",
        like: Like | Sequence[Like] = (),
        *,
        region: Fractions | None = None,
        strictness: float | None = None,
        literal: bool = False,
        filter: Sequence[Json] = (),
    ) -> Json:
        """Returns a query clause with the hits of your query and of ours. It scores from 0 to 2.1, and needs no tuning.

        It searches once, for the best score of your query.

        Args:
            query: Your own query for the same text, such as a `multi_match`. Put boosts for popularity around the
                result, not in here.
            text: As for `search`.
            like: As for `search`.
            region: As for `search`.
            strictness: As for `query`. It does not cut your query's hits.
            literal: As for `search`.
            filter: Clauses that every hit of either side must pass.
        """

        def build(ours: Query, examples: Examples, context: Context) -> Json:
            plan = make_plan(ours, examples, context, _strictness(False, strictness))
            return hybrid(query, compile_plan(plan, context, filter).clause(), ours, context, filter)

        return copy.deepcopy(self._reading(text, self._parts(like, region), literal, build))

    def rescore(
        self,
        text: str = "",
        like: Like | Sequence[Like] = (),
        *,
        region: Fractions | None = None,
        window: int = 200,
        weight: float = RESCORE_WEIGHT,
        strictness: float | None = None,
        literal: bool = False,
        filter: Sequence[Json] = (),
    ) -> Json:
        """Returns a request's `rescore` section, which orders your own query's best hits better.

        It adds no hits, and the engines refuse it beside a `sort`. `hybrid` has neither limit.

        Args:
            text: As for `search`.
            like: As for `search`.
            region: As for `search`.
            window: How many of your hits are rescored. Keep it the same from page to page.
            weight: Our score, from 0 to 1, is multiplied by this and added to yours.
            strictness: Where the cut-off lies. A document without our field scores as one at the cut-off.
            literal: As for `search`.
            filter: As for `query`.
        """

        def build(ours: Query, examples: Examples, context: Context) -> Json:
            plans = (make_plan(ours, examples, context, each) for each in (_strictness(False, strictness), None))
            cut, whole = (compile_plan(plan, context, filter) for plan in plans)
            either = [whole.clause(), constant(none_of([fields.OURS]), whole.score(cut.least))]
            query = {"rescore_query": {"bool": {"should": either}}, "rescore_query_weight": weight}
            return {"window_size": window, "query": query | {"score_mode": "total"}}

        return copy.deepcopy(self._reading(text, self._parts(like, region), literal, build))

    def read_as(self, text: str, *, literal: bool = False) -> list[Step]:
        """Returns how a query is read, as `search` does, for a caller of `query` or `rescore`.

        Args:
            text: As for `search`.
            literal: As for `search`.
        """
        return self._reading(text, (), literal, lambda query, _examples, _context: query.steps)

    def annotate(self, image: Image | str | Example, size: int = shown.SHOWN_WORDS) -> list[PredictedWord]:
        """Returns the words that the model predicts for any image, the likeliest first.

        Args:
            image: An image file's path or bytes, or a result of `example`.
            size: How many words to return. Any further confident ones are added.
        """
        example = image if isinstance(image, Example) else self.example(image)

        def words(live: Live) -> list[PredictedWord]:
            probabilities = live.generation.model.predict(example.vector(live.generation.space)[None]).probabilities
            return shown.word_list(probabilities[0], live.generation, size)

        return self.consistently(words)

    def show(self, id: str) -> Details:
        """Returns a document's own words, predicted words, concepts and fields.

        Args:
            id: The document's id.
        """

        def details(live: Live) -> Details:
            document, hit = self.document(id, live, whole=True)
            return shown.details(document, hit["_source"], live.generation, live.pointer, self._shown is None)

        return self.consistently(details)

    def fields_of(self, ids: Sequence[str], names: Iterable[str]) -> dict[str, Json]:
        """Returns some fields of some documents, by their ids.

        Args:
            ids: The documents' ids, such as those of a page of hits.
            names: The fields' names, in any case. One that is unknown or not shown is left out.
        """

        def read(live: Live) -> dict[str, Json]:
            pointer = live.pointer.showing(names)
            source = {"_source": [*pointer.fields, fields.PLACE] if pointer.attached else ["fields"]}
            hits = self.engine.by_ids(pointer.index, ids, source) if ids and pointer.fields else ()
            return {hit["_id"]: shown.owners_fields(hit.get("_source", {}), pointer, is_owner=False) for hit in hits}

        return self.consistently(read)

    def example(self, image: Image | str, max_pixels: int | None = None, region: Fractions | None = None) -> Example:
        """Encodes an image file once, for use in many queries.

        Args:
            image: The file's path or bytes.
            max_pixels: A larger image is refused. The default is 260 million, or Pillow's limit if that is lower.
            region: As for `search`.
        """
        from psm_es.images import decoding

        with self.slow_lane():
            space = self.collection.generation(self.live().pointer).space
            try:
                data = image if isinstance(image, bytes) else decoding.read_file(os.fspath(image))
                example = read_example(data, space, None if region is None else Region.of(region), max_pixels)
            except BadImage as error:
                raise BadImage(str(error) if isinstance(image, bytes) else f"{image}: {error}") from error
            example.vector(space)
            return example

    def showing(self, fields: Iterable[str] = ()) -> "Ranker":
        """Returns a ranker for a viewer, who gets titles, captions, tags, links, the field `date` and predicted words.

        No other field can be learned from its hits, facets, filters, sorts, reasons or text matches. A `filter` of
        your own may still read any.

        Args:
            fields: The further fields that it may read. An object's name stands for all that is in it.
        """
        ranker = copy.copy(self)
        ranker._shown, ranker._seen, ranker._pinned = frozenset(["date", *fields]), None, None
        return ranker

    # For the web application.

    def document(self, id: str, live: Live, whole: bool = False) -> tuple[Document, Json]:
        """A document with its hit, which has all of `_source` if it is `whole`."""
        usable = 0 < len(id.encode(errors="replace")) <= LONGEST_ID
        source = {"_source": fields.WHOLE if whole else [*fields.GIVEN, fields.COPIES]}
        for hit in self.engine.by_ids(live.pointer.index, [id], source) if usable else ():
            if document := Document.of(hit):
                return document, hit
        raise NotFound(f"{self.collection.name} has no image with the id {id!r}.")

    def live(self, fresh: bool = False) -> Live:
        """The live pointer and model, as they were up to a second ago unless `fresh`."""
        seen, now = self._seen, time.monotonic()
        if fresh or seen is None or now - seen[0] > FRESH_SECONDS or not seen[1].generation:
            pointer = self.collection.pointer()
            self._seen = seen = now, pointer if self._shown is None else shown.for_viewers(pointer, self._shown)
        pointer = seen[1]
        is_blank = pointer.is_searchable and not pointer.generation
        return Live(pointer, blank_generation(pointer) if is_blank else self.collection.generation(pointer))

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
                if self.live(fresh=True).pointer.switched_at == live.pointer.switched_at:
                    return result
            except PsmError:
                if self.live(fresh=True).pointer.switched_at == live.pointer.switched_at:
                    raise
            live = self.live()

    def _parts(self, like: Like | Sequence[Like], region: Fractions | None) -> list[str | Example]:
        """Each example as a name or as a picture."""
        items = [like] if isinstance(like, str | bytes | os.PathLike | Example) else like
        part = None if region is None else Region.of(region)
        if part and not items:
            raise PsmError("A region needs an example picture.")

        def prepared(item: Like) -> str | Example:
            if isinstance(item, str):
                return with_region(item, part)
            return item.cut(part) if isinstance(item, Example) else self.example(item, region=part)

        return list(map(prepared, items))

    def _reading(
        self,
        text: str,
        like: Sequence[str | Example],
        literal: bool,
        use: Callable[[Query, Examples, Context], T],
        portable: bool = True,
    ) -> T:
        """Reads the query under the live model, and hands it to `use`."""
        parts, given = parse(text, literal), {}
        for number, item in enumerate(like):
            name = item if isinstance(item, str) else f"image {number + 1}"
            if not isinstance(item, str):
                given[name] = item
            parts.append(Part(name, "like"))

        def work(live: Live) -> T:
            pointer = live.pointer
            with one_core(), ExitStack() as held:
                slow_down = cache(lambda: held.enter_context(self.slow_lane()))
                visible = None if self._shown is None else frozenset(pointer.fields)
                context = Context(self.engine, pointer, live.generation, slow_down, portable, self.weights, visible)
                query = read(parts, context, literal)
                return use(
                    query, [(part, self._encoded(part, given, query, context)) for part in query.examples], context
                )

        return self.consistently(work)

    def _encoded(self, part: Part, given: Mapping[str, Example], query: Query, context: Context) -> EncodedExample:
        if not context.generation.number:
            raise NotFound("Pictures can be compared once the first few hundred have been read. Words work already.")
        context.before_slow_work()
        name, number, region = split_region(part.value)
        if example := given.get(name) or self._named_examples(name):
            # Words ask for something other than the picture itself.
            return outside_example(example.cut(region), context, find_copies=not part.negated and not query.has_text)
        document, hit = self.document(name, Live(context.pointer, context.generation))
        number = max(min(number, len(document.images) - 1), 0)
        if region in (None, WHOLE) or not document.images:
            return stored_example(document, psm_of(hit)["fold"], context, number)
        data = self._pictures(document.images[number], context.pointer)
        cut = read_example(data, context.generation.space, region)
        return replace(outside_example(cut, context, find_copies=False), id=document.id)


def _kind(text: str, query: Query) -> str:
    if query.examples:
        return "example"
    if any(each.wanted.is_described for each in query.alternatives):
        return "description"
    return "words" if text.strip() else "browse"


def _strictness(everything: bool, given: float | None) -> float | None:
    return None if everything else DEFAULT_STRICTNESS if given is None else given

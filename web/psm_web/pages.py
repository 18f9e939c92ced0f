"""The pages."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from zlib import crc32

from flask import Blueprint, redirect, render_template, request
from werkzeug.wrappers import Response

from psm_es.concepts import list_concepts
from psm_es.document.fields import REFUSED
from psm_es.document.schema import Document, is_url
from psm_es.document.shown import concept_words, current_tags, where
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.query.regions import Region, picture_name, split_region
from psm_es.query.results.page import MAX_DEPTH
from psm_es.query.syntax import Part
from psm_es.ranker import Live
from psm_es.store.files import decoded
from psm_es.store.pointer import Pointer
from psm_es.text.words import key
from psm_indexer.features.locations import Locations, file_stamp, shown
from psm_indexer.sources import demo
from psm_indexer.state.corrections import Corrections
from psm_indexer.writing.reviews import REVIEW
from psm_web import wording
from psm_web.copies import copies_of
from psm_web.field_values import list_values
from psm_web.records import as_text, with_tile_fields
from psm_web.review import least_sure
from psm_web.search_state import SearchState
from psm_web.security import owner, visitor
from psm_web.service import flag, number, pictures, service
from psm_web.standing import standing
from psm_web.vocabulary import list_words

PAGE = 48
CONCEPTS_PAGE = 24
WORDS_PAGE = 100
ROUND = 12
"""Pictures that `Teach` asks about at a time."""
MOST_SEEN = 360
"""So many pictures of earlier rounds do not come back."""
SIMILAR = 12
VALUES_PAGE = 300
MIDDLE = Region(0.25, 0.25, 0.5, 0.5)

pages = Blueprint("pages", __name__)
pages.add_app_template_global(picture_name)
pages.add_app_template_filter(wording.is_predicted)
pages.add_app_template_filter(as_text)
pages.add_app_template_filter(where)


@pages.before_request
def wait_for_documents() -> str | None:
    pointer = service().ranker.collection.find_pointer()
    if pointer and pointer.is_searchable:
        return None
    return render_template("empty.html", **(standing(service(), pointer) if pointer else {}))


@pages.get("/standing")
def how_it_stands() -> str:
    return render_template("standing.html", **standing(service(), service().ranker.live(fresh=True).pointer))


def _sorts(pointer: Pointer) -> dict[str, str]:
    """Dates if there are any, or else years."""
    dated = [name for name, field in pointer.fields.items() if field.get("dated") or "date" in field]
    dated = sorted(dated, key=lambda name: name != "date") or [
        name for name in pointer.fields if name.lower() == "year"
    ]
    return {"": "Relevance"} | ({f"-{dated[0]}": "Newest", dated[0]: "Oldest"} if dated else {})


@pages.get("/")
def search() -> str:
    ranker, state, offset = service().ranker, SearchState.from_request(), number("offset", 0, MAX_DEPTH)
    fragment, size = flag("fragment"), min(PAGE, MAX_DEPTH - offset)
    found = ranker.search(
        state.query, size=size, offset=offset, facets=not fragment, explain=bool(state.text), **state.options
    )
    with_tile_fields([*found["hits"], *found["near"]], state.sort)
    grid: Json = {
        **found,
        "offset": offset,
        "following": state.url(offset=offset + PAGE) if found["more"] else "",
        "copies": {} if state.everything else copies_of(ranker, [hit["id"] for hit in found["hits"]]),
        "page_size": PAGE,
    }
    if fragment:
        return render_template("hits.html", **grid)
    live = ranker.live()
    is_demo = decoded(live.pointer.source["root"]) == str((service().home / demo.FOLDER).resolve())
    return render_template(
        "search.html",
        **grid,
        **standing(service(), live.pointer),
        sorts=_sorts(live.pointer),
        readings=wording.readings(found["read_as"], state, live.pointer.language),
        concept=_opened_concept(state, live),
        examples=demo.EXAMPLES if is_demo and not state.query else (),
        credit=demo.CREDIT,
        expires=min(filter(None, map(service().uploads.expiry, state.examples)), default=None),
        lacking={field: _count(state.lacking(field)) for field in state.ranges if field in live.pointer.fields},
        unfiltered=_count(state.unfiltered) if not found["hits"] and state.unfiltered != state else 0,
    )


def _count(state: SearchState) -> int:
    return service().ranker.search(state.query, size=0, facets=True, near=False, **state.options)["total"]


def _opened_concept(state: SearchState, live: Live) -> list[str] | None:
    """Its words, if the search is for one concept's members."""
    numbers = map(str, range(live.generation.summary["concepts"]))
    opened = next((n for n in numbers if Part(n, "concept") in state.chips), None)
    return None if opened is None else concept_words(live.generation, int(opened))


@pages.post("/")
def search_with_pictures() -> Response:
    state = SearchState.from_request()
    for file in pictures():
        state = state.adding("like", service().uploads.add(file.stream, service().ranker))
    return redirect(state.url(), 303)


@pages.get("/image")
def image() -> str:
    ranker, state, id = service().ranker, SearchState.from_request(), request.args.get("id", "")
    details, live = ranker.show(id), ranker.live()
    document, language = ranker.document(id, live)[0], live.pointer.language
    at = number("at", 0, MAX_DEPTH - 1) if "at" in request.args else None
    why, around = [], {}
    # The picture is worth showing even if the search no longer works, as when its upload has expired.
    with suppress(PsmError):
        if state.query:
            why = _why(state, id)
        around = {} if at is None else _neighbours(state, id, at)
    newest = Corrections(ranker.collection, language, [document]).newest(document)
    verdicts = [
        (each, datetime.fromtimestamp(each.given or each.at, UTC)) for each in newest.values() if each.verdict != "none"
    ]
    stated = {*document.corrections, *document.words.tags}
    picture = min(number("picture", 0), max(len(document.images) - 1, 0))
    return render_template(
        "image.html",
        image=details,
        picture=picture,
        positions=[each.position for each in document.images],
        file=_file(document, picture, live.pointer),
        tags=[tag for tag in current_tags(document, language) if key(tag, language) not in document.corrections],
        verdicts=verdicts,
        reviewed=(mark := newest.get(REVIEW)) and (mark.by, datetime.fromtimestamp(mark.at, UTC)),
        waiting=number("waiting", 0, 10**9 - 1) * visitor().is_owner,
        skipped=number("skipped", 0),
        predicted=[entry for entry in details["words"] if key(entry["word"], language) not in stated],
        why=why,
        at=at,
        back=state.url(offset=at // PAGE * PAGE or None, _anchor=f"hit-{at}") if at else state.url(),
        around=around,
        same=copies_of(ranker, [id]).get(id, []),
        # A placeholder has a size and no concepts, and nothing is like it.
        hits=ranker.search(like=picture_name(id, picture), size=SIMILAR, near=False)["hits"]
        if details["concepts"]
        else [],
    )


def _why(state: SearchState, id: str) -> list[str]:
    """Nothing unless it is a hit. Searching among one picture loosens the cut-off more readily than among all."""
    search = partial(service().ranker.search, state.query, size=1, near=False, **state.options)
    matched = search(explain=True, filter=[{"ids": {"values": [id]}}])
    if any(step["kind"] == "loosened" for step in matched["read_as"]) and matched["read_as"] != search()["read_as"]:
        return []
    return [reason for hit in matched["hits"] for reason in wording.reasons(hit["why"])]


def _neighbours(state: SearchState, id: str, at: int) -> dict[str, str]:
    """The pages of the hits before and after place `at`. If the image has left that place, its heir is the next."""
    start = max(at - 1, 0)
    size = min(3, MAX_DEPTH - start)
    hits = service().ranker.search(state.query, size=size, offset=start, near=False, **state.options)["hits"]
    placed = dict(enumerate(hits, start))
    places = {"prev": at - 1, "next": at + 1 if at in placed and placed[at]["id"] == id else at}
    return {
        side: state.url("pages.image", id=placed[place]["id"], at=place, picture=placed[place].get("picture"))
        for side, place in places.items()
        if place in placed
    }


def _file(document: Document, picture: int, pointer: Pointer) -> Json:
    """Whether the picture is still there and, for an owner, where."""
    if not document.images:
        return {}
    location = Locations.of(pointer).locate(document.images[picture].location)
    told = shown(location) if visitor().is_owner else ""
    return {"location": told, "missing": not is_url(location) and file_stamp(location) is None}


@pages.get("/part")
def part() -> str:
    state, value = SearchState.from_request(), request.args.get("id", "")
    id, picture, region = split_region(value)
    others, picture = state.without(Part(value, "like")).chips, number("picture", picture)
    return render_template("region.html", id=id, picture=picture, region=region or MIDDLE, others=others)


@pages.get("/values")
def values() -> str:
    field, containing = request.args.get("field", ""), request.args.get("containing", "")
    found = list_values(service().ranker, SearchState.from_request().query, field, containing, VALUES_PAGE)
    return render_template(
        "values.html", found=found["values"], total=found["total"], field=field, containing=containing
    )


@pages.get("/sign-in")
def sign_in() -> Response:
    owner()
    return redirect(SearchState().url())


@pages.get("/concepts")
def concepts() -> str:
    offset = number("offset", 0)
    found = list_concepts(service().ranker, offset, CONCEPTS_PAGE)
    return render_template("concepts.html", **found, offset=offset, page=CONCEPTS_PAGE)


@pages.get("/words")
def words() -> str:
    containing, offset = request.args.get("containing", ""), number("offset", 0)
    found = list_words(service().ranker, containing, offset, WORDS_PAGE)
    return render_template("words.html", **found, containing=containing, offset=offset, page=WORDS_PAGE)


@pages.get("/review")
def review() -> str:
    owner()
    ranker, word, skipped = service().ranker, request.args.get("word", "").strip(), number("skipped", 0, 1000)
    if not word:
        return render_template("review.html", word="", suggestions=service().completion.words("", 30))
    if flag("rejected"):
        refused = {"term": {REFUSED: key(word, ranker.live().pointer.language)}}
        hits = ranker.search(size=PAGE, offset=skipped, all=True, filter=[refused])["hits"]
        return render_template("review.html", word=word, hits=hits, rejected=True, skipped=skipped, page=PAGE)
    seen = request.args.get("seen", "").split("-")[-MOST_SEEN:]
    found, query = least_sure(ranker, word, len(seen) + ROUND), str(Part(word, quoted=True))
    found["hits"] = [hit for hit in found["hits"] if _mark(hit["id"]) not in seen][:ROUND]
    seen = [*filter(None, seen), *(_mark(hit["id"]) for hit in found["hits"])][-MOST_SEEN:]
    return render_template("review.html", **found, query=query, seen="-".join(seen))


def _mark(id: str) -> str:
    """Short enough for an address to hold those of many rounds."""
    return f"{crc32(id.encode()):x}"

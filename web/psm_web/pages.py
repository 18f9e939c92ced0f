"""The pages."""

from contextlib import suppress
from datetime import UTC, datetime

from flask import Blueprint, redirect, render_template, request
from werkzeug.wrappers import Response

from psm_es.concepts import list_concepts
from psm_es.document.fields import REFUSED
from psm_es.document.schema import Document, is_url
from psm_es.document.shown import concept_words, current_tags
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.query.results.page import MAX_DEPTH
from psm_es.query.syntax import Part
from psm_es.ranker import Live
from psm_es.store.pointer import Pointer
from psm_es.text.words import key
from psm_indexer.features.locations import Locations, decoded, file_stamp, shown
from psm_indexer.sources import demo
from psm_indexer.state.corrections import Corrections
from psm_web import wording
from psm_web.copies import copies_of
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
SIMILAR = 12

pages = Blueprint("pages", __name__)
pages.add_app_template_filter(wording.is_predicted)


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
    )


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
            matched = ranker.search(state.query, size=1, all=True, explain=True, filter=[{"ids": {"values": [id]}}])
            why = [reason for hit in matched["hits"] for reason in wording.reasons(hit["why"])]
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
        pictures=len(document.images),
        file=_file(document, picture, live.pointer),
        tags=[tag for tag in current_tags(document, language) if key(tag, language) not in document.corrections],
        verdicts=verdicts,
        predicted=[entry for entry in details["words"] if key(entry["word"], language) not in stated],
        why=why,
        at=at,
        back=state.url(offset=at // PAGE * PAGE or None, _anchor=f"hit-{at}") if at else state.url(),
        around=around,
        same=copies_of(ranker, [id]).get(id, []),
        # A placeholder has a size and no concepts, and nothing is like it.
        hits=ranker.search(like=id, size=SIMILAR, near=False)["hits"] if details["concepts"] else [],
    )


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
    found, query = least_sure(ranker, word, skipped + ROUND), str(Part(word, quoted=True))
    before = ranker.search(query, size=0, facets=True)["total"]
    found["hits"] = found["hits"][skipped:]
    return render_template("review.html", **found, query=query, before=before, skipped=skipped)

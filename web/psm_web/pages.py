"""The pages."""

from flask import Blueprint, redirect, render_template, request
from werkzeug.wrappers import Response

from psm_es.concepts import list_concepts
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.query.search import MAX_DEPTH
from psm_es.store.pointer import Pointer
from psm_indexer.state.lease import is_active
from psm_web.failures import describe
from psm_web.review import least_sure
from psm_web.search_state import SearchState
from psm_web.service import flag, number, pictures, service

PAGE = 48
CONCEPTS_PAGE = 24
SIMILAR = 12

pages = Blueprint("pages", __name__)


@pages.before_request
def wait_for_a_model() -> str | None:
    ranker = service().ranker
    pointer = ranker.collection.find_pointer()
    if pointer and pointer.generation:
        return None
    return render_template("empty.html", running=bool(pointer and is_active(pointer.lease)))


def _sorts(pointer: Pointer) -> dict[str, str]:
    """Dates if there are any, or else years."""
    dated = [name for name, field in pointer.fields.items() if field.get("dated") or "date" in field]
    dated = sorted(dated, key=lambda name: name != "date") or [
        name for name in pointer.fields if name.lower() == "year"
    ]
    return {"": "Relevance"} | ({f"-{dated[0]}": "Newest", dated[0]: "Oldest"} if dated else {})


@pages.get("/")
def search() -> tuple[str, int]:
    ranker, state, offset = service().ranker, SearchState.from_request(), number("offset", 0, MAX_DEPTH)
    fragment, pointer = flag("fragment"), ranker.live().pointer
    shown: Json = {"state": state, "sorts": _sorts(pointer), "indexing": pointer.indexing and is_active(pointer.lease)}
    try:
        size = min(PAGE, MAX_DEPTH - offset)
        result = ranker.search(
            state.query, size=size, offset=offset, all=state.everything, sort=state.sort, facets=not fragment
        )
    except PsmError as error:
        # With the box and its chips, so that the cause can be taken out of the search.
        status, title, message = describe(error)
        return render_template("problem.html", title=title, message=message, **shown), status
    following = state.url(offset=offset + PAGE) if result["more"] else ""
    return render_template("hits.html" if fragment else "search.html", **result, following=following, **shown), 200


@pages.post("/")
def search_with_pictures() -> Response:
    state = SearchState.from_request()
    for file in pictures():
        state = state.adding("like", service().uploads.add(file.stream, service().ranker))
    return redirect(state.url(), 303)


@pages.get("/image")
def image() -> str:
    ranker, state, id = service().ranker, SearchState.from_request(), request.args.get("id", "")
    shown = ranker.show(id)
    matched = (
        state.query
        and ranker.search(state.query, size=1, all=True, explain=True, filter=[{"ids": {"values": [id]}}])["hits"]
    )
    # A placeholder has a size and no concepts, and nothing is like it.
    similar = ranker.search(like=id, size=SIMILAR)["hits"] if shown["concepts"] else []
    return render_template(
        "image.html", image=shown, why=matched[0]["why"] if matched else [], hits=similar, state=state
    )


@pages.get("/concepts")
def concepts() -> str:
    offset = number("offset", 0)
    found = list_concepts(service().ranker, offset, CONCEPTS_PAGE)
    return render_template("concepts.html", **found, offset=offset, page=CONCEPTS_PAGE)


@pages.get("/review")
def review() -> str:
    word = request.args.get("word", "").strip()
    found = least_sure(service().ranker, word, PAGE // 2) if word else {"word": "", "hits": []}
    return render_template("review.html", **found, suggestions=service().completion.words("", 30))

"""The JSON API."""

from typing import IO

from flask import Blueprint, request
from werkzeug.exceptions import Conflict

from psm_es.concepts import list_concepts
from psm_es.engine.dialect import Json
from psm_es.errors import PsmError
from psm_es.query.cutoff import DEFAULT_STRICTNESS
from psm_es.query.regions import Region, with_region
from psm_es.ranker import RESCORE_WEIGHT, Like, Live
from psm_es.results import Details, Results
from psm_indexer.reports.status import status as read_status
from psm_indexer.writing import teaching
from psm_web import uploads
from psm_web.bodies import MAX_LIST_BYTES, json_body, strings, typed
from psm_web.completion import values_starting
from psm_web.field_values import list_values
from psm_web.health import check_health
from psm_web.records import with_fields
from psm_web.review import least_sure, likely_pictures
from psm_web.security import LONGEST_USER, owner, visitor
from psm_web.service import flag, fraction, number, pictures, service
from psm_web.vocabulary import list_words

DSL_KEYS = ("text", "like", "region", "all", "strictness", "literal", "filter", "window", "weight")

api = Blueprint("api", __name__)


@api.get("/health")
def health() -> tuple[Json, int]:
    return check_health(service().ranker)


@api.get("/api/status")
def status() -> Json:
    owner()
    return read_status(service().ranker.collection)


@api.route("/api/search", methods=["GET", "POST"])
def search() -> Results:
    ranker = service().ranker
    region = _region()
    like: list[Like] = [with_region(id, region) for id in request.values.getlist("like") if id]
    like += [uploads.example_from(file.stream, ranker, uploads.most_pixels(), region) for file in pictures()]
    if region and not like:
        raise PsmError("A region needs an example picture.")
    found = ranker.search(
        request.values.get("q", ""),
        like,
        size=number("size", 20),
        offset=number("offset", 0),
        all=flag("all"),
        strictness=fraction("strictness"),
        literal=flag("literal"),
        sort=request.values.get("sort"),
        facets=flag("facets"),
        explain=flag("explain"),
    )
    names = [name.strip() for name in request.values.get("fields", ",".join(service().shown_fields)).split(",")]
    with_fields([*found["hits"], *found["near"]], names)
    return found


def _region() -> Region | None:
    return Region.of(given) if (given := request.values.get("region")) else None


@api.post("/api/hits")
def hits() -> Json:
    return {"ids": _all_hits(json_body())}


@api.post("/api/dsl")
def dsl() -> Json:
    body = json_body()
    if unknown := body.keys() - {"q", *DSL_KEYS}:
        raise PsmError(f"Unknown key {min(unknown)!r}. The keys are {', '.join(DSL_KEYS)}.")
    asked = typed(body, "text", typed(body, "q", "")), strings(body.get("like", []), "like")
    filters: list[Json] = typed(body, "filter", [])
    weight, literal = typed(body, "weight", RESCORE_WEIGHT), typed(body, "literal", False)
    shared: Json = {"strictness": typed(body, "strictness", DEFAULT_STRICTNESS), "literal": literal, "filter": filters}
    shared["region"] = body.get("region")

    def both(live: Live) -> Json:
        ranker = service().ranker.pinned(live)
        return {
            "query": ranker.query(*asked, all=typed(body, "all", False), **shared),
            "rescore": ranker.rescore(*asked, window=typed(body, "window", 200), weight=weight, **shared),
            "read_as": ranker.read_as(asked[0], literal=literal),
        }

    return service().ranker.consistently(both)


@api.get("/api/image")
def image() -> Details:
    return service().ranker.show(request.args.get("id", ""))


def _uploaded() -> IO[bytes]:
    if request.mimetype != "multipart/form-data":
        return request.stream
    if "image" not in request.files:
        raise PsmError("Send the picture as the form field `image`, or as the whole body.")
    return request.files["image"].stream


@api.post("/api/uploads")
def upload() -> tuple[Json, int]:
    return {"id": service().uploads.add(_uploaded(), service().ranker), "expires_in": uploads.SECONDS}, 201


@api.post("/api/annotate")
def annotate() -> Json:
    ranker = service().ranker
    return {"words": ranker.annotate(uploads.example_from(_uploaded(), ranker, uploads.most_pixels(), _region()))}


@api.get("/api/words")
def words() -> Json:
    prefix, size = request.args.get("prefix", ""), number("size", 10)
    values = {"values": values_starting(service().ranker.live(), prefix, size)} if flag("values") else {}
    return {"words": service().completion.words(prefix, size), **values}


@api.get("/api/values")
def values() -> Json:
    query, field, containing = (request.args.get(name, "") for name in ("q", "field", "containing"))
    return list_values(service().ranker, query, field, containing, number("size", 100))


@api.get("/api/word")
def word() -> Json:
    return likely_pictures(service().ranker, request.args.get("word", ""))


@api.get("/api/concepts")
def concepts() -> Json:
    return list_concepts(service().ranker, number("offset", 0), number("size", 24))


@api.get("/api/review")
def review() -> Json:
    return least_sure(service().ranker, request.args.get("word", ""), number("size", 30, 200))


@api.get("/api/vocabulary")
def vocabulary() -> Json:
    return list_words(service().ranker, request.args.get("containing", ""), number("offset", 0), number("size", 100))


@api.post("/api/teach")
def teach() -> Json:
    by, body = _teacher(), json_body(MAX_LIST_BYTES)
    if "undo" in body:
        count = teaching.undo(service().collection, typed(body, "undo", 0.0))
        service().completion.forget()
        return {"count": count}
    word = typed(body, "word", "")
    ids = _all_hits(body) if "query" in body else strings(body.get("ids", []), "ids")
    verdicts: Json = typed(body, "verdicts", {})
    verdicts |= dict.fromkeys(ids, typed(body, "verdict", "yes"))
    words, client = strings(body.get("words", word), "words"), typed(body, "client", "")[:LONGEST_USER]
    return _done(word, teaching.teach_words(service().collection, words, verdicts, by, client))


def _teacher() -> str:
    """The owner's name. Teaching would wait out an outage, so one that has begun already is reported here."""
    name = owner().name
    service().ranker.live(fresh=True)
    return name


def _all_hits(body: Json) -> list[str]:
    strictness = None if body.get("strictness") is None else typed(body, "strictness", DEFAULT_STRICTNESS)
    found = service().ranker.search(
        typed(body, "query", ""), size=teaching.MAX_IMAGES, strictness=strictness, facets=True, near=False
    )
    if found["total"] > teaching.MAX_IMAGES or found["total_relation"] == "gte":
        count = f"{found['total']:,}" + " or more" * (found["total_relation"] == "gte")
        raise PsmError(f"That search has {count} hits, and one action may change {teaching.MAX_IMAGES:,}.")
    if typed(body, "digest", found["digest"]) != found["digest"]:
        raise Conflict(
            f"The hits have changed since they were counted, and there are now {found['total']:,}. "
            "Nothing was selected or taught. Search again."
        )
    return [hit["id"] for hit in found["hits"]]


@api.post("/api/rename")
def rename() -> Json:
    by, body = _teacher(), json_body()
    if "to" not in body:
        raise PsmError('Give the new word as "to". An empty one removes the word.')
    word = typed(body, "word", "")
    return _done(word, teaching.rename(service().collection, word, typed(body, "to", ""), by))


def _done(word: str, action: teaching.Action) -> Json:
    service().completion.forget()
    return {"word": word, "count": len(action.before), "changed": action.changed, "undo": {"undo": action.given}}


@api.get("/api/retrain")
def retraining() -> Json:
    state = service().retraining.state
    return state if visitor().is_owner else {"state": state["state"]}


@api.post("/api/retrain")
def retrain() -> tuple[Json, int]:
    owner()
    return service().retraining.start(), 202

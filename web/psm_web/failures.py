"""Each failure as a status and a message: JSON for the API, the engine's shape for `_search`, a page for people."""

import traceback

from flask import Response, jsonify, make_response, render_template, request
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from psm_es.errors import OUTAGES, BadImage, Busy, EngineDiskFull, EngineError, EngineHangs, NotFound, PsmError
from psm_web import public, uploads
from psm_web.dsl.body import Refused, UnknownOption
from psm_web.security import visitor

_TITLES = {
    401: "Sign in",
    429: "Not so fast",
    404: "Nothing here",
    413: "That is too large",
    422: "That picture was refused",
    502: "The engine refused",
}
_TYPES = {
    400: "illegal_argument_exception",
    401: "security_exception",
    403: "security_exception",
    404: "index_not_found_exception",
}
_READ_REQUESTS = ("psm_web.", "psm_es.ranker", "psm_es.query.", "psm_es.images.", "psm_es.text.numbers")


def _upload_limits() -> str:
    limits = (
        (public.UPLOAD_BYTES, public.UPLOAD_PIXELS)
        if visitor().is_anonymous
        else (uploads.MAX_BYTES, uploads.MAX_PIXELS)
    )
    return f"A picture may have {limits[0] >> 20} MB and {limits[1] // 10**6} megapixels."


def describe(error: Exception) -> tuple[int, str, str]:
    """The status, a title, and what to do."""
    message = str(error)
    if isinstance(error, EngineDiskFull):
        return 503, "The search engine's disk is full", message
    if isinstance(error, EngineHangs):
        return 503, "The search engine hangs", message
    if isinstance(error, EngineError) and error.status in OUTAGES:
        advice = "The local one starts with `psm-es engine start`."
        return 503, "The search engine is not answering", f"{message} {advice}"
    if isinstance(error, Busy) or (isinstance(error, EngineError) and error.status == 429):
        return 503, "Busy", message
    if isinstance(error, HTTPException):
        status, message = error.code or 500, error.description or ""
        if isinstance(error, RequestEntityTooLarge):
            message = f"{_upload_limits()} A JSON body may have 1 MB."
    elif isinstance(error, BadImage):
        status, message = 422, f"The picture was refused: {message}. {_upload_limits()}"
    else:
        status = (
            502
            if isinstance(error, EngineError)
            else 404
            if isinstance(error, NotFound)
            else 403
            if isinstance(error, Refused)
            else 400
        )
    return status, _TITLES.get(status, "That did not work"), message


def _concerns_the_request(error: PsmError | HTTPException) -> bool:
    """What fails in any other part of the code is the owner's affair, and may name an address, a path or a command."""
    modules = [frame.f_globals["__name__"] for frame, _ in traceback.walk_tb(error.__traceback__)]
    return isinstance(error, HTTPException) or modules[-1].startswith(_READ_REQUESTS)


def respond(error: PsmError | HTTPException) -> Response:
    status, title, message = describe(error)
    is_told = visitor().is_owner or _concerns_the_request(error)
    message = message if is_told else f"{title}. Try again later, or tell whoever runs this site."
    if request.path.endswith(("/_search", "/_count", "/_msearch")):
        kind = "parsing_exception" if isinstance(error, UnknownOption) else _TYPES.get(status, "exception")
        cause = {"type": kind, "reason": message}
        body: object = {"error": {"root_cause": [cause], **cause}, "status": status}
        if isinstance(error, EngineError) and error.status in (400, 404, 429) and isinstance(error.reply, dict):
            status, body = error.status, error.reply
        response = jsonify(body)
    elif request.blueprint in ("api", "media") or request.path.startswith(("/api/", "/health")):
        response = jsonify(error=message)
    else:
        response = make_response(render_template("problem.html", title=title, message=message, status=status))
    response.status_code = status
    if isinstance(error, HTTPException):
        response.headers.update([header for header in error.get_headers() if header[0] != "Content-Type"])
    if status in (429, 503):
        response.headers.setdefault("Retry-After", "1")
    return response

"""Puts the routes, guards and limits together."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import orjson
from flask import Flask, g, request
from flask.json.provider import DefaultJSONProvider
from werkzeug.exceptions import HTTPException

from psm_es.errors import PsmError
from psm_es.store.collection import Collection
from psm_web import capacity, failures, public, uploads
from psm_web.api import api
from psm_web.backlog import backlog
from psm_web.media import large, media
from psm_web.monitoring import monitoring
from psm_web.openapi import openapi
from psm_web.pages import pages
from psm_web.plugin import plugin
from psm_web.proxy import proxy
from psm_web.search_state import SearchState
from psm_web.security import Policy, visitor
from psm_web.selections import selections
from psm_web.service import Service


class InOrder(DefaultJSONProvider):
    sort_keys = False

    def dumps(self, obj: Any, **kwargs: Any) -> str:
        try:
            return orjson.dumps(obj, option=orjson.OPT_PASSTHROUGH_DATETIME).decode()
        except TypeError:  # An owner's document may hold what only the slower way can write.
            return super().dumps(obj, **kwargs)


def create_app(
    collection: Collection, home: Path, policy: Policy | None = None, lanes: capacity.Lanes | None = None
) -> Flask:
    guard, shared = policy or Policy(), lanes or capacity.Lanes()
    app = Flask(__name__)
    app.json = InOrder(app)
    app.config.update(MAX_CONTENT_LENGTH=uploads.MAX_BYTES, MAX_FORM_PARTS=100)
    app.extensions["psm_es"] = Service(collection, home, shared, guard.shown_fields, large)
    app.jinja_env.globals.update(name=collection.name, blank=SearchState(), visitor=visitor)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.context_processor(lambda: {"state": SearchState.as_typed()})

    @app.before_request
    def admit() -> None:
        if guard.public and not guard.is_signed_in(request):
            shared.allowances.spend(request)
            request.max_content_length = public.UPLOAD_BYTES
        g.visitor = guard.check(request)
        g.held = ExitStack()
        g.held.enter_context(shared.requests.enter())

    @app.teardown_request
    def release(error: BaseException | None) -> None:
        g.pop("held", ExitStack()).close()

    app.after_request(lambda response: guard.with_headers(request, response))
    for blueprint in (api, backlog, media, monitoring, openapi, plugin, proxy, pages, selections):
        app.register_blueprint(blueprint)
    app.register_error_handler(PsmError, failures.respond)
    app.register_error_handler(HTTPException, failures.respond)
    return app

"""Several collections behind one address, each under its name."""

from collections.abc import Iterable, Mapping
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask
from werkzeug.utils import redirect


def mounted(apps: Mapping[str, Flask]) -> WSGIApplication:
    """One collection is served at the root. Of several, the first also answers whatever names no collection."""
    first = next(iter(apps))
    if len(apps) == 1:
        return apps[first]
    for app in apps.values():
        app.jinja_env.globals["collections"] = list(apps)
    # WSGI gives a path's bytes as Latin-1.
    by_segment = {name.encode().decode("latin-1"): app for name, app in apps.items()}

    def dispatch(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        root = environ["psm_es.root"] = environ.get("SCRIPT_NAME", "")
        segment, _, rest = environ.get("PATH_INFO", "").removeprefix("/").partition("/")
        if not segment:
            query = environ.get("QUERY_STRING")
            return redirect(f"{root}/{quote(first)}/" + (f"?{query}" if query else ""))(environ, start)
        # An engine's client asks for /NAME/_search and the like, which are the app's own routes.
        if segment in by_segment and rest not in ("_search", "_count", "_msearch"):
            environ |= {"SCRIPT_NAME": f"{root}/{segment}", "PATH_INFO": f"/{rest}"}
        return by_segment.get(segment, apps[first])(environ, start)

    return dispatch

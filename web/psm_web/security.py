"""Who may ask, and for what: the Host header, the passwords, proxies, and writes from other sites."""

import hmac
import ipaddress
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from flask import Request, Response, g
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from psm_es.errors import PsmError
from psm_web.neighbours import IS_STRANGER
from psm_web.public import let_origin_read

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_FORWARDING = ("forwarded", "x-forwarded", "x-original-", "via", "x-real-ip", "cf-connecting-ip", "true-client-ip")
"""How the names of the headers that proxies add begin."""
LONGEST_USER = 100


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


@dataclass(frozen=True)
class Visitor:
    """Whoever sent a request."""

    name: str = ""
    is_owner: bool = False
    may_download: bool = False
    may_use_dsl: bool = False
    is_anonymous: bool = False
    """They gave no password, although the server has one."""


def visitor() -> Visitor:
    found: Visitor = g.get("visitor", Visitor())
    return found


def owner() -> Visitor:
    """The visitor, for a route that a viewer may not use."""
    if not visitor().is_owner:
        if visitor().is_anonymous:
            raise _unauthorised()
        raise Forbidden("This password is for searching only. That needs the one in PSM_ES_TOKEN.")
    return visitor()


def _unauthorised() -> Unauthorized:
    challenge = WWWAuthenticate("basic", {"realm": "psm-es"})
    return Unauthorized("Give the password, under any user name.", www_authenticate=challenge)


def check_may_use_dsl() -> None:
    if not visitor().may_use_dsl:
        raise Forbidden("The engine's own API reads every field, so it is for owners, unless they give --share-dsl.")


@dataclass(frozen=True)
class Policy:
    bind: str = "127.0.0.1"
    token: str = field(default="", repr=False)
    names: Sequence[str] = ()
    """Other host names by which the server is reached."""
    read_token: str = field(default="", repr=False)
    """The password of viewers, who search and do not teach."""
    originals: bool = True
    share_originals: bool = False
    """Whether viewers get the original files too, with the metadata inside them."""
    shown_fields: Sequence[str] = ()
    """Those that viewers get beside the words, the link and the date."""
    share_dsl: bool = False
    """Whether viewers may send the engine's own queries, which can read every field."""
    public: bool = False
    """Whether anyone is a viewer, without a password."""
    origins: Sequence[str] = ()
    """The other sites whose pages may call the API."""

    def __post_init__(self) -> None:
        if self.public and not self.token:
            raise PsmError("--public needs a password for those who teach. Put one in PSM_ES_TOKEN.")
        for origin in (origin for origin in self.origins if not re.fullmatch(r"https?://[^/\s*A-Z]+", origin)):
            raise PsmError(f"--allow-origin takes a scheme and a host, such as https://shop.example: not {origin!r}.")
        if self.read_token and self.token in ("", self.read_token):
            raise PsmError("PSM_ES_READ_TOKEN needs a different password in PSM_ES_TOKEN, for those who teach.")
        if self.share_originals and not self.originals:
            raise PsmError("Give either --share-originals or --no-originals.")
        if not self.token and not all(map(is_loopback, [self.bind, *self.names])):
            raise PsmError("Serving beyond this machine needs a password. Put one in PSM_ES_TOKEN.")

    def check(self, request: Request) -> Visitor:
        # Another site can point a name of its own at this address, so only known names are answered.
        host = urlsplit(f"//{request.host}").hostname or ""
        public = not is_loopback(self.bind) and (_address(host) or host in (self.bind, socket.gethostname().lower()))
        if not (is_loopback(host) or public or host in map(str.lower, self.names)):
            raise Forbidden("This server does not answer to that host name. Allow it with --server-name.")
        if not self.token and request.path != "/health" and _was_forwarded(request):
            raise Forbidden(
                "This request came through a proxy (it has a proxy's headers, or is HTTP/1.0), and serving beyond "
                "this machine needs a password. Put one in PSM_ES_TOKEN."
            )
        if request.environ.get(IS_STRANGER) and request.path != "/health":
            raise Forbidden(
                "Without a password, this server answers only the user who started it. To let others in, or if that "
                "is you, start it with one in PSM_ES_TOKEN."
            )
        is_elsewhere = self._is_allowed_site(request)
        if is_elsewhere and request.authorization and request.authorization.type == "basic":
            raise Forbidden("Another site's page must send a password as `Authorization: Bearer`.")
        is_owner = _knows(request, self.token) or not (self.token or is_elsewhere)
        is_anonymous = bool(self.token) and not self.is_signed_in(request)
        # The page that asks for the password has a style too, and a browser's preflight has no password.
        is_open = (
            request.path == "/health" or request.endpoint == "static" or (is_elsewhere and request.method == "OPTIONS")
        )
        if is_anonymous and not (is_open or (self.public and not request.authorization)):
            raise _unauthorised()
        if request.method not in ("GET", "HEAD") and _is_from_another_site(request) and not is_elsewhere:
            raise Forbidden("Other sites may not send requests here.")
        name = request.authorization.username if request.authorization else ""
        may_download = self.originals and (is_owner or self.share_originals)
        return Visitor((name or "")[:LONGEST_USER], is_owner, may_download, is_owner or self.share_dsl, is_anonymous)

    def is_signed_in(self, request: Request) -> bool:
        return _knows(request, self.token) or _knows(request, self.read_token)

    def with_headers(self, request: Request, response: Response) -> Response:
        response.headers.update(HEADERS)
        if self.public and request.blueprint == "media" and not request.authorization:
            response.headers["Cross-Origin-Resource-Policy"] = "cross-origin"
        if self.origins:
            response.vary.add("Origin")
        if self._is_allowed_site(request):
            let_origin_read(response, request.headers["Origin"])
        return response

    def _is_allowed_site(self, request: Request) -> bool:
        return request.origin in self.origins and _is_from_another_site(request)


def _knows(request: Request, password: str) -> bool:
    given = request.authorization
    secret = given and (given.password if given.type == "basic" else request.headers["Authorization"].partition(" ")[2])
    return bool(password) and hmac.compare_digest((secret or "").encode(), password.encode())


def _was_forwarded(request: Request) -> bool:
    """A plain `proxy_pass` of nginx adds no header and names loopback as the host. It shows only by its HTTP/1.0."""
    if request.environ.get("SERVER_PROTOCOL") == "HTTP/1.0":
        return True
    return any(name.lower().startswith(_FORWARDING) for name, _ in request.headers)


def _is_from_another_site(request: Request) -> bool:
    """Browsers say where a request comes from. Other clients say nothing, and carry nobody's credentials unasked."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.host

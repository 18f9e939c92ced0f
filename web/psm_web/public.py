"""Serving strangers: a share of the server for each client, and other sites' pages that call the API."""

import ipaddress
import math
import threading
import time
from collections import OrderedDict
from contextlib import suppress

from flask import Request, Response
from werkzeug.exceptions import TooManyRequests

UPLOAD_BYTES = 16 << 20
UPLOAD_PIXELS = 50_000_000
BURST, EACH_SECOND = 600, 10
"""Of points. A page with its 48 thumbnails costs about 15."""
COSTS = {
    "static": 0.0,
    "media.thumbnail": 0.1,
    "api.words": 0.5,
    "api.upload": 50.0,
    "api.annotate": 50.0,
    "selections.keep": 50.0,
    "selections.archive": 300.0,
}
USUAL_COST, UPLOAD_COST = 10.0, 50.0
MOST_CLIENTS = 100_000


class Allowances:
    """A token bucket for each client."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._left: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def spend(self, request: Request) -> None:
        usual = UPLOAD_COST if request.mimetype == "multipart/form-data" else USUAL_COST
        cost, client, now = COSTS.get(request.endpoint or "", usual), client_of(request), time.monotonic()
        with self._lock:
            points, then = self._left.pop(client, (BURST, now))
            points = min(points + EACH_SECOND * (now - then), BURST)
            self._left[client] = points - cost * (points >= cost), now
            if len(self._left) > MOST_CLIENTS:
                self._left.popitem(last=False)
        if points < cost:
            seconds = math.ceil((cost - points) / EACH_SECOND)
            raise TooManyRequests(f"That is too many requests. Try again in {seconds} s.", retry_after=seconds)


def client_of(request: Request) -> str:
    """A proxy on this machine is believed about the last address that it names. In IPv6, a client has a network."""
    address = request.remote_addr or ""
    with suppress(ValueError):
        found = ipaddress.ip_address(address)
        if found.is_loopback and (named := request.headers.get("X-Forwarded-For")):
            found = ipaddress.ip_address(named.rpartition(",")[2].strip())
        found = getattr(found, "ipv4_mapped", None) or found
        return str(ipaddress.ip_network((found, 64), strict=False) if found.version == 6 else found)
    return address


def let_origin_read(response: Response, origin: str) -> None:
    """Never with the browser's own credentials."""
    response.headers["Access-Control-Allow-Origin"] = origin
    response.headers["Access-Control-Allow-Headers"] = "Authorization, Content-Type"
    response.headers["Access-Control-Expose-Headers"] = "Retry-After"
    response.headers["Access-Control-Max-Age"] = "3600"

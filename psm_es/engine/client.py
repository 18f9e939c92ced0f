"""One way to send a request through any of the official clients, and one kind of error back."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
import orjson

from psm_es.engine import dialect, paging
from psm_es.engine.dialect import Dialect, Json
from psm_es.engine.watchdog import Watchdog
from psm_es.errors import EngineDiskFull, EngineError, EngineHangs

BACK_OFF = (0.1, 0.2, 0.5, 1, 2, 4, 8, 15, 30)
"""Seconds between tries while the engine is busy or away."""
PROBE_PATH = "/psm-es.none*/_search"
"""A search of no index, the cheapest request that any user may send. `GET /` needs more rights."""

# Servers 8 and 9 both accept this, from either client. Left alone, client 9 asks for a version that 8 refuses.
_COMPATIBLE = "application/vnd.elasticsearch+{}; compatible-with=8"
T = TypeVar("T")
_CERTIFICATE_FAULT = re.compile(r"certificate verify failed: ([^(]+)")


def to_json(value: object) -> bytes:
    try:
        return orjson.dumps(value)
    except TypeError:  # Owners' documents may hold integers beyond 64 bits.
        return json.dumps(value).encode()


def from_json(reply: bytes | str) -> Any:
    """Twice as fast as the clients' own way. orjson would round the large integers in an owner's document."""
    try:
        return msgspec.json.decode(reply)
    except msgspec.DecodeError:  # Such a document may also hold half a surrogate pair.
        return json.loads(reply)


def path_of(*parts: str) -> str:
    return "".join("/" + quote(part, safe="") for part in parts)


class Engine:
    def __init__(self, client: Any, address: str = "the engine", patient: bool = False) -> None:
        """`client` is from `elasticsearch`, `elasticsearch8` or `opensearchpy`. A `patient` one is a writer's.

        It waits out a 429 or an outage, and its searches see what it wrote.
        """
        self.client = client
        self.address = address
        self.patient = patient
        self._elastic = hasattr(client, "perform_request")
        self.dialect: Dialect = dialect.Elasticsearch() if self._elastic else dialect.OpenSearch()
        self.disk_is_full: Callable[[], bool] = lambda: False
        """Replaced for the local engine, whose disk can be looked at."""
        self.reconnect: Callable[[], Engine] | None = None
        """Makes the same engine in another process of this machine. None for a caller's own client."""
        self._watchdog: Watchdog | None = None
        self._has_answered = False
        self._routing = self.dialect.own_writes if patient else {}

    def impatient(self) -> "Engine":
        """The same engine for someone who is waiting: it passes a failure on, and gives up soon if it hangs."""
        engine = Engine(self.client, self.address)
        engine.disk_is_full, engine.reconnect = self.disk_is_full, self.reconnect
        engine._watchdog = Watchdog(self.address, partial(self._perform, "GET", PROBE_PATH, None, {}))
        return engine

    def request(self, method: str, path: str, body: Json | bytes | None = None, **params: object) -> Any:
        """A body of bytes is newline-delimited JSON."""
        return self.patiently(partial(self._send, method, path, body, params))

    def patiently(self, attempt: Callable[[], T]) -> T:
        """Tries again while the engine is busy or, if it has answered before, away. A wrong address fails at once."""
        for wait in BACK_OFF if self.patient else ():
            try:
                return attempt()
            except EngineError as error:
                if not (error.is_busy or (error.is_outage and self._has_answered)):
                    raise
                time.sleep(wait)
        return attempt()

    def find(self, method: str, path: str, body: Json | None = None, **params: object) -> Any:
        """Like `request`, with None for what does not exist."""
        try:
            return self.request(method, path, body, **params)
        except EngineError as error:
            if error.status == 404:
                return None
            raise

    def search(self, index: str, body: Json, **params: object) -> Json:
        params |= {"allow_partial_search_results": "false", **self._routing}
        return self.patiently(lambda: _complete(self._send("POST", path_of(index, "_search"), body, params)))

    def count(self, index: str, query: Json | None = None) -> int:
        body = {"query": query or {"match_all": {}}, "size": 0, "track_total_hits": True}
        return int(self.search(index, body)["hits"]["total"]["value"])

    def search_each(self, index: str, bodies: Sequence[Json]) -> list[Json]:
        """Several searches in one request. One that the cluster forbids as too expensive finds nothing."""
        lines = b"".join(to_json(self._routing) + b"\n" + to_json(body) + b"\n" for body in bodies)
        return self.patiently(partial(self._search_each, index, lines)) if bodies else []

    def _search_each(self, index: str, lines: bytes) -> list[Json]:
        replies = self._send("POST", path_of(index, "_msearch"), lines, {})["responses"]
        for reply in replies:
            if "error" in reply and "allow_expensive_queries" not in str(reply["error"]):
                raise refusal(reply["status"], reply)
        return [
            {"hits": {"total": {"value": 0}, "hits": []}} if "error" in each else _complete(each) for each in replies
        ]

    def count_each(self, index: str, queries: Sequence[Json], most: int) -> list[int]:
        """How many documents each query finds, up to `most`. Counting stops there, which is fast."""
        replies = self.search_each(index, [{"query": query, "size": 0, "track_total_hits": most} for query in queries])
        return [min(reply["hits"]["total"]["value"], most) for reply in replies]

    def refresh(self, index: str) -> None:
        self.request("POST", path_of(index, "_refresh"))

    def scan(self, index: str, body: Json, size: int = 1000) -> Iterator[list[Json]]:
        """Every hit, in batches."""
        return paging.pages(partial(self.search, index), body, size)

    def by_ids(self, index: str, ids: Sequence[str], body: Json) -> list[Json]:
        """A search, because a GET needs the routing and cannot go through an alias of several indices."""
        reply = self.search(index, body | {"query": {"ids": {"values": list(ids)}}, "size": len(ids)})
        return list(reply["hits"]["hits"])

    def _send(self, method: str, path: str, body: Json | bytes | None, params: Mapping[str, object]) -> Any:
        # The engine looks at its disk twice a minute. Until then, it tries a write that cannot succeed for minutes.
        if (method == "PUT" or path == "/_bulk") and self.disk_is_full():
            raise EngineDiskFull
        send = partial(self._perform, method, path, body, params)
        try:
            reply = self._watchdog.call(send) if self._watchdog else send()
        except EngineError as error:
            self._has_answered |= error.status == 404
            if error.status == 503 and error.causes and (self.disk_is_full() or self._shards_lack_space()):
                raise EngineDiskFull(error.status, error.reply) from None
            raise
        self._has_answered = True
        return reply

    def _shards_lack_space(self) -> bool:
        """The engine reports a shard as unavailable, and says why only if asked by someone who may monitor it."""
        with suppress(EngineError):
            explanation = str(self._perform("GET", "/_cluster/allocation/explain", None, {}))
            return "disk_threshold" in explanation or "No space left" in explanation
        return False

    def _perform(self, method: str, path: str, body: Json | bytes | None, params: Mapping[str, object]) -> Any:
        kind = "x-ndjson" if isinstance(body, bytes) else "json"
        data = body if body is None or isinstance(body, bytes) else to_json(body)
        try:
            if self._elastic:
                headers = {"accept": self._media_type.format("json")}
                headers |= {"content-type": self._media_type.format(kind)} if data else {}
                return self.client.perform_request(method, path, params=params, headers=headers, body=data).body
            headers = {"content-type": f"application/{kind}"}
            return self.client.transport.perform_request(method, path, params=dict(params), headers=headers, body=data)
        except self.client_errors as error:
            # The client's own exception may hold the request, credentials included.
            raise self.translate(error) from None

    @cached_property
    def _media_type(self) -> str:
        """A client for Serverless sends its own version header, beside which `compatible-with` is refused."""
        # The clients have no public way to ask.
        headers = getattr(self.client, "_headers", ())
        is_serverless = getattr(self.client, "_is_serverless", False) or "elastic-api-version" in headers
        return "application/{}" if is_serverless else _COMPATIBLE

    @cached_property
    def client_errors(self) -> tuple[type[Exception], ...]:
        """The classes that this client raises when a request fails."""
        if not self._elastic:
            from opensearchpy import OpenSearchException

            return (OpenSearchException,)
        from elastic_transport import ApiError, TransportError

        return ApiError, TransportError

    def translate(self, error: Exception) -> EngineError:
        status = getattr(error, "status_code", None)
        if not isinstance(status, int):
            from elastic_transport import ConnectionTimeout, TlsError
            from opensearchpy import ConnectionTimeout as OpenSearchTimeout
            from opensearchpy import SSLError

            if isinstance(error, ConnectionTimeout | OpenSearchTimeout):
                return EngineHangs(self.address)
            if isinstance(error, TlsError | SSLError) and (refused := _CERTIFICATE_FAULT.search(repr(error))):
                return EngineError(
                    f"The certificate of {self.address} was refused: {refused[1].strip(' .')}. It must be made for "
                    "that host, and signed by a public authority or the one in PSM_ES_CA_FILE."
                )
            return EngineError(f"No usable answer from {self.address} ({type(error).__name__}). Is it running there?")
        reply = getattr(error, "body", None) if self._elastic else error.args[-1] or error.args[1]
        if status == 401:
            message = f"{self.address} refused the credentials. Set PSM_ES_API_KEY, or PSM_ES_USER and PSM_ES_PASSWORD."
            return EngineError(message, status, reply)
        return refusal(status, reply)


def refusal(status: int, reply: object) -> EngineError:
    """The error for a reply, or an item of a bulk reply."""
    cause = reply.get("error", reply) if isinstance(reply, dict) else reply
    if isinstance(cause, dict):
        cause = (cause.get("root_cause") or [cause])[0]
        cause = cause.get("reason") or cause.get("type") or cause
    error = EngineError(f"The engine answered {status}: {str(cause)[:500]}", status, reply)
    return EngineDiskFull(status, reply) if error.disk_is_full else error


def _complete(reply: Json) -> Json:
    if failures := reply["_shards"].get("failures"):
        raise refusal(503, {"error": failures[0].get("reason")})
    if reply["_shards"].get("failed") or reply.get("timed_out"):
        raise refusal(503, "it searched only a part of the index")
    return reply

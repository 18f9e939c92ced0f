"""From an address and credentials to an engine, with the right official client."""

import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from psm_es.engine.client import PROBE_PATH, Engine
from psm_es.engine.watchdog import PROBE_SECONDS
from psm_es.errors import EngineError, PsmError

TIMEOUT = 120
CONNECTIONS = 32


@dataclass(frozen=True)
class Access:
    url: str
    """Without credentials, so that it can be shown."""
    api_key: str | None = field(default=None, repr=False)
    login: tuple[str, str] | None = field(default=None, repr=False)
    ca_file: str | None = None

    @staticmethod
    def from_environment(url: str) -> "Access":
        """Secrets come from the environment or the URL, never from options that other users see in `ps`."""
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        except (ValueError, KeyError):
            port = None
        if port is None or not parts.hostname or "@" in parts.path + parts.query + parts.fragment:
            raise PsmError("The engine's address must look like https://host:9200, with any password percent-encoded.")
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        user = unquote(parts.username or "") or os.environ.get("PSM_ES_USER")
        password = unquote(parts.password or "") or os.environ.get("PSM_ES_PASSWORD", "")
        ca_file = os.environ.get("PSM_ES_CA_FILE")
        if ca_file and not Path(ca_file).is_file():
            raise PsmError(f"PSM_ES_CA_FILE names {ca_file}, which does not exist.")
        address = f"{parts.scheme}://{host}:{port}{parts.path.rstrip('/')}"
        api_key = None if parts.password else os.environ.get("PSM_ES_API_KEY")
        return Access(address, api_key, (user, password) if user else None, ca_file)


def connect(url: str | None) -> Engine:
    """Without a URL, the local engine, started if need be."""
    if url and not _is_local(access := Access.from_environment(url)):
        return _elasticsearch(access) if _is_elasticsearch(access) else _opensearch(access)
    from psm_es.engine import local

    engine = _opensearch(Access.from_environment(local.start()))
    engine.disk_is_full = partial(local.disk_is_full, local.folder())
    return engine


def _is_local(access: Access) -> bool:
    """Whether it is this home's engine, named without its secret, as `status` shows it."""
    parts = urlsplit(access.url)
    if access.login or parts.hostname not in ("127.0.0.1", "localhost"):
        return False
    from psm_es.engine import local

    return local.is_running_on(parts.port or 0)


def _is_elasticsearch(access: Access) -> bool:
    from elasticsearch import Elasticsearch, UnsupportedProductError

    probe = _elasticsearch(access)
    client: Elasticsearch = probe.client.options(request_timeout=PROBE_SECONDS, max_retries=0)
    try:
        client.perform_request("GET", PROBE_PATH, headers={"accept": "*/*"})
    except UnsupportedProductError as error:
        if not (isinstance(error.body, dict) and "_shards" in error.body):
            raise EngineError(f"{access.url} answers, but is neither Elasticsearch nor OpenSearch.") from None
        return False
    except probe.client_errors as error:
        refused = probe.translate(error)
        if refused.status in (None, 401):
            raise refused from None
        return "x-elastic-product" in error.meta.headers  # type: ignore[attr-defined]
    return True


def _elasticsearch(access: Access) -> Engine:
    from elasticsearch import Elasticsearch

    options: dict[str, Any] = {
        "api_key": access.api_key,
        "basic_auth": None if access.api_key else access.login,
        "request_timeout": TIMEOUT,
        "connections_per_node": CONNECTIONS,
        "retry_on_status": (502, 503, 504),
    }
    options |= {"ca_certs": access.ca_file} if access.ca_file and access.url.startswith("https") else {}
    return Engine(Elasticsearch(access.url, **options), access.url, patient=True)


def _opensearch(access: Access) -> Engine:
    from opensearchpy import OpenSearch

    # This client accepts `api_key` and ignores it.
    options: dict[str, Any] = (
        {"headers": {"authorization": f"ApiKey {access.api_key}"}} if access.api_key else {"http_auth": access.login}
    )
    options |= {"ca_certs": access.ca_file, "timeout": TIMEOUT, "pool_maxsize": CONNECTIONS}
    return Engine(OpenSearch(access.url, **options), access.url, patient=True)

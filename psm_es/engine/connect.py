"""From an address and credentials to an engine, with the right official client."""

import os
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from psm_es.engine.client import BACK_OFF, PROBE_PATH, Engine, from_json
from psm_es.engine.watchdog import PROBE_SECONDS
from psm_es.errors import EngineError, PsmError

TIMEOUT = 120
CONNECTIONS = 32
PROBES = 6


@dataclass(frozen=True)
class Access:
    url: str
    """Without credentials, so that it can be shown."""
    api_key: str | None = field(default=None, repr=False)
    login: tuple[str, str] | None = field(default=None, repr=False)
    ca_file: str | None = None
    aws_region: str | None = None
    """Requests are signed for Amazon OpenSearch Service in this region."""

    @staticmethod
    def from_environment(url: str) -> "Access":
        """Secrets come from the environment or the URL, never from options that other users see in `ps`."""
        try:
            parts = urlsplit(url if "://" in url else _cloud_address(url) or f"http://{url}")
            port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        except (ValueError, KeyError):
            port = None
        if port is None or not parts.hostname or "@" in parts.path + parts.query + parts.fragment:
            raise PsmError(
                "The engine's address must look like https://host:9200, with any password percent-encoded, "
                "or be a Cloud ID."
            )
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        user = unquote(parts.username or "") or os.environ.get("PSM_ES_USER")
        password = unquote(parts.password or "") or os.environ.get("PSM_ES_PASSWORD", "")
        ca_file = os.environ.get("PSM_ES_CA_FILE")
        if ca_file and not Path(ca_file).is_file():
            raise PsmError(f"PSM_ES_CA_FILE names {ca_file}, which does not exist.")
        address = f"{parts.scheme}://{host}:{port}{parts.path.rstrip('/')}"
        api_key = None if parts.password else os.environ.get("PSM_ES_API_KEY")
        return Access(
            address, api_key, (user, password) if user else None, ca_file, os.environ.get("PSM_ES_AWS_REGION")
        )

    def tls(self) -> dict[str, ssl.SSLContext]:
        """The option that makes either client trust `ca_file`, if there is one."""
        if not (self.ca_file and self.url.startswith("https")):
            return {}
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError:
            raise PsmError(f"PSM_ES_CA_FILE names {self.ca_file}, which is no readable PEM certificate.") from None
        # From Python 3.13 the default refuses an authority without key usage, such as the one Elasticsearch makes.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        return {"ssl_context": context}


def _cloud_address(text: str) -> str | None:
    """The URL in an Elastic Cloud ID, which is a name, a colon, and the deployment's hosts in base64."""
    from elastic_transport.client_utils import parse_cloud_id

    with suppress(ValueError):
        if "@" not in text and (address := parse_cloud_id(text).es_address):
            return f"https://{address[0]}:{address[1]}"
    return None


def connect(url: str | None) -> Engine:
    """Without a URL, the local engine, started if need be."""
    if url and not _is_local(access := Access.from_environment(url)):
        return _opened(_elasticsearch if not access.aws_region and _is_elasticsearch(access) else _opensearch, access)
    from psm_es.engine import local

    access = replace(Access.from_environment(local.start()), aws_region=None)
    return _opened(_opensearch, access, partial(local.disk_is_full, local.folder()))


def _opened(kind: Callable[[Access], Engine], access: Access, disk_is_full: Callable[[], bool] = bool) -> Engine:
    engine = kind(access)
    engine.disk_is_full, engine.reconnect = disk_is_full, partial(_opened, kind, access, disk_is_full)
    return engine


def _is_local(access: Access) -> bool:
    """Whether it is this home's engine, named without its secret, as `status` shows it."""
    parts = urlsplit(access.url)
    if access.login or parts.hostname not in ("127.0.0.1", "localhost"):
        return False
    from psm_es.engine import local

    return local.is_running_on(parts.port or 0)


def _is_elasticsearch(access: Access) -> bool:
    """A gateway's own error says nothing about what is behind it, so that is waited out for a few seconds."""
    for wait in BACK_OFF[:PROBES]:
        try:
            return _probe(access)
        except EngineError as error:
            if not (error.status and error.is_outage):
                raise
            time.sleep(wait)
    return _probe(access)


def _probe(access: Access) -> bool:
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
        if refused.status in (None, 401) or (refused.is_outage and not refused.causes):
            raise refused from None
        return "x-elastic-product" in error.meta.headers  # type: ignore[attr-defined]
    return True


def _elasticsearch(access: Access) -> Engine:
    from elasticsearch import Elasticsearch, JsonSerializer

    class Reading(JsonSerializer):
        json_loads = staticmethod(from_json)  # type: ignore[assignment]

    options: dict[str, Any] = {
        "serializers": {"application/json": Reading()},
        "api_key": access.api_key,
        "basic_auth": None if access.api_key else access.login,
        "request_timeout": TIMEOUT,
        "connections_per_node": CONNECTIONS,
        "retry_on_status": (502, 503, 504),
    }
    options |= access.tls()
    return Engine(Elasticsearch(access.url, **options), access.url, patient=True)


def _opensearch(access: Access) -> Engine:
    from opensearchpy import JSONSerializer, OpenSearch, SerializationError

    class Reading(JSONSerializer):
        def loads(self, s: str) -> Any:
            try:
                return from_json(s)
            except ValueError as error:
                raise SerializationError(s, error) from error

    # This client accepts `api_key` and ignores it.
    options: dict[str, Any] = (
        {"headers": {"authorization": f"ApiKey {access.api_key}"}} if access.api_key else {"http_auth": access.login}
    )
    if access.aws_region:
        options = {"http_auth": _aws_signer(access.aws_region)}
    options |= {"serializer": Reading(), "timeout": TIMEOUT, "pool_maxsize": CONNECTIONS, **access.tls()}
    return Engine(OpenSearch(access.url, **options), access.url, patient=True)


def _aws_signer(region: str) -> object:
    """Signs with the credentials that AWS's own tools would find, and renews them."""
    from opensearchpy import Urllib3AWSV4SignerAuth

    try:
        from botocore.exceptions import BotoCoreError, ClientError
        from botocore.session import Session
    except ImportError:
        raise PsmError("PSM_ES_AWS_REGION needs the extra `aws`: pip install 'psm-es[aws]'") from None
    try:
        if not (credentials := Session().get_credentials()):
            raise PsmError("PSM_ES_AWS_REGION is set, and no AWS credentials were found. Set AWS_PROFILE, or the keys.")
        credentials.get_frozen_credentials()
    except (BotoCoreError, ClientError) as error:
        raise PsmError(f"Could not get AWS credentials: {error}") from None
    return Urllib3AWSV4SignerAuth(credentials, region, "es")

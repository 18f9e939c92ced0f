"""What managed clusters and company networks ask of a client. Every server here is on loopback."""

import base64
import hashlib
import hmac
import os
import re
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from urllib.parse import quote

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from elasticsearch import Elasticsearch
from werkzeug import Request, Response

from engines import PASSWORD
from faults import faulty, serving
from pictures import kinds
from psm_es import PsmError, Ranker
from psm_es.engine.connect import Access, connect
from psm_indexer.features import fetch
from psm_indexer.writing.teaching import teach


def test_serverless_gets_no_layout_and_one_version_header(nodes, site_on):
    site = site_on(nodes("elasticsearch"))

    def as_serverless(request, forward):
        has_both = "Elastic-Api-Version" in request.headers and "compatible-with" in str(request.headers)
        has_layout = request.method == "PUT" and re.search(rb"number_of_shards|_replicas", request.get_data())
        return Response(status=400) if has_both or has_layout else forward()

    with faulty(site.node, as_serverless) as url:
        site.index(engine=url)
        client = Elasticsearch(url, basic_auth=("elastic", PASSWORD), server_mode="serverless")
        teach(Ranker(client, site.name).collection, "favourite", {"red-dots-1": "yes"})
        assert kinds(Ranker(client, site.name).search("green dots")) == {"green-dots"}


def test_a_cloud_id_is_an_address():
    hosts = base64.b64encode(b"eu-west-1.cloud.example:9243$abc123$kibana").decode()
    assert Access.from_environment(f"my-shop:{hosts}").url == "https://abc123.eu-west-1.cloud.example:9243"
    assert Access.from_environment("localhost:9200").url == "http://localhost:9200"
    with pytest.raises(PsmError, match="Cloud ID"):
        Access.from_environment("my-shop:bm9uZQ==")


def signature_of(request, secret):
    """Signature Version 4, worked out from the request as it arrived."""
    scope, names = re.search(r"Credential=\w+/(\S+), SignedHeaders=(\S+),", request.headers["Authorization"]).groups()
    canonical = [
        request.method,
        quote(request.environ["RAW_URI"].partition("?")[0]),
        "&".join(sorted(f"{name}={quote(value, safe='')}" for name, value in request.args.items())),
        "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";")),
        names,
        hashlib.sha256(request.get_data()).hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{request.headers['X-Amz-Date']}\n{scope}\n{digest}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() if "/eu-west-1/es/" in scope else None


def test_commands_sign_their_requests_for_amazon(nodes, site_on, tmp_path, monkeypatch):
    site = site_on(nodes("opensearch"))
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    nowhere = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"), str(tmp_path / "none"))
    variables = nowhere | {"AWS_EC2_METADATA_DISABLED": "true", "PSM_ES_AWS_REGION": "eu-west-1"}
    keys = {"AWS_ACCESS_KEY_ID": "DUMMY", "AWS_SECRET_ACCESS_KEY": "dummy-secret"}

    def check(request, forward):
        is_right = request.headers["Authorization"].endswith(f"Signature={signature_of(request, 'dummy-secret')}")
        return forward() if is_right else Response("wrong signature", 403)

    with faulty(site.node, check) as url:
        assert site.index(engine=url, environment=variables | keys)["count"] == 60
        wrong = variables | keys | {"AWS_SECRET_ACCESS_KEY": "another"}
        assert "wrong signature" in site.refused("status", engine=url, environment=wrong)
        assert "no AWS credentials" in site.refused("status", engine=url, environment=variables)


def test_an_authority_without_key_usage_is_accepted(tmp_path, monkeypatch):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)

    def certificate(name, extension):
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, "authority"))
        dates = now - timedelta(days=1), now + timedelta(days=1)
        builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), *dates)
        return (
            builder.add_extension(extension, False).sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        )

    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    (tmp_path / "ca.pem").write_bytes(certificate("authority", x509.BasicConstraints(True, None)))
    (tmp_path / "node.pem").write_bytes(certificate("node", names) + key.private_bytes(*form))
    create = ssl.create_default_context

    def as_in_python_3_13(**options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    monkeypatch.setenv("PSM_ES_CA_FILE", str(tmp_path / "ca.pem"))
    # Only the handshake matters: whoever reads this reply has accepted the certificate.
    with serving(Response("hello"), ssl_context=(str(tmp_path / "node.pem"), None)) as url:
        with pytest.raises(PsmError, match="neither Elasticsearch nor"):
            connect(url)
        with pytest.raises(PsmError, match="was refused: Hostname mismatch"):
            connect(url.replace("127.0.0.1", "localhost"))


def test_images_are_fetched_through_a_proxy(monkeypatch):
    asked = []

    @Request.application
    def proxy(request):
        asked.append((request.method, request.environ["RAW_URI"], request.headers.get("Proxy-Authorization")))
        return Response(b"proxied", 200 if request.method == "GET" else 403)

    with serving(proxy) as address, serving(Response(b"direct")) as url:
        host = url.removeprefix("http://")
        for name in ("http_proxy", "https_proxy", "no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, address.replace("//", "//a:b@"))
        assert fetch.fetch(f"{url}/a.png", [host]) == b"proxied"
        with pytest.raises(fetch.BadImage, match="could not be fetched"):
            fetch.fetch(f"https://{host}/a.png", [host])
        with pytest.raises(fetch.BadImage, match="not an allowed host"):
            fetch.fetch(f"{url}/a.png", [])
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert fetch.fetch(f"{url}/a.png", [host]) == b"direct"
    assert asked == [("GET", f"{url}/a.png", "Basic YTpi"), ("CONNECT", host, "Basic YTpi")]

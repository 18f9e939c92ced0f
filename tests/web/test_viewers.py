"""What a viewer can learn, and who is taken for the owner."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import urllib3
from werkzeug import Response

from faults import faulty
from pictures import ids
from psm_es.engine.connect import connect
from psm_es.store.collection import Collection
from psm_web import neighbours
from psm_web.app import create_app
from psm_web.security import Policy

VIEWER, OWNER = ("vic", "look"), ("ola", "teach")
SECRETS = ("cost_price", "supplier", "Zanzibar", "zanzibar", "4711", "bluedots")
PROBES = [
    *("zanzibar", "Zanzibar Mills", '"zanzibar mills"', "zanzi*", "zanzibr", "mills or nothing", "red -zanzibar"),
    *("4711", "cost_price:4711", "cost_price:>100", "over 100", "has:supplier", "-has:cost_price", "supplier:zanzibar"),
    *("green", "word:green", "-green", "green stripes", "acme zanzibar", "bluedots", "blue dots", "like:red-dots-1"),
]


def client(site, home, **options):
    return create_app(site.collection, home, Policy(token="teach", read_token="look", **options)).test_client()


def stock(site, is_attached, with_secrets=True):
    """A shop in which a hidden column has a word of the model, on a picture without tags."""
    rows = []
    for number, row in enumerate(site.rows):
        row = {name: value for name, value in row.items() if name not in ("split", "year")}
        row["brand"] = "Acme Corp" if number % 2 else "Bolt"
        if with_secrets:
            row |= {"cost_price": 4711 if number % 5 else 3, "supplier": "Zanzibar Mills" if number % 3 else "Other"}
        rows.append(row | ({"supplier": "very green stuff"} if with_secrets and row["id"] == "red-dots-9" else {}))
    site.rows = rows
    if not is_attached:
        return site.index()
    kinds = {"path": "keyword", "tags": "keyword", "brand": "keyword", "supplier": "keyword"}
    kinds |= {"cost_price": "float", "date": "date"}
    site.create_index(mappings={"properties": {name: {"type": kind} for name, kind in kinds.items()}})
    return site.attach("--match-fields", "brand,supplier,cost_price")


@pytest.mark.parametrize("is_attached", [False, True])
def test_a_viewer_gets_the_same_as_if_the_hidden_fields_were_not_there(site, site_on, home, is_attached):
    plain = site_on(site.node)
    stock(site, is_attached), stock(plain, is_attached, with_secrets=False)
    web, without = (client(each, home, shown_fields=["Brand"]) for each in (site, plain))

    def search(web, text, auth=VIEWER, **more):
        asked = {"q": text, "size": 60, "facets": "true", "explain": "true"} | more
        return web.get("/api/search", query_string=asked, auth=auth)

    for text in PROBES:
        assert search(web, text).json == search(without, text).json, text
    assert search(web, "", sort="cost_price").json == search(without, "", sort="cost_price").json
    assert [search(web, "bluedots*", auth).json["total"] for auth in (VIEWER, OWNER)] == [0, 10]
    for path in ("/", "/?q=red", "/image?id=blue-dots-1", "/api/image?id=blue-dots-1", "/api/words", "/words"):
        text = web.get(path, auth=VIEWER).text
        assert [secret for secret in SECRETS if secret in text] == [], path

    shown = web.get("/api/image?id=red-dots-1", auth=VIEWER).json["fields"]
    assert shown == {"brand": "Acme Corp", "date": "2011-06-01"}
    counts = [search(web, text).json["total"] for text in ("acme", '"acme corp"', "acm*", "brand:bolt", "date:2011")]
    assert counts == [30, 30, 30, 30, 6]
    assert list(search(web, "").json["facets"]["fields"]) == ([] if is_attached else ["brand"])

    assert [search(web, text, OWNER).json["total"] for text in ("zanzibar", "cost_price:>100")] == [39, 48]
    trusted = client(site, home, shown_fields=["supplier"])
    for found in (search(web, "green", OWNER).json, search(trusted, "green").json):
        [hit] = [hit for hit in found["hits"] if hit["id"] == "red-dots-9"]
        assert hit["why"][0]["kind"] == "caption"


def test_a_viewer_finds_a_file_by_the_name_that_is_its_id(site, home):
    site.run("index", site.folder, "--encoder", "classic")
    assert len(ids(client(site, home).get("/api/search?q=bluedots", auth=VIEWER).json)) == 10


def test_the_engines_own_api_is_for_owners_unless_they_share_it(shared, home):
    requests = {f"/{shared.name}/{verb}": b"{}\n" for verb in ("_search", "_count")}
    requests |= {f"/{shared.name}/_msearch": b"{}\n{}\n", "/api/hybrid": b'{"query": {"match_all": {}}}'}
    for options, auth, status in (({}, VIEWER, 403), ({}, OWNER, 200), ({"share_dsl": True}, VIEWER, 200)):
        web = client(shared, home, **options)
        assert [web.post(path, data=body, auth=auth).status_code for path, body in requests.items()] == [status] * 4
    dsl = client(shared, home).post("/api/dsl", json={"text": "year:2011 split:test"}, auth=VIEWER).text
    assert "query" in dsl and "fields.split" not in dsl and '"split":' not in dsl


def test_a_viewer_is_told_no_address_and_no_command(site, home, monkeypatch):
    for name, value in site.node.environment.items():
        monkeypatch.setenv(name, value)
    paths, failure = ("/", "/?q=red", "/api/search", "/thumbnail?id=x", "/words", "/api/words", "/api/retrain"), []

    def check(web):
        for path in paths:
            text = web.get(path, auth=VIEWER).text
            assert "127.0.0.1" not in text and "psm-es " not in text, path

    with faulty(site.node, lambda request, forward: failure[-1] if failure else forward()) as url:
        collection = Collection(connect(url), site.name)
        web = create_app(collection, home, Policy(token="teach", read_token="look")).test_client()
        check(web)
        assert "psm-es index" in web.get("/api/search", auth=OWNER).text
        for status in (401, 500, 502):
            failure.append(Response(f"from {url}", status))
            check(web)
    check(web)
    assert url in web.get("/", auth=OWNER).text
    assert "size must be" in web.get("/api/search?size=x", auth=VIEWER).json["error"]


@pytest.mark.parametrize("has_tables", [True, False])
def test_a_connection_is_ours_only_while_a_process_of_ours_holds_it(has_tables, monkeypatch):
    if not has_tables:
        monkeypatch.setattr(neighbours, "SOCKET_TABLES", [Path("/nowhere")])
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as ours:
        port, (accepted, address) = server.getsockname()[1], server.accept()
        with accepted:
            assert neighbours.is_ours(address, port)
            assert not neighbours.is_ours(("127.0.0.2", address[1]), port)
            ours.close()
            assert not neighbours.is_ours(address, port)


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as another user")
def test_without_a_password_another_user_of_the_machine_is_refused(nodes, site_on):
    site = site_on(nodes("opensearch"))
    site.index()
    command = [sys.executable, "-m", "psm_es", "serve", "--port", "0", "--name", site.name, "--engine", site.node.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]

            def status_for_nobody(path):
                request = r"GET $1 HTTP/1.1\r\nHost: localhost\r\n\r\n"
                script = f'exec 3<>/dev/tcp/127.0.0.1/$0; printf "{request}" >&3; head -1 <&3'
                asking = ["bash", "-c", script, str(urllib3.util.parse_url(url).port), path]
                return subprocess.run(asking, user=65534, cwd="/", capture_output=True, timeout=60).stdout.split()[1]

            assert urllib3.request("GET", f"{url}original?id=red-dots-1").status == 200
            paths = ("/original?id=red-dots-1", "/api/search", "/health")
            assert list(map(status_for_nobody, paths)) == [b"403", b"403", b"200"]
        finally:
            server.kill()

"""Secrets in image URLs, the hosts that may be asked, and requests that come through a proxy."""

import json
import os
import subprocess
import sys

import pytest
import urllib3
from werkzeug import Request, Response

from faults import serving
from pictures import ids
from psm_es import PsmError
from psm_es.document.addresses import seal, unseal, without_secrets
from psm_es.document.schema import psm_of
from psm_es.errors import BadImage
from psm_indexer.features.fetch import fetch
from psm_indexer.features.hosts import check_host, named_hosts
from psm_web.app import create_app
from psm_web.security import Policy


@pytest.mark.parametrize(
    ("url", "visible"),
    [
        ("https://me:p%40ss@host.test:8443/a/b.jpg?sig=1#x", "https://host.test:8443/a/b.jpg"),
        ("http://me@mail:p@ss@host.test/b.jpg", "http://host.test/b.jpg"),
        ("http://me:pa/s?s@host.test/b.jpg", "http://host.test/b.jpg"),
        ("http://host.test:80/@me/b@2x.jpg", "http://host.test:80/@me/b@2x.jpg"),
        ("http://[::1]:80/b@2x.jpg?k", "http://[::1]:80/b@2x.jpg"),
        ("a folder/what?.jpg", "a folder/what?.jpg"),
    ],
)
def test_a_url_is_shown_without_its_secrets_and_sealed_with_them(url, visible):
    key, other = "ab" * 32, "cd" * 32
    assert without_secrets(url) == without_secrets(seal(url, key)) == unseal(seal(url, key), other) == visible
    assert unseal(seal(seal(url, key), key), key) == url


@pytest.mark.parametrize("kind", ["own", "attached"])
def test_a_password_and_a_signature_are_used_to_fetch_and_shown_nowhere(site, kind, home, tmp_path):
    @Request.application
    def files(request):
        login = request.authorization
        if not login or login.password != "hunter2:@" or request.args.get("sig") != "s1gned":
            return Response(status=401)
        if request.path.startswith("/old"):
            return Response(status=302, headers={"Location": f"{url}{request.full_path.removeprefix('/old')}"})
        return (
            Response((site.folder / request.path[1:]).read_bytes())
            if "gone" not in request.path
            else Response(status=404)
        )

    with serving(files) as url:
        secret = url.replace("//", "//me:hunter2%3A%40@")
        site.rows = [*site.rows[:20], {"id": "gone", "path": "gone.png"}, {"id": "old", "path": "old/bluedots-1.png"}]
        site.rows = [row | {"path": f"{secret}/{row['path']}?sig=s1gned"} for row in site.rows]
        if kind == "attached":
            site.create_index()
        summary = site.index() if kind == "own" else site.attach("--allow-host", "127.0.0.1")
        assert (summary["encoded"], len(summary["skipped"])) == (21, 1)
        # On a machine without the cache.
        web = create_app(site.collection, tmp_path / "elsewhere").test_client()
        assert web.get("/thumbnail?id=red-dots-1").status_code == 200

    ours = [psm_of(hit) for hit in site.documents().values()]
    everything = json.dumps([summary, ours, site.run("status"), site.run("report"), site.search("red")]).encode()
    everything += b"".join(path.read_bytes() for path in home.glob("cache/*"))
    assert b"/reddots-1.png" in everything
    assert b"hunter2" not in everything
    assert b"s1gned" not in everything


def test_a_password_does_not_follow_a_redirect_to_another_host():
    logins = []
    noting = Request.application(lambda request: logins.append(request.authorization) or Response("x"))
    with serving(noting) as other, serving(Response(status=302, headers={"Location": other})) as url:
        assert fetch(url.replace("//", "//me:hunter2@"), named_hosts("127.0.0.1", any_port=True)) == b"x"
    assert logins == [None]


@pytest.mark.parametrize(
    ("named", "allowed", "refused"),
    [
        (
            "Cdn.test",
            ["https://cdn.test/a", "http://me:pw@CDN.test:81/a"],
            ["http://a.cdn.test/", "http://cdn.test@a/"],
        ),
        ("cdn.test:443", ["https://cdn.test/a"], ["https://cdn.test:444/a", "http://a.test\\@cdn.test/"]),
        ("https://bücher.test/", ["https://bücher.test/a", "https://xn--bcher-kva.test/a"], ["ftp://bücher.test/"]),
        ("[::1]:81", ["http://[::1]:81/a"], ["http://[::1]/a"]),
    ],
)
def test_a_named_host_allows_no_other(named, allowed, refused):
    hosts = named_hosts(named, any_port=True)
    assert all(check_host(url, hosts) for url in allowed)
    for url in refused:
        with pytest.raises(BadImage):
            check_host(url, hosts)
    with pytest.raises(PsmError, match="takes a host"):
        named_hosts("a b", any_port=True)


def test_the_host_rule_comes_before_the_cache(site, site_on):
    files = Request.application(lambda request: Response((site.folder / request.path[1:]).read_bytes()))
    moved = Request.application(lambda request: Response(status=302, headers={"Location": private + request.path}))
    with serving(files) as private, serving(moved) as public:
        site.rows = site.rows[:10]
        site.rows += [{"id": "direct", "path": f"{private}/bluedots-1.png"}]
        site.rows += [{"id": "redirected", "path": f"{public}/bluedots-2.png"}]
        assert site.index("--allow-host", private)["count"] == 12

        barred = site_on(site.node)
        barred.rows = site.rows
        barred.create_index()
        summary = barred.attach("--allow-host", public.removeprefix("http://"))
        assert ["not an allowed host" in note["reason"] for note in summary["skipped"]] == [True, True]
        assert barred.run("status")["with_images"] == 10
        own = site_on(site.node)
        own.rows = site.rows
        own.index()
        assert {"direct", "redirected"} & set(ids(own.search())) == {"direct"}


def test_a_forwarded_request_needs_a_password(site, home):
    site.index()
    signs = [{"headers": {name: "192.0.2.1"}} for name in ("X-Forwarded-For", "Forwarded", "Via", "X-Real-IP")]
    signs.append({"environ_overrides": {"SERVER_PROTOCOL": "HTTP/1.0"}})
    open_to_all = create_app(site.collection, home).test_client()
    guarded = create_app(site.collection, home, Policy(token="secret")).test_client()
    for sign in signs:
        assert "PSM_ES_TOKEN" in open_to_all.get("/api/search", **sign).json["error"]
        assert open_to_all.post("/api/teach", json={"word": "x", "ids": ["red-dots-1"]}, **sign).status_code == 403
        assert open_to_all.get("/health", **sign).status_code == 200
        assert guarded.get("/api/search", auth=("", "secret"), **sign).status_code == 200

    # The real server must not strip the headers before the policy sees them.
    command = [sys.executable, "-m", "psm_es", "serve", "--port", "0", "--name", site.name, "--engine", site.node.url]
    with subprocess.Popen(command, env=os.environ | site.node.environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1] + "api/search"
            assert urllib3.request("GET", url).status == 200
            assert urllib3.request("GET", url, headers={"X-Forwarded-For": "192.0.2.1"}).status == 403
        finally:
            server.kill()

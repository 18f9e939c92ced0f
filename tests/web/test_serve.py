"""`psm-es serve` as a team runs it: several collections, `--watch`, and the docs' nginx in front."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import urllib3
from playwright.sync_api import expect

from engines import require
from manual import ROOT
from pictures import png, write_manifest
from psm_es.engine.local import free_port
from psm_indexer.ingest.own.listing import Listing
from psm_indexer.sources import settling
from psm_web.app import create_app
from psm_web.upkeep import watch_once

AROUND = """daemon off; master_process off; pid nginx.pid; events {}
http { access_log off; %s
%s }"""


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def documented_nginx(port, upstream):
    """Without TLS, and on loopback."""
    text = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/web.md").read_text("utf-8"), re.DOTALL)[1]
    text = re.sub(r" *ssl_certificate.*\n", "", text).replace("443 ssl", f"127.0.0.1:{port}")
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    return AROUND % (scratch, text.replace(":8000", f":{upstream}"))


def test_two_watched_collections_under_a_prefix_behind_nginx(browser, nodes, site_on, tmp_path):
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    require(nginx, "nginx")
    first, second = (site_on(nodes("opensearch")) for _ in range(2))
    second.rows = second.rows[:20]
    first.index()
    second.index()
    (second.folder / "new.png").write_bytes(png("red", "dots", 77))
    write_manifest(second.folder, [*second.rows, {"id": "new", "path": "new.png"}])

    port, upstream = free_port(), free_port()
    (tmp_path / "nginx.conf").write_text(documented_nginx(port, upstream))
    serve = [sys.executable, "-m", "psm_es", "serve", "--port", str(upstream), "--engine", first.node.url]
    serve += ["--prefix", "/photos", "--watch", "--name", first.name, "--name", second.name]
    url, login = f"http://127.0.0.1:{port}/photos/", {"username": "ann", "password": "teach"}
    with (
        running(nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"),
        running(*serve, env=os.environ | {"PSM_ES_TOKEN": "teach"}) as server,
        browser.new_context(http_credentials=login) as context,
    ):
        assert server.stdout.readline().endswith("/photos/\n")
        page, failed = context.new_page(), []
        page.on("response", lambda reply: reply.status > 401 and failed.append(reply.url))
        page.goto(url)
        expect(page.locator("h1")).to_have_text("60 pictures")
        # Larger than nginx takes by default.
        large = png("green", "dots", 40) + bytes(2 << 20)
        with page.expect_navigation():
            page.set_input_files("#files", {"name": "a.png", "mimeType": "image/png", "buffer": large})
        page.locator("[data-id^=green-dots] .open").first.click()
        page.get_by_label("Add a word").fill("proxied")
        page.keyboard.press("Enter")
        expect(page.locator("#tags")).to_contain_text("ann")

        deadline = time.monotonic() + 120
        while not second.search(filter=[{"ids": {"values": ["new"]}}])["hits"] and time.monotonic() < deadline:
            time.sleep(0.2)
        page.locator(".brand summary").click()
        page.get_by_role("link", name=second.name).click()
        expect(page.locator("h1")).to_have_text("21 pictures")
        assert failed == []
        reply = urllib3.request(
            "POST", f"{url}{second.name}/_search", json={}, headers={"Authorization": "Bearer teach"}
        )
        assert reply.json()["hits"]["total"]["value"] == 21


def test_watching_shows_an_edited_picture_and_says_why_it_cannot(nodes, site_on, home):
    site = site_on(nodes("opensearch"))
    site.index()
    app = create_app(site.collection, home)
    web, service = app.test_client(), app.extensions["psm_es"]
    before = web.get("/thumbnail?id=red-dots-1")
    kept = {"If-None-Match": before.headers["ETag"]}
    assert (before.cache_control.no_cache, web.get("/thumbnail?id=red-dots-1", headers=kept).status_code) == (True, 304)
    assert not watch_once(service)

    (site.folder / "reddots-1.png").write_bytes(png("blue", "dots", 55))
    assert watch_once(service)
    assert web.get("/thumbnail?id=red-dots-1", headers=kept).status_code == 200
    (site.folder / "reddots-2.png").write_text("no longer a picture")
    assert web.get("/original?id=red-dots-2").status_code == 404

    (site.folder / "manifest.jsonl").write_text("")
    assert not watch_once(service)
    assert "not being kept up to date" in web.get("/").text
    assert len(site.search()["hits"]) == 60


def test_every_view_opens_what_the_last_release_stored(released, home):
    web = create_app(released.collection, home).test_client()
    for view in ("/?q=red", "/image?id=red-dots-2&q=dots&at=0", "/words", "/review?word=red", "/?with=concept:0"):
        assert web.get(view).status_code == 200, view
    assert any(concept["words"] for concept in web.get("/api/concepts").json["concepts"])
    done = web.post("/api/teach", json={"word": "red", "ids": ["red-dots-2"]}).json
    assert web.post("/api/teach", json=done["undo"]).json == {"count": 1}
    assert web.get("/api/image?id=red-dots-2").json["corrections"] == [{"word": "red", "verdict": "no"}]


def test_watch_waits_until_a_manifest_is_whole(site, home, monkeypatch):
    monkeypatch.setattr(settling, "QUIET_SECONDS", 0)
    manifest = site.folder / "shop.csv"
    whole = "id,path,price\n" + "".join(f"{row['id']},{row['path']},1299\n" for row in site.rows)
    manifest.write_text(whole)
    site.run("index", manifest, "--encoder", "classic")
    service = create_app(site.collection, home).extensions["psm_es"]

    def check_waits(sign):
        assert (watch_once(service), sign in service.watch_error) == (False, True)
        assert len(site.search("price:1299")["hits"]) == 60

    with manifest.open("w") as writer:
        writer.write("".join(whole.splitlines(keepends=True)[:40]))
        writer.flush()
        check_waits("has it open")
    for cut in (whole[: whole.index("99", len(whole) // 2)], whole[:-3]):
        manifest.write_text(cut)
        check_waits("within a line")

    manifest.write_text(whole[:-3])
    with monkeypatch.context() as patch:
        patch.setattr(Listing, "add", lambda *given, add=Listing.add: manifest.write_text(whole) and add(*given))
        check_waits("while it was read")

    manifest.write_text(whole[:-3])
    os.utime(manifest, (0, time.time() - settling.DOUBT_SECONDS))
    assert (watch_once(service), service.watch_error, len(site.search("price:12")["hits"])) == (True, "", 1)
    manifest.write_text(whole[:-2])
    assert watch_once(service)


def test_select_all_teaches_the_hits_that_were_counted_or_none(either, home):
    web = create_app(either.collection, home).test_client()
    counted = {"query": "tag:red", "digest": web.get("/api/search?q=tag:red&facets=true").json["digest"]}
    assert f'data-digest="{counted["digest"]}"' in web.get("/?q=tag:red").text
    swap = web.post("/api/teach", json={"word": "red", "verdicts": {"red-dots-1": "no", "red-dots-9": "yes"}}).json
    refused = web.post("/api/teach", json=counted | {"word": "warm"})
    assert (refused.status_code, either.search("tag:warm")["hits"]) == (409, [])
    web.post("/api/teach", json=swap["undo"])
    assert web.post("/api/teach", json=counted | {"word": "warm"}).json["count"] == 14


def test_sigterm_ends_the_server_as_ctrl_c_does(nodes, site_on):
    site = site_on(nodes("opensearch"))
    site.index()
    serve = [sys.executable, "-m", "psm_es", "serve", "--port", "0", "--engine", site.node.url, "--name", site.name]
    with running(*serve, "--watch") as process:
        url = re.search(r"http://\S+", process.stdout.readline())[0]
        assert urllib3.request("GET", f"{url}health", timeout=60).status == 200
        process.terminate()
        # A process that only died of the signal would, as a container's first, not have got it.
        assert process.wait(60) >= 0

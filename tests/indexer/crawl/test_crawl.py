"""The crawler against small sites on loopback. Each crawl is a process, because Twisted starts only once."""

import io
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zlib import crc32

import psutil
import pytest
from click.testing import CliRunner
from PIL import Image

from psm_es.errors import Busy, PsmError
from psm_indexer.commands.crawl import crawl
from psm_indexer.crawl.addresses import host_of, resolve
from psm_indexer.crawl.examples import learn_selector
from psm_indexer.crawl.manifest import build_manifest
from psm_indexer.crawl.options import MAX_PAGE_BYTES, Example, Selectors
from psm_indexer.crawl.page import MAX_IMAGES, read_page
from psm_indexer.crawl.phrases import file_words, phrase
from psm_indexer.crawl.store import Store

PROGRAM = """
import sys
from psm_es.errors import PsmError
from psm_indexer.commands.crawl import crawl
try:
    crawl()
except PsmError as error:
    sys.exit(str(error))
"""
BASE = "http://site.test/"
AUTOMATIC = Selectors()


class Site(ThreadingHTTPServer):
    """`routes` maps a path to HTML, to (status, headers, body), or to a function that returns one of these."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes = {}
        self.requests = []

    def handle_error(self, request, client_address):
        """The crawler hangs up on oversized replies, and one test kills it."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        reply = self.server.routes.get(self.path, (404, {}, b""))
        reply = reply() if callable(reply) else reply
        if isinstance(reply, str):
            reply = (200, {"Content-Type": "text/html; charset=utf-8"}, reply.encode())
        status, headers, body = reply
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        """Requests are kept in `Site.requests`."""


def serve():
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


site = pytest.fixture(serve, name="site")
other = pytest.fixture(serve, name="other")


def png(name, size=(100, 80)):
    buffer = io.BytesIO()
    Image.new("RGB", size, crc32(name.encode()) & 0xFFFFFF).save(buffer, "PNG")
    return 200, {"Content-Type": "image/png"}, buffer.getvalue()


def redirect(location):
    return 302, {"Location": location}, b""


def chain(site, length):
    """Pages /0, /1, ..., each with an image and a link to the next."""
    for n in range(length):
        link = f'<a href="/{n + 1}">more</a>' if n + 1 < length else ""
        site.routes |= {f"/{n}": f'<img src="/{n}.png" alt="Picture {n}">{link}', f"/{n}.png": png(str(n))}


def start(url, folder, *options):
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    command = [sys.executable, "-c", PROGRAM, url, "--output", str(folder), "--delay", "0", *options]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def run(url, folder, *options):
    process = start(url, folder, "--json", *options)
    output, errors = process.communicate(timeout=120)
    assert (process.returncode, errors.strip()) == (0, "")
    return json.loads(output)


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def reasons(folder, site):
    return {row["item"].removeprefix(site.url): row["reason"] for row in lines(folder / "crawl-report.jsonl")}


def sightings(markup, selectors=AUTOMATIC):
    return read_page(BASE, markup, selectors)[0].sightings


def test_a_site_becomes_a_manifest_and_a_report(site, tmp_path):
    latin = '<meta charset="iso-8859-1"><img src="copy.png" alt="Loutre à la rivière">'.encode("latin-1")
    site.routes = {
        "/": """<title>Otters | The Zoo</title><h1>River animals</h1><p>They hunt at dusk.</p>
            <figure><img src="sea-otter.png" alt="A wet otter"><figcaption>Eating a crab</figcaption></figure>
            <img src="icon.png"><img src="gone.png"><img src="junk.png"><nav><img src="menu.png"></nav>
            <a href="missing-large.png"><img src="small.png" alt="A heron"></a>
            <a href="fr">fr</a><a href="huge">huge</a><a href="notes">notes</a><a href="loop">loop</a>""",
        "/fr": (200, {"Content-Type": "text/html"}, latin),
        "/huge": "x" * (MAX_PAGE_BYTES + 1),
        "/notes": (200, {"Content-Type": "text/plain"}, b"plain"),
        "/loop": redirect("/loop"),
        "/sea-otter.png": png("otter"),
        "/copy.png": png("otter"),
        "/small.png": png("heron"),
        "/icon.png": png("icon", (16, 16)),
        "/junk.png": (200, {}, b"not pixels"),
    }
    output, errors = start(site.url, tmp_path).communicate(timeout=120)
    assert errors.strip() == ""
    assert output.endswith(f"psm-es index {tmp_path / 'manifest.jsonl'}\n")
    otter, heron = lines(tmp_path / "manifest.jsonl")
    assert (tmp_path / otter["path"]).read_bytes() == png("otter")[2]
    assert otter["page"] == f"{site.url}/"
    assert otter["captions"] == ["Eating a crab", "A wet otter", "Loutre à la rivière"]
    assert {"River animals", "They hunt at dusk.", "Otters", "sea otter"} <= dict(otter["context"]).keys()
    assert all(0 < weight <= 1 for _, weight in otter["context"])
    assert heron["downloaded_from"] == f"{site.url}/small.png"
    assert reasons(tmp_path, site) == {
        "/icon.png": "an icon",
        "/gone.png": "download failed",
        "/missing-large.png": "download failed",
        "/junk.png": "not a readable image",
        "/menu.png": "in navigation, a footer or an ignored element",
        "/huge": "too large",
        "/notes": "not HTML",
        "/loop": "download failed",
    }


def test_no_request_leaves_the_host_or_breaks_robots_txt(site, other, tmp_path):
    secret = tmp_path / "secret.png"
    secret.write_bytes(png("secret")[2])
    disguised = f"{site.url}@127.0.0.1:{other.server_port}/"
    site.routes = {
        "/robots.txt": redirect("/rules"),
        "/rules": (200, {}, b"User-agent: *\nDisallow: /private"),
        "/": f"""<meta http-equiv="refresh" content="0; url={other.url}/refresh">
            <a href="{other.url}/link">a</a><a href="{disguised}">b</a><iframe src="{other.url}/frame"></iframe>
            <a href="away">c</a><a href="disguised">d</a><a href="private">e</a><a href="sneak">f</a>
            <img src="{other.url}/far.png"><img src="away.png"><img src="private.png"><img src="moved.png">
            <img src="{secret.as_uri()}"><img src="file.png">""",
        "/away": redirect(f"{other.url}/page"),
        "/disguised": redirect(disguised),
        "/sneak": redirect("/private/page"),
        "/away.png": redirect(f"{other.url}/far.png"),
        "/file.png": redirect(secret.as_uri()),
        "/moved.png": redirect("/here.png"),
        "/here.png": png("here"),
    }
    other.routes["/far.png"] = png("far")
    assert run(site.url, tmp_path / "out")["images"] == 1
    assert other.requests == []
    assert not [path for path in site.requests if path.startswith("/private")]
    found = reasons(tmp_path / "out", site)
    assert {found[item] for item in ("/away", "/away.png", "/disguised", f"{other.url}/far.png")} == {"on another host"}
    assert {found[item] for item in ("/private", "/private.png", "/sneak")} == {"forbidden by robots.txt"}

    assert run(site.url, tmp_path / "out", "--allow-host", f"127.0.0.1:{other.server_port}")["images"] == 2
    assert other.requests[0] == "/robots.txt"


@pytest.mark.parametrize("fault", ["on another host", "HTTP 503"])
def test_nothing_is_fetched_when_robots_txt_cannot_be_read(site, other, tmp_path, fault):
    robots = (503, {}, b"") if fault == "HTTP 503" else redirect(f"{other.url}/robots.txt")
    site.routes = {"/robots.txt": robots, "/": "<p>Hello</p>"}
    process = start(site.url, tmp_path)
    output, errors = process.communicate(timeout=120)
    assert (process.returncode, output) == (1, "")
    assert f"robots.txt could not be read ({fault}" in errors
    assert (set(site.requests), other.requests) == ({"/robots.txt"}, [])


def test_each_limit_stops_the_crawl_and_raising_it_continues(site, tmp_path):
    chain(site, 5)
    for limit, value, pages, images in [
        ("--max-megabytes", "0.00001", 1, 0),
        ("--max-depth", "1", 2, 2),
        ("--max-pages", "4", 4, 4),
    ]:
        summary = run(f"{site.url}/0", tmp_path, limit, value)
        assert (summary["stopped_by"], summary["pages"], summary["images"]) == (limit, pages, images)
    assert reasons(tmp_path, site)["/4"] == "not reached"
    assert all(site.requests.count(path) <= 1 for path in site.routes)


@pytest.mark.parametrize(("rules", "options"), [(b"Crawl-delay: 900", ()), (b"", ("--delay", "900"))])
def test_a_request_whose_turn_comes_after_the_deadline_is_not_sent(site, tmp_path, rules, options):
    site.routes = {"/robots.txt": (200, {}, b"User-agent: *\n" + rules), "/": "<p>Hello</p>"}
    assert run(site.url, tmp_path, "--max-minutes", "10", *options)["stopped_by"] == "--max-minutes"
    assert site.requests == ["/robots.txt"]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_crawl_resumes_and_listens_on_no_port(site, tmp_path, stop):
    chain(site, 6)
    reached, release, page = threading.Event(), threading.Event(), site.routes["/3"]
    site.routes["/3"] = lambda: (reached.set(), release.wait(120), page)[-1]
    process = start(f"{site.url}/0", tmp_path)
    try:
        assert reached.wait(120)
        assert psutil.CONN_LISTEN not in [link.status for link in psutil.Process(process.pid).net_connections()]
        with pytest.raises(Busy):
            Store(tmp_path, AUTOMATIC)
    finally:
        process.send_signal(stop)
        release.set()
    assert "Traceback" not in process.communicate(timeout=120)[1]
    summary = run(f"{site.url}/0", tmp_path)
    assert (summary["images"], summary["stopped_by"]) == (6, None)
    assert [site.requests.count(path) for path in ("/0", "/1", "/2")] == [1, 1, 1]


@pytest.mark.parametrize("name", ["manifest.jsonl", "crawl-report.jsonl", "crawl.sqlite"])
def test_files_that_the_crawl_did_not_write_are_kept(site, tmp_path, name):
    (tmp_path / name).write_text("my own work")
    with pytest.raises(PsmError, match="--output"):
        CliRunner().invoke(crawl, [site.url, "--output", str(tmp_path)], catch_exceptions=False)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "my own work"}


def test_an_edited_manifest_is_kept(tmp_path):
    with closing(Store(tmp_path, AUTOMATIC)) as store:
        store.write("manifest.jsonl", [{"id": "a"}])
        (tmp_path / "manifest.jsonl").write_text("edited")
        with pytest.raises(PsmError, match="was edited"):
            store.write("manifest.jsonl", [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["file:///photos"], "Give an http"),
        (["http://[broken"], "Give an http"),
        (["--allow-host", "a b"], "takes a host"),
        (["--caption-selector", "p["], "not a usable CSS selector"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(site, tmp_path, arguments, message):
    with pytest.raises(PsmError, match=message):
        CliRunner().invoke(crawl, [site.url, *arguments, "--output", str(tmp_path / "out")], catch_exceptions=False)
    assert not (tmp_path / "out").exists()


def test_without_scrapy_the_error_names_the_extra(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "scrapy", None)
    with pytest.raises(PsmError, match=r"\.\[crawl\]"):
        CliRunner().invoke(crawl, [site.url], catch_exceptions=False)


def test_a_host_is_a_name_and_a_port():
    assert host_of("http://Site.test:80/") == host_of("https://site.test/") == "site.test"
    assert host_of("http://site.test:443/") == "site.test:443"
    assert [resolve(BASE, link) for link in ("mailto:a@b", "javascript:go()", "http://a:b/", "//a@b/")] == [None] * 4
    assert resolve(BASE, " a b.png#top") == f"{BASE}a%20b.png"


@pytest.mark.parametrize(
    ("markup", "sources"),
    [
        ('<img src="s.png" srcset="m.png 400w, l.png 1200w,x.png 800w">', ["l.png", "s.png"]),
        ('<img srcset="a.png, w_9,h_9/b.png 2x">', ["w_9,h_9/b.png"]),
        ('<picture><source srcset="l.webp 2x"><img src="s.png"></picture>', ["l.webp", "s.png"]),
        ('<img src="blank.png" data-src="real.png">', ["real.png"]),
        ('<img src="blank.png" data-srcset="s.png 1x, l.png 2x">', ["l.png"]),
        ('<img src="data:image/gif;base64,AAAA" data-original="real.png">', ["real.png"]),
        ('<noscript><img src="real.png"></noscript>', ["real.png"]),
        ('<a href="large.JPG"><img src="thumb.png"></a>', ["large.JPG", "thumb.png"]),
        ('<a href="large.jpg">Sunset</a>', ["large.jpg"]),
        ('<base href="/photos/"><img src="a.png">', ["photos/a.png"]),
    ],
)
def test_the_largest_real_image_is_tried_first(markup, sources):
    assert [sighting.sources for sighting in sightings(markup)] == [[BASE + source for source in sources]]


def test_weights_fall_with_distance_and_stop_at_the_sections_edge():
    (sighting,) = sightings("""<h1>Birds</h1><h2>Owls</h2><p>Night</p><h2>2.1. Herons</h2><p>Far</p><p>Near</p>
        <script>code()</script><img src="1.png" alt="IMG_0042.jpg"><p>After</p><h2>Gulls</h2><p>Sea</p>""")
    weights = dict(sighting.context)
    assert sighting.captions == []
    assert weights.keys() == {"Birds", "Herons", "Far", "Near", "After"}
    assert weights["Herons"] > weights["Near"] == weights["After"] > weights["Far"]
    assert weights["Herons"] > weights["Birds"]


def test_a_definition_takes_its_own_term_and_not_its_neighbours():
    markup = f'<dl><dt>Owl</dt><dd>Night</dd><dt>Heron</dt><dd><img src="1.png">{"Wades. " * 50}</dd><dt>Gull</dt></dl>'
    assert [text[:5] for text, _ in sightings(markup)[0].context] == ["Heron", "Wades"]


def test_images_past_a_pages_limit_are_reported():
    *kept, rest = sightings('<img src="1.png">' * (MAX_IMAGES + 5))
    assert (len(kept), rest.refusal) == (MAX_IMAGES, "after the first 10,000 images of its page")


def test_tiles_of_a_gallery_do_not_share_their_words():
    tiles = "".join(f'<li><img src="{n}.png"><h3>{name}</h3><p>{name} lid</p></li>' for n, name in enumerate("XYZ"))
    found = sightings(f"<h1>Pots</h1><h3>Delivery</h3><ul>{tiles}</ul>")
    assert [set(dict(sighting.context)) for sighting in found] == [{"Pots", name, f"{name} lid"} for name in "XYZ"]


def test_a_caption_goes_to_its_own_image_and_a_figures_to_all():
    found = sightings("""<figure><img src="1.png"><img src="2.png"><figcaption>Fig. 2: Both</figcaption></figure>
        <img src="3.png"><p class="caption">Third</p><img src="4.png"><p class="caption">Fourth</p>""")
    assert [sighting.captions for sighting in found] == [["Both"], ["Both"], ["Third"], ["Fourth"]]


def test_selectors_replace_the_automatic_choices():
    markup = """<img src="0.png"><div class="work"><img src="1.png"><b class="name">Vase</b><p>In stock</p>
        <p class="about">Blue glaze <i class="ad">Buy now</i></p></div>"""
    outside, vase = sightings(markup, Selectors(image=".work", caption=".name", text=".about", ignore=".ad"))
    assert outside.refusal == "outside --image-selector"
    assert (vase.captions, set(dict(vase.context))) == (["Vase"], {"Blue glaze"})


def test_a_pages_own_robot_rules_are_obeyed():
    markup = '<meta name="ROBOTS" content="noimageindex, nofollow"><img src="a.png"><a href="b">b</a>'
    page, links = read_page(BASE, markup, AUTOMATIC)
    assert (page.sightings[0].refusal, links) == ("the page asks robots not to index it", [])


@pytest.mark.parametrize("markup", ["", "<!-- -->", "\0<<<", "<img>", "<div>" * 5000, '<img srcset=",,, ,">'])
def test_broken_pages_give_nothing_to_download(markup):
    assert all(sighting.refusal for sighting in sightings(markup))


def test_what_the_whole_site_repeats_is_dropped_and_reported():
    names = ["Ant", "Bee", "Cod", "Doe", "Eel"]
    template = '<title>{0} | The Zoo</title><img src="banner.png"><img src="{0}.png" alt="Zoom"><p>Open daily</p>'
    pages = [read_page(BASE + name, template.format(name), AUTOMATIC)[0] for name in names]
    rows, omissions = build_manifest(pages, {f"{BASE}{name}.png": f"{name}.png" for name in [*names, "banner"]})
    assert [(row["captions"], list(dict(row["context"]))) for row in rows] == [([], [name]) for name in names]
    assert {omission.item for omission in omissions} == {f"{BASE}banner.png", "The Zoo", "Open daily", "Zoom"}


def test_numbering_and_machine_made_names_are_not_words():
    assert [phrase(text) for text in ("Figure 17.11. Taj", "3.3.1.\xa0Blur", "3.5 inch disk", "12.")] == [
        *("Taj", "Blur", "3.5 inch disk", "")
    ]
    assert file_words(f"{BASE}IMG_2041-redFox2-1024x768-9f8e7d6c.jpg?w=3") == "red fox"


def tiles(template, *names):
    return "<p>Welcome</p>" + "".join(template.format(name) for name in names)


@pytest.mark.parametrize(
    "template",
    [
        '<div><img src="{0}.png"><p class="by">Bo</p><p class="post-123 what">The {0}</p></div>',
        '<div class="item"><img src="{0}.png"><p>Bo</p><p>The <b>{0}</b></p><p>Buy</p></div>',
        '<table><tr><td><img src="{0}.png"></td><td>1901</td><td><i>The {0}</i> (oil)</td></tr></table>',
        '<img src="{0}.png" srcset="{0}-large.png 2x"><center>The {0}</center><p>More text</p>',
    ],
)
def test_one_example_teaches_where_captions_are(template):
    selector = learn_selector(
        [Example(f"{BASE}otter.png", "the otter")], {BASE: tiles(template, "heron", "otter")}, AUTOMATIC
    )
    page, _ = read_page(BASE, tiles(template, "stork", "crane"), Selectors(caption=selector))
    assert [sighting.captions for sighting in page.sightings] == [["The stork"], ["The crane"]]


@pytest.mark.parametrize(
    ("example", "message"),
    [(("lost.png", "Otter"), "No page .* shows lost.png"), (("otter.png", "Heron"), "'Heron' is not")],
)
def test_an_example_that_is_not_on_the_page_is_named(example, message):
    with pytest.raises(PsmError, match=message):
        learn_selector([Example(*example)], {BASE: '<div><img src="otter.png"><p>Otter</p></div>'}, AUTOMATIC)


def test_a_crawl_learns_from_an_example_and_obeys_robot_headers(site, tmp_path):
    def tagged(reply, rules):
        return 200, {"Content-Type": "text/html", **reply[1], "X-Robots-Tag": rules}, reply[2]

    tile = '<div><img src="/{0}.png"><p>By Bo</p><p class="what">The {0}</p></div>'
    site.routes |= {f"/{name}.png": png(name) for name in ("otter", "hidden")}
    site.routes |= {
        "/": tiles(tile, "otter", "heron", "private") + '<a href="/closed">more</a>',
        "/heron.png": tagged(png("heron"), "max-image-preview: none, otherbot: noindex, none"),
        "/private.png": tagged(png("private"), "psm-es: noindex"),
        "/closed": tagged(
            (200, {}, (tile.format("hidden") + '<a href="/beyond">on</a>').encode()), "NoIndex, nofollow"
        ),
    }
    assert "No page among" in start(site.url, tmp_path, "--example", "/lost.png", "x").communicate(timeout=120)[1]
    summary = run(site.url, tmp_path, "--example", f"{site.url}/otter.png", "The otter")
    assert summary["caption_selector"] == "p.what"
    assert [row["captions"] for row in lines(tmp_path / "manifest.jsonl")] == [["The otter"], ["The heron"]]
    assert not {"/hidden.png", "/beyond"} & set(site.requests)

"""The page in a real browser, on a real engine."""

import base64
import io
import os
import shutil
from contextlib import contextmanager

import pillow_heif
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from engines import require
from faults import serving
from pictures import draw, png
from psm_indexer.state.lease import leased
from psm_web.app import create_app

HOSTILE = '<img src=x onerror="window.pwned=1">\'"&{{7*7}}'
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("PSM_ES_TEST_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    require(path, "Chromium on PATH, or PSM_ES_TEST_CHROMIUM")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def site(nodes, site_on):
    return site_on(nodes("opensearch"))


@contextmanager
def visiting(browser, site, home, **options):
    """Fails on a script error, a policy violation, or a request to another host."""
    faults = []
    with serving(create_app(site.collection, home)) as url, browser.new_context(base_url=url, **options) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto("/")
        yield page
    assert faults == []


@pytest.fixture
def page(browser, site, home):
    site.index()
    with visiting(browser, site, home) as opened:
        yield opened


def shown(page):
    page.wait_for_load_state()
    return page.locator(".hit").evaluate_all("hits => hits.map(hit => hit.dataset.id)")


def search(page, text):
    page.fill("#q", text)
    with page.expect_navigation():
        page.press("#q", "Enter")


def test_a_text_query_facets_sorting_and_back(browser, either, home):
    with visiting(browser, either, home) as page:
        search(page, "green")
        greens = shown(page)
        assert {id[:5] for id in greens} == {"green"}
        assert page.locator(".hit img").first.evaluate("img => img.decode().then(() => img.naturalWidth)") == 128
        page.get_by_role("link", name="dots 10").click()
        expect(page.locator(".hit")).to_have_count(10)
        page.get_by_role("link", name="test 3").click()
        page.get_by_role("link", name="Newest").click()
        page.reload()
        assert shown(page) == ["green-dots-9", "green-dots-8", "green-dots-7"]
        for _ in range(3):
            page.go_back()
        assert (shown(page), page.input_value("#q")) == (greens, "green")


def test_scrolling_loads_more_and_no_match_offers_the_nearest(page):
    page.locator(".hit").nth(47).scroll_into_view_if_needed()
    expect(page.locator(".hit")).to_have_count(60)
    assert len(set(shown(page))) == 60
    search(page, "submarine")
    expect(page.get_by_role("heading", name="No good matches")).to_be_visible()
    page.get_by_role("link", name="Show the nearest").click()
    expect(page.locator(".hit").first).to_be_visible()


def test_an_uploaded_heic_with_text(page):
    heic = io.BytesIO()
    pillow_heif.from_pillow(draw("red", "dots", 33)).save(heic, quality=95)
    page.fill("#q", "blue")
    with page.expect_navigation():
        page.set_input_files("#files", {"name": "IMG_1.HEIC", "mimeType": "image/heic", "buffer": heic.getvalue()})
    assert {id[:9] for id in shown(page)[:5]} == {"blue-dots"}
    page.get_by_label("More weight for picture 1").click()
    expect(page.locator(".weight")).to_have_text("2×")
    page.get_by_label("Remove picture 1").click()
    expect(page.locator("header .chip")).to_have_count(0)

    page.set_input_files("#files", {"name": "notes.png", "mimeType": "image/png", "buffer": b"words"})
    expect(page.get_by_role("status")).to_contain_text("The picture was refused")


@pytest.mark.parametrize(
    "event", ["new DragEvent('drop', {dataTransfer: data})", "new ClipboardEvent('paste', {clipboardData: data})"]
)
def test_a_picture_can_be_dropped_or_pasted(page, event):
    script = """text => { const data = new DataTransfer();
        data.items.add(new File([Uint8Array.from(atob(text), c => c.charCodeAt(0))], 'a.png'));
        document.dispatchEvent(%s) }"""
    with page.expect_navigation():
        page.evaluate(script % event, base64.b64encode(png("green", "stripes", 50)).decode())
    assert shown(page)[0].startswith("green-stripes")


def test_a_negated_example(page):
    page.goto("/?like=red-dots-1")
    before = [id[:-2] for id in shown(page)].index("red-stripes")
    page.locator("[data-id=red-stripes-1]").get_by_title("Less like this").click()
    expect(page.locator("header .chip.negated")).to_have_count(1)
    after = [id[:-2] for id in shown(page)] + ["red-stripes"]
    assert after[0] == "red-dots"
    assert after.index("red-stripes") > before


def test_teaching_undo_and_retraining(page):
    search(page, "blue dots")
    for number in range(5):
        page.locator(f"[data-id=blue-dots-{number}] .select").check()
    page.get_by_label("Word to teach").fill("zorblax")
    page.get_by_role("button", name="Shows it").click()
    expect(page.get_by_role("status")).to_contain_text("Added “zorblax” on 5")
    page.get_by_role("button", name="Retrain").click()
    expect(page.get_by_role("status")).to_contain_text("Retrained")
    search(page, "zorblax split:test")
    assert {id[:9] for id in shown(page)[:3]} == {"blue-dots"}

    page.locator("[data-id=blue-dots-9] .open").click()
    expect(page.locator("#why")).to_contain_text("zorblax")
    page.get_by_label("Reject zorblax").click()
    expect(page.locator("#tags .negated")).to_contain_text("zorblax")
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#predicted")).to_contain_text("zorblax")

    page.goto("/review?word=zorblax")
    judged = shown(page)[0]
    page.locator("[data-teach=no]").first.click()
    expect(page.locator("[data-verdict=no]")).to_have_count(1)
    page.reload()
    assert judged not in shown(page)


def test_by_keyboard_alone(page):
    page.keyboard.press("/")
    page.keyboard.type("gr")
    expect(page.get_by_role("option")).to_have_text(["green20"])
    page.keyboard.press("ArrowDown")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.locator(".select:focus").count():
            break
    for key in ("Space", "Enter", "x", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text("Added “x” on 1 picture")


def test_hostile_text_stays_text(browser, site, home):
    names = [f"{HOSTILE} #%41?.png", os.fsdecode(b"\xff.png"), "cafe\u0301.png"]
    for number, name in enumerate(names):
        (site.folder / name).write_bytes(png("red", "dots", 60 + number))
    (site.folder / "words.csv").write_text(
        'path,tags,title,<b>\nreddots-1.png,"{0}","{0}","{0}"\n'.format(HOSTILE.replace('"', '""'))
    )
    site.run("index", site.folder, "--words", site.folder / "words.csv", "--encoder", "classic")
    with visiting(browser, site, home) as page:
        odd = [hit["id"] for hit in site.search()["hits"] if "-" not in hit["id"]]
        assert len(odd) == 3
        for id in [*odd, "reddots-1.png"]:
            page.goto("/image?" + "id=" + page.evaluate("encodeURIComponent", id))
            assert page.locator(".stage img").evaluate("img => img.decode().then(() => img.naturalWidth)") == 128
            expect(page.locator("h1")).to_have_text(id if id in odd else HOSTILE)
            page.get_by_role("link", name="More like this", exact=True).click()
            expect(page.locator(".hit").first).to_be_visible()
        page.fill("#q", "<img")
        expect(page.get_by_role("option")).to_contain_text("onerror")
        search(page, HOSTILE)
        assert (page.input_value("#q"), page.evaluate("window.pwned"), page.locator("img[src=x]").count()) == (
            HOSTILE,
            None,
            0,
        )


def test_the_empty_and_indexing_states_say_what_to_do(browser, site, home):
    with visiting(browser, site, home) as page:
        expect(page.locator("code")).to_contain_text("psm-es index")
        site.index()
        with leased(site.collection) as lease:
            lease.commit(generation=0)
            page.reload()
            expect(page.locator("h1")).to_have_text("Indexing is under way")
            lease.commit(generation=1, indexing=True)
            expect(page.locator(".banner")).to_contain_text("still missing")


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_every_view_is_accessible_and_fits(browser, site, home, width, scheme):
    site.index()
    views = [
        "/?q=red&like=red-dots-1&with=-year:2011",
        "/?q=submarine",
        "/image?id=red-dots-9&q=red",
        "/concepts",
        "/review",
        "/review?word=red",
        "/image?id=no",
    ]
    with visiting(browser, site, home, viewport={"width": width, "height": 800}, color_scheme=scheme) as page:
        for view in views:
            page.goto(view)
            found = Axe().run(page).response["violations"]
            assert [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")] == [], (
                view
            )
            assert page.evaluate("document.documentElement.scrollWidth") <= width, view

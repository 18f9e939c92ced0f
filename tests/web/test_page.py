"""The page in a real browser, on a real engine."""

import base64
import io
import json
import os
import re
import shutil
import threading
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import pillow_heif
import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect
from werkzeug import Response

from conftest import Site
from faults import faulty, serving
from media import sign, write_video
from pictures import draw, png
from psm_es.engine.connect import connect
from psm_es.store.collection import Collection
from psm_es.store.pointer import Pointer
from psm_indexer import progress
from psm_indexer.sources import demo
from psm_indexer.state.lease import leased
from psm_web import retraining
from psm_web.app import create_app
from psm_web.security import Policy

HOSTILE = '<img src=x onerror="window.pwned=1">\'"&{{7*7}}'


@pytest.fixture
def site(nodes, site_on):
    return site_on(nodes("opensearch"))


@contextmanager
def visiting(browser, site, home, policy=None, collection=None, **options):
    """Fails on a script error, a policy violation, or a request to another host."""
    faults = []
    app = create_app(collection or site.collection, home, policy)
    with serving(app) as url, browser.new_context(base_url=url, **options) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto("/")
        yield page
    assert faults == []


def test_a_video_opens_at_the_frame_that_matched_and_a_signs_text_is_shown(browser, site, home):
    scenes = [draw("red", "dots", 70), sign("<b>PLATFORM</b>"), draw("blue", "dots", 71)]
    write_video(site.folder / "trip.webm", scenes, seconds=4, codec="libvpx-vp9")
    site.rows.append({"id": "trip", "path": "trip.webm"})
    site.index()
    with visiting(browser, site, home) as page:
        page.goto("/?q=platform")
        expect(page.locator(".hit .where")).to_have_text(re.compile("▶ 0:0[4-7]"))
        page.locator(".hit .open").click()
        expect(page.locator("#why")).to_contain_text("Its text reads “<b>PLATFORM</b>”")
        expect(page.locator("#ocr")).to_have_text("<b>PLATFORM</b>")
        expect(page.locator("video")).to_have_js_property("duration", 12)
        assert 4 <= page.locator("video").evaluate("video => video.currentTime") < 8


@pytest.fixture(scope="module")
def shop(nodes, tmp_path_factory):
    """One collection for the tests that change nothing, or only words of their own."""
    site = Site(nodes("opensearch"), tmp_path_factory.mktemp("shop"), "page-shop")
    site.rows[0]["tags"] += ["casual shoes"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PSM_ES_HOME", str(tmp_path_factory.mktemp("home")))
        site.index()
    yield site
    site.remove()


@pytest.fixture
def page(browser, shop, home):
    with visiting(browser, shop, home) as opened:
        yield opened


def click(page, name, role="link"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.click()


def said(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)


def tagged(site, word):
    return sorted(hit["id"] for hit in site.search(f"tag:{word}")["hits"])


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
        click(page, "dots 10")
        expect(page.locator(".hit")).to_have_count(10)
        click(page, "test 3")
        click(page, "Newest")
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
    click(page, "Show the nearest")
    expect(page.locator(".hit").first).to_be_visible()


def test_the_nearest_follow_the_hits_apart(page):
    search(page, "green dots")
    near = page.get_by_role("region", name="Not matches, but the nearest")
    expect(near.locator("img")).to_have_count(38)
    assert ({id.rpartition("-")[0] for id in shown(page)}, near.get_by_role("checkbox").count()) == ({"green-dots"}, 0)
    with page.expect_navigation():
        near.locator(".open").first.click()
    expect(page.get_by_role("link", name="Back to results")).to_be_visible()


def test_an_uploaded_heic_with_text(page):
    heic = io.BytesIO()
    pillow_heif.from_pillow(draw("red", "dots", 33)).save(heic, quality=95)
    page.fill("#q", "blue")
    good = {"name": "IMG_1.HEIC", "mimeType": "image/heic", "buffer": heic.getvalue()}
    with page.expect_navigation():
        page.set_input_files("#files", [{"name": "bad.png", "mimeType": "image/png", "buffer": b"words"}, good])
    said(page, "bad.png: The picture was refused")
    assert {id[:9] for id in shown(page)[:5]} == {"blue-dots"}
    page.fill("#q", "lime")
    click(page, "More weight for picture 1")
    expect(page.locator(".weight")).to_have_text("2×")
    assert page.input_value("#q") == "lime"
    click(page, "Remove picture 1")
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
    page.goto("/?like=red-dots-1&all=true")
    before = [id[:-2] for id in shown(page)].index("red-stripes")
    page.locator("[data-id=red-stripes-1]").get_by_title("Less like this").click()
    expect(page.locator("header .chip.negated")).to_have_count(1)
    after = [id[:-2] for id in shown(page)] + ["red-stripes"]
    assert after[0] == "red-dots"
    assert after.index("red-stripes") > before


def test_teaching_undo_and_retraining(browser, site, home, monkeypatch):
    site.index()
    trained, go_on, refit = threading.Event(), threading.Event(), retraining.refit

    def held(*arguments):
        result = refit(*arguments)
        trained.set()
        assert go_on.wait(60)
        return result

    monkeypatch.setattr(retraining, "refit", held)
    login = {"username": "ann", "password": "teach"}
    with visiting(browser, site, home, Policy(token="teach"), http_credentials=login) as page:
        search(page, "blue dots split:train")
        page.locator(".select").nth(0).check()
        page.locator(".select").nth(4).click(modifiers=["Shift"])
        page.get_by_label("Word to teach").fill("zorblax, June; sale")
        page.get_by_role("button", name="Shows it").click()
        said(page, "Added “zorblax”, “June”, “sale” on 5")
        page.get_by_role("button", name="Retrain").click()
        assert trained.wait(60)
        page.locator(".select").nth(6).check()
        page.get_by_label("Word to teach").fill("tardy")
        page.get_by_role("button", name="Shows it").click()
        said(page, "Added “tardy”")
        expect(page.locator("#training")).to_contain_text("Retraining")
        go_on.set()
        expect(page.locator("#training")).to_contain_text(
            re.compile("learned.*zorblax.*not learn “June”.*“tardy” came")
        )
        page.get_by_role("button", name="Undo").click()
        said(page, "Undone: Added “tardy”")
        search(page, "zorblax split:test")
        assert {id[:9] for id in shown(page)[:3]} == {"blue-dots"}

        page.locator("[data-id=blue-dots-9] .open").click()
        expect(page.locator("#why")).to_contain_text("The model sees “zorblax”")
        expect(page.get_by_label("Add a word")).to_be_enabled()
        page.get_by_label("Reject zorblax").click()
        expect(page.locator("#tags .negated")).to_contain_text(re.compile(r"zorblax\s+ann, \d{4}-"))
        page.goto("/words")
        click(page, "1 rejected for zorblax")
        assert shown(page) == ["blue-dots-9"]
        page.go_back()
        page.go_back()
        page.get_by_role("button", name="Undo").dblclick()
        expect(page.locator("#predicted")).to_contain_text("zorblax")
        page.get_by_label("Add a word").fill("last")
        page.keyboard.press("Enter")
        said(page, "Added “last”")
        assert len(tagged(site, "zorblax")) == 5


def test_a_round_of_teaching_has_progress_and_an_end(page, shop):
    page.goto("/review?word=quux")
    first, second, *others = shown(page)
    for _ in range(2):
        page.locator(f"[data-id={first}] [data-teach=yes]").click()
    said(page, "nothing changed")
    expect(page.get_by_role("button", name="Undo")).to_be_hidden()
    page.locator(f"[data-id={second}] [data-teach=no]").click()
    expect(page.locator("#answered")).to_have_text("2 of 12")
    expect(page.locator("#ended")).to_be_hidden()
    for id in others:
        page.locator(f"[data-id={id}] [data-skip]").click()
    expect(page.locator("#outcome")).to_contain_text("Of its 1 likely picture, 100% are expected to be right")
    expect(page.locator("#gained img")).to_have_attribute("alt", first)
    expect(page.locator("#ended")).to_be_visible()
    for undone in ("Rejected", "Added"):
        page.get_by_role("button", name="Undo").click()
        said(page, f"Undone: {undone}")
    assert tagged(shop, "quux") == []
    click(page, "Next pictures")
    assert {first, second, *others}.isdisjoint(shown(page))


def test_naming_a_concept_and_renaming_the_word(page, shop):
    page.goto("/concepts")
    count = int(page.locator(".cards small").first.inner_text().split()[0])
    with page.expect_navigation():
        page.locator(".cards a").first.click()
    members = sorted(shown(page))
    page.get_by_role("button", name=f"Name all {count}").click()
    expect(page.get_by_label("Word to teach")).to_be_focused()
    page.keyboard.type("motif")
    page.keyboard.press("Enter")
    said(page, f"on {count} pictures")
    assert tagged(shop, "motif") == members

    page.goto("/words")
    expect(page.locator("[data-word=motif]")).to_contain_text("not learned")
    expect(page.locator("[data-word=green]")).to_contain_text(re.compile(r"14\s*6\s*\d+%"))
    page.get_by_label("Rename motif").click()
    page.keyboard.type("theme")
    page.keyboard.press("Enter")
    page.get_by_label("Remove theme").click()
    page.get_by_role("dialog", name=f"Remove “theme” from {count} pictures?").get_by_role(
        "button", name="Remove"
    ).click()
    expect(page.locator("[data-word=motif], [data-word=theme]")).to_have_count(0)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("[data-word=theme]")).to_have_count(1)
    assert (tagged(shop, "theme"), tagged(shop, "motif")) == (members, [])


def test_from_a_hit_to_its_neighbours_its_file_and_back(page, shop):
    order = [hit["id"] for hit in shop.search("year:2010..2019")["hits"]]
    search(page, "year:2010..2019")
    page.locator(".hit").nth(47).scroll_into_view_if_needed()
    page.locator("#hit-52 .open").click()
    for key, place in (("ArrowRight", 53), ("ArrowRight", 54), ("ArrowLeft", 53)):
        page.wait_for_load_state()
        with page.expect_navigation():
            page.keyboard.press(key)
        expect(page.locator(".detail")).to_have_attribute("data-id", order[place])
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    with open(page.inner_text("#file"), "rb") as file:  # noqa: PTH123
        assert download.value.path().read_bytes() == file.read()
    page.get_by_label("Add a word").fill("keeper")
    page.keyboard.press("Enter")
    expect(page.locator("#tags")).to_contain_text("keeper")
    with page.expect_navigation():
        page.locator(".hit .open").first.click()
    click(page, "Back to results")
    expect(page.locator("#hit-53")).to_be_in_viewport()
    expect(page.locator("#hit-53 .said")).to_have_text("✓ keeper")
    assert page.input_value("#q") == "year:2010..2019"


def test_a_reading_is_shown_and_taken_back_and_a_phrase_completes(page):
    search(page, "green stirpes")
    expect(page.locator("#read-as")).to_contain_text("“stirpes” was corrected to “stripes”")
    expect(page.locator(".hit:has(.predicted)")).to_have_count(3)
    click(page, "Keep as typed")
    assert (page.input_value("#q"), shown(page)) == ('green "stirpes"', [])
    search(page, "green without dots")
    click(page, "Keep as typed")
    expect(page.locator("main")).not_to_contain_text("left out")
    page.fill("#q", "red casual sh")
    with page.expect_navigation():
        page.get_by_role("option", name="casual shoes").click()
    assert page.input_value("#q") == 'red "casual shoes"'


def test_prices_and_waiting_documents_of_an_attached_index(browser, nodes, site_on, home):
    site = site_on(nodes("elasticsearch"))
    for row in site.rows:
        row |= {"price": row["year"] - 2000 + 0.99, "stock": "yes"}
    kinds = {"price": "float", "date": "date", "path": "keyword", "tags": "keyword", "stock": "keyword"}
    site.create_index(mappings={"properties": {name: {"type": kind} for name, kind in kinds.items()}})
    site.attach()
    site.put([site.rows[0] | {"id": "new"}])
    assert {each["value"] for each in site.search(facets=True)["facets"]["fields"]["price"]} > {"10.99", "11.99"}
    with visiting(browser, site, home) as page:
        expect(page.locator(".banner")).to_contain_text("1 new document is not searched yet. Run psm-es attach")
        search(page, "green dots")
        expect(page.get_by_label("price to")).to_have_attribute("placeholder", "19.99")
        expect(page.get_by_label("date from")).to_have_attribute("placeholder", "2010-06-01")
        expect(page.locator(".facets")).not_to_contain_text("stock")
        for low, high in (("11", "18"), ("", "13")):
            page.get_by_label("price from").fill(low)
            page.get_by_label("price to").fill(high)
            click(page, "Narrow price", "button")
        expect(page.get_by_label("price to")).to_have_value("13")
        click(page, "Highest first, by price")
        expect(page.locator(".facts").first).to_contain_text("12.99")
        assert shown(page) == ["green-dots-2", "green-dots-1", "green-dots-0"]
        page.get_by_role("button", name="Select all 3").click()
        expect(page.get_by_label("Word to teach")).to_be_focused()
        page.keyboard.type("cheap")
        page.keyboard.press("Enter")
        said(page, "on 3 pictures")
        page.get_by_role("button", name="Undo").click()
        said(page, "Undone")
        assert tagged(site, "cheap") == []


def test_the_page_recovers_from_an_outage_and_keeps_what_was_typed(browser, shop, home):
    down = threading.Event()
    with (
        faulty(shop.node, lambda request, forward: Response(status=503) if down.is_set() else forward()) as url,
        visiting(browser, shop, home, collection=Collection(connect(url), shop.name)) as page,
    ):
        down.set()
        search(page, "green")
        expect(page.locator("h1")).to_contain_text("not answering")
        assert page.input_value("#q") == "green"
        page.fill("#q", "green do")
        down.clear()
        expect(page.locator(".hit")).to_have_count(20)
        expect(page.locator("#q")).to_have_value("green do")


def test_on_a_phone_tiles_are_clear_until_select_is_pressed(browser, shop, home):
    with visiting(browser, shop, home, viewport={"width": 375, "height": 800}, is_mobile=True, has_touch=True) as page:
        expect(page.locator(".select:visible, .actions:visible")).to_have_count(0)
        page.get_by_role("button", name="Select", exact=True).tap()
        page.locator(".frame").first.tap()
        expect(page.locator("#selected")).to_have_text("1 selected")


def test_by_keyboard_alone(page):
    page.keyboard.press("/")
    page.keyboard.type("gr")
    expect(page.get_by_role("option")).to_have_text(["green20"])
    page.keyboard.press("ArrowDown")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.wait_for_load_state()
    tabs = next(n for n in range(1, 60) if page.keyboard.press("Tab") or page.locator(".open:focus").count())
    assert tabs <= 15
    page.keyboard.press("Tab")
    expect(page.locator("#hit-1 .open")).to_be_focused()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#hit-1").get_by_title("More like this")).to_be_focused()
    for key in ("ArrowLeft", "Space", "Enter", "x", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text("Added “x” on 1 picture")


def test_what_is_typed_before_the_script_comes_is_completed(page):
    held = []
    page.route("**/box.js*", lambda route: held.append(route))
    with page.expect_request("**/box.js*"):
        page.goto("/words", wait_until="commit")
    page.fill("#q", "gr")
    expect(page.get_by_role("listbox", include_hidden=True)).to_have_count(0)
    held[0].continue_()
    expect(page.get_by_role("option")).to_have_text(["green20"])


def test_hostile_text_stays_text_and_a_tile_opens_its_copies(browser, site, home):
    names = [f"{HOSTILE} #%41?.png", os.fsdecode(b"\xff.png"), "cafe\u0301.png"]
    for number, name in enumerate(names):
        (site.folder / name).write_bytes(png("red", "dots", 60 + number))
    shutil.copy(site.folder / "bluedots-1.png", site.folder / "a-copy.png")
    (site.folder / "words.csv").write_text(
        'path,tags,title,<b>\nreddots-1.png,"{0}","{0}","{0}"\n'.format(HOSTILE.replace('"', '""'))
    )
    site.run("index", site.folder, "--words", site.folder / "words.csv", "--encoder", "classic")
    with visiting(browser, site, home) as page:
        page.goto("/?like=bluedots-2.png")
        click(page, "+1 copy")
        expect(page.locator("#copies a")).to_have_text([re.compile("a-copy.png|bluedots-1.png")])
        page.goto("/words")
        expect(page.locator("tbody")).to_contain_text("onerror")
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


def test_the_empty_and_indexing_states_say_what_to_do(browser, site, home, monkeypatch):
    monkeypatch.setattr(progress, "NOTE_SECONDS", 0)
    with visiting(browser, site, home) as page:
        expect(page.locator("code")).to_contain_text("psm-es index")
        page.goto("about:blank")
        site.index()
        assert site.collection.read(progress.NOTE)["stage"]
        with leased(site.collection) as lease:
            lease.commit(lambda pointer: replace(pointer, generation=0, documents=0))
            report = progress.published(progress.silent, site.collection, lease.token)
            report("Reading images", 0, 10**9)
            report("Reading images", 1, 10**9)
            page.goto("/")
            expect(page.locator("h1")).to_have_text("Indexing is under way")
            expect(page.locator(".banner")).to_contain_text(re.compile(r"1 of 1,000,000,000, about \d+ min left"))
            page.fill("#q", "half a wo")
            lease.commit(lambda pointer: Pointer.writing(replace(pointer, generation=1, documents=60)))
            expect(page.locator(".hit").first).to_be_visible()
            expect(page.locator("#q")).to_have_value("half a wo")
        expect(page.locator(".banner")).to_contain_text("A run stopped before it had finished")
        with page.expect_navigation(), leased(site.collection) as lease:
            lease.commit(lambda pointer: replace(pointer, indexing=False))
        shutil.rmtree(site.folder)
        page.reload()
        expect(page.locator(".banner").first).to_contain_text("manifest.jsonl is missing")
        page.goto("/image?id=red-dots-1")
        expect(page.locator(".banner")).to_contain_text("The file is missing")


def test_the_demos_page_offers_its_examples(browser, nodes, home):
    site = Site(nodes("opensearch"), home / demo.FOLDER, "page-demo")
    text, picture, _ = next(example for example in demo.EXAMPLES if example[1])
    site.rows[0] |= {"id": picture, "tags": [text]}
    site.index()
    with visiting(browser, site, home) as page:
        expect(page.locator(".intro li")).to_have_count(len(demo.EXAMPLES))
        assert serious_faults(page) == []
        click(page, "A picture with a word")
        assert (page.input_value("#q"), page.locator("header .chip img").count()) == (text, 1)
        expect(page.locator(".intro")).to_have_count(0)
    site.remove()


def test_pointing_at_a_part_of_an_upload(page):
    both, file = Image.new("RGB", (256, 96)), io.BytesIO()
    for left, kind in ((0, ("red", "dots")), (128, ("blue", "stripes"))):
        both.paste(draw(*kind, 40), (left, 0))
    both.save(file, "PNG")
    page.goto("/?sort=-date")
    with page.expect_navigation():
        page.set_input_files("#files", {"name": "a.png", "mimeType": "image/png", "buffer": file.getvalue()})
    assert "sort=" not in page.url
    expect(page.locator("main")).to_contain_text("a link to it works until 20")
    for start, end, kind in ((0.5, 1.2, "blue-stripes"), (0.5, -0.05, "red-dots")):
        click(page, "Search for a part")
        box = page.locator(".canvas").bounding_box()
        page.mouse.move(box["x"] + start * box["width"], box["y"] + 1)
        page.mouse.down()
        page.mouse.move(box["x"] + end * box["width"], box["y"] + box["height"] + 9)
        page.mouse.up()
        click(page, "Search for this part", "button")
        assert (shown(page)[0][:-2], page.locator("header .chip").count()) == (kind, 1)


def test_gathering_across_searches_and_handing_over(page):
    search(page, "green dots")
    page.get_by_role("button", name="Select all 10").click()
    page.locator("[data-id=green-dots-3] .select:checked").uncheck()
    search(page, "red dots")
    page.locator("[data-id=red-dots-1] .select").check()
    expect(page.locator("#selected")).to_have_text("10 selected, 9 not on this page")
    click(page, "Share", "button")
    assert set(shown(page)) == {"red-dots-1", *(f"green-dots-{n}" for n in range(10) if n != 3)}
    assert serious_faults(page) == []
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert len(ZipFile(download.value.path()).namelist()) == 11


def test_clearing_a_backlog_by_keyboard(browser, site, home, tmp_path):
    site.index()
    login = {"username": "ann", "password": "teach"}
    with visiting(browser, site, home, Policy(token="teach"), http_credentials=login) as page:
        click(page, "Backlog")
        expect(page.locator("#backlog")).to_contain_text("18 waiting")
        first = page.get_attribute(".detail", "data-id")
        kept, rejected = page.locator("#predicted li a").all_inner_texts()[:2]
        for key in "yna":
            page.keyboard.press(key)
        page.keyboard.type("dusk\n")
        expect(page.locator("#tags .taught")).to_have_count(2)
        expect(page.locator("#tags .negated")).to_contain_text(rejected)
        seen = [first]
        for key in "ds":
            with page.expect_navigation():
                page.keyboard.press(key)
            expect(page.locator("#backlog")).to_contain_text("17 waiting")
            seen.append(page.get_attribute(".detail", "data-id"))
        assert len(set(seen)) == 3
        page.goto(f"/image?id={first}")
        expect(page.locator("dl")).to_contain_text(re.compile(r"reviewed\s*ann, 20"))
    [file] = site.run("export", "--reviewed", "--format", "jsonl", "--output", tmp_path)["files"]
    row = json.loads(Path(file).read_text())
    assert (row["id"], sorted(row["tags"])) == (first, sorted([kept, "dusk"]))


def test_filters_and_reasons_tell_the_truth(page):
    page.goto("/?q=blue&with=word:red")
    expect(page.locator(".state")).to_contain_text("The filters leave nothing")
    click(page, "Show 20 pictures without them")
    page.goto("/image?id=red-dots-1&q=blue")
    expect(page.locator("#why")).to_have_count(0)
    page.goto("/image?id=red-dots-1&q=red")
    expect(page.locator("#why")).to_contain_text("It is tagged")
    page.get_by_label("Reject red").press("Enter")
    expect(page.locator("#why")).to_have_count(0)
    expect(page.locator("#tags :focus")).to_have_count(1)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#why")).to_contain_text("It is tagged")
    page.goto("/values?field=split&containing=TE")
    click(page, "test 18")
    assert len(shown(page)) == 18
    page.fill("#q", "trai")
    with page.expect_navigation():
        page.get_by_role("option", name="train").click()
    assert page.input_value("#q") == "split:train"


def test_another_sites_page_calls_a_public_server(browser, shop, home):
    with (
        serving(Response("<title>Shop</title>", mimetype="text/html")) as other,
        serving(create_app(shop.collection, home, Policy(token="x", public=True, origins=[other]))) as url,
        browser.new_context() as context,
    ):
        page = context.new_page()
        page.goto(other)
        post = "fetch(url + path, {method: 'POST', body: '{}', headers: {'Content-Type': 'application/json'}})"
        statuses = [
            page.evaluate(f"([url, path]) => {post}.then(r => r.status)", [url, path])
            for path in ("/api/dsl", "/api/teach")
        ]
        assert statuses == [200, 401]


def serious_faults(page):
    found = Axe().run(page).response["violations"]
    return [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")]


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_every_view_is_accessible_and_fits(browser, shop, home, width, scheme):
    views = [
        "/?q=red&like=red-dots-1&with=-year:2011",
        "/?q=submarine",
        "/?q=stirpes",
        "/image?id=red-dots-9&q=red&at=3",
        "/words",
        "/concepts",
        "/review",
        "/backlog",
        "/part?id=red-dots-1",
        "/values?field=split",
        "/review?word=unheard",
        "/image?id=no",
    ]
    with visiting(browser, shop, home, viewport={"width": width, "height": 800}, color_scheme=scheme) as page:
        for view in views:
            page.goto(view)
            assert serious_faults(page) == [], view
            assert page.evaluate("document.documentElement.scrollWidth") <= width, view

"""Image hosts that limit their clients, and pictures that change under their URLs."""

import time
from contextlib import contextmanager
from itertools import count

import pytest
from werkzeug import Request, Response

from faults import serving
from pictures import ids, kinds, png
from psm_es.errors import BadImage
from psm_indexer.features import fetch, pacing
from psm_indexer.features.hosts import named_hosts
from psm_indexer.ingest import rechecking
from psm_indexer.writing.teaching import teach
from psm_web.app import create_app
from psm_web.upkeep import watch_once

LOOPBACK = named_hosts("127.0.0.1", any_port=True)


@contextmanager
def hosted(site, respond, is_attached):
    """Yields what brings the collection up to date."""
    with serving(Request.application(respond)) as url:
        site.rows = [row | {"path": f"{url}/{row['path']}"} for row in site.rows]
        if is_attached:
            site.create_index()
        yield (lambda *more: site.attach("--allow-host", "127.0.0.1", *more)) if is_attached else site.index


@pytest.mark.parametrize("is_attached", [False, True])
def test_a_host_that_asks_for_a_pause_gets_it_and_every_picture_arrives(nodes, site_on, is_attached):
    site, served, closed_until, refused = site_on(nodes("opensearch")), count(1), [0.0], []

    def limited(request):
        if time.monotonic() < closed_until[0]:
            refused.append(request.path)
            return Response(status=429, headers={"Retry-After": "1"})
        if next(served) in (10, 30):
            closed_until[0] = time.monotonic() + 0.9
        return Response((site.folder / request.path[1:]).read_bytes())

    with hosted(site, limited, is_attached) as update:
        assert (update()["skipped"], site.run("status")["with_images"]) == ([], 60)
    # Only the requests that were already under way.
    assert 2 <= len(refused) <= 16


def test_a_host_that_never_relents_is_given_up(monkeypatch):
    monkeypatch.setattr(pacing, "LONGEST_INTERVAL", 0.001)
    for pause, tries in (("0", fetch.TRIES), ("86400", 1), ("Fri, 01 Jan 2100 00:00:00 GMT", 1)):
        asked, refusal = [], Response(status=429, headers={"Retry-After": pause})
        with serving(Request.application(lambda request, asked=asked, r=refusal: asked.append(1) or r)) as url:
            with pytest.raises(BadImage, match="answered 429"):
                fetch.download(url, LOOPBACK, {})
            assert len(asked) == tries


@pytest.mark.parametrize("is_attached", [False, True])
def test_a_picture_that_is_replaced_under_its_url_is_found_by_a_conditional_request(
    site, home, is_attached, monkeypatch
):
    sent, headers = [], {}

    def with_etag(request):
        response = Response((site.folder / request.path[1:]).read_bytes(), headers=headers)
        response.add_etag()
        sent.append(response.make_conditional(request).status_code)
        return response

    def replace(colour, update):
        (site.folder / "bluedots-9.png").write_bytes(png(colour, "dots", 9))
        sent.clear()
        update()
        return [each for each in ("red", "green", "blue") if "blue-dots-9" in ids(site.search(each))]

    with hosted(site, with_etag, is_attached) as update:
        update()
        assert sent == [200] * 60
        teach(site.collection, "favourite", {"blue-dots-8": "yes"})
        assert (update()["written"], sent[60:]) == (0, [304] * 60)
        assert (replace("red", update), sent.count(304)) == (["red"], 59)
        assert kinds(site.search("tag:favourite")) == {"blue-dots"}

        service = create_app(site.collection, home).extensions["psm_es"]
        assert (replace("green", lambda: watch_once(service)), sent) == (["red"], [])
        monkeypatch.setattr(rechecking, "DAY", 0)
        headers["Cache-Control"] = "max-age=3600"
        assert replace("green", lambda: watch_once(service)) == ["green"]
        assert (replace("blue", update), sent) == (["green"], [])
        assert replace("blue", lambda: update("--full")) == ["blue"]

        (site.folder / "bluedots-9.png").write_text("<html>Down for maintenance</html>")
        assert "keeps the picture" in update("--full")["skipped"][0]["reason"]
    assert (update("--full")["count"], "blue-dots-9" in ids(site.search("blue"))) == (60, True)

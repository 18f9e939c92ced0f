"""A large collection's first hits come from a shallow vector search. Here a small one is treated so."""

import pytest

from conftest import Site
from pictures import ids, write_pictures
from psm_es.query import cutoff
from psm_es.query.results import page

HEAD = 8


@pytest.fixture(scope="module", params=["opensearch", "elasticsearch"])
def ranker(request, nodes, tmp_path_factory):
    site = Site(nodes(request.param), tmp_path_factory.mktemp("head"), "head")
    site.rows = write_pictures(site.folder, each=30)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PSM_ES_HOME", str(tmp_path_factory.mktemp("home")))
        site.index()
    yield site.ranker()
    site.remove()


def treat_as_large(monkeypatch, neighbours):
    whole = cutoff.Look.neighbours
    monkeypatch.setattr(page, "FEW_DOCUMENTS", 0)
    monkeypatch.setattr(page, "HEAD", HEAD)
    monkeypatch.setattr(
        cutoff.Look, "neighbours", lambda look, reach: neighbours if reach is cutoff.Reach.HEAD else whole(look, reach)
    )


@pytest.mark.parametrize("text", ["", "dots"])
@pytest.mark.parametrize("neighbours", [HEAD - 3, HEAD + 1, 1000])
def test_pages_of_any_size_give_every_hit_once_in_one_order(ranker, monkeypatch, text, neighbours):
    asked = {"text": text, "like": "green-dots-1", "strictness": 0.2}
    exact = ids(ranker.search(**asked, size=200))
    assert len(exact) > 2 * HEAD
    treat_as_large(monkeypatch, neighbours)

    whole = ranker.search(**asked, size=200, facets=True)
    scores = [hit["score"] for hit in whole["hits"]]
    assert (sorted(ids(whole)), whole["total"], scores) == (sorted(exact), len(exact), sorted(scores, reverse=True))
    # Only a head that is full and shallow can have missed one of the best.
    assert (ids(whole) == exact) == (neighbours != HEAD + 1)
    for size in (3, HEAD, HEAD + 1):
        pages = [ranker.search(**asked, size=size, offset=offset) for offset in range(0, len(exact), size)]
        assert [id for each in pages for id in ids(each)] == ids(whole)
        assert [each["more"] for each in pages] == [True] * (len(pages) - 1) + [False]


def test_the_nearest_still_fill_the_first_page(ranker, monkeypatch):
    asked = {"text": "stripes year:2011", "like": "green-dots-1", "size": HEAD}
    exact = ranker.search(**asked)
    treat_as_large(monkeypatch, 1000)
    assert exact["near"]
    # The same points are summed in another order, in single precision.
    near = [hit | {"score": pytest.approx(hit["score"], abs=1e-7)} for hit in exact["near"]]
    assert ranker.search(**asked) == exact | {"near": near}

"""What earlier releases stored opens whole. Each fixture is a dump of two collections, as its release wrote them."""

import json

import pytest
from PIL import Image
from werkzeug import Response

from faults import faulty
from manual import blocks
from pictures import ids, kinds, png
from psm_es import PsmError
from psm_es.document.schema import psm_of
from psm_es.images.decoding import content_hash
from psm_es.text import rules
from psm_es.text.words import key
from psm_indexer.features.cache import open_cache
from psm_indexer.progress import silent
from psm_indexer.state.options import options_of
from psm_indexer.writing import given, upgrading
from psm_indexer.writing.switch import writing_run
from psm_indexer.writing.teaching import teach
from releases import dump


def read_source_again(site):
    if site.kind == "own":
        return site.run("index", site.folder / "manifest.jsonl", "--moved")
    return site.run("attach", site.name, "--image-root", site.folder)


def assert_whole(site):
    assert site.run("status").items() >= {"count": 30, "with_words": 26, "coverage": 1.0}.items()
    for query, expected in dump(site.format)["searches"][site.kind].items():
        found = ids(site.search(query))
        # Which untagged pictures pass the cut-off for a word with one example is the model's to say.
        if query in ("Dänemark", "Späť"):
            assert found[0] == {"Dänemark": "red-stripes-0", "Späť": "green-stripes-9"}[query]
        else:
            assert sorted(found) == expected, query
    assert kinds(site.search("", "blue-dots-0", size=4)) == {"blue-dots"}
    assert site.run("show", "red-dots-2")["corrections"] == [{"word": "red", "verdict": "no"}]
    assert site.run("show", "red-stripes-0").items() >= {"width": 128, "title": "Café in Křivoklát KX-450"}.items()
    plain = json.loads(blocks("json", site.name)[site.node.kind == "opensearch"])
    assert {hit["_id"][:-2] for hit in site.engine.search(site.name, plain)["hits"]["hits"][:4]} == {"green-dots"}


def formats(site):
    return {psm_of(hit)["format"] for hit in site.documents().values()}


def editions(site):
    return {psm_of(hit).get("edition") for hit in site.documents().values()}


def test_it_is_searchable_and_teachable_with_no_command(released):
    assert_whole(released)
    assert formats(released) == {released.format}
    teach(released.collection, "zorblax", {"blue-dots-1": "yes"})
    assert ids(released.search("zorblax")) == ["blue-dots-1"]
    assert_whole(released)


def test_a_rollback_upgrades_it_and_restores_the_earlier_model(released):
    assert released.run("rollback") == {"generation": 1, "previous": 2, "count": 30}
    assert formats(released) == {2}
    assert_whole(released)


def test_an_upgrade_that_is_cut_off_serves_on_and_is_finished_by_the_next_run(released, monkeypatch):
    monkeypatch.setattr(rules, "OWN_RULES", rules.OWN_RULES + 1)

    def half(request, forward):
        if request.path != "/_bulk" or b".corrections" in request.get_data():
            return forward()
        forward(b"".join(request.get_data().splitlines(keepends=True)[:30]))
        return Response(status=500)

    with faulty(released.node, half) as url:
        released.refused("train", engine=url)
    assert len(editions(released)) == 2
    assert_whole(released)

    assert read_source_again(released).items() >= {"encoded": 0, "generation": 3}.items()
    assert (formats(released), len(editions(released))) == ({2}, 1)
    assert_whole(released)
    assert released.engine.count(released.name, {"term": {"psm.found": "krivoklat"}}) == 1
    options = options_of(released.collection, released.collection.pointer(), 3)
    assert (options.seed, options.never_predict) == (1, ["secret"])


def test_its_verdicts_follow_their_pictures(released):
    first = released.folder / "red-dots-2.png"
    Image.open(first).resize((256, 192), Image.Resampling.LANCZOS).save(first)
    (released.folder / "green-stripes-9.png").write_bytes(png("green", "stripes", 99))
    assert read_source_again(released)["notes"] == {"unmatched verdict": 1}
    assert released.run("show", "red-dots-2")["corrections"] == [{"word": "red", "verdict": "no"}]
    assert released.run("show", "green-stripes-9")["corrections"] == []


def test_it_can_be_dropped_with_its_thumbnails(released, home):
    hash = content_hash((released.folder / "red-dots-2.png").read_bytes())
    with open_cache(home) as cache:
        assert cache.thumbnail(hash)
    assert released.run("drop", "--yes")["verdicts"] == 4
    assert released.indices() == ([released.name] if released.kind == "attached" else [])
    with open_cache(home) as cache:
        assert cache.thumbnail(hash) is None


def test_a_backup_of_format_1_restores(site, tmp_path):
    (tmp_path / "backup.json").write_text(dump(2)["backup"], "utf-8")
    site.run("restore", tmp_path / "backup.json")
    site.index()
    assert sorted(ids(site.search("tag:favourite"))) == ["blue-dots-9", "green-dots-1"]
    assert site.run("show", "red-dots-2")["corrections"] == [{"word": "red", "verdict": "no"}]
    assert options_of(site.collection, site.collection.pointer(), 1).never_predict == ["secret"]


def test_other_word_rules_rewrite_the_documents(either, monkeypatch):
    before = editions(either)
    monkeypatch.setattr(rules, "OWN_RULES", rules.OWN_RULES + 1)
    assert len(either.search("green")["hits"]) == 20
    either.run("train")
    after = editions(either)
    assert len(before | after) == 2 == len(before) + len(after)
    monkeypatch.setattr(rules, "OWN_RULES", rules.OWN_RULES - 1)
    assert "later version of psm-es" in either.refused("train")


def test_a_lemmatiser_rewrites_only_the_keys_that_it_changes_and_an_older_one_none(either, monkeypatch):
    def rewritten_by(version, **changes):
        def versions():
            return {id: (hit["_index"], hit["_version"]) for id, hit in either.documents().items()}

        with monkeypatch.context() as patch:
            patch.setattr(upgrading, "lemmatiser", lambda: version)
            patch.setattr(given, "key", lambda text, language: changes.get(text) or key(text, language))
            before = versions()
            with writing_run(either.collection, silent):
                return {id for id, now in versions().items() if now != before[id]}

    assert (rewritten_by("98.0"), either.collection.pointer().needs_refit) == (set(), False)
    dotted = {row["id"] for row in either.rows if "dots" in row.get("tags", ())}
    assert rewritten_by("99.0", dots="dotty") == dotted
    assert either.collection.pointer().needs_refit
    assert rewritten_by("98.0") == rewritten_by("99.0", dots="dotty") == set()


def test_unknown_keys_are_ignored_and_a_later_format_is_named(site):
    site.index()
    pointer = site.collection.stored("pointer")["_source"]
    site.collection.save("pointer", pointer | {"added_later": 1})
    site.engine.request("POST", f"/{site.name}/_update/red-dots-1", {"doc": {"psm": {"later": 1}}}, refresh="true")
    assert site.run("show", "red-dots-1")["tags"] == ["red", "dots"]
    site.collection.save("pointer", pointer | {"format": 99})
    with pytest.raises(PsmError, match="Upgrade psm-es"):
        site.search("red")

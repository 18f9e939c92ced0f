"""Corrections and exports."""

import csv
import json
import shutil

import pytest
from PIL.PngImagePlugin import PngInfo

from pictures import draw, ids, kinds, png
from psm_es import PsmError
from psm_indexer.writing.teaching import rename, teach, teach_words, undo


def test_a_correction_counts_at_once_and_can_be_undone(either):
    before = either.search("green")
    earlier = teach(either.collection, "Green", {"green-dots-1": "no", "green-dots-9": "no", "red-dots-9": "yes"})
    assert set(ids(either.search("green"))) == set(ids(before)) - {"green-dots-1", "green-dots-9"} | {"red-dots-9"}
    assert "green-dots-1" not in ids(either.search("tag:green"))
    teach(either.collection, "Green", earlier)
    assert either.search("green") == before


def test_a_new_word_is_learned_by_retraining(either):
    teach(either.collection, "zorblax", {f"blue-dots-{n}": "yes" for n in range(5)})
    assert len(either.search("zorblax")["hits"]) == 5
    either.run("train")
    either.run("reindex")
    assert kinds(either.search("zorblax", size=10)) == {"blue-dots"}
    assert len(either.search("zorblax", size=10)["hits"]) == 10
    either.run("rollback")
    assert len(either.search("zorblax")["hits"]) == 5


def test_a_correction_follows_a_file_that_is_moved_then_rekeyworded_then_moved(site):
    site.index()
    teach(site.collection, "favourite", {"blue-dots-9": "yes"})
    note = PngInfo()
    note.add_text("Comment", "edited")
    for id in ("moved", None, "moved again"):
        if id:
            (site.folder / site.rows[-1]["path"]).rename(site.folder / f"{id}.png")
            site.rows[-1] |= {"id": id, "path": f"{id}.png"}
        else:
            draw("blue", "dots", 9).save(site.folder / "moved.png", pnginfo=note)
        assert site.index()["written"] == 1
        assert ids(site.search("tag:favourite")) == [site.rows[-1]["id"]]


def taught(site, *words):
    return [sorted(ids(site.search(f"tag:{word}", all=True))) for word in words]


def test_verdicts_stay_with_their_pictures_when_two_files_swap_names(either):
    teach(either.collection, "first", {"red-dots-0": "yes"})
    teach(either.collection, "second", {"red-dots-1": "yes"})
    for swapped in ([["red-dots-1"], ["red-dots-0"]], [["red-dots-0"], ["red-dots-1"]]):
        for name, number in zip(("reddots-0.png", "reddots-1.png"), swapped, strict=True):
            (either.folder / name).write_bytes(png("red", "dots", int(number[0][-1])))
        assert either.update()["notes"] == {}
        assert taught(either, "first", "second") == swapped


def test_a_verdict_skips_a_new_picture_under_the_old_name_and_is_reported(either):
    teach(either.collection, "favourite", {"red-dots-0": "yes", "red-dots-1": "yes", "red-dots-2": "yes"})
    teach(either.collection, "favourite", {"red-dots-2": "none"})
    for number in (0, 2):
        (either.folder / f"reddots-{number}.png").write_bytes(png("red", "dots", 70 + number))
    assert either.update()["notes"] == {"unmatched verdict": 1}
    assert taught(either, "favourite") == [["red-dots-1"]]
    assert either.run("status")["unmatched_verdicts"] == 1
    [finding] = [finding for finding in either.run("report") if finding["kind"] == "unmatched verdict"]
    assert (finding["path"], "favourite" in finding["reason"]) == ("red-dots-0", True)

    (either.folder / "reddots-3.png").write_bytes(png("red", "dots", 0))
    assert either.update()["notes"] == {}
    assert taught(either, "favourite") == [["red-dots-1", "red-dots-3"]]


def test_a_verdict_follows_a_new_name_with_new_keywords_and_reaches_resized_copies(either, home):
    teach(either.collection, "favourite", {"blue-dots-9": "yes"})
    shutil.rmtree(home / "cache")
    note = PngInfo()
    note.add_text("Comment", "edited")
    draw("blue", "dots", 9).save(either.folder / "renamed.png", pnginfo=note)
    either.rows[-1] = {"id": "renamed", "path": "renamed.png"}
    either.update()
    assert taught(either, "favourite") == [["renamed"]]

    draw("blue", "dots", 9, size=(384, 288)).save(either.folder / "larger.jpg", quality=85)
    draw("blue", "dots", 9, size=(96, 72)).save(either.folder / "smaller.png")
    either.rows[-1:] = [{"id": "larger", "path": "larger.jpg"}, {"id": "smaller", "path": "smaller.png"}]
    assert either.update()["notes"] == {}
    assert taught(either, "favourite") == [["larger", "smaller"]]
    teach(either.collection, "favourite", {"smaller": "none"})
    assert taught(either, "favourite") == [["larger"]]


def test_a_verdict_on_a_product_stays_with_it(either):
    shirt = either.rows[0] | {"id": "shirt", "tags": ["premium"]}
    either.rows[:1] = []
    either.rows += [shirt, shirt | {"id": "twin"}]
    either.update()
    assert teach_words(either.collection, ["premium"], {"twin": "no"}).changed == 1
    teach(either.collection, "favourite", {"red-dots-1": "yes"})
    assert taught(either, "premium") == [[shirt["id"]]]

    either.rows[-1] = either.rows[10] | {"id": "later"}
    assert either.update()["notes"] == {"unmatched verdict": 1}
    assert taught(either, "premium", "favourite") == [[shirt["id"]], ["red-dots-1"]]


def test_a_verdict_on_a_file_reaches_its_copies(site):
    shutil.copy(site.folder / "reddots-1.png", site.folder / "same.png")
    site.run("index", site.folder, "--encoder", "classic")
    teach(site.collection, "favourite", {"same.png": "yes"})
    assert taught(site, "favourite") == [["reddots-1.png", "same.png"]]


def test_bad_teaching_changes_nothing(site):
    site.index()
    for word, verdicts in (
        ("", {"red-dots-1": "yes"}),
        ("x", {}),
        ("x", {"red-dots-1": "maybe"}),
        ("x", {"red-dots-1": "yes", "no": "yes"}),
    ):
        with pytest.raises(PsmError):
            teach(site.collection, word, verdicts)
    assert site.collection.corrections_index not in site.indices()


def test_exports_keep_tags_and_predictions_apart_and_text_as_text(site, tmp_path):
    site.rows[0] |= {"title": "=1+1", "tags": ["@home", "red", "stripes"]}
    site.index()
    teach(site.collection, "dots", {"blue-dots-9": "no"})
    with open(site.run("export", "--output", tmp_path / "out")["files"][0], encoding="utf-8-sig") as file:  # noqa: PTH123
        rows = {row["id"]: row for row in csv.DictReader(file)}
    assert (rows["red-stripes-0"]["title"], rows["red-stripes-0"]["tags"]) == ("'=1+1", "'@home; red; stripes")
    assert (rows["blue-dots-9"]["tags"], rows["blue-dots-9"]["predicted_words"]) == ("", "blue")

    [exported] = site.run("export", "--format", "jsonl", "--output", tmp_path / "out")["files"]
    again = f"{site.name}-again"
    site.run("index", exported, "--encoder", "classic", "--name", again)
    assert site.run("status", "--name", again)["with_words"] == 42


def test_sidecars_teach_no_predictions_and_overwrite_nothing_of_others(site):
    site.rows[0]["tags"] += ["<b> & co"]
    site.index()
    theirs, edited = site.folder / "reddots-1.png.xmp", site.folder / "reddots-2.png.xmp"
    theirs.write_text("<theirs/>")
    arguments = ("export", "--format", "xmp", "--output", site.folder)
    assert site.run(*arguments)["not_overwritten"] == [theirs.name]
    edited.write_text(edited.read_text() + "<!-- edited -->")
    assert sorted(site.run(*arguments)["not_overwritten"]) == [theirs.name, edited.name]
    assert (theirs.read_text(), edited.read_text()[-10:]) == ("<theirs/>", "edited -->")
    assert "<rdf:li>blue</rdf:li>" in (site.folder / "bluedots-9.png.xmp").read_text()

    folder = f"{site.name}-folder"
    site.run("index", site.folder, "--encoder", "classic", "--name", folder)
    assert site.run("show", "bluedots-9.png", "--name", folder)["tags"] == []
    assert site.run("show", "redstripes-0.png", "--name", folder)["tags"] == ["red", "stripes", "<b> & co"]
    (site.folder / f"{site.name}.csv").write_text(json.dumps("mine"))
    assert "not as psm-es wrote it" in site.refused("export", "--output", site.folder)


def test_a_rejected_phrase_no_longer_matches_by_its_caption(site):
    site.rows[0] |= {"tags": ["candy cane"], "title": "A candy cane"}
    site.index()
    teach(site.collection, "candy cane", {"red-stripes-0": "no"})
    assert "red-stripes-0" not in ids(site.search("candy cane"))
    assert "red-stripes-0" in ids(site.search("candy"))


def test_undo_takes_back_only_its_own_action(site):
    site.index()
    collection, both = site.collection, {"red-dots-1": "yes", "red-dots-2": "yes"}
    first = teach_words(collection, ["sale"], both, "ann")
    assert (first.changed, teach_words(collection, ["sale"], both, "ann").changed) == (2, 0)
    second = teach_words(collection, ["sale"], {"red-dots-1": "no"}, "ann")
    teach_words(collection, ["sale"], {"red-dots-2": "yes"}, "bob")
    assert [undo(collection, second.given), undo(collection, second.given)] == [1, 0]
    assert taught(site, "sale") == [["red-dots-1", "red-dots-2"]]
    assert undo(collection, first.given) == 1
    assert taught(site, "sale") == [["red-dots-2"]]

    with pytest.raises(PsmError, match="no action"):
        undo(collection, 0)

    merged = rename(collection, "dots", "stripes")
    assert [len(found) for found in taught(site, "dots", "stripes")] == [0, 42]
    assert {tuple(hit["tags"]) for hit in site.search("tag:green")["hits"]} == {("green", "stripes")}
    removed = rename(collection, "stripes", "")
    assert taught(site, "stripes") == [[]]
    for action in (removed, merged):
        undo(collection, action.given)
    assert [len(found) for found in taught(site, "dots", "stripes")] == [21, 21]


def test_renaming_takes_rejections_along_and_turns_no_no_into_a_yes(site):
    site.index()
    collection = site.collection
    teach(collection, "aviator", {"red-dots-1": "yes", "red-dots-2": "yes", "red-dots-3": "no", "red-dots-4": "no"})
    teach(collection, "shades", {"red-dots-2": "no", "red-dots-4": "yes"})
    rename(collection, "aviator", "shades")
    verdicts = [site.run("show", f"red-dots-{n}")["corrections"] for n in range(1, 5)]
    assert [(each["word"], each["verdict"]) for each in verdicts[2]] == [("shades", "no")]
    assert taught(site, "aviator", "shades") == [[], ["red-dots-1", "red-dots-4"]]
    for word, new in (("dots", "spots"), ("spots", "dots")):
        rename(collection, word, new)
    assert [len(found) for found in taught(site, "dots", "spots")] == [21, 0]

    mine, _ = (teach_words(collection, ["sale"], {"red-dots-1": "yes"}, client=tab) for tab in "ab")
    assert (undo(collection, mine.given), taught(site, "sale")) == (0, [["red-dots-1"]])


def test_rejecting_a_misspelling_spares_the_proper_word(nodes, site_on):
    site = site_on(nodes("opensearch"))
    for row in site.rows[:7]:
        row["tags"] = ["watches"]
    site.index()
    for verdict in ("yes", "no"):
        teach(site.collection, "watchs", {"red-stripes-0": verdict})
    with pytest.raises(PsmError, match="reject “watches”"):
        teach(site.collection, "watchs", {"red-stripes-1": "no"})
    assert [hit["tags"] for hit in site.search("tag:watches")["hits"]] == [["watches"]] * 7

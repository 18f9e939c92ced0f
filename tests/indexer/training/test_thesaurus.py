"""Broader terms, and suggestions in the owner's own terms."""

import csv
import json
from pathlib import Path

import pytest

from photos import bag, xmp
from pictures import ids, kinds
from psm_indexer.metadata.xmp import read_xmp

THESAURUS = 'term,broader\nred,"colours, warm"\n"colours, warm",colours\ngreen,colours|nature\ngreen,plants\n'


def test_a_broader_term_finds_its_narrower_ones_and_barring_it_bars_them(either, tmp_path):
    (tmp_path / "thesaurus.csv").write_text(THESAURUS)
    (tmp_path / "never.txt").write_text("colours\n")
    update = either.attach if either.collection.pointer().attached else either.index
    update("--synonyms", tmp_path / "thesaurus.csv")
    found = {text: ids(either.search(text)) for text in ("colours, warm", "plants", "colours dots", "tag:colours")}
    assert set(found["colours, warm"]) == set(ids(either.search("red")))
    assert [len(each) for each in found.values()] == [20, 20, 20, 28]
    assert kinds(either.search("stripes -colours")) == {"blue-stripes"}
    assert {entry["word"] for entry in either.run("show", "red-dots-9")["words"]} == {
        "red",
        "green",
        "blue",
        "dots",
        "stripes",
    }

    update("--never-predict", tmp_path / "never.txt")
    assert [len(either.search(text)["hits"]) for text in ("red", "colours", "blue")] == [14, 28, 20]


def test_a_heading_finds_what_lies_under_its_subdivisions(site, tmp_path):
    (tmp_path / "thesaurus.csv").write_text("term,broader\nred,colours: warm\nblue,Colours--Cool\n")
    site.index("--synonyms", tmp_path / "thesaurus.csv")
    assert set(ids(site.search("colours"))) == {row["id"] for row in site.rows if "green" not in row["id"]}
    assert kinds(site.search("colours: warm")) == {"red-dots", "red-stripes"}


@pytest.mark.parametrize("is_attached", [False, True])
def test_hierarchical_keywords_make_the_tree_and_terms_stay_as_they_are_typed(site, is_attached, tmp_path):
    for row in (row for row in site.rows if "tags" in row):
        row["tags"] = ["Dots, Polka"] if row["id"].startswith("blue-dots") else row["tags"]
    site.rows[0]["tags"] = ["warm|red", "stripes"]
    if is_attached:
        site.create_index()
    site.attach() if is_attached else site.index()
    assert kinds(site.search("warm")) == {"red-dots", "red-stripes"}
    assert len(site.search("warm")["hits"]) == 20

    [file] = site.run("export", "--format", "jsonl", "--output", tmp_path)["files"]
    rows = {row["id"]: row for row in map(json.loads, Path(file).read_text().splitlines())}
    assert (rows["blue-dots-1"]["tags"], rows["blue-dots-9"]["predicted_words"]) == (["Dots, Polka"],) * 2
    [file] = site.run("export", "--output", tmp_path)["files"]
    with Path(file).open(encoding="utf-8-sig") as lines:
        assert "Dots, Polka" in [row["predicted_words"] for row in csv.DictReader(lines)]


def test_exported_sidecars_keep_each_photos_tree(site, tmp_path):
    paths = ["Animals|Birds|Heron", "Animals", "Colours|Heron", "Places|Oslo"]
    (site.folder / "reddots-9.png.xmp").write_bytes(xmp(bag("lr:hierarchicalSubject", *paths)))
    site.index()
    site.run("export", "--format", "xmp", "--output", tmp_path / "out")
    written = read_xmp((tmp_path / "out/reddots-9.png.xmp").read_bytes())
    assert (written.is_final, [path for path in written.paths if "predicted" not in path]) == (True, paths)

"""Exported XMP, as ExifTool and `index` read it."""

import json
import shutil
import subprocess
from contextlib import closing

from engines import require
from psm_indexer.ledger import Ledger
from psm_indexer.metadata import with_metadata
from psm_indexer.reports.sidecars import write_sidecars
from psm_indexer.reports.tag_trees import tree_of
from psm_indexer.sources.record import Record

TAGS = ["Třeboň", "AC/DC", "Curie, Marie", "<b> & co"]
ROW = {"id": "a", "references": ["x/a.jpg"], "people": ["Curie, Marie"], "predicted_words": ["heron"]}
ROW["tree"] = [[tag] for tag in TAGS]


def export(folder, *rows, short_names=False):
    with closing(Ledger(folder, "--output")) as ledger:
        return write_sidecars(ledger, rows, short_names)


def exiftool(*arguments):
    require(shutil.which("exiftool"), "ExifTool")
    return subprocess.run(["exiftool", *arguments], check=True, capture_output=True).stdout


def tags_read_back(path):
    return with_metadata(Record("a", sidecars=[str(path)]), b"")[0].tags


def test_exiftool_reads_tags_and_the_branch_of_predictions(tmp_path):
    export(tmp_path, ROW)
    [read] = json.loads(exiftool("-json", "-struct", "-validate", "-xmp:all", tmp_path / "x/a.jpg.xmp"))
    assert (read["Subject"], read["PersonInImage"], read["Validate"]) == (TAGS, ["Curie, Marie"], "OK")
    assert read["HierarchicalSubject"] == [*TAGS, "psm-es predicted|heron"]
    assert read["TagsList"] == ["Třeboň", "AC|DC", *TAGS[2:], "psm-es predicted/heron"]


def test_predictions_do_not_come_back_after_a_photo_manager_has_flattened_them(tmp_path):
    export(tmp_path, ROW)
    assert tags_read_back(tmp_path / "x/a.jpg.xmp") == TAGS
    exiftool("-TagsList=", "-Subject+=psm-es predicted", "-Subject+=heron", "-Subject+=reed", tmp_path / "x/a.jpg.xmp")
    assert tags_read_back(tmp_path / "x/a.jpg.xmp") == [*TAGS, "reed"]


def test_no_document_takes_anothers_sidecar(tmp_path):
    others = [ROW | {"references": [name], "tree": [["other"]], "people": []} for name in ("x/a.png", "x/a.png")]
    assert export(tmp_path, ROW, *others, short_names=True) == ["x/a.png.xmp"]
    assert [tags_read_back(tmp_path / name) for name in ("x/a.xmp", "x/a.png.xmp")] == [TAGS, ["other"]]


def test_a_tag_that_was_removed_in_immich_is_gone(tmp_path):
    export(tmp_path, ROW)
    exiftool("-TagsList-=Třeboň", "-TagsList+=Places/Oslo", tmp_path / "x/a.jpg.xmp")
    assert set(tags_read_back(tmp_path / "x/a.jpg.xmp")) == {*TAGS[1:], "Places", "Oslo"}


def test_a_manifests_hierarchy_is_kept_and_a_rejected_tag_leaves_its_end():
    broader = [("Heron", "Birds"), ("Birds", "Animals"), ("Oak", "Trees")]
    tree = tree_of(["Animals", "Birds", "Heron", "Trees", "dawn"], [["Trees", "Oak"]], broader, {"oak"}, "en")
    assert tree == [["Trees"], ["Animals", "Birds", "Heron"], ["dawn"]]

"""`index`: what a run reads, writes, keeps and refuses."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner
from PIL import Image, PngImagePlugin
from werkzeug import Request, Response

from faults import faulty, serving
from pictures import draw, ids, kinds, png, write_manifest, write_pictures
from psm_es.cli import cli
from psm_es.document.schema import psm_of
from psm_es.errors import BadImage, NotFound
from psm_indexer.features import extraction
from psm_indexer.ingest import run
from psm_indexer.ingest.own import synchronise
from psm_indexer.metadata import sidecars
from psm_indexer.training import fitting
from psm_web.app import create_app


def test_every_document_has_concepts_and_predicted_words(site):
    summary = site.index()
    assert (summary["count"], summary["encoded"], summary["generation"]) == (60, 60, 1)
    for hit in site.documents().values():
        concepts = psm_of(hit)["concepts"]
        [member] = (name for name in concepts if name.endswith("_member"))
        assert 0.9 < sum(concepts.values()) - concepts[member] < 1.001
        assert set(psm_of(hit)["words"]) == set(hit["_id"].split("-")[:2])
    assert site.run("status").items() >= {"engine": site.node.url, "count": 60, "coverage": 1.0, "skipped": []}.items()


def test_a_later_run_reads_only_what_changed(site):
    site.index()
    assert site.index().items() >= {"written": 0, "unchanged": 60, "refitted": False}.items()

    edited, times = site.folder / "reddots-9.png", (site.folder / "reddots-9.png").stat()
    edited.write_bytes(png("blue", "stripes", 77))
    os.utime(edited, ns=(times.st_atime_ns, times.st_mtime_ns))
    (site.folder / "reddots-8.png").rename(site.folder / "moved.png")
    site.rows[18] |= {"id": "moved", "path": "moved.png"}
    (site.folder / "reddots-7.png").unlink()
    summary = site.index()
    assert summary.items() >= {"written": 2, "encoded": 1, "removed": 2, "count": 59, "refitted": False}.items()
    assert "red-dots-9" in ids(site.search("blue stripes"))
    assert ids(site.search("red dots split:test")) == ["moved"]


def test_much_changed_words_bring_a_refit(site):
    site.index()
    for row in site.rows[:7]:
        row["tags"] += ["candy", "awning"]
    assert site.index()["generation"] == 2
    assert kinds(site.search("candy split:test", size=3)) == {"red-stripes"}


def test_a_limit_takes_a_sample_that_a_later_run_completes(site):
    assert site.index("--limit", 50)["count"] == 50
    assert site.index().items() >= {"count": 60, "encoded": 10, "refitted": True}.items()


def test_a_first_run_is_searchable_by_every_files_own_words_before_it_encodes(site, home, monkeypatch):
    monkeypatch.setattr(run, "EARLY_MODEL", 16)
    monkeypatch.setattr(synchronise, "WRITE_SECONDS", 0)
    monkeypatch.setattr(extraction, "effective_n_jobs", lambda _: 1)
    site.rows[3]["title"] = "Harbour at dusk"
    (site.folder / site.rows[5]["path"]).write_bytes(b"not a picture")
    web, seen, extract = create_app(site.collection, home).test_client(), [], run.Run.extract

    def look(*arguments):
        for batch in extract(*arguments):
            site.engine.refresh(site.collection.pointer().index)
            found = site.search("dots green")
            seen.append((found["generation"], {*ids(found)}, ids(site.search("harbour"))))
            yield batch

    def before_encoding(*arguments):
        assert site.run("status").items() >= {"count": 60, "with_images": 0, "generation": 0}.items()
        assert ids(site.search("bluedots-9")) == ["blue-dots-9"]
        assert len(ids(site.search("red split:train"))) == 14
        assert site.engine.count(site.name, {"match": {"title": "dusk"}}) == 1
        with pytest.raises(NotFound, match="Words work already"):
            site.search("", "blue-dots-9")
        assert "Harbour at dusk" in web.get("/?q=harbour").text
        for path in (
            "/image?id=blue-dots-9&q=blue",
            "/thumbnail?id=blue-dots-9",
            "/words",
            "/concepts",
            "/api/words?q=b",
        ):
            assert web.get(path).status_code == 200, path
        return look(*arguments)

    monkeypatch.setattr(run.Run, "extract", before_encoding)
    assert site.index().items() >= {"generation": 2, "count": 59, "written": 59, "encoded": 59}.items()
    tagged = {f"green-dots-{n}" for n in range(7)}
    assert [generation for generation, _, _ in seen] == [0, 1, 1, 1]
    assert all(found >= tagged and titled == [site.rows[3]["id"]] for _, found, titled in seen)
    assert seen[0][1] == tagged < seen[-1][1]


def test_a_killed_run_keeps_its_encoding(site):
    site.rows = write_pictures(site.folder, each=100)
    batch = extraction.IMAGES_PER_WORKER * extraction.effective_n_jobs(-1)

    def kill_at_first_picture(request, forward):
        if request.path == "/_bulk" and b'"embedding"' in request.get_data():
            process.kill()
            return Response(status=400)
        return forward()

    with faulty(site.node, kill_at_first_picture) as url:
        arguments = [
            "index",
            write_manifest(site.folder, site.rows),
            "--encoder",
            "classic",
            "--name",
            site.name,
            "--engine",
            url,
        ]
        process = subprocess.Popen([sys.executable, "-m", "psm_es", *arguments], env=os.environ | site.node.environment)
        assert process.wait(120) == -9
    summary = site.index()
    assert summary["count"] == 600
    assert summary["encoded"] <= max(600 - batch, 0)


def test_bad_images_are_skipped_and_named(site):
    (site.folder / "reddots-1.png").write_bytes(b"")
    (site.folder / "reddots-2.png").write_bytes(b"not a picture")
    assert site.index()["count"] == 58
    reasons = {entry["path"].rpartition("/")[2]: entry["reason"] for entry in site.run("status")["skipped"]}
    assert reasons.keys() == {"reddots-1.png", "reddots-2.png"}
    assert "empty" in reasons["reddots-1.png"]
    assert site.run("show", "red-dots-3")["tags"] == ["red", "dots"]


def test_a_missing_or_empty_source_deletes_nothing(site):
    site.index()
    for picture in site.folder.glob("*.png"):
        picture.unlink()
    assert "mounted" in site.refused("index", site.folder / "manifest.jsonl")
    (site.folder / "manifest.jsonl").write_text("")
    assert "manifest.jsonl" in site.refused("index", site.folder / "manifest.jsonl")
    shutil.rmtree(site.folder)
    assert "does not exist" in site.refused("index", site.folder / "manifest.jsonl")
    assert len(site.search()["hits"]) == 60


def test_a_part_of_the_source_that_is_out_of_reach_is_kept(site, tmp_path, monkeypatch):
    share, folder = tmp_path / "share", f"{site.name}-folder"
    site.rows += [
        row | {"id": f"far{row['id']}", "path": f"link/{row['path']}"} for row in write_pictures(share, each=4)
    ]
    (site.folder / "link").symlink_to(share)
    for _ in range(2):
        assert (
            site.index()["count"]
            == site.run("index", site.folder, "--encoder", "classic", "--name", folder)["count"]
            == 84
        )
        shutil.rmtree(share, ignore_errors=True)

    monkeypatch.setattr(synchronise, "MANY", 10)
    del site.rows[20:]
    assert "--shrunk" in site.refused("index", write_manifest(site.folder, site.rows))
    assert site.index("--shrunk")["count"] == 20


def test_a_name_remembers_its_source(site, tmp_path):
    site.index()
    site.folder = site.folder.rename(tmp_path / "else where")
    message = site.refused("index", site.folder / "manifest.jsonl")
    assert "--name NEW-NAME" in message
    assert f"--name {site.name} --moved" in message
    assert site.index("--moved").items() >= {"count": 60, "encoded": 0}.items()
    assert "--language en" in site.refused("index", site.folder / "manifest.jsonl", "--language", "de")


def test_an_index_that_has_our_name_is_left_alone(site):
    site.create_index()
    before = site.documents()
    assert "did not make" in site.refused("index", site.folder, "--encoder", "classic")
    assert (site.documents(), site.indices()) == (before, [site.name])


def test_a_full_engine_disk_gives_one_message(site):
    site.index()
    site.engine.request("PUT", f"/{site.name}/_settings", {"index.blocks.read_only_allow_delete": True})
    site.rows[0]["title"] = "changed"
    assert "disk is full" in site.refused("index", write_manifest(site.folder, site.rows))
    assert len(site.search()["hits"]) == 60


def test_a_folder_with_awkward_names_and_no_words(site):
    names = ["a/x.png", "b/x.png", "50% #1?.png", "caf\u00e9.png", "cafe\u0301.png", os.fsdecode(b"\xff.png")]
    folder = site.folder / "odd"
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(png("red", "dots", number))
    assert site.run("index", folder, "--encoder", "classic")["count"] == 6
    assert len(site.search("", "a/x.png", all=True)["hits"]) == 5
    assert site.run("show", "50% #1?.png")["words"] == []


def test_a_sheet_joins_a_folder_and_is_remembered(site, tmp_path):
    sheet = tmp_path / "words.csv"
    sheet.write_text("File;Keywords\nreddots-1.png;ladybird\nlost.png;ghost\n")
    summary = site.run(
        "index",
        site.folder,
        "--words",
        sheet,
        "--path-column",
        "File",
        "--tags-column",
        "Keywords",
        "--encoder",
        "classic",
    )
    assert summary["count"] == 60
    assert "lost.png" in json.dumps(summary["unmatched"])
    assert site.run("index", site.folder)["written"] == 0
    assert kinds(site.search("ladybird", size=5)) == {"reddots"}


def test_copies_with_ids_of_their_own_are_all_shown_and_trained_once(site):
    shutil.copy(site.folder / "reddots-1.png", site.folder / "copy.png")
    draw("red", "dots", 1, size=(384, 288)).save(site.folder / "larger.jpg", quality=90)
    tags = ["red", "dots", "enlarged"]
    site.rows += [{"id": "copy", "path": "copy.png"}, {"id": "larger", "path": "larger.jpg", "tags": tags}]
    site.index()
    same = {"red-dots-1", "copy", "larger"}
    assert same <= set(ids(site.search("red dots")))
    assert ids(site.search("tag:enlarged")) == ["larger"]
    assert site.run("status")["model"]["images"] == 60
    assert sum("duplicate" in finding["kind"] for finding in site.run("report")) == 2


def test_the_report_lists_wordless_images_boilerplate_and_implausible_tags(site):
    site.rows[0] |= {"tags": ["red", "stripes", "blue"], "title": "IMG_1234"}
    site.index()
    found = site.run("report")
    assert sum(finding["kind"] == "no words" for finding in found) == 18
    assert [finding["path"] for finding in found if finding["kind"] == "boilerplate"] == ["red-stripes-0"]
    doubtful = next(finding for finding in found if finding["kind"] == "doubtful tag")
    assert (doubtful["path"], doubtful["reason"][:6]) == ("red-stripes-0", "'blue'")


def test_mixed_and_many_columns_lose_nothing(site):
    site.rows[0] |= {"id": "007", "size": 42, "a": "x", "a.b": 1.5, "huge": 10**30} | {
        f"column {n}": n for n in range(600)
    }
    site.rows[1] |= {"size": "XL", "a": True}
    assert site.index()["count"] == 60
    assert (
        site.run("show", "007")["fields"].items()
        >= {"size": 42, "a.b": 1.5, "huge": str(10**30), "column 599": 599}.items()
    )
    for query, id in (
        ("size:40..50", "007"),
        ("size:xl", "red-stripes-1"),
        ("a.b:1.5", "007"),
        ('"column 7":7', "007"),
    ):
        assert ids(site.search(query)) == [id]


def test_typed_columns_are_compared_and_sorted_by_their_values(site):
    cells = [("950", "25/12/2018", "2 kg"), ("1.300,50", "04/05/2019", "500 g"), ("15.000", "30/01/2021", "1 kg")]
    for row in site.rows:
        del row["date"]
    for row, (price, day, weight) in zip(site.rows, cells, strict=False):
        row |= {"id": price, "price": price, "date": day, "weight": weight}
    site.rows[3] |= {"price": "2024-03-01", "due": "01/02/2024"}
    summary = site.index()
    types = {column["name"]: column["type"] for column in summary["columns"]}
    assert types.items() >= {"price": "number, decimal-comma", "date": "date, day-first", "split": "text"}.items()
    assert ids(site.search("price:1000..", sort="-price")) == ["15.000", "1.300,50"]
    assert ids(site.search("date:2018..", sort="date")) == ["950", "1.300,50", "15.000"]
    assert ids(site.search("date:2019-05")) == ["1.300,50"]
    assert ids(site.search("weight:..1kg", sort="weight")) == ["1.300,50", "15.000"]
    misfits = [finding["reason"] for finding in site.run("report") if finding["kind"] == "cell that does not fit"]
    assert [reason[:18] for reason in misfits] == ["price '2024-03-01'", "due '01/02/2024' i"]

    assert "--column-type due=day-first" in site.refused("search", "due:2024-02..")
    assert "no column is named 'dew'" in site.refused(
        "index", site.folder / "manifest.jsonl", "--column-type", "dew=date"
    )
    assert site.index("--column-type", "Due=day-first")["encoded"] == 0
    assert site.index()["written"] == 0
    assert ids(site.search("due:2024-02..")) == ["red-stripes-3"]


def test_a_dry_run_shows_the_reading_and_writes_nothing(site):
    manifest = site.folder / "m.csv"
    manifest.write_text("Bild;Wörter;Preis\nreddots-1.png;Käfer;1,50 €\nreddots-2.png;Hund;2 €\n", "cp1252")
    assert "--encoding cp1252" in site.refused("index", manifest, "--dry-run")
    shown = site.invoke("index", manifest, "--dry-run", "--encoding", "cp1252").stdout
    assert shown.startswith(
        "Bild    path (its values are images)\nWörter  field: text\nPreis   field: number, in eur\n"
    )
    assert '{"Preis": [1.5]}' in shown
    assert site.indices() == []
    summary = site.run("index", manifest, "--encoding", "cp1252", "--encoder", "classic")
    assert "These columns hold text: 'Wörter'" in summary["no_words"]
    assert "no_words" not in site.run("index", manifest, "--tags-column", "Wörter")


def test_a_product_is_one_document_and_its_unread_image_is_tried_again(site):
    site.rows[0]["path"] = "redstripes-0.png, second.png, lost.png"
    (site.folder / "second.png").write_bytes(b"not yet")
    assert (site.index()["count"], site.index()["written"]) == (60, 1)
    (site.folder / "second.png").write_bytes(png("blue", "dots", 88))
    assert [entry["path"] for entry in site.index()["skipped"]] == [str(site.folder / "lost.png")]
    assert len(psm_of(site.documents()["red-stripes-0"])["images"]) == 2
    assert site.index()["written"] == 0


def test_an_empty_mount_point_keeps_its_documents(site, tmp_path):
    def index(*options):
        return site.run("index", site.folder, "--words", tmp_path / "words.csv", "--encoder", "classic", *options)

    for name, seed in (("mount/deep/a.png", 71), ("mount/b.png", 72), ("old/c.png", 73), ("deleted/d.png", 74)):
        (site.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (site.folder / name).write_bytes(png("red", "dots", seed))
    (site.folder / "clip.AVI").write_bytes(b"video")
    (tmp_path / "words.csv").write_text("path,id,tags\nb.png,named,far\nreddots-1.png,,near\n")
    assert index().items() >= {"count": 64, "passed_over": {"avi": 1}}.items()
    (site.folder / "mount").rename(tmp_path / "away")
    (site.folder / "mount").mkdir()
    (site.folder / "old/c.png").rename(site.folder / "c.png")
    shutil.rmtree(site.folder / "deleted")
    summary = index()
    assert (summary["count"], summary["removed"], ids(site.search("tag:far"))) == (63, 2, ["named"])
    [kept] = summary["skipped"]
    assert (kept["path"], "(2) are kept" in kept["reason"]) == (str(site.folder / "mount"), True)
    assert index("--shrunk")["count"] == 61


def test_a_sidecar_that_cannot_be_read_once_loses_no_words(site, monkeypatch):
    def refuse(path, first):  # Permissions would not stop root.
        raise BadImage("cannot be read: Input/output error")

    def index_with_fault():
        with monkeypatch.context() as patch:
            patch.setattr(sidecars, "read_file", refuse)
            return site.index()

    (site.folder / "reddots-9.txt").write_text("A ladybird")
    assert "reddots-9.txt" in index_with_fault()["skipped"][0]["path"]
    assert site.index()["written"] == 1
    site.rows[19]["title"] = "Changed"
    assert index_with_fault()["written"] == 0
    assert site.run("show", "red-dots-9")["captions"] == ["A ladybird"]
    assert site.index()["written"] == 1


def test_an_empty_key_is_indexed_and_a_refused_document_stops_no_other(site):
    site.rows[0] |= {"": 0}
    site.index()
    stored = site.collection.stored("pointer")["_source"]
    site.collection.save("pointer", stored | {"fields": stored["fields"] | {"": {"exact": "fields."}}})
    strict = {"properties": {"fields": {"properties": {"odd": {"type": "integer"}}}}}
    site.engine.request("PUT", f"/{site.name}/_mapping", strict)
    site.rows[1] |= {"odd": "text"}
    site.rows[2] |= {"title": "Changed"}
    summary = site.index()
    assert (summary["written"], [entry["path"] for entry in summary["skipped"]]) == (1, ["red-stripes-1"])
    assert "" not in site.collection.pointer().fields
    assert ids(site.search("unnamed:0")) == ["red-stripes-0"]


def test_text_inside_most_files_is_searched_and_not_learned(site):
    for number, picture in enumerate(sorted(site.folder.glob("*.png"))):
        text = PngImagePlugin.PngInfo()
        text.add_text("Description", "Scanned by Acme" if number >= 10 else "A grey heron")
        with Image.open(picture) as image:
            image.copy().save(picture, pnginfo=text)
    site.index()
    labels = site.ranker().live().generation.lexicon.labels
    assert ("heron" in labels, "acme" in labels) == (True, False)
    assert site.engine.count(site.name, {"term": {"psm.filed": "acme"}}) == 50
    assert site.index()["written"] == 0


def test_names_under_people_are_never_predicted(site):
    for row in site.rows[:7]:
        row["tags"] += ["People/Friends/Tilda"]
    site.index()
    assert not [label for label in site.ranker().live().generation.lexicon.labels if "tilda" in label]
    assert len(site.search("Tilda")["hits"]) == 7


def test_secrets_in_addresses_reach_no_export(site, tmp_path):
    with serving(Request.application(lambda request: Response((site.folder / request.path[1:]).read_bytes()))) as url:
        site.rows = [{"path": f"{url}/{row['path']}?token=s3cret", "tags": row["tags"]} for row in site.rows[:5]]
        site.index()
    for kind in ("csv", "jsonl", "xmp"):
        assert site.run("export", "--format", kind, "--output", tmp_path / "out")["count"] == 5
    written = [path.name.encode() + path.read_bytes() for path in (tmp_path / "out").iterdir()]
    assert len(written) == 8
    assert b"s3cret" not in b"".join(written) + json.dumps(site.search("red")).encode()


@pytest.mark.parametrize(
    ("code", "is_known"), [("DE", True), ("ja", True), ("grc", True), ("xx", False), ("eng", False)]
)
def test_only_a_known_language_is_taken(code, is_known):
    assert ("no known language" in CliRunner().invoke(cli, ["index", "--language", code]).stderr) != is_known


def test_output_in_a_legacy_code_page_raises_no_error():
    code = "from psm_es.commands.shared import say; say('Caf\\xe9 \\u6865')"
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert output == b"Caf\xe9 \\u6865\n"


def test_an_example_finds_documents_without_an_image(site):
    site.rows += [
        {"id": "essay", "path": "", "captions": ["An essay on green dots"]},
        {"id": "memo", "path": "", "tags": ["red"]},
    ]
    site.index()
    [essay] = [
        hit for hit in site.search("", png("green", "dots", 50), explain=True)["hits"] if hit["id"] in ("essay", "memo")
    ]
    assert essay["id"] == "essay"
    assert sum(reason["points"] for reason in essay["why"]) == pytest.approx(essay["score"], abs=0.01)


def test_a_vocabulary_limits_what_is_predicted(site, tmp_path):
    (tmp_path / "terms.csv").write_text("term,synonyms,gloss\nCrimson,red|scarlet,\ndots,,\ngreen,,\n")
    (tmp_path / "never.txt").write_text("Green\n")
    site.index("--vocabulary", tmp_path / "terms.csv", "--never-predict", tmp_path / "never.txt")
    assert site.ranker().live().generation.lexicon.labels == ["crimson", "dots"]
    assert kinds(site.search("scarlet dots split:test")) == {"red-dots"}
    assert len(site.search("green")["hits"]) == len(site.search("blue")["hits"]) == 14


def test_manifest_urls_are_fetched_once_and_stay_on_their_host(site):
    asked, elsewhere = [], []

    @Request.application
    def pictures(request):
        asked.append(request.path)
        if request.path == "/away.png":
            return Response(status=302, headers={"Location": f"{other}/x.png"})
        return Response((site.folder / request.path[1:]).read_bytes())

    with (
        serving(Request.application(lambda request: elsewhere.append(request) or Response())) as other,
        serving(pictures) as url,
    ):
        site.rows = [row | {"path": f"{url}/{row['path']}"} for row in site.rows[:8]] + [
            {"id": "away", "path": f"{url}/away.png?key=secret"}
        ]
        summary = site.index()
        site.rows[0]["title"] = "changed"
        assert site.index()["written"] == 1
    assert (summary["count"], elsewhere, asked.count("/redstripes-0.png")) == (8, [], 1)
    assert "not an allowed host" in summary["skipped"][0]["reason"]
    assert "secret" not in json.dumps(summary)


def test_evaluate_compares_the_methods_and_writes_a_report(site, tmp_path):
    site.index()
    answers = [{"id": row["id"], "tags": row["id"].split("-")[:2]} for row in site.rows if row["split"] == "test"]
    result = site.run("evaluate", "--answers", write_manifest(tmp_path, answers), "--report", tmp_path / "report.html")
    assert (result["test_images"], result["training_images"], result["words"]) == (18, 42, 5)
    assert result["methods"].keys() == {"psm-es", "logistic", "kernel", "MBRM", "chapter"}
    assert result["methods"]["psm-es"]["map"] == 1
    assert (tmp_path / "report.html").read_text().count("<svg") == 3
    assert site.run("evaluate")["test_images"] == 8
    assert "not as psm-es wrote it" in site.refused("evaluate", "--report", tmp_path / "manifest.jsonl")


def test_the_chapters_model_ranks_through_the_engine(site):
    site.index("--model", "chapter", "--concepts", 6)
    assert site.run("status")["model"].items() >= {"model": "chapter", "concepts": 6}.items()
    assert all(id.startswith("green") for id in ids(site.search("green split:test", size=4)))


def test_a_caption_with_a_phrases_words_apart_counts_for_the_phrase(site, monkeypatch):
    monkeypatch.setattr(fitting, "LEAST_PHRASE_GAIN", -1)  # Here the phrase says no more than its words.
    for row in site.rows[:9]:
        row["title"] = "A candy cane"
    site.rows[39]["title"] = "A cane, and some candy"
    site.index()
    [hit] = site.search("candy cane", explain=True, filter=[{"ids": {"values": ["green-dots-9"]}}])["hits"]
    assert [(reason["kind"], reason["name"]) for reason in hit["why"]][:-1] == [("caption", "candy cane")]

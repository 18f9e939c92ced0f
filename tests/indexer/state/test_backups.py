"""`backup`, `restore`, `list` and `drop`, and the privacy of the home."""

import json
import stat
from pathlib import Path

import pytest
from werkzeug import Response

from faults import faulty
from pictures import ids, png
from psm_es import paths
from psm_indexer.features.cache import open_cache
from psm_indexer.writing.teaching import teach
from psm_web.app import create_app


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def listed(site):
    return {each["name"]: each for each in site.run("list") if each["name"].startswith(site.name)}


def test_a_backup_restores_under_another_name_before_or_after_indexing(site, site_on, nodes, tmp_path):
    (tmp_path / "never.txt").write_text("blue\n")
    site.index("--never-predict", tmp_path / "never.txt")
    teach(site.collection, "Späť", {"red-dots-1": "yes", "red-dots-2": "yes", "blue-dots-9": "yes"})
    teach(site.collection, "Späť", {"red-dots-2": "none"})
    file = tmp_path / "backup.json"
    assert site.run("backup", file)["verdicts"] == 4
    assert mode(file) == 0o600

    before, after = site_on(nodes("opensearch")), site_on(site.node)
    assert not before.run("restore", file)["exists"]
    assert listed(before)[before.name]["kind"] == "corrections only"
    before.index()
    after.rows = [row | {"id": f"new-{row['id']}"} for row in after.rows[:-1]]
    after.create_index()
    after.attach()
    summary = after.run("restore", file)
    assert (summary["refitted"], [each["path"] for each in summary["unmatched"]]) == (True, ["blue-dots-9"])
    assert sorted(ids(before.search("tag:späť"))) == ["blue-dots-9", "red-dots-1"]
    assert ids(after.search("tag:späť")) == ["new-red-dots-1"]
    for restored in (before, after):
        assert "blue" not in restored.ranker().live().generation.lexicon.labels

    teach(after.collection, "Späť", {"new-red-dots-1": "no"})
    assert not after.run("restore", file)["refitted"]
    assert ids(after.search("tag:späť")) == []


def test_a_bad_file_is_neither_restored_nor_overwritten(site, tmp_path):
    file = tmp_path / "backup.json"
    assert "no collection" in site.refused("backup", file)
    site.index()
    teach(site.collection, "x", {"red-dots-1": "yes"})
    site.run("backup", file)
    site.run("backup", file)
    good = file.read_text()
    damaged = [good.replace('"yes"', '"maybe"'), good.replace('"x"', "7"), good.replace('"seed": 0', '"seed": "a"')]
    for text in (good[:-20], "[]", "my notes", *damaged):
        file.write_text(text)
        assert "not a whole backup" in site.refused("restore", file, "--name", f"{site.name}-2")
        assert "not a whole backup" in site.refused("backup", file)
        assert file.read_text() == text
    file.write_text(json.dumps(json.loads(good) | {"format": 99}))
    assert "Upgrade psm-es" in site.refused("restore", file, "--name", f"{site.name}-2")
    assert list(listed(site)) == [site.name]


def test_a_backup_replaces_no_file_that_has_more(site, site_on, tmp_path):
    file, other = tmp_path / "backup.json", site_on(site.node)
    site.index("--seed", 5), other.index()
    site.run("backup", file)
    assert "with options that" in other.refused("backup", file)
    for id in ("red-dots-1", "red-dots-2"):
        teach(site.collection, "x", {id: "yes"})
        site.run("backup", file)
    good = file.read_text()
    assert f"backup of {site.name}, with 2 verdicts" in other.refused("backup", file)
    site.run("drop", "--yes"), site.index()
    assert "2 verdicts" in site.refused("backup", file)
    assert file.read_text() == good


def test_a_restore_bars_more_words_and_never_fewer(site, tmp_path):
    for word in ("blue", "green"):
        (tmp_path / "never.txt").write_text(word)
        site.index("--never-predict", tmp_path / "never.txt")
        site.run("backup", tmp_path / f"{word}.json")
    site.run("restore", tmp_path / "blue.json")
    assert sorted(site.ranker().live().generation.lexicon.labels) == ["dots", "red", "stripes"]


def test_drop_asks_saves_corrections_and_removes_only_what_is_ours(either, home):
    attached = either.collection.pointer().attached
    teach(either.collection, "favourite", {"red-dots-1": "yes"})
    either.run("reindex")
    create_app(either.collection, home).test_client().post("/api/uploads", data=png("red", "dots", 40))
    either.create_index(stranger := f"psm-es.{either.name}.images-0")
    assert listed(either)[either.name].items() >= {"kind": "attached" if attached else "own", "count": 60}.items()
    assert "Aborted" in either.refused("drop")
    assert len(either.search()["hits"]) == 60

    def fail_late(request, forward):
        return Response(status=500) if request.method == "DELETE" and request.path.endswith(".state") else forward()

    with faulty(either.node, fail_late) as url:
        either.refused("drop", "--yes", engine=url)
    [file] = (home / "backups").iterdir()
    assert either.run("drop", "--yes").items() >= {"backup": str(file), "verdicts": 1}.items()
    assert set(either.indices()) == ({stranger, either.name} if attached else {stranger})
    assert not attached or [hit["_source"] for hit in either.documents().values() if "psm" in hit["_source"]] == []
    assert (listed(either), list(home.glob("uploads/*"))) == ({}, [])
    with open_cache(home) as cache:
        assert cache.database.execute("select count(*) from thumbnails").fetchone() == (0,)
    assert "no collection" in either.refused("drop", "--yes")

    either.run("restore", file)
    assert (either.attach if attached else either.index)()["encoded"] == 0
    assert ids(either.search("tag:favourite")) == ["red-dots-1"]


@pytest.mark.parametrize("state", ["new", "of an earlier release", "shared with other things"])
def test_the_home_and_its_reports_are_private(tmp_path, monkeypatch, state):
    home = tmp_path / "home"
    monkeypatch.setenv("PSM_ES_HOME", str(home))
    if state != "new":
        for folder in (home, home / "reports"):
            folder.mkdir()
            folder.chmod(0o755)
    if state == "shared with other things":
        (home / "notes.txt").touch()
        assert (mode(paths.home()), mode(home / "reports"), mode(home / "backups")) == (0o755, 0o700, 0o700)
    else:
        assert mode(paths.home()) == 0o700

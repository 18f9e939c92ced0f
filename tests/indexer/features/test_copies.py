"""Which files are one picture, which documents are one hit, and what the cache keeps of them."""

import io
import shutil
import sqlite3
from contextlib import closing
from itertools import combinations

import pytest
from PIL import Image, ImageDraw, ImageFont

from pictures import draw, ids, png, write_manifest
from psm_es import PsmError
from psm_es.encoders import space_named
from psm_es.images.decoding import content_hash
from psm_indexer.features.analysis import analyse
from psm_indexer.features.cache import FILE_NAME, open_cache
from psm_web.app import create_app

CLASSIC = space_named("classic")
STONES = ["darkred", "darkgreen", "navy", "purple", "teal", "saddlebrown", "hotpink", "dimgray"]


def invoice(number):
    page = Image.new("RGB", (1240, 1754), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(22)
    pen.rectangle([0, 0, 1240, 200], fill="navy")
    pen.text((80, 260), f"Invoice no. 2024-00{number}", "black", font)
    for line in range(8):
        pen.text((80, 400 + 50 * line), "Widget, large, with fittings", "black", font)
    pen.text((1000, 850), f"{137 * (number + 1)}.00", "black", font)
    return page


def ring(number):
    picture = Image.new("RGB", (800, 800), "white")
    pen = ImageDraw.Draw(picture)
    pen.ellipse([200, 250, 600, 650], outline="goldenrod", width=30)
    pen.ellipse([388, 228, 412, 252], fill=STONES[number])
    return picture


def saved(picture, kind="PNG", scale=1.0):
    buffer = io.BytesIO()
    picture.resize([round(side * scale) for side in picture.size], Image.Resampling.LANCZOS).save(buffer, kind)
    return buffer.getvalue()


def pictures_of(home, files):
    with open_cache(home) as cache:
        for data in files:
            found = analyse(CLASSIC, data, content_hash(data))
            cache.add(CLASSIC, found.features, found.sketch, found.thumbnail)
        return [cache.picture(content_hash(data)) for data in files]


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize("make", [invoice, ring])
def test_pictures_that_differ_in_a_detail_are_not_copies(home, make, kind):
    *originals, smaller = pictures_of(home, [*(saved(make(n), kind) for n in range(8)), saved(make(5), "JPEG", 0.5)])
    assert all(one != other for one, other in combinations(originals, 2))
    assert smaller == originals[5]


def test_a_cache_of_version_1_keeps_its_embeddings_and_loses_its_false_copies(home):
    files = [saved(ring(0)), saved(ring(1)), saved(ring(0), "JPEG", 0.5)]
    hashes = [content_hash(data) for data in files]
    pictures_of(home, files)
    with closing(sqlite3.connect(home / "cache" / FILE_NAME)) as database:
        codes = database.execute("select hash, codes from features").fetchall()
        database.execute("update features set picture = ?", hashes[:1])
        database.execute("delete from sketches where hash != ?", hashes[:1])
        database.execute("insert into urls values ('http://me:hunter2@127.0.0.1/a', ?)", hashes[:1])
        database.executescript("drop table uses; drop table redirects; drop index files; pragma user_version = 0")

    with open_cache(home) as cache:
        assert [cache.picture(hash) for hash in hashes] == [hashes[0], hashes[1], hashes[0]]
        assert [(hash, cache.features(CLASSIC, hash).codes) for hash, _ in codes] == codes
        assert cache.hash_at("http://me:hunter2@127.0.0.1/a") == hashes[0]
        assert "hunter2" not in str(cache.database.execute("select * from urls").fetchall())
        cache.database.execute("pragma user_version = 99")
    with pytest.raises(PsmError, match="Upgrade psm-es"), open_cache(home):
        pass


def test_in_a_folder_only_copies_fold_and_the_report_agrees(site):
    for number in range(4):
        (site.folder / f"ring{number}.png").write_bytes(saved(ring(number)))
    shutil.copy(site.folder / "reddots-1.png", site.folder / "same.png")
    draw("red", "dots", 1, size=(384, 288)).save(site.folder / "larger.jpg", quality=90)
    site.run("index", site.folder, "--encoder", "classic")
    listed = set(ids(site.search()))
    assert len(listed) == 64
    assert len(listed & {"reddots-1.png", "same.png", "larger.jpg"}) == 1
    reasons = [finding["reason"] for finding in site.run("report") if "duplicate" in finding["kind"]]
    assert [reason.endswith("shown as one hit") for reason in reasons] == [True, True]


@pytest.mark.parametrize("column", ["title", "tags", "sku"])
def test_copies_of_which_the_owner_says_different_things_are_all_listed(site, column):
    site.rows = [{"path": row["path"], "tags": row.get("tags", [])} for row in site.rows[:20]]
    for name, value in (("a", "one"), ("b", "two"), ("c", "two")):
        (site.folder / f"{name}.png").write_bytes(png("blue", "dots", 1))
        site.rows.append({"path": f"{name}.png", column: value})
    site.index()
    assert {"a.png", "b.png", "c.png"} - set(ids(site.search())) in ({"b.png"}, {"c.png"})


def test_products_that_share_a_picture_are_all_listed(either):
    sizes = [either.rows[0] | {"id": f"sku-{size}"} for size in "sml"]
    either.rows += sizes
    either.update()
    assert {row["id"] for row in sizes} < set(ids(either.search("red stripes")))
    reasons = [finding["reason"] for finding in either.run("report") if finding["kind"] == "duplicate"]
    assert ["shown apart" in reason for reason in reasons] == [True] * 3


def test_a_deleted_pictures_thumbnail_leaves_the_cache_with_its_last_collection(either, home):
    def is_kept():
        with open_cache(home) as cache:
            return cache.thumbnail(content_hash(png("blue", "dots", 9))) is not None

    other = ("index", write_manifest(either.folder, either.rows), "--encoder", "classic", "--name", f"{either.name}-2")
    either.run(*other)
    deleted = either.rows.pop()
    either.update()
    assert is_kept()
    either.run("drop", "--yes", "--name", f"{either.name}-2")
    assert not is_kept()

    either.rows.append(deleted)
    assert either.update()["encoded"] == 0
    assert is_kept()
    assert create_app(either.collection, home).test_client().get("/thumbnail?id=blue-dots-9").status_code == 200
    either.rows.pop()
    either.update()
    assert not is_kept()

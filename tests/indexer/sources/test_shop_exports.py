"""Shop exports, caption sets and catalogues, as their programs write them."""

import json

import pytest

from manifests import create, json_lines, notes, records
from psm_es.errors import PsmError

pytestmark = pytest.mark.quick

CDN = "https://cdn.test"


def test_shopify(tmp_path):
    content = f"""Handle,Title,Body (HTML),Product Category,Tags,Variant Price,Image Src,Image Alt Text
mug,Blue mug,"<p>Stoneware &amp; <b>glaze</b></p><ul><li>Tall</li></ul><style>p {{}}</style>",Home > Mugs,"blue, gift",12,{CDN}/m1.jpg?v=1,
mug,,,,,14,,
mug,,,,,,{CDN}/m2.jpg?v=1,From above
set,Gift set,a < b,,,30,{CDN}/m1.jpg?v=1,
"""  # noqa: E501
    manifest = create(tmp_path, "products.csv", content=content)
    mug, gift = records(manifest)
    assert (mug.id, mug.title, mug.locations) == ("mug", "Blue mug", [f"{CDN}/m1.jpg?v=1", f"{CDN}/m2.jpg?v=1"])
    assert (mug.tags, mug.captions) == (["blue", "gift", "Home", "Mugs"], ["Stoneware & glaze Tall", "From above"])
    assert mug.fields == {"Product Category": "Home > Mugs", "Variant Price": ["12", "14"]}
    assert (gift.location, gift.captions, notes(manifest)) == (mug.location, ["a < b"], [])


def test_woocommerce(tmp_path):
    content = f"""ID,Type,SKU,Name,Short description,Categories,Images,Parent,Regular price
7,variable,tee,Tee,<p>Soft</p>\\n,"Bags &amp; Shoes > Men\\, tall, Uncategorized","{CDN}/w_9,h_9/a.jpg, {CDN}/b.jpg",,
8,variation,,Tee - Red,,,{CDN}/c.jpg,tee,20
9,variation,,Tee - Blue,,,,id:7,25
"""
    [tee] = records(create(tmp_path, "wc.csv", content=content))
    assert (tee.id, tee.title, tee.captions, tee.tags) == ("7", "Tee", ["Soft"], ["Bags & Shoes", "Men, tall"])
    assert tee.locations == [f"{CDN}/w_9,h_9/a.jpg", f"{CDN}/b.jpg", f"{CDN}/c.jpg"]
    assert tee.fields["Regular price"] == ["20", "25"]


def test_google_merchant(tmp_path):
    header = "id\ttitle\tlink\timage_link\tadditional_image_link\tproduct_type\n"
    content = header + f"A1\tLamp\thttps://shop.test/lamp\t{CDN}/1\t{CDN}/2,{CDN}/3\tHome > Light\n"
    [lamp] = records(create(tmp_path, "feed.tsv", content=content))
    assert (lamp.locations, lamp.tags) == ([f"{CDN}/{n}" for n in (1, 2, 3)], ["Home", "Light"])


@pytest.mark.parametrize("cell", ["a, b.jpg; c.png", "a, b.jpg|c.png", '["a, b.jpg", "c.png"]', ["a, b.jpg", "c.png"]])
def test_several_images_in_a_cell(tmp_path, cell):
    [record] = records(json_lines(tmp_path, {"images": cell}))
    assert record.locations == [str(tmp_path / "a, b.jpg"), str(tmp_path / "c.png")]


def test_images_past_a_documents_limit_are_reported(tmp_path):
    manifest = json_lines(tmp_path, {"images": [f"{number}.jpg" for number in range(40)]})
    assert (len(records(manifest)[0].locations), notes(manifest)[0].kind) == (32, "too many images")


def test_products_without_ids_may_share_a_picture(tmp_path):
    found = records(create(tmp_path, "m.csv", content="image,name\na.jpg,Small\na.jpg,Large\n"))
    assert [record.title for record in found] == ["Small", "Large"]
    assert found[0].id == "a.jpg" != found[1].id


def test_one_caption_a_row_in_any_order(tmp_path):
    create(tmp_path, "a.jpg", "b.jpg")
    file = create(tmp_path, "captions.csv", content="image,caption\na.jpg,One\nb.jpg,Two\na.jpg,Three\n")
    for found in (records(file), records(tmp_path, sheet=str(file))):
        assert [(record.id, record.captions) for record in found] == [("a.jpg", ["One", "Three"]), ("b.jpg", ["Two"])]


def test_an_image_folders_own_metadata_is_read(tmp_path):
    create(tmp_path, "a.png", "train/a.png")
    sheet = create(tmp_path, "train/metadata.csv", content="file_name,text\na.png,A heron\n")
    assert [record.captions for record in records(tmp_path)] == [[], ["A heron"]]
    sheet.write_text("")
    with pytest.raises(PsmError, match="has no rows"):
        records(tmp_path)


@pytest.mark.parametrize("indent", [None, 1])
def test_coco(tmp_path, indent):
    create(tmp_path, "val/1.jpg", "val/2.jpg")
    coco = {
        "annotations": [{"image_id": 2, "caption": "A cat."}, {"image_id": 2, "category_id": 5, "bbox": [1.5]}],
        "images": [{"id": n, "file_name": f"{n}.jpg", "coco_url": f"{CDN}/{n}.jpg"} for n in (1, 2)],
        "categories": [{"id": 5, "name": "cat"}],
    }
    sheet = create(tmp_path, "captions_val.json", content=json.dumps(coco, indent=indent))
    found = records(tmp_path / "val", sheet=str(sheet))
    assert [(record.id, record.captions, record.tags) for record in found] == [
        ("1", [], []),
        ("2", ["A cat."], ["cat"]),
    ]


@pytest.mark.parametrize("piece", [1, 2, 3, 1 << 16])
def test_a_deep_coco_file_is_refused_and_brackets_in_text_are_no_depth(tmp_path, piece, monkeypatch):
    monkeypatch.setattr("psm_indexer.sources.json_files._PIECE", piece)
    create(tmp_path, "1.jpg")
    caption = 'a \\" \\\\' + "[{" * 200 + "\\"
    coco = json.dumps(
        {"images": [{"id": 1, "file_name": "1.jpg"}], "annotations": [{"image_id": 1, "caption": caption}]}
    )
    assert len(records(create(tmp_path, "good.json", content=coco))) == 1
    deep = '"info":' + "[" * 100_000 + "]" * 100_000
    for text in (f"{{{deep},{coco[1:]}", f"{coco[:-1]},{deep}}}"):
        with pytest.raises(PsmError, match="nested more than 100 deep"):
            records(create(tmp_path, "deep.json", content=text))


@pytest.mark.parametrize(
    ("content", "location"),
    [
        ("SourceFile,Directory,FileName\n./x/a.jpg,./x,a.jpg\n", "x/a.jpg"),
        (f"id,url,thumbnailUrl\n1,https://museum.test/art/1,{CDN}/1_8.jpg\n", f"{CDN}/1_8.jpg"),
        (f"photo_url,photo_image_url\nhttps://photos.test/1,{CDN}/1\n", f"{CDN}/1"),
        ("Export, by Bo, May\nWörter;Bild\nHund;x/a.jpg\n", "x/a.jpg"),
        (f"path,thumbnail\nunmounted/a.jpg,{CDN}/a.jpg\n", "unmounted/a.jpg"),
        (f"url,title\n{CDN}/1,One\n", f"{CDN}/1"),
    ],
)
def test_the_path_column_is_the_one_whose_values_are_images(tmp_path, content, location):
    create(tmp_path, "x/a.jpg")
    [record] = records(create(tmp_path, "m.csv", content=content))
    assert record.location.removeprefix(f"{tmp_path}/") == location


def test_totals_and_units_are_reported_and_are_no_records(tmp_path):
    manifest = create(tmp_path, "m.csv", content="id,path,title,weight\n-,,(text),kg\n1,a.jpg,Total,2\nTotal:,,,2\n")
    assert [record.id for record in records(manifest)] == ["1"]
    assert [note.reason for note in notes(manifest)] == ["a row of units", "a row of totals"]

"""Columns whose roles follow from their values: other languages and schemes, variants, drafts, codes and markup."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manifests import create, json_lines, notes, records
from psm_es.errors import PsmError
from psm_indexer.sources import Source, read_source
from psm_indexer.sources.markup import without_markup

pytestmark = pytest.mark.quick

WOOCOMMERCE = """{}
7,variable,tee,Linen tee,1,visible,<p>A soft tee of washed linen</p>,Clothes > Tees,"linen, summer",t.jpg,,cap,
8,variation,,Linen tee - Red,1,visible,,,,r.jpg,tee,,20
9,variation,,Linen tee - Blue,1,visible,,,,,id:7,,25
10,simple,cap,Linen cap,1,visible,<p>A light cap for long days</p>,Clothes > Caps,"linen, sun",c.jpg,,,9
11,variable,new,New coat,-1,visible,,Clothes,,n.jpg,,,
12,variation,,New coat - S,1,visible,,,,s.jpg,new,,90
13,simple,gift,Free gift,1,hidden,,Clothes,,g.jpg,,,0
"""
MAGENTO = """sku,store_view_code,product_type,categories,name,product_online,visibility,price,base_image,additional_images
MT1,,configurable,"Default Category/Men/Tops,Default Category/Sale",Tank,1,"Catalog, Search",20,/s/t/a.jpg,"/s/t/a.jpg,/s/t/b.jpg"
MT1,de,configurable,,Hemd,,,,,
MT1-S,,simple,Default Category/Men/Tops,Tank S,1,Not Visible Individually,20,/s/t/a.jpg,
MT2,,simple,Default Category/Men,Old,2,"Catalog, Search",20,/o/l/c.jpg,
MT2,de,simple,,Alt,,,,,
"""  # noqa: E501
PICTURES = [f"pub/media/catalog/product/{name}" for name in ("s/t/a.jpg", "s/t/b.jpg", "o/l/c.jpg")]


def table(folder, content, **options):
    return records(create(folder, "m.csv", content=content), **options)


@pytest.mark.parametrize(
    "header",
    [
        "ID,Typ,Artikelnummer,Name,Veröffentlicht,Sichtbarkeit im Katalog,Kurzbeschreibung,Kategorien,Schlagwörter,"
        "Bilder,Übergeordnetes Produkt,Zusatzverkäufe,Regulärer Preis",
        "ID,Type,UGS,Nom,Publié,Visibilité dans le catalogue,Description courte,Catégories,Étiquettes,Images,Parent,"
        "Produits suggérés,Tarif régulier",
        "ID,タイプ,商品コード,名前,公開済み,カタログ内での表示,簡単な説明,カテゴリー,タグ,画像,親,アップセル,標準価格",
    ],
)
def test_woocommerce_in_any_language(tmp_path, header):
    tee, cap = table(tmp_path, WOOCOMMERCE.format(header))
    assert (tee.id, tee.title, tee.captions) == ("7", "Linen tee", ["A soft tee of washed linen"])
    assert (tee.tags, len(tee.locations), cap.id) == (["Clothes", "Tees", "linen", "summer"], 2, "10")
    assert [note.kind for note in notes(tmp_path / "m.csv")] == ["not for sale"] * 2
    assert len(records(tmp_path / "m.csv", keeps_drafts=True)) == 4


@pytest.mark.parametrize(
    "header",
    [
        'Image URLs (x;y),Name *,"Tags (x,y,z...)",Summary',
        "file,Dublin Core:Title,Dublin Core:Subject,Dublin Core:Description",
        "filename,dc.title[en],dc.subject.lcsh,dc.description.abstract",
        "Product Thumbnail,Product Title,Product Tags,Product Description",
        "Foto,Título,Palabras clave,Descripción",
    ],
)
def test_headers_of_other_schemes(tmp_path, header):
    [record] = table(tmp_path, f'{header}\na.jpg,Mill,"river, wheel",By the weir\n')
    assert (record.title, record.tags, record.captions) == ("Mill", ["river", "wheel"], ["By the weir"])


def test_a_name_alone_gives_no_role_and_the_reasons_are_told(tmp_path):
    content = "Image Src,Handle,Title,Type,Kategorie,Produktbeschreibung\na.jpg,mug,Blue mug,Mugs,17,https://x.test/1\n"
    source = Source(str(create(tmp_path, "m.csv", content=content)))
    [mug] = read_source(source)
    assert (mug.tags, mug.captions, mug.fields["Type"]) == (["Mugs"], [], "Mugs")
    assert source.reasons == {"Type": "its values are terms, and its name agrees"}


@pytest.mark.parametrize("header", ["path,title,supplier remarks,lenders", "Bild,Titel,Interne Notiz,Leihgeber"])
def test_what_viewers_should_not_see_gets_no_role(tmp_path, header):
    rows = (f'{n}.jpg,Mill {n},Bought for far less than the {n} that it is worth,"Berg, Anna"\n' for n in range(4))
    assert {(*each.tags, *each.captions) for each in table(tmp_path, f"{header}\n{''.join(rows)}")} == {()}


def test_a_merchant_feeds_variants_are_one_product(tmp_path):
    content = """id,item_group_id,title,link,image_link,size,google_product_category
s,G1,Linen shirt - S,https://shop.test/shirt,a.jpg,S,2271
m,G1,Linen shirt - M,https://shop.test/shirt,b.jpg,M,2271
lamp,,Lamp,https://shop.test/lamp,c.jpg,,Home > Lighting
"""
    shirt, lamp = table(tmp_path, content)
    assert (shirt.id, shirt.title, shirt.tags, shirt.page) == ("G1", "Linen shirt", [], "https://shop.test/shirt")
    assert (shirt.fields["size"], shirt.fields["variant id"], len(shirt.locations)) == (["S", "M"], ["s", "m"], 2)
    assert lamp.tags == ["Home", "Lighting"]


def test_rows_that_repeat_a_products_code_and_picture_are_one(tmp_path):
    content = """Product Handle;Product Title;Product Status;Variant Title;Price EUR;Image 1 Url;Image 2 Url
pants;Pants;published;S;29;a.jpg;b.jpg
pants;Pants;published;M;29;a.jpg;b.jpg
mug;Mug;published;One;9;c.jpg;
cup;Cup;draft;One;9;d.jpg;
"""
    pants, mug = table(tmp_path, content)
    assert (pants.fields["Variant Title"], len(pants.locations), mug.title) == (["S", "M"], 2, "Mug")


def test_an_archives_parts_and_drafts_stay_documents(tmp_path):
    content = "id,path,title,part of,status\nA,a.jpg,Album,,archived\nB,b.jpg,Album page 1,A,draft\n"
    assert len(table(tmp_path, content)) == 2


def test_a_shopify_draft_goes_with_its_further_rows(tmp_path):
    content = "Handle,Title,Image Src,Published,Status\n" + "".join(
        f"{name},{name},{name}.jpg,{state}\n{name},,{name}2.jpg,,\n"
        for name, state in {"a": "TRUE,active", "b": "TRUE,draft", "c": "FALSE,active", "d": "TRUE,archived"}.items()
    )
    assert [record.id for record in table(tmp_path, content)] == ["a"]
    reasons = [note.reason for note in notes(tmp_path / "m.csv")]
    assert reasons == ["Status is draft", "Published is FALSE", "Status is archived"]


@pytest.mark.parametrize("place", ["m.csv", "pub/media/catalog/product/m.csv", "pub/media/catalog/product/x/m.csv"])
def test_magento(tmp_path, place):
    create(tmp_path, *PICTURES)
    manifest = create(tmp_path, place, content=MAGENTO)
    [tank] = records(manifest)
    assert (tank.title, tank.tags, tank.fields["name"]) == ("Tank", ["Men", "Tops", "Sale"], ["Tank", "Hemd"])
    assert tank.locations == [str(tmp_path / each) for each in PICTURES[:2]]
    assert [record.title for record in records(tmp_path / "pub", sheet=str(manifest))] == ["Tank", "Tank"]


def test_a_media_root_that_is_elsewhere_can_be_named(tmp_path):
    create(tmp_path, *PICTURES)
    manifest = create(tmp_path, "var/export/m.csv", content=MAGENTO)
    [tank] = records(manifest, image_root=str(tmp_path / "pub/media/catalog/product"))
    assert (tank.id, tank.location) == ("s/t/a.jpg", str(tmp_path / PICTURES[0]))


@pytest.mark.parametrize(
    ("cells", "tags"),
    [
        (["Moore, Anne, 1861-1934|Bridges--Ohio"], ["Moore, Anne, 1861-1934", "Bridges--Ohio"]),
        (["boat, sailing; river"], ["boat, sailing", "river"]),
        (["boat, sailing", "boat, rowing|river", "river|bridge", "sea|cliff"], ["boat, sailing"]),
        (["Animals|Birds, sky"], ["Animals", "Birds", "sky"]),
        (["Animals|Birds, Places|Oslo", "Places|Rome", "Animals|Cats"], ["Animals", "Birds", "Places", "Oslo"]),
        (["river, bridge", "sea; cliff"], ["river", "bridge"]),
    ],
)
def test_a_comma_is_part_of_a_term_where_another_mark_parts_them(tmp_path, cells, tags):
    first, *_ = table(tmp_path, "path,subject\n" + "".join(f'{n}.jpg,"{cell}"\n' for n, cell in enumerate(cells)))
    assert (first.tags, first.people) == (tags, [tag for tag in tags if "1861" in tag])


def test_codes_and_markup_are_no_words(tmp_path):
    caption = '[vc_row][vc_column width="1/2"]Oak [sic][/vc_column][/vc_row]'
    row = {"path": "a.jpg", "name": "<b>Oak</b> chair", "category": "2271", "tags": "2019", "description": caption}
    [chair] = records(json_lines(tmp_path, row))
    assert (chair.title, chair.tags, chair.captions) == ("Oak chair", ["2019"], ["Oak [sic]"])
    assert chair.fields == {"name": "Oak chair", "category": "2271"}


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["[title not known]", "[?1834]", "[sic]", "a < b", "Mill", "[1]"])).map(" ".join))
def test_a_cataloguers_brackets_stay(text):
    assert without_markup(text) == text


def test_a_role_takes_several_columns(tmp_path):
    content = 'path,a,"b, c",brand,tags,page\nx.jpg,one,two,Acme,SKU-1,https://shop.test/x\n'
    chosen = {"tags": "a\nb, c", "attribute": "Brand", "match": "tags", "link": "page"}
    [record] = table(tmp_path, content, columns=chosen)
    assert (record.tags, record.attributes, record.page) == (["one", "two"], {"brand": ["Acme"]}, "https://shop.test/x")
    assert record.fields == {"brand": "Acme", "tags": "SKU-1"}
    assert table(tmp_path, content, columns={"title": "a,brand"})[0].title == "one Acme"
    with pytest.raises(PsmError, match="no column named 'z'"):
        table(tmp_path, content, columns={"tags": "a,z"})


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("wrap", [lambda rows: rows, lambda rows: {"count": 1, "products": rows}, lambda rows: rows[0]])
def test_one_json_value_is_a_manifest(tmp_path, wrap, indent):
    rows = [{"image": "a.jpg", "tags": ["reed"], "sizes": [{"w": 3}]}]
    [record] = records(create(tmp_path, "m.json", content=json.dumps(wrap(rows), indent=indent)))
    assert (record.id, record.tags, record.fields) == ("a.jpg", ["reed"], {"sizes.w": [3]})

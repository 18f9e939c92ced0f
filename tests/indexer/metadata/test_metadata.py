import copy
import json
import random
import struct
import zlib

import brotli
import pytest
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from photos import bag, exif, iptc, photo, read, xmp
from psm_indexer.metadata import with_metadata
from psm_indexer.metadata.head import words_of_file
from psm_indexer.metadata.xmp import MAX_XMP_BYTES
from psm_indexer.sources.cleaning import is_boilerplate, split_tags
from psm_indexer.sources.record import Record

pytestmark = pytest.mark.quick


def png_ending_with(kind, body):
    data = photo("PNG")
    return (
        data[:-12]
        + struct.pack(">I", len(body))
        + kind
        + body
        + struct.pack(">I", zlib.crc32(kind + body))
        + data[-12:]
    )


@pytest.fixture
def sidecar(tmp_path):
    def write(content, name="a.xmp"):
        (tmp_path / name).write_bytes(content)
        return [str(tmp_path / name)]

    return write


def test_keywords_inside_a_file_are_united_and_a_sidecars_replace_them(sidecar):
    data = photo(
        iim=iptc((25, b"reed"), (25, b"lake")),
        xmp=xmp(bag("dc:subject", "lake", "dawn")),
        exif=exif(XPKeywords="fog;桥"),
    )
    record, notes = read(data, tags=["mine"], sidecars=sidecar(xmp(bag("dc:subject", "heron"))))
    assert (record.tags, notes) == (["mine", "heron"], [])
    untouched = sidecar(xmp(bag("lr:hierarchicalSubject", "darktable|changed")))
    assert read(data, sidecars=untouched)[0].tags == ["lake", "dawn", "reed", "fog", "桥"]


def test_levels_are_split_and_everything_else_stays_one_tag():
    words = ["2019", "St. Louis", "navy blue", "Dänemark", "桥", "Smith, John", "AC/DC"]
    body = bag("dc:subject", *words, "&lt;script&gt;") + bag("lr:hierarchicalSubject", "Animals|Birds|Heron")
    assert read(photo(xmp=xmp(body)))[0].tags == [*words, "<script>", "Animals", "Birds", "Heron"]


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "HEIF", "AVIF"])
def test_each_container_gives_its_xmp_and_exif(format):
    record, _ = read(photo(format, xmp=xmp(bag("dc:subject", "heron")), exif=exif(XPKeywords="fog")))
    assert record.tags == ["heron", "fog"]


@pytest.mark.parametrize("as_numbers", [False, True])
def test_tiff_gives_its_xmp_and_iptc(as_numbers):
    tags, block = TiffImagePlugin.ImageFileDirectory_v2(), iptc((25, b"seaweed"))
    tags[Tag.XMLPacket] = xmp(bag("dc:subject", "桥"))
    tags.tagtype[Tag.IPTCNAA] = 7
    tags[Tag.IPTCNAA] = block
    data = photo("TIFF", tiffinfo=tags)
    if as_numbers:
        data = data.replace(struct.pack("<HHI", Tag.IPTCNAA, 7, 12), struct.pack("<HHI", Tag.IPTCNAA, 4, 3))
    assert read(data)[0].tags == ["桥", "seaweed"]


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmp(bag("dc:subject", "heron"))),
        (b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(xmp(bag("dc:subject", "heron")))),
        (b"zTXt", b"Raw profile type iptc\0\0" + zlib.compress(b"\niptc\n 10\n" + iptc((25, b"heron")).hex().encode())),
        (b"eXIf", exif(XPKeywords="heron")[6:]),
    ],
    ids=["xmp", "compressed xmp", "iptc", "exif"],
)
def test_png_metadata_is_found_after_the_pixels(kind, body):
    assert read(png_ending_with(kind, body))[0].tags == ["heron"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_text_without_a_declared_encoding_is_read(encoding):
    caption = "Été à Noël\r©2019".encode(encoding)
    data = photo(iim=iptc((25, "Dänemark".encode(encoding)), (120, caption)), exif=exif(ImageDescription=caption))
    record, _ = read(data)
    assert (record.tags, record.captions) == (["Dänemark"], ["Été à Noël ©2019"])


def test_people_come_from_person_fields_faces_and_the_people_branch():
    regions = """<rs:Regions><rdf:Bag>
        <rdf:li><rdf:Description rs:Name="Bo" rs:Type="Face"/></rdf:li>
        <rdf:li rdf:parseType="Resource"><rs:Name>Cy</rs:Name><rs:Type>Face</rs:Type></rdf:li>
        <rdf:li rs:Name="Rex" rs:Type="Pet"/><rdf:li mp:PersonDisplayName="Di"/></rdf:Bag></rs:Regions>"""
    trees = bag("dk:TagsList", "People/Family/Ed", "Places/Oslo", "Persons/Flo")
    record, _ = read(photo(xmp=xmp(bag("ext:PersonInImage", "Al") + regions + trees)))
    assert record.people == ["Al", "Bo", "Cy", "Di", "Ed", "Flo"]
    assert set(record.tags) == {*record.people, "People", "Persons", "Family", "Places", "Oslo"}


def test_title_captions_date_and_camera():
    title = """<dc:title><rdf:Alt><rdf:li xml:lang="de">Reiher</rdf:li>
        <rdf:li xml:lang="x-default">Heron</rdf:li></rdf:Alt></dc:title>"""
    data = photo(
        xmp=xmp(title + bag("dc:description", "A heron.", "Ein Reiher."), 'ps:Headline="At dawn"'),
        exif=exif("2019:05:04 06:07:08", Make="NIKON CORPORATION", Model="NIKON D750", ImageDescription="A heron. "),
    )
    record, _ = read(data)
    assert (record.title, record.captions) == ("Heron", ["A heron.", "Ein Reiher.", "At dawn"])
    assert record.fields == {"date": "2019-05-04T06:07:08", "camera": "NIKON D750"}


def test_an_unset_clock_gives_way_to_another_date():
    data = photo(exif=exif("0000:00:00 00:00:00"), iim=iptc((55, b"20220110"), (60, b"151544-0400")))
    assert read(data)[0].fields == {"date": "2022-01-10T15:15:44"}


def test_the_records_own_values_win_and_it_is_not_changed():
    own = Record("a", title="Mine", tags=["x"], fields={"date": "1999"})
    before = copy.deepcopy(own)
    record, _ = with_metadata(own, photo(exif=exif("2019:05:04 06:07:08", XPTitle="Theirs", Make="SONY", Model="A7")))
    assert (record.title, record.fields) == ("Mine", {"date": "1999", "camera": "SONY A7"})
    assert own == before


def test_boilerplate_is_dropped_and_reported():
    record, notes = read(photo(exif=exif(ImageDescription="SONY DSC   ", XPTitle="IMG_1234")))
    assert (record.title, record.captions) == ("", [])
    assert [(note.kind, note.reason) for note in notes] == [
        ("boilerplate", "left out 'IMG_1234'"),
        ("boilerplate", "left out 'SONY DSC'"),
    ]


@pytest.mark.parametrize("title", ["Untitled", "Untitled 3", "No Title", "Picture"])
def test_a_catalogues_title_stays_where_an_editors_placeholder_goes(title):
    listed, _ = with_metadata(Record("a", title=title), photo())
    inside, _ = read(photo(exif=exif(XPTitle=title)))
    assert (listed.title, inside.title) == (title, "")


@pytest.mark.parametrize(
    "text",
    [
        "OLYMPUS DIGITAL CAMERA ",
        "DSC_0042.JPG",
        "_MG_1234",
        "P1010001",
        "PXL_20230101_120000123",
        "20190504_060708",
        "DCF 1.0",
        "EPSON DSC picture",
        "filter: 0; hdr: 0; scene: 12; module: photo",
    ],
)
def test_what_cameras_write_is_boilerplate(text):
    assert is_boilerplate(text)


@pytest.mark.parametrize(
    "text", ["", "2019", "Sony DSC-RX100 on a table", "Photo 51", "Samsung", "A digital camera", "photo.net"]
)
def test_what_people_write_is_not_boilerplate(text):
    assert not is_boilerplate(text)


def test_exported_predictions_are_never_tags(sidecar):
    record, notes = read(photo(), sidecars=sidecar(xmp(bag("psm:predictedWords", "tiger") + bag("dc:subject", "cat"))))
    assert (record.tags, record.captions, notes) == (["cat"], [], [])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "not valid XML"),
        (xmp("<dc:subject>"), "not valid XML"),
        (xmp(" " * MAX_XMP_BYTES), "over the limit"),
        (xmp("<a>" * 100 + "</a>" * 100), "nested deeper"),
        (b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "document type"),
    ],
    ids=["empty", "unclosed", "large", "deep", "entities"],
)
def test_a_bad_sidecar_is_reported_and_the_rest_is_kept(sidecar, content, reason):
    paths = sidecar(content)
    record, [note] = read(photo(iim=iptc((25, b"reed"))), sidecars=paths)
    assert (record.tags, note.kind, note.path) == (["reed"], "sidecar", paths[0])
    assert reason in note.reason


def test_compressed_xmp_is_not_unpacked_past_the_limit():
    _, [note] = read(png_ending_with(b"zTXt", b"XML:com.adobe.xmp\0\0" + zlib.compress(b" " * 2 * MAX_XMP_BYTES)))
    assert note.kind == "metadata"


@pytest.mark.filterwarnings("ignore")
def test_random_damage_never_loses_the_record():
    chance = random.Random(3)
    data = photo(iim=iptc((25, b"reed")), xmp=xmp(bag("dc:subject", "lake")), exif=exif("2019:05:04", XPKeywords="fog"))
    for _ in range(300):
        damaged = bytearray(data)
        for _ in range(4):
            damaged[chance.randrange(400)] = chance.randrange(256)
        record, notes = read(bytes(damaged), tags=["mine"])
        assert record.tags[0] == "mine"
        assert {note.kind for note in notes} <= {"metadata"}


@pytest.mark.parametrize(
    ("value", "tags"),
    [
        ("Dog, dog ;navy  blue|St. Louis,,Dog", ["Dog", "dog", "navy blue", "St. Louis"]),
        (["Smith, John", "Animals|Birds", 2019, None], ["Smith, John", "Animals", "Birds", "2019"]),
        ("['a, b', 'c']", ["a, b", "c"]),
        ("[draft]", ["[draft]"]),
        (2019.0, ["2019"]),
        (float("nan"), []),
        (None, []),
    ],
)
def test_tags_are_split(value, tags):
    assert split_tags(value) == tags


def test_a_takeout_sidecar_gives_its_caption_people_and_date(sidecar):
    said = {"title": "a.jpg", "description": "At the lake", "people": [{"name": "Tilda"}]}
    paths = sidecar(json.dumps(said | {"photoTakenTime": {"timestamp": "1556950028"}}).encode(), "a.jpg.json")
    record, _ = read(photo(), sidecars=paths)
    assert (record.title, record.captions, record.people) == ("", ["At the lake"], ["Tilda"])
    assert record.fields == {"date": "2019-05-04T06:07:08"}
    assert read(photo(exif=exif("2019:05:04 08:07:08")), sidecars=paths)[0].fields == {"date": "2019-05-04T08:07:08"}
    assert read(photo(), sidecars=sidecar(json.dumps(said).encode(), "a.json"))[0].captions == []


def test_a_text_file_is_a_caption_unless_it_holds_only_numbers(sidecar):
    assert read(photo(), sidecars=sidecar("A café\r\n".encode("utf-8-sig"), "a.txt"))[0].captions == ["A café"]
    assert read(photo(), sidecars=sidecar(b"0 0.5 0.5 0.1 0.2\n", "a.txt"))[0].captions == []


def test_a_raw_twins_keywords_count(sidecar):
    twin = sidecar(photo("TIFF", tiffinfo={Tag.XMLPacket: xmp(bag("dc:subject", "heron"))}), "a.DNG")
    assert read(photo(iim=iptc((25, b"reed"))), sidecars=twin)[0].tags == ["reed", "heron"]


def test_creator_place_and_rating_are_fields():
    rated = 'xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4" ps:City="Třeboň"'
    data = photo(xmp=xmp(bag("dc:creator", "Bo"), rated), iim=iptc((90, b"T?ebo?"), (101, b"Czechia")))
    assert read(data)[0].fields == {"creator": "Bo", "city": "Třeboň", "country": "Czechia", "rating": "4"}


@pytest.mark.parametrize(
    ("comment", "captions"),
    [
        (b"ASCII\0\0\0A heron", ["A heron"]),
        (b"UNICODE\0" + "Třeboň".encode("utf-16-le"), ["Třeboň"]),
        (b"UNICODE\0" + "Třeboň".encode("utf-16-be"), ["Třeboň"]),
        (bytes(8) + b"\x01\x02ab\x03", []),
        (b"ASCII\0\0\0      ", []),
    ],
)
def test_a_user_comment_is_a_caption(comment, captions):
    assert read(photo(exif=exif(comment=comment)))[0].captions == captions


def test_extended_xmp_is_put_together():
    packet, data = xmp(bag("dc:subject", "heron")), photo(xmp=xmp(bag("dc:subject", "reed")))
    for offset, piece in ((0, packet[:300]), (300, packet[300:])):
        body = b"http://ns.adobe.com/xmp/extension/\0" + b"A" * 32 + struct.pack(">II", len(packet), offset) + piece
        data = data[:2] + b"\xff\xe1" + struct.pack(">H", len(body) + 2) + body + data[2:]
    assert read(data)[0].tags == ["reed", "heron"]


@pytest.mark.parametrize(
    ("start", "kind", "body"),
    [
        (b"JXL ", b"xml ", xmp(bag("dc:subject", "heron"))),
        (b"JXL ", b"brob", b"xml " + brotli.compress(xmp(bag("dc:subject", "heron")))),
        (b"JXL ", b"Exif", bytes(4) + exif(XPKeywords="heron")[6:]),
        (b"jP  ", b"uuid", bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + xmp(bag("dc:subject", "heron"))),
    ],
    ids=["xmp", "compressed xmp", "exif", "jpeg 2000"],
)
def test_boxes_give_their_keywords(start, kind, body):
    data = b"\0\0\0\x0c" + start + b"\r\n\x87\n" + struct.pack(">I", len(body) + 8) + kind + body
    assert read(data)[0].tags == ["heron"]


@pytest.mark.parametrize("joined", [b"heron, reed", b"heron; reed"])
def test_keywords_in_one_item_are_split(joined):
    assert read(photo(iim=iptc((25, joined))))[0].tags == ["heron", "reed"]


def test_xmp_wins_over_its_lossy_copy():
    long = "A grey heron that stands in the reeds at dawn"
    copies = [b"T?ebo?", "Třeboň".encode("cp1250"), long[:32].encode(), b"UK"]
    data = photo(xmp=xmp(bag("dc:subject", "Třeboň", long, "東京")), iim=iptc(*((25, copy) for copy in copies)))
    assert read(data)[0].tags == ["Třeboň", long, "東京", "UK"]


def test_the_cameras_time_beats_a_bare_date():
    data = photo(xmp=xmp("", 'ps:DateCreated="2019-05-04"'), exif=exif("2019:05:04 06:07:08"))
    assert read(data)[0].fields == {"date": "2019-05-04T06:07:08"}


def test_bookkeeping_is_no_tag_and_only_names_are_people():
    flat = bag("dc:subject", "darktable", "changed", "Uncategorised", "DCF 1.0", "People/Friends/Tilda")
    record, _ = read(photo(xmp=xmp(flat + bag("lr:hierarchicalSubject", "darktable|changed", "People|Children"))))
    assert (record.tags, record.people) == (["People", "Friends", "Tilda", "Children"], ["Tilda"])


@pytest.mark.parametrize("padding", [0, 6])
def test_the_words_pass_reads_a_jpeg_only_as_far_as_its_metadata(tmp_path, padding):
    noise = Image.frombytes("L", (900, 900), random.Random(0).randbytes(900 * 900))
    exif, file = Image.Exif(), tmp_path / "a.jpg"
    exif[270] = "A heron"
    noise.save(file, exif=exif, quality=95)
    whole = file.read_bytes()
    file.write_bytes(whole := whole[:2] + padding * (b"\xff\xe9\xff\xff" + bytes(0xFFFD)) + whole[2:])
    data = words_of_file(record := Record("a", str(file)))
    assert (with_metadata(record, data)[0].captions, data == whole) == (["A heron"], bool(padding))

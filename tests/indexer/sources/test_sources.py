import csv
import os
import random
import subprocess
import sys
from datetime import datetime

import openpyxl
import pytest

from manifests import create, json_lines, notes, records
from psm_es.errors import PsmError
from psm_es.store.pointer import Pointer
from psm_indexer.sources.record import Record
from psm_indexer.sources.word_lists import read_vocabulary

pytestmark = pytest.mark.quick

CLEAN = "path,tags,title\nbirds/a.jpg,heron|navy blue,At dawn\nb.jpg,Dänemark,\n"


def ids(path, **options):
    return [record.id for record in records(path, **options)]


def test_a_folder_gives_its_images_in_order(tmp_path):
    create(tmp_path, "z.JPG", "b/a.heic", "a/a.heic", "no extension", "download.bin", "raw.NEF")
    create(tmp_path, "notes.txt", "README", "clip.avi", content=b"words")
    create(tmp_path, "empty.jpg", content=b"")
    assert ids(tmp_path) == ["download.bin", "empty.jpg", "no extension", "raw.NEF", "z.JPG", "a/a.heic", "b/a.heic"]
    assert [(note.kind, note.reason) for note in notes(tmp_path)] == [("passed over", e) for e in ("", "avi", "txt")]


def test_clutter_pipes_and_loops_are_passed_over(tmp_path):
    root = tmp_path / "photos"
    create(root, "a/IMG_1.JPG", "a/._IMG_1.JPG", "@eaDir/x.jpg", ".thumbnails/x.jpg", "__MACOSX/x.jpg")
    create(tmp_path, "elsewhere/b.jpg", "private.jpg")
    os.mkfifo(root / "pipe")
    links = {"a/loop": root, "up": tmp_path, "self.jpg": "self.jpg", "more": tmp_path / "elsewhere", "more/again": "."}
    for name, target in links.items():
        (root / name).symlink_to(target)
    assert ids(root) == ["a/IMG_1.JPG", "more/b.jpg"]
    assert [note.kind for note in notes(root)] == ["link"] * 4


def test_awkward_names_get_distinct_valid_ids(tmp_path):
    long = "/".join(["é" * 100] * 3)
    names = ["a b#%.jpg", "caf\xe9.jpg", "cafe\u0301.jpg", "caf?.jpg", f"{long}/1.jpg", f"{long}/2.jpg"]
    names += [os.fsdecode(b"caf\xe9.jpg"), os.fsdecode(b"caf\xe8.jpg")]
    create(tmp_path, *names)
    found = records(tmp_path)
    assert {record.location for record in found} == {str(tmp_path / name) for name in names}
    assert len({record.id for record in found}) == len(names)
    assert set(names[:4]) <= {record.id for record in found}
    assert max(len(record.id.encode()) for record in found) <= 512


def test_both_kinds_of_sidecar_are_found(tmp_path):
    create(tmp_path, "a.jpg", "a.jpg.xmp", "a.XMP", "b.jpg", "a.png.xmp")
    manifest = create(tmp_path, "m.csv", content="path\na.jpg\nb.jpg\n")
    for source in (tmp_path, manifest):
        assert [r.sidecars for r in records(source)] == [[str(tmp_path / "a.jpg.xmp"), str(tmp_path / "a.XMP")], []]


def test_folder_names_are_tags_on_request(tmp_path):
    create(tmp_path, "2019/St. Louis/a.jpg")
    assert records(tmp_path)[0].tags == []
    assert records(tmp_path, folder_tags=True)[0].tags == ["2019", "St. Louis"]


def test_a_missing_or_empty_source_is_an_error(tmp_path):
    with pytest.raises(PsmError, match="does not exist"):
        records(tmp_path / "share")
    with pytest.raises(PsmError, match="has no images"):
        records(tmp_path)
    with pytest.raises(PsmError, match="has no images"):
        records(create(tmp_path, "m.csv", content=""))


def test_an_unreadable_sub_folder_is_an_error(tmp_path, monkeypatch):
    create(tmp_path, "a.jpg", "locked/b.jpg")
    scandir = os.scandir

    def refuse(path):  # Permissions would not stop root.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch, pytest.raises(PsmError, match="locked cannot be read: Permission denied"):
        patch.setattr(os, "scandir", refuse)
        records(tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\n,(text),-\n", 1) + "Total,,2 photos\n",
        "\ufeffPath; TAGS ;Title\r\nbirds\\a.jpg;heron, navy blue;At dawn\r\n;;\r\n\r\n./b.jpg;Dänemark;\r\n",
        'Photo,,\n\nFile name,Keywords,Title,\nbirds/a.jpg,"heron,navy blue",At dawn,\nb.jpg,Dänemark\n',
        "sep=;\npath;tags;title\rbirds/a.jpg;heron|navy blue;At dawn\rb.jpg;Dänemark;",
        "path\ttags\ttitle\nbirds/a.jpg\theron; navy blue\tAt dawn\npath\ttags\ttitle\nb.jpg\tDänemark\t\n",
        'path, tags, title\nbirds/a.jpg, "heron, navy blue", At dawn\nb.jpg, Dänemark,\n',
        "path,tags,tags,title,predicted_words\nbirds/a.jpg,heron,navy blue,At dawn,tiger\nb.jpg,Dänemark,,,cat\n",
        '{"Path": "birds/a.jpg", "tags": ["heron", "navy blue"], "title": "At dawn"}\n\n'
        '{"path": "b.jpg", "tags": "Dänemark", "title": NaN, "predicted_words": [{"word": "cat"}]}',
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, content):
    assert records(create(tmp_path, "m.txt", content=content)) == [
        Record("birds/a.jpg", str(tmp_path / "birds/a.jpg"), "At dawn", ["heron", "navy blue"]),
        Record("b.jpg", str(tmp_path / "b.jpg"), tags=["Dänemark"]),
    ]


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet()
    for row in (["My photos"], [], ["ID", "Path", "Tags", "Taken", "n"], [7, "a.jpg", 2019, datetime(2019, 5, 4), 1.5]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "m.xlsx")
    assert records(tmp_path / "m.xlsx") == [
        Record("007", str(tmp_path / "a.jpg"), tags=["2019"], fields={"Taken": "2019-05-04", "n": 1.5})
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", "name,kind\nheron,bird\n", "m.csv, line 1: no path column .*'name'.*--path-column"),
        ("m.csv", "id,path\n1,a.jpg\n\n1,b.jpg\n", "m.csv, line 4: the id '1' is repeated from line 2"),
        ("m.csv", "path\na.jpg\n./a.jpg\n", "line 3: the id 'a.jpg' is repeated"),
        ("m.csv", 'path,title\na.jpg,"open\nb.jpg,x\n', "line 2: a quote is unclosed"),
        ("m.csv", "path,tags\na.jpg,dog,cat\n", "line 2: 3 cells, but the header has 2"),
        ("m.csv", "path,tags\na.jpg,Dänemark\n".encode("cp1252"), "line 2: not UTF-8.*--encoding cp1252"),
        ("m.csv", "path\n" + "a" * 1_000_001, "line 2: longer than the limit"),
        ("m.csv", "path," + ",".join(map(str, range(1000))), "line 1: more than the limit of 1,000 columns"),
        ("m.csv", f"id,path\n{'é' * 300},a.jpg", "line 2: the id is longer"),
        ("m.jsonl", '{"path": "a.jpg"}\n{path}\n', "m.jsonl, line 2: not JSON"),
        ("m.jsonl", "[1]", "line 1: not a JSON object"),
        ("m.jsonl", '{"a":' * 5000, "line 1: nested too deeply"),
        ("m.jsonl", '{"name": "heron"}', "line 1: no path column"),
        ("m.jsonl", '{"path": "a.jpg", "id": [1, 2]}', "line 1: the id is a list"),
        ("m.csv", "a.jpg,dog\nb.jpg,cat\n", "line 1: no header"),
        ("m.csv", "a.jpg,dog\nnone,cat\nb.jpg,cat\n", "line 1: no header"),
        ("m.json", '{"images": [{"file_name": "a.jpg"}], "annotations": [', "not valid JSON"),
        ("m.jsonl", '{"path": "a.jpg", "note": "\\ud83d"}', "line 1: .*not valid Unicode"),
        ("m.xlsx", "path\n", "not a readable xlsx"),
        ("m.xls", "path\n", "Save it as xlsx"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_bad_manifest_is_refused_with_the_line_and_cause(tmp_path, name, content, message):
    with pytest.raises(PsmError, match=message):
        records(create(tmp_path, name, content=content))


def test_columns_can_be_named(tmp_path):
    manifest = create(tmp_path, "m.csv", content='Bild;Nr;Wörter;Wer;tags\na.jpg;007;Hund;"Curie, M.; Bo";x\n')
    [record] = records(manifest, columns={"path": "bild", "id": "Nr", "tags": "Wörter", "people": "Wer"})
    assert (record.id, record.people, record.fields) == ("007", ["Curie, M.", "Bo"], {"tags": "x"})
    assert record.tags == ["Hund", "Curie, M.", "Bo"]
    with pytest.raises(PsmError, match="no column named 'Titel'"):
        records(manifest, columns={"path": "Bild", "title": "Titel"})


def test_random_cells_in_hundreds_of_columns_are_unchanged(tmp_path):
    chance = random.Random(4)
    cells = ["007", "1.50", "n/a", "=1+1", " a", 'say "x"', "a,b;c|d\te", "two\r\nlines", "桥", "<script>"]
    for delimiter in ",;\t|":
        rows = [{f"c{column}": chance.choice(cells) for column in range(300)} for _ in range(5)]
        with (tmp_path / "m.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, ["path", *rows[0]], delimiter=delimiter)
            writer.writeheader()
            writer.writerows({"path": f"{number}.jpg"} | row for number, row in enumerate(rows))
        assert [record.fields for record in records(tmp_path / "m.csv")] == rows


def test_json_values_keep_their_types_and_objects_are_flattened(tmp_path):
    row = {"path": "a.jpg", "id": 0, "n": 0, "ok": False, "big": 10**30, "no": None, "page": 3, "context": "x"}
    [record] = records(json_lines(tmp_path, row | {"size": {"w": 1.5}, "shops": [{"city": "Oslo"}, {"city": "Rome"}]}))
    assert record.id == "0"
    kept = {"n": 0, "ok": False, "big": str(10**30), "page": 3, "context": "x"}
    assert record.fields == kept | {"size.w": 1.5, "shops.city": ["Oslo", "Rome"]}


def test_a_crawled_row_has_its_page_and_context(tmp_path):
    url, page = "https://example.org/a.jpg", "https://example.org/"
    manifest = json_lines(tmp_path, {"path": url, "page": page, "context": [["A heron", 1], ["Birds", 0.3]]})
    assert records(manifest) == [Record(url, url, context=[("A heron", 1.0), ("Birds", 0.3)], page=page)]


def test_a_row_without_a_path_keeps_its_words(tmp_path):
    manifest = create(tmp_path, "m.csv", content="path,tags,price\n,heron,1\n,,2\n")
    assert records(manifest) == [Record("row-2", tags=["heron"], fields={"price": "1"})]
    assert [note.kind for note in notes(manifest)] == ["no image"] * 2


def test_a_path_finds_its_file_in_the_other_normal_form(tmp_path):
    file = create(tmp_path, "cafe\u0301.jpg")
    assert records(json_lines(tmp_path, {"path": "caf\xe9.jpg"}))[0].location == str(file)


def test_a_path_can_leave_a_linked_folder(tmp_path):
    file = create(tmp_path, "disk/a.jpg")
    create(tmp_path, "disk/lists/m.csv", content="path\n../a.jpg\n")
    (tmp_path / "lists").symlink_to(tmp_path / "disk/lists")
    assert records(tmp_path / "lists/m.csv") == [Record("../a.jpg", str(file))]


def test_a_sheet_is_joined_to_the_whole_folder(tmp_path):
    root = tmp_path / "photos"
    create(root, "a.jpg", "b.jpg", "x/c.jpg", "x/d.JPG", "x/e.jpg", "x/same.jpg", "y/same.jpg")
    rows = ["path,tags", "a.jpg,1", "photos/b.jpg,2", "c.jpg,3", "X\\d.jpg,4", "e,5", "same.jpg,6", "gone.jpg,7"]
    sheet = str(create(tmp_path, "words.csv", content="\n".join(rows)))
    joined = records(root, sheet=sheet)
    assert [record.id for record in joined] == ids(root)
    assert [record.tags for record in joined] == [["1"], ["2"], ["3"], ["4"], ["5"], [], []]
    several, none = notes(root, sheet=sheet)
    assert (several.kind, several.path, none.path) == ("unmatched row", "same.jpg", "gone.jpg")
    assert "line 7: several files match" in several.reason


@pytest.mark.parametrize("rows", ["a.jpg,\nA.JPG,", "a.jpg,1\nb.jpg,1", "a.jpg,b.jpg"])
def test_a_sheet_may_not_repeat_a_file_or_an_id(tmp_path, rows):
    create(tmp_path, "a.jpg", "b.jpg")
    with pytest.raises(PsmError, match=r"words.csv, line \d: .* is repeated"):
        records(tmp_path, sheet=str(create(tmp_path, "words.csv", content="path,id\n" + rows)))


def test_listing_a_source_loads_no_heavy_library():
    code = "import sys, psm_indexer.sources; print({'PIL', 'openpyxl'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("content", ["", "path,tags\n", "path,tags\nother.jpg,dog\n"])
def test_a_sheet_that_describes_no_file_is_an_error(tmp_path, content):
    create(tmp_path, "a.jpg")
    with pytest.raises(PsmError, match=r"words.csv has no row.*Nothing was changed"):
        records(tmp_path, sheet=str(create(tmp_path, "words.csv", content=content)))


@pytest.mark.parametrize("saved_as", ["cp1252", "utf-8-sig", "utf-16"])
def test_a_named_encoding_is_used_unless_the_file_is_marked(tmp_path, saved_as):
    manifest = create(tmp_path, "m.csv", content=CLEAN.encode(saved_as))
    assert records(manifest, encoding="cp1252")[1].tags == ["Dänemark"]
    terms = create(tmp_path, "terms.csv", content="term\tgloss\nRöcke\tskirts\n".encode(saved_as))
    assert read_vocabulary(terms, "cp1252") == [{"term": "Röcke", "synonyms": [], "gloss": "skirts"}]


def test_a_vocabulary_may_be_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Our words"], ["Gloss", "Term"], ["skirt", "Rock"], [None, 2019]):
        book.active.append(row)
    book.save(tmp_path / "terms.xlsx")
    terms = read_vocabulary(tmp_path / "terms.xlsx")
    assert [(entry["term"], entry["gloss"]) for entry in terms] == [("Rock", "skirt"), ("2019", "")]


def test_a_vocabularys_header_is_never_taken_for_a_term(tmp_path):
    with pytest.raises(PsmError, match="line 2: has no term"):
        read_vocabulary(create(tmp_path, "terms.csv", content="synonyms,gloss\nKilt,skirt\n"))


def test_a_path_of_endless_folders_is_only_a_missing_file(tmp_path):
    assert len(records(json_lines(tmp_path, {"path": "a/" * 3000 + "a.jpg"}))) == 1


def test_a_released_pointer_forgets_the_field_without_a_name():
    stored = {"uid": "u", "attached": False, "language": "en", "source": {}, "index": "i", "encoder": "classic/1"}
    fields = {"": {"exact": "fields."}, "year": {"exact": "fields.year"}}
    assert list(Pointer.read(stored | {"format": 1, "fields": fields}, "It").fields) == ["year"]


def test_an_empty_key_gets_a_name(tmp_path):
    assert records(json_lines(tmp_path, {"": 0, "path": "a.jpg"}))[0].fields == {"unnamed": 0}


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://bo:s3,cret@cdn.test/a.jpg", "https://cdn.test/a.jpg"),
        ("https://cdn.test/a.jpg?X-Amz-Date=1&X-Amz-Signature=s3cret", "https://cdn.test/a.jpg"),
        ("https://cdn.test/a.jpg#token=s3cret", "https://cdn.test/a.jpg"),
        ("https://cdn.test/a.jpg?sv=2020&se=2031&sig=s3cret", "https://cdn.test/a.jpg"),
        ("https://cdn.test/get?id=5&api_key=s3cret&access_token=s3cret", "https://cdn.test/get?id=5"),
        ("https://cdn.test/a.jpg?w=9&oh=s3cret0123456789abcdef", "https://cdn.test/a.jpg?w=9&oh=~"),
        ("https://cdn.test/a@2x.jpg?v=1712345678&design=7", "https://cdn.test/a@2x.jpg?v=1712345678&design=7"),
    ],
)
def test_an_address_is_kept_whole_only_for_fetching(tmp_path, url, shown):
    [record] = records(json_lines(tmp_path, {"path": url, "copies": f"{url}, {url}", "page": url, "caption": url}))
    assert record.location == url
    assert record.id == shown or (shown.endswith("~") and record.id.startswith(shown))
    assert "cret" not in repr(vars(record) | {"location": ""})


def test_addresses_that_differ_only_in_a_secret_are_two_documents(tmp_path):
    found = ids(json_lines(tmp_path, *({"path": f"https://cdn.test/get?key=s3cret{n}"} for n in range(3))))
    assert len(set(found)) == 3
    assert "cret" not in repr(found)


@pytest.mark.parametrize(
    "tags", ["People/Friends/Tilda", "People > Tilda", "lake, People|Tilda", ["People|Friends|Tilda"]]
)
def test_a_tag_under_people_is_a_name(tmp_path, tags):
    [record] = records(
        json_lines(
            tmp_path, {"path": "a.jpg", "tags": tags, "keywords": "AC/DC, People/Children", "tag": "people|street"}
        )
    )
    assert record.people == ["Tilda"]
    assert {"Tilda", "Children", "AC/DC"} <= set(record.tags)


def test_a_folder_under_people_is_a_name(tmp_path):
    create(tmp_path, "People/Tilda/2019/a.jpg")
    assert records(tmp_path, folder_tags=True)[0].people == ["Tilda"]


def test_a_path_finds_its_file_and_sidecar_in_another_case(tmp_path):
    create(tmp_path, "Birds/IMG_1.JPG", "Birds/img_1.Xmp", "two.jpg", "TWO.jpg")
    found = records(create(tmp_path, "m.csv", content="path\nbirds/img_1.jpg\nTwo.jpg\n"))
    assert [record.location for record in found] == [str(tmp_path / "Birds/IMG_1.JPG"), str(tmp_path / "Two.jpg")]
    assert found[0].sidecars == records(tmp_path)[-1].sidecars == [str(tmp_path / "Birds/img_1.Xmp")]


@pytest.mark.parametrize(
    ("image", "sidecar"),
    [
        ("a.jpg", "a.jpg.json"),
        ("a.jpg", "a.json"),
        ("a.JPG", "a.jpg.supplemental-metadata.json"),
        ("PXL_20230101_120000123.PORTRAIT.jpg", "PXL_20230101_120000123.PORTRAIT.jpg.supplement.json"),
        ("x" * 47 + ".jpg", "x" * 46 + ".json"),
        ("a(1).jpg", "a.jpg(1).json"),
        ("a(1).jpg", "a.jpg.supplemental-metadata(1).json"),
        ("a(1).jpg", "a(1).jpg.json"),
        ("a-edited.jpg", "a.jpg.json"),
        ("a.png", "a.txt"),
    ],
)
def test_takeout_and_caption_files_are_found(tmp_path, image, sidecar):
    create(tmp_path, image, sidecar, "a.jpg(2).json")
    assert records(tmp_path)[0].sidecars == [str(tmp_path / sidecar)]


def test_a_raw_file_and_its_jpeg_are_one_document(tmp_path):
    create(tmp_path, "a.NEF", "a.JPG", "a.NEF.xmp", "alone.NEF")
    pair, alone = records(tmp_path)
    assert (pair.id, alone.id) == ("a.JPG", "alone.NEF")
    assert pair.sidecars == [str(tmp_path / "a.NEF.xmp"), str(tmp_path / "a.NEF")]
    sheet = create(tmp_path, "words.csv", content="path,tags\na.NEF,heron\na.JPG,reed\n")
    assert records(tmp_path, sheet=str(sheet))[0].tags == ["heron", "reed"]

"""What photo services put in their exports."""

import json

import pytest

from manifests import create, notes, records
from photos import photo, read
from psm_indexer.metadata import with_metadata

pytestmark = pytest.mark.quick


def described(folder):
    return [with_metadata(record, b"")[0] for record in records(folder)]


@pytest.mark.parametrize("name", ["heron-2019_51234567890_o.jpg", "51234567890_a1b2c3d4e5_o.jpg"])
def test_flickr(tmp_path, name):
    said = {"id": "51234567890", "name": "Heron", "description": "At <b>dawn</b>", "date_taken": "2019-05-04 06:07:08"}
    create(tmp_path, f"data-download-1/{name}", "data-download-1/other_51234567891_o.jpg")
    create(tmp_path, "72157_part1/photo_51234567890.json", content=json.dumps(said | {"tags": [{"tag": "reed"}] * 2}))
    heron, other = described(tmp_path)
    assert (heron.title, heron.captions, heron.tags) == ("Heron", ["At dawn"], ["reed"])
    assert (heron.fields["date"], other.title, notes(tmp_path)) == ("2019-05-04T06:07:08", "", [])


@pytest.mark.parametrize("place", ["content", "your_instagram_activity/media"])
def test_instagram(tmp_path, place):
    media = [{"uri": f"media/posts/{name}", "creation_timestamp": 86400, "title": ""} for name in ("a.jpg", "b.mp4")]
    posts = [{"media": media, "title": "Třeboň #pond".encode().decode("latin-1")}]
    create(tmp_path, "media/posts/a.jpg", "media/posts/b.mp4")
    file = create(tmp_path, f"{place}/posts_1.json", content=json.dumps(posts, indent=2))
    for record, video in (records(tmp_path), records(file), records(tmp_path / "media", sheet=str(file))):
        assert (record.location, record.captions) == (str(tmp_path / "media/posts/a.jpg"), ["Třeboň #pond"])
        assert (video.location, video.tags) == (str(tmp_path / "media/posts/b.mp4"), ["pond"])
        assert (record.tags, record.fields) == (["pond"], {"date": "1970-01-02T00:00:00"})


@pytest.mark.parametrize("suffix", ["-ha editado", "-編集済み", "-redigerad", " - modifié"])
def test_takeouts_edited_copy_in_any_language(tmp_path, suffix):
    create(tmp_path, f"IMG_1{suffix}.jpg", "IMG_1-2.jpg")
    said = {"description": "Reeds", "photoTakenTime": {"timestamp": "1"}}
    create(tmp_path, "IMG_1.jpg.supplemental-metadata.json", content=json.dumps(said))
    assert {each.id: each.captions for each in described(tmp_path)} == {
        f"IMG_1{suffix}.jpg": ["Reeds"],
        "IMG_1-2.jpg": [],
    }


def test_a_jpegs_comment_is_a_caption_unless_a_program_wrote_it():
    assert read(photo(comment="Mühle am Wehr, 1932".encode()))[0].captions == ["Mühle am Wehr, 1932"]
    for comment in (
        "CREATOR: gd-jpeg v1.0 (using IJG JPEG v80)",
        "Lavc58.54.100",
        "File written by Adobe",
        "AppleMark",
    ):
        assert read(photo(comment=comment.encode()))[0].captions == []

"""The frames of videos and the pages of PDFs."""

import io
import random

import numpy as np
import pytest
from PIL import Image

from manifests import records
from media import LOCKED, pdf, write_video
from pictures import COLOURS, draw
from psm_es.errors import BadImage
from psm_es.images import parts
from psm_es.images.media import media_by_start, stated_seconds
from psm_es.images.parts import read_parts, video
from psm_es.images.parts.contents import Part, as_jpeg
from psm_es.images.parts.scenes import MAX_FRAMES, choose_frames
from psm_indexer.sources.folder import read_folder

pytestmark = pytest.mark.quick

SCENES = [draw(colour, "dots", 0) for colour in COLOURS]


def pixels(part):
    return np.asarray(Image.open(io.BytesIO(part.jpeg)))


def colours(found):
    return [list(COLOURS)[pixels(part).mean(axis=(0, 1)).argmax()] for part in found]


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.mov", "libx265"), ("a.webm", "libvpx-vp9"), ("a.mkv", "mpeg4")]
)
def test_each_scene_gives_a_frame_that_can_be_had_again_by_its_time(tmp_path, name, codec):
    path = write_video(tmp_path / name, [Image.new("RGB", (8, 8)), *SCENES], codec=codec)
    assert media_by_start(path.read_bytes()) == "video"
    found = read_parts("video", str(path)).parts
    assert (colours(found), [int(part.position // 2) for part in found]) == (list(COLOURS), [1, 2, 3])
    again = read_parts("video", path.read_bytes(), [part.position for part in reversed(found)], 100).parts
    assert (colours(again), pixels(again[0]).shape) == (list(COLOURS)[::-1], (75, 100, 3))


@pytest.mark.parametrize("keyframe_gap", ["5", "1000"])
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_a_large_video_loses_no_scene_to_the_frames_that_are_skipped(tmp_path, monkeypatch, codec, keyframe_gap):
    monkeypatch.setattr(video, "FEW_PIXELS", 0)
    no_cuts = {"libx264": {"sc_threshold": "0"}, "libx265": {"x265-params": "scenecut=0:log-level=none"}}
    options = {"g": keyframe_gap, **no_cuts[codec]}
    with write_video(tmp_path / "a.mp4", SCENES * 2, codec=codec, options=options).open("rb") as file:
        assert colours(video.read(file, (), 64).parts) == list(COLOURS) * 2


def test_a_title_that_is_not_unicode_costs_only_its_letter(tmp_path):
    data = write_video(tmp_path / "a.mkv", SCENES[:1], codec="mpeg4", title="Caf# night").read_bytes()
    assert read_parts("video", data.replace(b"Caf#", b"Caf\xe9")).said["title"] == "Caf\ufffd night"


def test_a_phones_rotation_is_applied(tmp_path):
    scene = Image.new("RGB", (256, 192), "blue")
    scene.paste("red", (0, 0, 128, 192))
    [part] = read_parts("video", str(write_video(tmp_path / "a.mov", [scene], turn=-90))).parts
    assert (part.width, part.height, pixels(part).shape[:2]) == (192, 256, (256, 192))
    assert (pixels(part)[10, 96].argmax(), pixels(part)[-10, 96].argmax()) == (0, 2)


def test_frames_are_bounded_and_in_order_however_restless_the_video():
    rng = np.random.default_rng(0)
    noise = [as_jpeg(Image.fromarray(rng.integers(0, 255, (16, 16, 3), np.uint8))) for _ in range(900)]
    for count, step, most in ((1, 1, 1), (120, 0.5, 20), (900, 20, MAX_FRAMES)):
        times = [part.position for part in choose_frames([Part(n * step, 16, 16, noise[n]) for n in range(count)])]
        assert (times == sorted(set(times)), most - 1 <= len(times) <= most, bool(times)) == (True, True, True)


def test_a_pdf_gives_its_pages_with_their_text_up_to_a_limit():
    found = read_parts("pdf", pdf("Annual report", (0, 0, 1), info="/Title(Accounts)"))
    assert [(part.position, part.lines) for part in found.parts] == [(1, ["Annual report"]), (2, [])]
    assert (colours(found.parts)[1], found.said, found.left_out) == ("blue", {"title": "Accounts"}, "")
    long = read_parts("pdf", pdf(*map(str, range(301))), side=16)
    assert (len(long.parts), long.left_out) == (300, "only the first 300 of its 301 pages are read")


def test_a_playlist_opens_no_other_file(tmp_path):
    other = write_video(tmp_path / "other.mp4", SCENES)
    lists = (f"ffconcat version 1.0\nfile '{other}'\n", f"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{other}\n")
    for text in lists:
        with pytest.raises(BadImage, match="damaged video"):
            read_parts("video", text.encode())


def test_damage_gives_a_reason(tmp_path):
    with pytest.raises(BadImage, match="this PDF is encrypted"):
        read_parts("pdf", LOCKED)
    whole = write_video(tmp_path / "a.mp4", SCENES).read_bytes()
    for media, data in (
        ("pdf", b""),
        ("pdf", pdf("a")[:60]),
        ("video", whole[:2000]),
        ("video", random.Random(0).randbytes(9000)),
    ):
        with pytest.raises(BadImage, match=f"damaged {media}"):
            read_parts(media, data)


@pytest.mark.parametrize(("limit", "reason"), [("LEAST_SECONDS", "0 seconds"), ("MOST_MEMORY", "0 MB of memory")])
def test_a_decoder_is_stopped_at_its_limits(monkeypatch, limit, reason):
    monkeypatch.setattr(parts, limit, 0)
    with pytest.raises(BadImage, match=f"over the limit of {reason}"):
        read_parts("pdf", pdf("a"))


def test_only_a_short_video_beside_a_photo_is_half_of_a_live_photo(tmp_path):
    for name, seconds in (("IMG_1.MOV", 1), ("holiday.mp4", 4), ("alone.mov", 1)):
        assert stated_seconds(str(write_video(tmp_path / name, SCENES, seconds))) == pytest.approx(3 * seconds, 0.2)
    for name in ("img_1.jpg", "holiday.jpg"):
        SCENES[0].save(tmp_path / name)
    assert [each.id for each in read_folder(str(tmp_path), False)] == [
        "alone.mov",
        "holiday.jpg",
        "holiday.mp4",
        "img_1.jpg",
    ]


def test_a_sheets_bare_name_means_the_picture_before_a_pdf(tmp_path):
    SCENES[0].save(tmp_path / "A1.jpg")
    for name in ("A1.pdf", "B2.pdf"):
        (tmp_path / name).write_bytes(pdf("a"))
    (tmp_path / "words.csv").write_text("path,tags\nA1,chair\nB2,table\n")
    found = records(tmp_path, sheet=str(tmp_path / "words.csv"))
    assert {each.id: each.tags for each in found} == {"A1.jpg": ["chair"], "A1.pdf": [], "B2.pdf": ["table"]}

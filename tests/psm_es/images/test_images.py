import io
import os
import random
import struct
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pillow_jxl
import pytest
from PIL import Image, ImageCms, ImageDraw, PngImagePlugin, TiffImagePlugin

from psm_es.errors import BadImage
from psm_es.images import decoding
from psm_es.images.boxes import jxl_size
from psm_es.images.decoding import Picture, content_hash, decode, read_file, thumbnail

pytestmark = pytest.mark.quick

FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "HEIF", "AVIF", "JPEG2000", "JXL"]
COLOURS = [(220, 30, 30), (30, 200, 30), (30, 30, 220), (220, 220, 30)]
# What a camera stores so that each orientation tag turns it upright.
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def quarters(width=96, height=64):
    return Image.fromarray(np.uint8(COLOURS).reshape(2, 2, 3)).resize((width, height), Image.Resampling.NEAREST)


def noise(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8))


def saved(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def assert_quarters(picture, size=(96, 64)):
    assert (picture.width, picture.height, picture.image.mode) == (*size, "RGB")
    width, height = picture.image.size
    seen = [picture.image.getpixel((x * width // 4, y * height // 4)) for y in (1, 3) for x in (1, 3)]
    np.testing.assert_allclose(seen, COLOURS, atol=12)


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_is_read(format):
    assert_quarters(decode(saved(quarters(), format)))


@pytest.mark.parametrize("format", ["EPS", "PPM", "ICO", "PCX"])
def test_other_formats_are_refused(format):
    with pytest.raises(BadImage, match="not a readable JPEG"):
        decode(saved(quarters(), format))


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_a_picture_is_turned_upright_exactly_once(format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(STORED[orientation](np.asarray(quarters())))
    assert_quarters(decode(saved(stored, format, exif=exif.tobytes()), side=16))


@pytest.mark.parametrize(
    ("dtype", "white", "format"),
    [("<u2", 65535, "PNG"), ("<u2", 65535, "TIFF"), (">u2", 65535, "TIFF"), ("f4", 1, "TIFF")],
)
def test_deep_grey_is_not_clipped(dtype, white, format):
    ramp = np.tile(np.linspace(0, 1, 64), (8, 1))
    picture = decode(saved(Image.fromarray((ramp * white).astype(dtype)), format))
    np.testing.assert_allclose(np.asarray(picture.image)[..., 1], ramp * 255, atol=1)


@pytest.mark.parametrize(("mode", "format"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("LAB", "TIFF")])
def test_other_colour_modes_give_the_same_picture(mode, format):
    image = quarters().quantize() if mode == "P" else quarters().convert(mode)
    assert_quarters(decode(saved(image, format), side=8))


def test_a_colour_profile_is_applied():
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red], profile[blue] = ord("b"), ord("r")
    profile = bytes(profile).replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    swapped = Image.merge("RGB", quarters().split()[::-1])
    assert_quarters(decode(saved(swapped, "JPEG", icc_profile=profile)))


def test_a_damaged_profile_or_exif_block_does_not_cost_the_picture():
    assert_quarters(decode(saved(quarters(), "JPEG", icc_profile=b"junk" * 50, exif=b"Exif\0\0junkjunk")))


def test_an_oversized_png_text_does_not_cost_the_picture():
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", " " * 5_000_000, zip=True)
    assert_quarters(decode(saved(quarters(), "PNG", pnginfo=text)))


@pytest.mark.parametrize(("mode", "format"), [("RGBA", "PNG"), ("LA", "PNG"), ("RGBA", "GIF"), ("RGBA", "WEBP")])
def test_black_lines_on_transparency_are_seen(mode, format):
    drawing = Image.new("RGBA", (64, 64), (0, 0, 0, 0))
    ImageDraw.Draw(drawing).line((0, 32, 64, 32), "black", width=12)
    image = decode(saved(drawing.convert(mode), format), side=16).image
    assert min(image.getpixel((16, 2))) > 240
    assert max(image.getpixel((16, 16))) < 15


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("trailer", [b"", b"\0" * 300, b"a phone's own trailer"])
def test_a_jpeg_without_its_end_marker_is_read(options, trailer):
    data = saved(noise(200, 120), "JPEG", **options)
    assert decode(data[:-2] + trailer).image.tobytes() == decode(data).image.tobytes()


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("kept", [0.1, 0.3, 0.5, 0.7])
def test_a_jpeg_that_is_cut_off_is_corrupt(options, kept):
    data = saved(noise(200, 120), "JPEG", **options)
    for side in (224, 8):
        with pytest.raises(BadImage, match="cut off"):
            decode(data[: int(len(data) * kept)], side)


@pytest.mark.parametrize(
    ("data", "reason"), [(b"", "empty"), (b"<html>", "not a readable"), (b"\xff\xd8\xff", "not a")]
)
def test_what_is_no_image_is_refused_with_a_reason(data, reason):
    with pytest.raises(BadImage, match=reason):
        decode(data)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", FORMATS)
def test_random_damage_gives_a_picture_or_a_reason(format):
    chance, data = random.Random(1), saved(quarters(), format)
    for _ in range(40):
        damaged = bytearray(data[: chance.choice([len(data), chance.randrange(1, len(data))])])
        for _ in range(3):
            damaged[chance.randrange(min(len(damaged), 400))] = chance.randrange(256)
        try:
            assert decode(bytes(damaged), max_pixels=1_000_000).image.mode == "RGB"
        except BadImage as error:
            assert str(error)


def test_reduction_never_goes_below_the_side():
    chance = random.Random(2)
    for _ in range(40):
        size, side = (chance.randint(1, 700), chance.randint(1, 700)), chance.randint(1, 120)
        picture = decode(saved(Image.new("RGB", size), chance.choice(["JPEG", "BMP"])), side)
        assert (picture.width, picture.height) == size
        assert min(side, *size) <= min(picture.image.size) <= 4 * side


def test_bands_join_without_seams(monkeypatch):
    monkeypatch.setattr("psm_es.images.colour._BAND_PIXELS", 2000)
    image = noise(101, 203)
    assert decode(saved(image, "PNG"), side=16).image.tobytes() == image.reduce(3).tobytes()


def test_a_200_megapixel_panorama_is_read_small(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", decoding.MAX_PIXELS)
    picture = decode(saved(Image.new("L", (40_000, 5_000), 90), "JPEG"))
    assert (picture.width, picture.height) == (40_000, 5_000)
    assert picture.image.size == (2_500, 313)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("size", [(20_000, 20_000), (100_000, 100_000), (1, 1_000_000)])
def test_too_many_pixels_are_refused_from_the_header(size):
    data = saved(quarters(), "PNG")
    header = b"IHDR" + struct.pack(">II", *size) + data[24:29]
    with pytest.raises(BadImage, match=r"too large.*limit"):
        decode(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def test_a_caller_can_lower_the_pixel_limit():
    with pytest.raises(BadImage, match="96 x 64, over the limit of 1,000 pixels"):
        decode(saved(quarters(), "JPEG"), max_pixels=1000)


def test_threads_get_their_own_pictures():
    files = [saved(quarters(), format) for format in FORMATS] * 3
    with ThreadPoolExecutor(4) as pool:
        for picture in pool.map(decode, files):
            assert_quarters(picture)


def dng(orientation):
    """A 192 x 128 sensor that saw only grey, behind a 96 x 64 preview in colour."""
    preview, sensor = saved(quarters(), "JPEG"), np.full((128, 192), 20_000, "<u2").tobytes()

    def directory(tags, offset):
        ifd = TiffImagePlugin.ImageFileDirectory_v2()
        for tag, value in tags.items():
            ifd.tagtype[tag] = 1 if isinstance(value, bytes) else 2 if isinstance(value, str) else 4
            ifd[tag] = value
        return ifd.tobytes(offset)

    # Pillow counts a strip's offset from the end of its directory.
    shared = {271: "Maker", 272: "Model", 274: orientation, 50706: b"\1\4\0\0"}
    raw = {254: 0, 256: 192, 257: 128, 258: 16, 259: 1, 262: 32803, 273: 0, 277: 1, 279: len(sensor)}
    small = {254: 1, 256: 96, 257: 64, 258: (8, 8, 8), 259: 7, 262: 6, 273: 0, 277: 3, 279: len(preview)}
    first = b"II*\0\x08\0\0\0" + directory(shared | small | {330: 4096}, 8) + preview
    return first.ljust(4096, b"\0") + directory(raw | {33421: (2, 2), 33422: b"\0\1\1\2"}, 4096) + sensor


def test_camera_raw_is_read_through_its_preview():
    pytest.importorskip("rawpy")
    assert_quarters(decode(dng(1), side=32), size=(192, 128))
    turned = decode(dng(6), side=32)
    assert_quarters(Picture(turned.image.rotate(90, expand=True), turned.width, turned.height), size=(128, 192))


def test_camera_raw_with_too_small_a_preview_is_developed():
    pytest.importorskip("rawpy")
    assert decode(dng(1), side=100).image.size == (192, 128)


def test_camera_raw_without_the_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    with pytest.raises(BadImage, match=r"\.\[raw\]"):
        decode(dng(1))


def test_a_thumbnail_is_a_small_upright_jpeg():
    exif = Image.Exif()
    exif[0x0112] = 6
    small = Image.open(io.BytesIO(thumbnail(decode(saved(quarters(600, 400), "JPEG", exif=exif)), 300)))
    assert (small.format, small.size, dict(small.getexif())) == ("JPEG", (200, 300), {})


def test_only_regular_files_within_the_limit_are_read(tmp_path: Path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_BYTES", 4)
    (tmp_path / "small").write_bytes(b"1234")
    (tmp_path / "large").write_bytes(b"12345")
    os.mkfifo(tmp_path / "pipe")
    assert read_file(str(tmp_path / "small")) == b"1234"
    reasons = {"large": "too large", "pipe": "not a regular", "gone": "No such file", "": "directory", "\0": "valid"}
    for name, reason in reasons.items():
        with pytest.raises(BadImage, match=reason):
            read_file(str(tmp_path / name))


def test_the_content_hash_never_changes():
    assert content_hash(b"abc") == "ba7816bf8f01cfea414140de5dae2223"


def test_a_photoshop_file_is_read():
    header = b"8BPS" + struct.pack(">H6xHIIHH", 1, 3, 64, 96, 8, 3) + bytes(14)
    assert_quarters(decode(header + b"".join(band.tobytes() for band in quarters().split())))


def test_a_heic_that_only_exif_turns_is_upright():
    exif = Image.Exif()
    exif[0x0112], exif[0x0131] = 1, "editor"
    data = saved(Image.fromarray(STORED[6](np.asarray(quarters()))), "HEIF", exif=exif.tobytes())
    tag = struct.pack(">HHI", 0x0112, 3, 1)
    assert_quarters(decode(data.replace(tag + b"\0\1", tag + b"\0\6"), side=16))


@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_lacks_its_last_blocks_is_read(options):
    data = saved(noise(400, 400), "JPEG", **options)
    top = (0, 0, 400, 368)
    assert decode(data[:-1500]).image.crop(top).tobytes() == decode(data).image.crop(top).tobytes()


@pytest.mark.parametrize("use_container", [False, True])
@pytest.mark.parametrize("size", [(64, 64), (96, 64), (40, 72), (601, 37), (1000, 750)])
def test_a_jpeg_xl_files_size_is_known_before_it_is_decoded(size, use_container):
    data = saved(Image.new("L", size), "JXL", use_container=use_container, effort=1)
    assert jxl_size(data) == size
    with pytest.raises(BadImage, match="too large"):
        decode(data[:-3], max_pixels=1000)


def test_a_jpeg_xl_file_that_was_a_jpeg_is_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    jpeg = saved(Image.fromarray(STORED[6](np.asarray(quarters()))), "JPEG", exif=exif.tobytes())
    encoder = pillow_jxl.Encoder(mode="RGB", lossless=True, quality=100, decoding_speed=0, effort=3, use_container=True)
    assert_quarters(decode(encoder(jpeg, 64, 96, jpeg_encode=True), side=16))


def test_jpeg_xl_without_the_extra_names_it(monkeypatch):
    data = saved(quarters(), "JXL")
    monkeypatch.setitem(sys.modules, "pillow_jxl", None)
    with pytest.raises(BadImage, match=r"\.\[jxl\]"):
        decode(data)

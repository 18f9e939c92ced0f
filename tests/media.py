"""Signs, photos with coordinates, videos and PDFs, made for tests."""

import io

import av
import numpy as np
from PIL import ExifTags, Image, ImageDraw, ImageFont

from pictures import draw

LONDON, PORTLAND, LAGOS = (51.5007, -0.1246), (45.5231, -122.6765), (37.0914, -8.669)


def sign(*lines, behind=None, size=(480, 320)):
    picture = (behind or Image.new("RGB", size, "white")).resize(size)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(40)
    for number, line in enumerate(lines):
        pen.rectangle([10, 15 + 70 * number, size[0] - 10, 75 + 70 * number], fill="white")
        pen.text((20, 20 + 70 * number), line, fill="black", font=font)
    return picture


def taken_at(point, picture=None, **details):
    """A JPEG with coordinates as a camera writes them."""
    tags, buffer = Image.Exif(), io.BytesIO()
    sizes = [(int(abs(each)), int(abs(each) * 60 % 60), round(abs(each) * 3600 % 60, 2)) for each in point]
    tags[ExifTags.IFD.GPSInfo] = {1: "NS"[point[0] < 0], 2: sizes[0], 3: "EW"[point[1] < 0], 4: sizes[1]}
    tags[ExifTags.IFD.Exif] = {ExifTags.Base[name]: value for name, value in details.items()}
    (picture or draw("red", "dots", 0)).save(buffer, "JPEG", exif=tags)
    return buffer.getvalue()


def write_video(path, scenes, seconds=2, codec="libx264", rate=5, size=(256, 192), turn=0, options=None, **said):
    with av.open(str(path), "w", options={"movflags": "use_metadata_tags"}) as container:
        container.metadata.update(said)
        stream = container.add_stream(codec, rate=rate, options=options or {})
        stream.cctx.width, stream.cctx.height = size
        if turn:
            stream.set_display_rotation(turn)
        for scene in scenes:
            for _ in range(round(seconds * rate)):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(scene.resize(size)), "rgb24")))
        container.mux(stream.encode())
    return path


def pdf(*pages, info="", trailer=""):
    """Each page is a line of text, or a colour as three numbers from 0 to 1."""
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>", f"<<{info}>>"]
    for page in pages:
        is_text = isinstance(page, str)
        drawn = f"BT /F 18 Tf 20 150 Td ({page}) Tj ET" if is_text else "{} {} {} rg 0 0 400 300 re f".format(*page)
        holds = f"/MediaBox[0 0 400 300]/Resources<</Font<</F 3 0 R>>>>/Contents {len(objects) + 2} 0 R"
        objects += [f"<</Type/Page/Parent 2 0 R{holds}>>", f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream"]
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{' '.join(f'{5 + 2 * n} 0 R' for n in range(len(pages)))}]>>"
    text, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    ending = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R/Info 4 0 R{trailer}>>\nstartxref\n{len(text)}\n%%EOF"
    return (text + table + ending).encode()


LOCKED = pdf("Secret", trailer=f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<01><01>]")

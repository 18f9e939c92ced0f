"""Small drawn pictures whose colour and pattern the classic encoder tells apart."""

import io
import json
from itertools import product

import numpy as np
from PIL import Image, ImageDraw

COLOURS = {"red": (205, 35, 35), "green": (35, 165, 55), "blue": (35, 65, 205)}
PATTERNS = ("stripes", "dots")
EACH = 10


def draw(colour, pattern, seed, size=(128, 96)):
    rng = np.random.default_rng([seed, len(colour), len(pattern)])
    picture = Image.new("RGB", (128, 96), tuple(int(value + rng.integers(-15, 15)) for value in COLOURS[colour]))
    pen = ImageDraw.Draw(picture)
    if pattern == "stripes":
        for x in range(int(rng.integers(12)), 128, int(rng.integers(11, 17))):
            pen.rectangle([x, int(rng.integers(8)), x + 4, 96], fill="white")
    else:
        for x, y in rng.integers(0, [118, 86], (14, 2)).tolist():
            pen.ellipse([x, y, x + 12, y + 12], fill="black")
    return picture.resize(size, Image.Resampling.LANCZOS)


def png(*arguments, **options):
    buffer = io.BytesIO()
    draw(*arguments, **options).save(buffer, "PNG")
    return buffer.getvalue()


def write_pictures(folder, each=EACH):
    """Rows for a manifest. Ids are like `red-dots-3`, and the last three of each kind have no words."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for colour, pattern, number in product(COLOURS, PATTERNS, range(each)):
        id = f"{colour}-{pattern}-{number}"
        # File names are searched too, so they must not give the answer away.
        name = f"{colour}{pattern}-{number}.png"
        (folder / name).write_bytes(png(colour, pattern, number))
        words = {"tags": [colour, pattern], "split": "train"} if number < each - 3 else {"split": "test"}
        rows.append({"id": id, "path": name, "year": 2010 + number, "date": f"{2010 + number}-06-01", **words})
    return rows


def write_manifest(folder, rows):
    path = folder / "manifest.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def ids(result):
    return [hit["id"] for hit in result["hits"]]


def kinds(result):
    return {id.rpartition("-")[0] for id in ids(result)}

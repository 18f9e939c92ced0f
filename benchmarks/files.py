"""What reading text costs a first run, and how well and how fast the scenes of videos are found.

    python benchmarks/files.py DATA [text] [scenes] [film]

DATA holds corel5k and flickr8k. Each run has an empty cache. PSM_ES_ENGINE chooses the engine.
"""

import argparse
import os
import random
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import av
import numpy as np
from PIL import Image

from harness import collection_of, engine, rows_of, show, without_words
from psm_es import Ranker
from psm_es.engine import local
from query_sets import manifest_of
from speed_files import encoded

SCENES = 10
VIDEOS = 50
SCENE_SECONDS = 2


@contextmanager
def empty_cache():
    address = os.environ.get("PSM_ES_ENGINE") or local.start()
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, PSM_ES_HOME=home, PSM_ES_ENGINE=address):
        yield


def text(data):
    """Text is read last, so one run shows what it adds: all that comes after the last switch."""
    for name in ("corel5k", "flickr8k"):
        began = time.time()
        with empty_cache(), collection_of("text", manifest_of(data / name)) as collection:
            ended, pointer = time.time(), collection.pointer()
        live = pointer.switched_at - began
        beside = f"{ended - pointer.switched_at:.0f} s after {live:.0f}; text in {pointer.texts.documents:,}"
        show(f"What reading text adds to a first run on {name}", f"{(ended - pointer.switched_at) / live:.0%}", beside)


def write_video(path, frames, size, rate, **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=rate, options={"preset": "veryfast", **options})
        stream.cctx.width, stream.cctx.height = size
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        container.mux(stream.encode())


def scenes(data):
    """By each photo's first caption. A video is right only if its hit is at that photo."""
    answers = {row["id"]: row["captions"][0] for row in rows_of(data / "flickr8k/answers.jsonl")}
    stills = [without_words(row) for row in manifest_of(data / "flickr8k") if row["id"] in answers][: VIDEOS * SCENES]
    with tempfile.TemporaryDirectory() as folder:
        videos = [{"id": str(n), "path": f"{folder}/{n}.mp4"} for n in range(VIDEOS)]
        for n, video in enumerate(videos):
            photos = (
                Image.open(row["path"]).convert("RGB").resize((448, 448)) for row in stills[n * SCENES :][:SCENES]
            )
            write_video(
                video["path"], (each for photo in photos for each in [photo] * SCENE_SECONDS * 5), (448, 448), 5
            )
        shares = []
        for rows in (stills, videos):
            with collection_of("scenes", rows) as collection:
                ranker, right = Ranker(engine(), collection.name), 0
                for place, still in enumerate(stills):
                    found = ranker.search(answers[still["id"]], size=1)
                    [first] = found["hits"] or found["near"] or [{"id": ""}]
                    scene = first["id"], first.get("at_seconds", -1) // SCENE_SECONDS
                    right += first["id"] == still["id"] or scene == (str(place // SCENES), place % SCENES)
                shares.append(right / len(stills))
    beside = f"{shares[1]:.3f} against {shares[0]:.3f}"
    show("The right scene first, against the same photos as stills", f"{shares[1] / shares[0]:.2f}x", beside)


def film(data):
    """A minute at 30 frames a second, in which the camera pans over 20 grainy photos."""
    photos = random.Random(0).sample(sorted((data / "flickr8k/images").iterdir()), 50)
    grain = np.random.default_rng(0).integers(0, 12, (1300, 2300, 1), np.uint8)

    def frames():
        for photo in photos[:20]:
            wide = np.minimum(np.asarray(Image.open(photo).convert("RGB").resize((2300, 1300))), 243) + grain
            yield from (wide[2 * n : 2 * n + 1080, 4 * n : 4 * n + 1920] for n in range(90))

    def seconds(files):
        began = time.perf_counter()
        encoded(files)
        return time.perf_counter() - began

    with tempfile.TemporaryDirectory() as folder:
        for what, options in (("as a phone writes it", {"g": "30"}), ("with keyframes only at cuts", {})):
            write_video(path := Path(folder, "film.mp4"), frames(), (1920, 1080), 30, **options)
            encoded(photos[:2])
            video, stills = np.median([(seconds([path]), seconds(photos[20:])) for _ in range(3)], axis=0)
            beside = f"{video:.1f} s against {stills:.1f}"
            show(f"A minute of 1080p {what}, against encoding 30 photos", f"{video / stills:.2f}x", beside)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["text", "scenes", "film"])
    arguments = parser.parse_args()
    for part in arguments.parts:
        {"text": text, "scenes": scenes, "film": film}[part](arguments.data)

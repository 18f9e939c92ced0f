"""The rows of the speed table that run the encoder or read image files."""

import io
import random
import re
import shutil
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from joblib import Parallel, delayed
from PIL import Image

from harness import compare, measured, rows_of, show
from peer import OnnxPeer, Peer
from psm_es import PsmError, Ranker
from psm_es.encoders import DEFAULT_ENCODER, SPACES, hub, load_encoder, load_text_encoder
from psm_es.encoders.batches import encode_words
from psm_es.encoders.siglip.checkpoints import CHECKPOINTS
from psm_es.encoders.siglip.runtime import SiglipOnTorch
from psm_es.engine.connect import connect
from psm_es.images import decoding
from psm_es.model.metrics import mean_average_precision
from psm_es.store.pointer import Pointer
from psm_es.vectors import unit
from psm_indexer.features import analysis
from psm_indexer.features.cache import open_cache
from psm_indexer.features.extraction import extract_each

SPACE = SPACES[DEFAULT_ENCODER]
TURN = 48
XMP = (
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:dc="http://purl.org/dc/elements/1.1/">'
    "<rdf:Description><dc:subject><rdf:Bag>{}</rdf:Bag></dc:subject></rdf:Description></rdf:RDF>"
)


def encoded(files, space=SPACE):
    """As a first run does it, with an empty cache."""
    pointer = Pointer(
        "bench",
        False,
        "en",
        {"root": "/", "hosts": [], "skipped_analysers": ["ocr"]},
        "",
        space.fingerprint,
        space.fingerprint,
    )
    with tempfile.TemporaryDirectory() as home, open_cache(Path(home)) as cache:
        batches = extract_each(map(str, files), lambda file: [file], space, lambda: pointer, None, cache)
        return unit(
            [np.frombuffer(*seen[file].images[0].codes.values(), np.int8) for batch, seen in batches for file in batch]
        )


def _in_turns(files, turn, *methods):
    """Each method's images a second, and its vectors. They take turns, so that a noisy machine is noisy for all."""
    seconds, vectors = np.zeros(len(methods)), [[] for _ in methods]
    for encode in methods:
        encode(files[:2])
    for start in range(0, len(files), turn):
        for side, encode in enumerate(methods):
            began = time.perf_counter()
            vectors[side].append(encode(files[start : start + turn]))
            seconds[side] += time.perf_counter() - began
    return len(files) / seconds, [np.concatenate(each) for each in vectors]


def encoding(data, quick):
    """Returns our seconds an image."""
    files = [
        file.resolve()
        for name in ("corel5k", "fashion", "flickr8k")
        for file in random.Random(0).sample(sorted((data / name / "images").iterdir()), 16 if quick else 64)
    ]
    peers = {"ONNX Runtime": OnnxPeer(DEFAULT_ENCODER).files, "transformers": Peer(DEFAULT_ENCODER).files}
    rates, vectors = _in_turns(files, TURN, encoded, partial(encoded, space=SPACES["siglip"]), *peers.values())
    show(
        "Images a second, against `--encoder siglip`",
        f"{rates[0] / rates[1]:.2f}x",
        f"{rates[0]:.1f} against {rates[1]:.1f}",
    )
    for name, rate, theirs in zip(peers, rates[2:], vectors[2:], strict=True):
        beside = f"{rates[0]:.1f} against {rate:.1f}; mean cosine {(vectors[0] * theirs).sum(axis=1).mean():.4f}"
        show(f"... against the same model in float32 on {name}", f"{rates[0] / rate:.1f}x", beside)
    return 1 / rates[0]


def camera_files(data, scratch, quick):
    """Through PyTorch, on a GPU if there is one, against a loop that opens one file and runs the model on it."""
    device, files = hub.accelerator() or "cpu", []
    photos = sorted((data / "flickr8k/images").iterdir())[: 8 if quick else 16 if device == "cpu" else 64]
    for photo, jpeg in ((photo, _camera_jpeg(photo, 4000, 3000, 3.5e6)) for photo in photos):
        # Bytes after a JPEG's end are ignored, and make it another file to the cache.
        for copy in range(2 if device == "cpu" else 16):
            files.append(scratch / f"{photo.stem}-{copy}.jpg")
            files[-1].write_bytes(jpeg + bytes(copy))
    peer = Peer(DEFAULT_ENCODER, device)
    with mock.patch.object(analysis, "load_encoder", return_value=SiglipOnTorch(CHECKPOINTS[SPACE.name], device)):
        (ours, theirs), _ = _in_turns(files, 512, encoded, peer.one_by_one)
    what = f"12-megapixel files a second through PyTorch on {device}, against a plain transformers loop"
    show(what, f"{ours / theirs:.1f}x", f"{ours:.1f} against {theirs:.1f}")

    # What a GPU leaves to the processor.
    instant = mock.Mock(calls_per_core=hub.CALLS_PER_CORE, image=lambda _: np.ones(SPACE.dimensions))
    with mock.patch.object(analysis, "load_encoder", return_value=instant):
        [all_cores], _ = _in_turns(files, 512, encoded)
        with mock.patch.object(analysis, "cpu_count", return_value=1):
            instant.calls_per_core = 1
            [one], _ = _in_turns(files, 512, encoded)
    show(
        "... without the model: all cores against one decoding thread",
        f"{all_cores / one:.1f}x",
        f"{all_cores:.0f} against {one:.0f}",
    )


def _camera_jpeg(photo, width, height, size):
    """A real photo enlarged, with grain added until it is as large as a camera's file."""
    pixels = np.asarray(Image.open(photo).convert("RGB").resize((width, height), Image.Resampling.BICUBIC))
    grain = np.random.default_rng(0).standard_normal((height, width, 1), np.float32)
    for strength in np.arange(3, 20, 0.5):
        grainy = np.clip(pixels + np.float32(strength) * grain, 0, 255).astype(np.uint8)
        Image.fromarray(grainy).save(buffer := io.BytesIO(), "JPEG", quality=92)
        if buffer.tell() > size:
            break
    return buffer.getvalue()


def skimming(data, quick):
    """The words of Flickr8k's training captions rank its training images, by the text tower alone."""
    rows = rows_of(data / "flickr8k/manifest.jsonl")
    said = [set(re.findall("[a-z]{3,}", " ".join(row.get("captions", ())).lower())) for row in rows]
    rows, said = (
        [row for row, found in zip(rows, said, strict=True) if found][: 200 if quick else None],
        [found for found in said if found][: 200 if quick else None],
    )
    pictures = encoded([(data / "flickr8k" / row["path"]).resolve() for row in rows])
    words = [
        word for word, _ in Counter(w for found in said for w in sorted(found)).most_common(600 if quick else 2000)
    ]
    truth = np.array([[word in found for word in words] for found in said])
    figures = []
    for read in (
        lambda: encode_words(SPACE, words, lambda _: None),
        lambda: np.concatenate(
            Parallel(-1, prefer="threads")(delayed(load_text_encoder(SPACE).texts)([SPACE.prompt(w)]) for w in words)
        ),
    ):
        began, vectors = time.perf_counter(), read()
        figures.append((time.perf_counter() - began, mean_average_precision(pictures @ vectors.T, truth)))
    (fast, skimmed), (slow, whole) = figures
    beside = f"{fast:.0f} s against {slow:.0f}; their own mAP {skimmed:.3f} against {whole:.3f}"
    show(f"Skimming {len(words):,} real words, against reading them whole", f"{slow / fast:.1f}x", beside)


def preparing(data, quick):
    file = _camera_jpeg(next((data / "flickr8k/images").iterdir()), 6000, 4000, 6.8e6)

    def prepare(picture):
        return (
            decoding.content_hash(file),
            picture.image.resize((224, 224), Image.Resampling.BICUBIC),
            decoding.thumbnail(picture),
        )

    def decode():
        picture = Image.open(io.BytesIO(file))
        picture.load()
        return picture

    ours, full, bare = np.median(
        compare(
            range(20 if quick else 100),
            lambda _: prepare(decoding.decode(file)),
            lambda _: prepare(decoding.Picture(decode(), 0, 0)),
            lambda _: decode(),
        ),
        axis=1,
    )
    show(
        f"Preparing a 24-megapixel, {len(file) / 1e6:.1f} MB JPEG, against the same from a full decode",
        f"{full / ours:.1f}x",
        f"{ours:.0f} ms against {full:.0f}; the full decode alone {bare:.0f}",
    )


def first_run(data, scratch, quick):
    """Corel5k as a folder, with the words of each photo in its sidecar, and a search that asks for them meanwhile."""
    rows = rows_of(data / "corel5k/manifest.jsonl")[: 450 if quick else None]
    (folder := scratch / "folder").mkdir()
    for row in rows:
        subjects = "".join(f"<rdf:li>{tag}</rdf:li>" for tag in [*row.get("tags", ()), "holiday"])
        copy = Path(shutil.copy(data / "corel5k" / row["path"], folder))
        copy.with_suffix(".xmp").write_text(XMP.format(subjects))

    load_encoder(SPACE).prepare()
    ranker, began, findable = Ranker(connect(None), "bench-folder"), time.perf_counter(), None
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(measured, "index", folder, "--name", "bench-folder")
        while not findable:
            is_over = running.done()
            with suppress(PsmError):
                if ranker.engine.count(ranker.live().pointer.index, ranker.query("holiday")) == len(rows):
                    findable = time.perf_counter() - began
            assert findable or not is_over, "some photos are never found"
            time.sleep(0.25)
    first, second = running.result().seconds, measured("index", folder, "--name", "bench-folder").seconds
    for what, seconds in (
        (f"All of {len(rows):,} photos findable by their own words, as a share of the first run", findable),
        ("A second `index` of the unchanged files, against the first", second),
    ):
        show(what, f"{seconds / first:.2%}", f"{seconds:.1f} s against {first:.0f}")

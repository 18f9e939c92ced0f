"""The rows of the speed table that run the encoder or read image files."""

import io
import re
import shutil
import time
from collections import Counter

import numpy as np
from joblib import Parallel, delayed
from PIL import Image

from harness import compare, measured, rows_of, show
from psm_es.encoders import DEFAULT_ENCODER, SPACES, load_text_encoder
from psm_es.encoders.batches import encode_words
from psm_es.images import decoding
from psm_es.model.metrics import mean_average_precision
from psm_es.vectors import unit
from psm_indexer.features.extraction import analyse

SPACE = SPACES[DEFAULT_ENCODER]
TURN = 96


def _ours(files):
    def one(file):
        data = decoding.read_file(str(file))
        return np.frombuffer(analyse(SPACE, data, decoding.content_hash(data)).features.codes, np.int8)

    return unit(np.array(Parallel(-1, prefer="threads")(map(delayed(one), files))))


def encoding(data, peer, quick):
    """The two take turns, so that a noisy machine is noisy for both. Returns our seconds an image."""
    answers = {
        name: rows_of(data / name / "answers.jsonl")[: TURN // 2 if quick else None] for name in ("corel5k", "flickr8k")
    }
    places = {
        (name, row["id"]): data / name / row["path"]
        for name in answers
        for row in rows_of(data / name / "manifest.jsonl")
    }
    files = [places[name, row["id"]] for name in answers for row in answers[name]]
    seconds, vectors = np.zeros(2), ([], [])
    for start in range(-TURN, len(files), TURN):
        for side, encode in enumerate((_ours, peer.files)):
            began = time.perf_counter()
            found = encode(files[start : start + TURN] if start >= 0 else files[:8])
            if start >= 0:
                seconds[side] += time.perf_counter() - began
                vectors[side].append(found)
    ours, theirs = map(np.concatenate, vectors)
    rates, cosine = len(files) / seconds, (ours * theirs).sum(axis=1).mean()
    show(
        "Images a second, against transformers",
        f"{rates[0] / rates[1]:.1f}x",
        f"{rates[0]:.1f} against {rates[1]:.1f}; mean cosine {cosine:.3f}",
    )
    if not quick:
        words, split = (data / "corel5k/words.txt").read_text().splitlines(), len(answers["corel5k"])
        truth = np.array([[word in row["tags"] for word in words] for row in answers["corel5k"]])
        texts = [*map(SPACE.prompt, words), *(row["captions"][0] for row in answers["flickr8k"])]
        figures = []
        for found, read in ((ours, load_text_encoder(SPACE).texts(texts, True)), (theirs, peer.texts(texts))):
            first = (read[len(words) :] @ found[split:].T).argmax(axis=1) == np.arange(len(found) - split)
            figures.append((mean_average_precision(found[:split] @ read[: len(words)].T, truth), first.mean()))
        for what, (mine, other) in zip(("Corel5k mAP", "Flickr8k R@1"), np.transpose(figures), strict=True):
            show(f"... change in {what}, encoder alone", f"{mine - other:+.3f}", f"{mine:.3f} against {other:.3f}")
    return 1 / rates[0]


def skimming(data, quick):
    """The words of Flickr8k's training captions rank its training images, by the text tower alone."""
    rows = rows_of(data / "flickr8k/manifest.jsonl")
    said = [set(re.findall("[a-z]{3,}", " ".join(row.get("captions", ())).lower())) for row in rows]
    rows, said = (
        [row for row, found in zip(rows, said, strict=True) if found][: 200 if quick else None],
        [found for found in said if found][: 200 if quick else None],
    )
    pictures = _ours([data / "flickr8k" / row["path"] for row in rows])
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
    """A real photo enlarged, with grain added until it is as large as a camera's file."""
    photo = np.asarray(
        Image.open(next((data / "flickr8k/images").iterdir()))
        .convert("RGB")
        .resize((6000, 4000), Image.Resampling.BICUBIC)
    )
    grain = np.random.default_rng(0).standard_normal((4000, 6000, 1), np.float32)
    for strength in np.arange(3, 20, 0.5):
        buffer = io.BytesIO()
        Image.fromarray(np.clip(photo + np.float32(strength) * grain, 0, 255).astype(np.uint8)).save(
            buffer, "JPEG", quality=92
        )
        if buffer.tell() > 6.8e6:
            break
    file = buffer.getvalue()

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


def second_run(data, scratch, quick):
    files = sorted((data / "corel5k/images").iterdir())[: 200 if quick else None]
    (folder := scratch / "folder").mkdir()
    for file in files:
        shutil.copyfile(file, folder / file.name)
    first, second = (measured("index", folder, "--name", "bench-folder").seconds for _ in range(2))
    show(
        f"A second `index` of {len(files):,} unchanged files, against the first",
        f"{second / first:.2%}",
        f"{second:.1f} s against {first:.0f}",
    )

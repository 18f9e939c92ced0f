"""The encoders, and what only a text tower can do. The first run downloads SigLIP."""

import json
import os
import random
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import urllib3
from distributed import LocalCluster
from PIL import Image
from werkzeug import Response

from faults import serving
from pictures import draw, ids
from psm_es.encoders import SPACES, batches, load_encoder
from psm_es.encoders.siglip import runtime
from psm_es.encoders.siglip.runtime import Siglip
from psm_es.encoders.siglip.shapes import LAYERS, TOKENS, WIDTH
from psm_es.encoders.siglip.shortcut import fit_shortcut
from psm_es.text.everyday import everyday_words
from psm_es.vectors import unit
from psm_indexer.commands.dask_workers import workers
from psm_indexer.sources.demo import write_demo

TEXTS = ["a photo of tiger.", "Two dogs play in the SNOW, near a café!", "word " * 100]


def reference_pictures():
    fractal = Image.effect_mandelbrot((300, 200), (-2, -1, 1, 1), 40).convert("RGB")
    return [draw("red", "stripes", 1), draw("blue", "dots", 2, size=(400, 300)), fractal]


@pytest.mark.parametrize(("quantised", "images", "texts"), [(True, 0.975, 0.998), (False, 0.9999, 0.9999)])
def test_siglip_agrees_with_transformers(quantised, images, texts):
    """`benchmarks/peer.py` writes the reference."""
    encoder, reference = Siglip(quantised), np.load(Path(__file__).with_name("siglip-reference.npy")).astype(np.float32)
    cosines = (np.vstack([*map(encoder.image, reference_pictures()), encoder.texts(TEXTS)]) * reference).sum(axis=1)
    assert cosines[:3].min() > images
    assert cosines[3:].min() > texts


def test_a_large_vocabulary_is_skimmed_to_nearly_the_same_vectors(monkeypatch, tmp_path):
    space, everyday = SPACES["siglip"], everyday_words()
    words = [*everyday[:50], *map(" ".join, pairwise(everyday[100:160])), "word " * 100, "", "東京の夜"]
    random.Random(0).shuffle(words)
    whole = batches.encode_words(space, words, lambda _: None)
    monkeypatch.setattr(runtime, "MANY_WORDS", 100)
    counted = []
    skimmed = batches.encode_words(space, words, counted.append)

    differs = (skimmed != whole).any(axis=1)
    assert 90 < differs.sum() < len(words) == counted[-1]
    assert (skimmed * whole).sum(axis=1)[differs].mean() > 0.97
    assert ((skimmed @ unit(whole - whole.mean(axis=0)).T).argmax(axis=1) == np.arange(len(words))).mean() > 0.95

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, workers(cluster.scheduler_address):
        np.testing.assert_allclose(batches.encode_words(space, words, lambda _: None), skimmed, atol=1e-5)


def test_words_that_the_tower_cannot_tell_apart_are_skimmed_alike():
    encoder, texts = load_encoder(SPACES["siglip"]), ["a photo of cat" + "!" * n for n in range(40)]
    assert (encoder.words(texts) @ encoder.texts(texts[:1])[0]).min() > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_a_shortcut_finds_the_positions_that_the_others_follow(seed):
    rng = np.random.default_rng(seed)
    sources = rng.permutation(np.arange(TOKENS) % 3)
    factors, means = rng.uniform(1, 2, (TOKENS, 1)), rng.normal(size=(LAYERS, TOKENS, 3 * WIDTH))
    *studied, unseen = (
        np.float32(0.1 * (means + factors * rng.normal(size=(LAYERS, 3, 3 * WIDTH))[:, sources])) for _ in range(5)
    )
    shortcut = fit_shortcut(studied, np.ones((4, TOKENS), int))
    assert (sorted(sources[shortcut.positions]), shortcut.positions[-1]) == ([0, 1, 2], TOKENS - 1)
    guessed = shortcut.mixing @ unseen[:, shortcut.positions, WIDTH:] + shortcut.offsets
    np.testing.assert_allclose(guessed, unseen[..., WIDTH:], atol=1e-3)


@pytest.mark.parametrize("size", [(1, 1), (5000, 3)])
def test_classic_gives_a_unit_vector_for_any_picture(size):
    vector = load_encoder(SPACES["classic"]).image(Image.new("RGB", size))
    assert (vector.shape, np.linalg.norm(vector)) == ((SPACES["classic"].dimensions,), pytest.approx(1))


@pytest.fixture(scope="module")
def drawings(tmp_path_factory):
    """Two dozen of the demo's pictures, and a home in which they are encoded once."""
    folder = tmp_path_factory.mktemp("drawings")
    write_demo(folder)
    names = {
        "banana": "1F34C",
        "apple": "1F34E",
        "grapes": "1F347",
        "lemon": "1F34B",
        "bus": "1F68C",
        "bicycle": "1F6B2",
        "ship": "1F6A2",
    }
    names |= {
        "guitar": "1F3B8",
        "piano": "1F3B9",
        "elephant": "1F418",
        "penguin": "1F427",
        "octopus": "1F419",
        "hammer": "1F528",
    }
    names |= {
        "pizza": "1F355",
        "cactus": "1F335",
        "rainbow": "1F308",
        "castle": "1F3F0",
        "dress": "1F457",
        "rocket": "1F680",
    }
    return [{"id": name, "path": str(folder / f"{code}.png")} for name, code in names.items()], {
        "PSM_ES_HOME": str(folder / "home")
    }


def test_a_collection_without_words_is_searchable_by_text(site, drawings, tmp_path):
    manifest = tmp_path / "manifest.jsonl"
    manifest.write_text("\n".join(map(json.dumps, drawings[0])))
    site.run("index", manifest, environment=drawings[1])
    for query, best in (
        ("elephant", "elephant"),
        ("penguin", "penguin"),
        ("a bunch of purple grapes", "grapes"),
        ("like:apple yellow and sour", "lemon"),
    ):
        hit = site.search(query, explain=True)["hits"][0]
        assert hit["id"] == best
        assert sum(reason["points"] for reason in hit["why"]) == pytest.approx(hit["score"], rel=0.004)
    assert site.run("show", "guitar")["words"][0]["word"] == "guitar"
    assert site.search("washing machine")["hits"] == site.search("muslim")["hits"] == []
    assert set(ids(site.search())) - set(ids(site.search("-penguin"))) == {"penguin"}

    (tmp_path / "terms.csv").write_text("Boot,Schiff,ship\nRock,,dress\n")
    site.run("index", manifest, "--vocabulary", tmp_path / "terms.csv", environment=drawings[1])
    assert [ids(site.search(word, all=True))[0] for word in ("Boot", "schiff", "rock")] == ["ship", "ship", "dress"]

    script = (
        "import sys; from psm_es.cli import cli; cli(sys.argv[1:], standalone_mode=False); print(sorted(sys.modules))"
    )
    command = [sys.executable, "-c", script, "search", "boot", "--all", "--name", site.name, "--engine", site.node.url]
    output = subprocess.run(
        command, env=os.environ | site.node.environment, capture_output=True, text=True, check=True
    ).stdout
    assert "ship" in output
    assert not re.search(r"'(onnxruntime|scipy|PIL)'", output)


def test_a_failed_download_gives_one_message_and_makes_nothing(nodes, site_on, tmp_path):
    site = site_on(nodes("opensearch"))
    with serving(Response(status=403)) as hub:
        variables = {"HF_ENDPOINT": hub, "HF_HOME": str(tmp_path / "hub"), "PSM_ES_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-m", "psm_es", "index", site.folder, "--name", site.name, "--engine", site.node.url]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert (done.returncode, site.indices()) == (1, [])
    assert "Could not download" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_demo_serves_its_collection(nodes):
    command = [sys.executable, "-m", "psm_es", "demo", "--port", "0", "--engine", nodes("opensearch").url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            said = []
            for line in demo.stdout:
                said.append(line)
                if "psm-es index" in line:
                    break
            assert "MB" in said[0]
            url = re.search(r"http://\S+", "".join(said))[0]
            found = urllib3.request(
                "GET", f"{url}api/search", fields={"q": "fruit tagged:no", "size": 4}, timeout=60
            ).json()
        finally:
            demo.kill()
    fruit = {f"{code:X}.png" for code in [*range(0x1F347, 0x1F354), 0x1F95D, 0x1F965, 0x1F96D, 0x1FAD0]}
    assert len(fruit.intersection(ids(found))) >= 3

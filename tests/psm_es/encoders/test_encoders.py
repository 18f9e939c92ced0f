"""The encoders, and what only a text tower can do. The first run downloads three models."""

import hashlib
import json
import os
import random
import re
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import urllib3
from distributed import LocalCluster
from PIL import Image
from werkzeug import Response

from faults import faulty, serving
from manual import ROOT
from pictures import draw, ids, kinds, png, write_manifest
from psm_es import PsmError
from psm_es.document.schema import psm_of
from psm_es.encoders import SPACES, batches, hub, load_encoder, space_named, space_of
from psm_es.encoders.siglip import runtime
from psm_es.encoders.siglip.checkpoints import CHECKPOINTS
from psm_es.encoders.siglip.shapes import LAYERS, TOKENS, WIDTH
from psm_es.encoders.siglip.shortcut import fit_shortcut
from psm_es.text.everyday import everyday_words
from psm_es.vectors import unit
from psm_indexer.commands.dask_workers import workers
from psm_indexer.sources.demo import write_demo
from psm_indexer.writing.teaching import teach

TEXTS = ["a photo of tiger.", "Two dogs play in the SNOW, near a café!", "word " * 100]


def reference_pictures():
    fractal = Image.effect_mandelbrot((300, 200), (-2, -1, 1, 1), 40).convert("RGB")
    return [draw("red", "stripes", 1), draw("blue", "dots", 2, size=(400, 300)), fractal]


@pytest.mark.parametrize("name", CHECKPOINTS)
@pytest.mark.parametrize(("on_torch", "images", "texts"), [(False, 0.975, 0.998), (True, 0.9999, 0.9999)])
def test_siglip_agrees_with_transformers(name, on_torch, images, texts):
    """`benchmarks/peer.py` writes the reference. The path that a GPU takes runs on the processor here."""
    encoder = runtime.SiglipOnTorch(CHECKPOINTS[name], "cpu") if on_torch else runtime.Siglip(CHECKPOINTS[name])
    reference = np.load(ROOT / f"tests/fixtures/{name}-reference.npy")
    cosines = (np.vstack([*map(encoder.image, reference_pictures()), encoder.texts(TEXTS)]) * unit(reference)).sum(
        axis=1
    )
    assert cosines[:3].min() > images
    # One text's int8 error depends on the processor: the first has 0.997 on one without VNNI.
    assert cosines[3:].mean() > texts
    assert cosines[3:].min() > 1 - 2 * (1 - texts)


@pytest.mark.parametrize("module", ["psm_es.encoders.siglip.runtime", "psm_indexer.analysers.ocr"])
def test_onnx_runtime_keeps_no_reports_for_its_maker(module, tmp_path):
    """With its telemetry on, it keeps a device's id and a queue of events in the home folder."""
    script = f"import {module}, onnxruntime.datasets; "
    script += "onnxruntime.InferenceSession(onnxruntime.datasets.get_example('sigmoid.onnx'))"
    subprocess.run([sys.executable, "-c", script], env={"HOME": str(tmp_path)}, check=True)
    assert list(tmp_path.rglob("*onnxruntime*")) == []


@pytest.mark.parametrize("fault", ["an old transformers", "a device that fails"])
def test_the_default_encoder_works_whatever_else_is_installed(fault, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr(hub, "GPU_DEVICES", [__file__])
    if fault == "an old transformers":
        monkeypatch.setattr(hub, "version", lambda _: "4.57.1")
        assert hub.accelerator() is None
    else:
        monkeypatch.setattr(hub.Towers, "of_base_siglip", lambda *_: 1 / 0)
    encoder = runtime.load(SPACES["siglip2"])
    assert (type(encoder), encoder.texts(["a dog"]).shape) == (runtime.Siglip, (1, 768))


def test_weights_are_hashed_again_only_when_they_change(tmp_path, monkeypatch):
    checkpoint = replace(CHECKPOINTS["siglip2"], sha256=hashlib.sha256(b"weights").hexdigest())
    for name in (checkpoint.tokenizer, "model.safetensors"):
        (tmp_path / name).write_bytes(b"weights")
    for variable in (checkpoint.variable, "PSM_ES_CACHE"):
        monkeypatch.setenv(variable, str(tmp_path))
    checkpoint.fetch()
    with monkeypatch.context() as patch:
        patch.delattr(hashlib, "file_digest")
        assert checkpoint.fetch() == tmp_path
    (tmp_path / "model.safetensors").write_bytes(b"other weights")
    with pytest.raises(PsmError, match="not the published"):
        checkpoint.fetch()


def test_a_large_vocabulary_is_skimmed_to_nearly_the_same_vectors(monkeypatch, tmp_path):
    space, everyday = SPACES["siglip2"], everyday_words()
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

    loosened = (
        word for word in everyday_words() if "loosened" in [step["kind"] for step in site.search(word)["read_as"]]
    )
    word, hits = next((word, hits) for word in loosened if len(hits := ids(site.search(word))) > 1)
    teach(site.collection, word, {hits[0]: "yes"})
    assert set(ids(site.search(word))) == set(hits)
    teach(site.collection, word, {hits[0]: "none"})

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


def test_a_collection_in_another_language_has_its_own_everyday_words(nodes, site_on, drawings, tmp_path):
    site = site_on(nodes("opensearch"))
    site.run("index", write_manifest(tmp_path, drawings[0]), "--language", "de", environment=drawings[1])
    assert site.run("show", "guitar")["words"][0]["word"] == "gitarre"
    assert [ids(site.search(query))[0] for query in ("Elefanten", "eine reife gelbe Banane")] == [
        "elephant",
        "banana",
    ]
    assert site.search("Muslimin")["hits"] == []
    assert set(ids(site.search())) - set(ids(site.search("ohne Elefanten"))) == {"elephant"}


def test_a_model_from_the_hub_indexes_and_searches(nodes, site_on, drawings, tmp_path):
    site, name = site_on(nodes("opensearch")), "hub:google/siglip-base-patch16-256-multilingual"
    (tmp_path / "terms.txt").write_text("fruit\n")
    manifest = write_manifest(tmp_path, drawings[0])
    assert "no encoder named" in site.refused("index", manifest, "--encoder", "sigilp")
    assert "no model.safetensors" in site.refused("index", manifest, "--encoder", f"hub:{clip_config(tmp_path)}")
    site.run("index", manifest, "--encoder", name, "--vocabulary", tmp_path / "terms.txt")
    assert site.run("status")["encoder"] == name
    assert [ids(site.search(query))[0] for query in ("a penguin", "una bicicleta")] == ["penguin", "bicycle"]


def clip_config(folder):
    from transformers import CLIPConfig

    tiny = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = tiny | {"vocab_size": 64, "bos_token_id": 0, "eos_token_id": 1}
    config = CLIPConfig(text_config=text, vision_config=tiny | {"image_size": 64}, projection_dim=24)
    config.save_pretrained(folder / "clip")
    return folder / "clip"


def test_a_clip_model_in_a_folder_states_its_sizes_and_notices_new_weights(tmp_path):
    """With random weights: this tests the plumbing, not CLIP."""
    import transformers

    folder = clip_config(tmp_path)
    config = transformers.CLIPConfig.from_pretrained(folder)
    transformers.CLIPModel(config).save_pretrained(folder)
    letters = [letter + end for letter in "abcdefghijklmnopqrstuvwxyz" for end in ("", "</w>")]
    vocabulary = {token: n for n, token in enumerate(["<|startoftext|>", "<|endoftext|>", *letters])}
    images = transformers.CLIPImageProcessor(size={"shortest_edge": 64}, crop_size=64)
    transformers.CLIPProcessor(images, transformers.CLIPTokenizer(vocab=vocabulary, merges=[])).save_pretrained(folder)

    space = space_named(f"hub:{folder}")
    assert (space.dimensions, space.side, space_of(space.fingerprint)) == (24, 64, space)
    encoder = hub.load(space)
    vectors = np.vstack([encoder.image(draw("red", "dots", 1)), encoder.texts(["red dots", "a blue bird"])])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 1, 1])
    assert vectors[1] @ vectors[2] < 0.999
    transformers.CLIPModel(config).save_pretrained(folder)
    with pytest.raises(PsmError, match="have changed"):
        hub.load(space).prepare()


def test_the_encoder_changes_under_searches_and_a_kill(either, home):
    teach(either.collection, "favourite", {"red-dots-1": "yes"})
    ranker, seen, done = either.ranker(), [], threading.Event()
    upload = ranker.example(png("green", "dots", 40))

    def answers(ranker):
        results = [ranker.search(like=like, size=5) for like in ("blue-dots-1", upload)]
        return [(result["generation"], kinds(result), round(result["hits"][-1]["score"], 2)) for result in results]

    def search_on():
        while not done.wait(0.3):
            try:
                seen.extend(answers(ranker))
            except Exception as error:
                seen.append(error)

    def kill_after_first_write(request, forward):
        response = forward()
        if request.path == "/_bulk":
            process.kill()
        return response

    source = (
        ["attach", either.name] if either.collection.pointer().attached else ["index", either.folder / "manifest.jsonl"]
    )
    before, reader = answers(ranker), threading.Thread(target=search_on)
    reader.start()
    try:
        with faulty(either.node, kill_after_first_write) as url:
            script = "import psm_indexer.writing.reencoding as r; r.SCAN_SIZE = 30; import psm_es.cli as c; c.main()"
            command = [
                sys.executable,
                "-c",
                script,
                *source,
                "--encoder",
                "siglip2",
                "--name",
                either.name,
                "--engine",
                url,
            ]
            process = subprocess.Popen(command, env=os.environ | either.node.environment)
            assert process.wait(300) == -9
        assert either.run("status").items() >= {"encoder": "classic", "unfinished": True}.items()
        assert sum("encoders" in psm_of(hit) for hit in either.documents().values()) == 30
        assert either.run(*source)["generation"] == 2
        after = answers(either.ranker())
        time.sleep(1.5)
    finally:
        done.set()
        reader.join()
    assert [answer[:2] for answer in after] == [(2, {"blue-dots"}), (2, {"green-dots"})]
    assert [answer for answer in seen if answer not in before + after] == []
    assert (seen[0], seen[-1]) == (before[0], after[-1])
    assert either.run("status")["encoder"] == "siglip2"
    assert ids(either.search("tag:favourite")) == ["red-dots-1"]

    shutil.rmtree(either.folder)
    shutil.rmtree(home)
    either.run("rollback")
    assert answers(either.ranker()) == before


def test_a_change_of_encoder_waits_for_images_that_cannot_be_read(nodes, site_on):
    site = site_on(nodes("opensearch"))
    site.rows = site.rows[:8]
    site.index()
    (site.folder / site.rows[0]["path"]).write_bytes(b"")
    assert "could not be read for siglip2" in site.refused(
        "index", site.folder / "manifest.jsonl", "--encoder", "siglip2"
    )
    assert site.run("status").items() >= {"encoder": "classic", "count": 8}.items()
    site.index()
    assert site.run("status").items() >= {"encoder": "classic", "count": 8, "unfinished": False}.items()


def tagged_rows(drawings):
    """All of the demo's pictures, without their titles."""
    folder = Path(drawings[0][0]["path"]).parent
    rows = [json.loads(line) for line in (folder / "manifest.jsonl").read_text().splitlines()]
    return [{"id": row["path"], "path": str(folder / row["path"]), "tags": row.get("tags", [])} for row in rows]


def test_unknown_text_is_read_in_the_owners_words(site, drawings, tmp_path):
    site.run("index", write_manifest(tmp_path, tagged_rows(drawings)), environment=drawings[1])
    birds = set(ids(site.search("bird")))
    for query in ("Vögel", "oiseau"):
        result = site.search(query)
        assert result["read_as"] == [{"kind": "synonym", "typed": query.lower(), "read": "bird"}]
        assert set(ids(result)) == birds
    assert birds.isdisjoint(ids(site.search("animal without Vögel")))
    assert [step["kind"] for step in site.search('"Vögel"')["read_as"]] == ["description"]
    result = site.search("cheap fruit")
    assert (set(ids(result)), result["read_as"][0]["kind"]) == (set(ids(site.search("fruit"))), "set aside")
    assert ids(site.search("flying fowl"))[0] in birds
    assert ids(site.search("red fruit"))[0] in {"1F34E.png", "1F352.png", "1F353.png"}
    assert site.search("washing machine")["hits"] == []
    for query in ("a vehicle that flies in the air", "Vögel", "like:1F34E.png green"):
        body = {"query": site.ranker().query(query), "size": 100}
        scores = [hit["_score"] for hit in site.engine.search(site.name, body)["hits"]["hits"]]
        assert scores == pytest.approx([hit["score"] for hit in site.search(query)["hits"]], abs=1e-3)
        assert 0 <= scores[-1] < scores[0] <= 1


def test_a_specific_word_stays_specific_and_a_present_subject_is_a_hit(site, drawings):
    site.run("index", Path(drawings[0][0]["path"]).with_name("manifest.jsonl"), environment=drawings[1])
    taxis = {"1F695.png", "1F696.png"}
    wanted = {"a green apple": {"1F34F.png"}, "taxi": taxis, "racing car": {"1F3CE.png"}, "pizza": {"1F355.png"}}
    for query, pictures in (wanted | {"leopard": {"1F406.png"}, "Hund": {"1F415.png"}}).items():
        found = ids(site.search(query))
        assert (set(found[: len(pictures)]), len(found) < 12) == (pictures, True), query
    assert set(ids(site.search("taxi or pizza"))) == {*ids(site.search("taxi")), *ids(site.search("pizza"))}
    absent = site.search("washing machine", size=10)
    assert (absent["hits"], len(absent["near"])) == ([], 10)


@pytest.mark.parametrize(("as_tag", "steps"), [(1, ["synonym"]), (4, [])])
def test_a_word_of_running_text_finds_a_tag_that_means_it_unless_the_owner_tags_with_it(
    site_on, nodes, drawings, tmp_path, as_tag, steps
):
    site, rows = site_on(nodes("opensearch")), tagged_rows(drawings)
    birds = [row for row in rows if "bird" in row["tags"]]
    for row in birds:
        row["title"] = "A birdie"
    for row in birds[:as_tag]:
        row["tags"].append("birdie")
    site.run("index", write_manifest(tmp_path, rows), environment=drawings[1])
    assert [step["kind"] for step in site.search("birdie")["read_as"]] == steps

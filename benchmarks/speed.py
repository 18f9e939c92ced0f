"""Speed and memory, as ratios from one run, beside SigLIP in transformers with the engine's own kNN search.

    uv run python benchmarks/speed.py DATA --elasticsearch URL

DATA holds corel5k, fashion and flickr8k, each with its siglip-int8.npy. Large collections are mixed from those
embeddings, and so use `--encoder siglip`. The run has a scratch home with a local engine of its own.
Elasticsearch gets collections named bench-*, which are deleted afterwards. Without it, the rows against the peer's
kNN search are left out.
"""

import argparse
import gc
import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import opensearchpy.helpers

import speed_files
import speed_queries
from harness import drop, measured, show
from peer import Peer, load_vectors
from psm_es import Ranker
from psm_es.encoders import DEFAULT_ENCODER
from psm_es.engine import bulk, local
from psm_es.engine.connect import connect
from psm_es.store.collection import Collection
from synthetic import ENCODER, Mixer, write_collection

NAME = "bench-speed"
PARTS = ("files", "jpeg", "train", "local", "large", "elasticsearch")


def settle(engine):
    """Waits for merges, which would take the cores from whatever is measured next."""
    for _ in range(900):
        if not engine.request("GET", "/_stats/merge")["_all"]["total"].get("merges", {}).get("current"):
            return
        time.sleep(1)


def build(manifest, url=None):
    costs, engine = {}, connect(url)
    for command in (("index", manifest, "--encoder", ENCODER), ("train",), ("reindex",)):
        settle(engine)
        costs[command[0]] = measured(*command, "--name", NAME, *(("--engine", url) if url else ()))
    return costs


def bare_bulk(collection, seconds):
    """The same documents into the same mapping: by the client's bulk helper, and as bytes from two threads."""
    engine, pointer, copy = collection.engine, collection.pointer(), f"psm-es.{NAME}.bare"
    batches = [[(hit["_id"], hit["_source"]) for hit in hits] for hits in engine.scan(pointer.index, {})]
    bodies = [
        b"".join(bulk.Action("index", {"_index": copy, "_id": id}, source).lines() for id, source in batch)
        for batch in batches
    ]
    mappings = engine.request("GET", f"/{pointer.index}/_mapping")[pointer.index]["mappings"]
    settings = {"number_of_replicas": 0, "refresh_interval": "-1", "codec": "best_compression"}

    def by_helper():
        actions = ({"_index": copy, "_id": id, "_source": source} for batch in batches for id, source in batch)
        # Elastic's own client speaks to one major version only. OpenSearch's has the same helper.
        client = engine.client if engine.dialect.scans else opensearchpy.OpenSearch(engine.address, timeout=120)
        opensearchpy.helpers.bulk(client, actions, chunk_size=1000)

    def as_bytes():
        with ThreadPoolExecutor(2) as pool:
            replies = pool.map(lambda body: engine.request("POST", "/_bulk", body, filter_path="errors"), bodies)
            assert not any(reply["errors"] for reply in replies)

    gc.freeze()
    for what, load in (("the client's bulk helper", by_helper), ("two threads sending ready bytes", as_bytes)):
        engine.request("PUT", f"/{copy}", {"mappings": mappings, "settings": settings})
        settle(engine)
        began = time.perf_counter()
        load()
        engine.refresh(copy)
        bare = time.perf_counter() - began
        engine.request("DELETE", f"/{copy}")
        rates = f"{pointer.documents / seconds:,.0f} documents a second against {pointer.documents / bare:,.0f}"
        show(f"`reindex` on {engine.dialect.name}, against a bare load by {what}", f"{bare / seconds:.2f}", rates)
    gc.unfreeze()

    engine.request("POST", f"/{pointer.index}/_flush")
    settle(engine)
    size = engine.request("GET", f"/{pointer.index}/_stats/store")["_all"]["primaries"]["store"]["size_in_bytes"]
    show(f"Index size per image on {engine.dialect.name}", f"{size / pointer.documents / 1024:.1f} KB")


def training(mixer, scratch, quick, seconds_an_image):
    images, words = (2000, 600) if quick else (17_000, 7736)
    manifest = write_collection(scratch / "words.jsonl", mixer.with_rare_words(images, words), "words")
    # With a vocabulary of one word, so that the first `train` meets all the others for the first time.
    (vocabulary := scratch / "vocabulary.txt").write_text("sky")
    measured("index", manifest, "--name", "bench-words", "--vocabulary", vocabulary, "--encoder", ENCODER)
    vocabulary.write_text("")
    first, again = (measured("train", "--name", "bench-words", "--vocabulary", vocabulary) for _ in range(2))
    encoding = images * seconds_an_image
    for what, cost in (
        (f"`train` on {images:,} images and {first.result['new']['words']:,} new words, against encoding them", first),
        ("... again, with the words already read", again),
    ):
        show(what, f"{cost.seconds / encoding:.1%}", f"{cost.seconds:.0f} s against {encoding:.0f}")


def run(arguments, scratch):
    data, quick, parts = arguments.data, arguments.quick, arguments.only or PARTS
    small, large = (10_000, 30_000) if quick else (100_000, 1_000_000)
    mixer, peer, engine = Mixer(data), Peer(ENCODER), connect(None)
    known = {tag for rows, _ in mixer.batches(small) for row in rows for tag in row["tags"]}
    queries = speed_queries.Queries(data, known, 15 if quick else 50)
    print(f"| {small:,} images unless stated, {os.cpu_count()} cores | psm-es | Measured |\n|---|--:|---|")
    if {"files", "train"} & set(parts):
        seconds_an_image = speed_files.encoding(data, Peer(DEFAULT_ENCODER), quick or "files" not in parts)
    if "files" in parts:
        speed_files.second_run(data, scratch, quick)
    if "jpeg" in parts:
        speed_files.preparing(data, quick)
    if "train" in parts:
        training(mixer, scratch, quick, seconds_an_image)
        speed_files.skimming(data, quick)

    manifest = write_collection(scratch / "mixed.jsonl", mixer.batches(small))
    if "elasticsearch" in parts and arguments.elasticsearch:
        collection, index = Collection(connect(arguments.elasticsearch), NAME), f"psm-es.{NAME}.peer"
        try:
            bare_bulk(collection, build(manifest, arguments.elasticsearch)["reindex"].seconds)
            load_vectors(collection.engine, index, mixer.batches(small))
            settle(collection.engine)
            queries.warm(ranker := Ranker(collection.engine, NAME))
            speed_queries.against_peer(ranker, peer, index, queries)
            speed_queries.recall(ranker, queries)
        finally:
            drop(collection)
        queries = speed_queries.Queries(data, known, queries.count, seed=1)

    if {"local", "large"} & set(parts):
        at_small, ranker = build(manifest), Ranker(engine, NAME)
    if "local" in parts:
        bare_bulk(ranker.collection, at_small["reindex"].seconds)
        queries.warm(ranker)
        speed_queries.latencies(ranker, queries)
        speed_queries.recall(ranker, queries)
        starts = [measured("search", word, "--name", NAME) for word in queries.words[:5]]
        show(
            "`psm-es search` for a known word, start to exit",
            f"{np.median([s.seconds for s in starts]):.2f} s",
            f"{starts[-1].megabytes:.0f} MB",
        )
        speed_queries.under_load(NAME, queries, 20 if quick else 120)
    if "large" in parts:
        at_large = build(write_collection(manifest, mixer.batches(large)))
        for command, cost in at_large.items():
            before = at_small[command].megabytes
            beside = f"{cost.megabytes:.0f} MB against {before:.0f}; it took {cost.seconds:.0f} s"
            show(
                f"Peak memory of `{command}` at {large:,}, against {small:,}", f"{cost.megabytes / before:.2f}x", beside
            )
        settle(engine)
        speed_queries.against_match(Ranker(engine, NAME), queries)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--elasticsearch", metavar="URL")
    parser.add_argument("--quick", action="store_true", help="small collections, in under ten minutes")
    parser.add_argument("--only", choices=PARTS, action="append")
    arguments = parser.parse_args()
    os.environ.pop("PSM_ES_ENGINE", None)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PSM_ES_HOME"] = str(Path(scratch, "home"))
        try:
            run(arguments, Path(scratch))
        finally:
            local.stop()
            shutil.rmtree(local.folder(), ignore_errors=True)


if __name__ == "__main__":
    main()

"""Speed and memory, as ratios from one run, beside the same encoder in float32 and the engine's own kNN search.

    python benchmarks/speed.py DATA --elasticsearch URL

DATA holds corel5k, fashion and flickr8k, each with its siglip-int8.npy. Large collections are mixed from those
embeddings, and so use `--encoder siglip`. The run has a scratch home with a local engine of its own.
Elasticsearch gets collections named bench-*, which are deleted afterwards. Without it, the rows against the peer's
kNN search are left out.
"""

import argparse
import gc
import os
import platform
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import opensearchpy.helpers

import speed_features
import speed_files
import speed_queries
from harness import drop, measured, show
from mixed import Mixed, settle
from peer import Peer, load_vectors
from psm_es.document.fields import WHOLE
from psm_es.engine import local
from psm_es.engine.connect import connect
from psm_es.engine.nearness import nearness_of
from psm_es.store.collection import Collection
from synthetic import ENCODER, Mixer, write_collection

MIXED_PARTS = ("memory", "queries", "features", "writing", "load", "large")
PARTS = ("encoding", "camera", "first-run", "jpeg", "train", *MIXED_PARTS)
TINY = 2000


def writing(mixed):
    two, one = (mixed.run("reindex", "--workers", count) for count in (2, 1))
    show(
        f"`reindex` on {mixed.engine.dialect.name}, two workers against one, in the busiest one's own time",
        f"{one.busiest / two.busiest:.2f}x",
        f"{two.busiest:.1f} s against {one.busiest:.1f}; in all {two.seconds:.0f} against {one.seconds:.0f}",
    )
    bare_bulk(mixed.collection, two.seconds)


def bare_bulk(collection, seconds):
    """The same documents into the same mapping."""
    engine, pointer, copy = collection.engine, collection.pointer(), f"{collection.prefix}.bare"
    batches = [
        [(hit["_id"], hit["_source"]) for hit in hits] for hits in engine.scan(pointer.index, {"_source": WHOLE})
    ]
    mappings = engine.request("GET", f"/{pointer.index}/_mapping")[pointer.index]["mappings"]
    settings = {"number_of_replicas": 0, "refresh_interval": "-1", "codec": "best_compression"}
    settings |= nearness_of(engine.dialect, pointer.native_vectors).settings

    actions = ({"_index": copy, "_id": id, "_source": source} for batch in batches for id, source in batch)
    # Elastic's own client speaks to one major version only. OpenSearch's has the same helper.
    client = (
        engine.client if engine.dialect.name == "OpenSearch" else opensearchpy.OpenSearch(engine.address, timeout=120)
    )

    gc.freeze()
    engine.request("PUT", f"/{copy}", {"mappings": mappings, "settings": settings})
    settle(engine)
    began = time.perf_counter()
    opensearchpy.helpers.bulk(client, actions, chunk_size=1000)
    engine.refresh(copy)
    bare = time.perf_counter() - began
    engine.request("DELETE", f"/{copy}")
    gc.unfreeze()
    rates = f"{pointer.documents / seconds:,.0f} documents a second against {pointer.documents / bare:,.0f}"
    show("... with two, against a bare load by the client's bulk helper", f"{bare / seconds:.2f}", rates)


def training(mixer, scratch, quick, seconds_an_image):
    images, words = (2000, 600) if quick else (17_000, 7736)
    manifest = write_collection(scratch / "words.jsonl", mixer.with_rare_words(images, words), "words")
    # With a vocabulary of one word, so that the first `train` meets all the others for the first time.
    (vocabulary := scratch / "vocabulary.txt").write_text("sky")
    measured("index", manifest, "--name", "bench-words", "--vocabulary", vocabulary, "--encoder", ENCODER, "--no-ocr")
    vocabulary.write_text("")
    first, again = (measured("train", "--name", "bench-words", "--vocabulary", vocabulary) for _ in range(2))
    encoding = images * seconds_an_image
    for what, cost in (
        (f"`train` on {images:,} images and {first.result['new']['words']:,} new words, against encoding them", first),
        ("... again, with the words already read", again),
    ):
        show(what, f"{cost.seconds / encoding:.1%}", f"{cost.seconds:.0f} s against {encoding:.0f}")


def searching(mixed, mixer, queries):
    engine, ranker = mixed.engine, mixed.ranker
    mixed.show_size()
    queries.warm(ranker)
    if engine.dialect.name == "Elasticsearch":
        if not engine.find("GET", f"/{(index := f'{mixed.collection.prefix}.peer')}"):
            load_vectors(engine, index, mixer.batches(mixed.size))
        settle(engine)
        speed_queries.against_peer(ranker, Peer(ENCODER), index, queries)
    else:
        speed_queries.latencies(ranker, queries)
        starts = [mixed.run("search", word) for word in queries.words[:5]]
        seconds = np.median([start.seconds for start in starts])
        show("`psm-es search` for a known word, start to exit", f"{seconds:.2f} s", f"{starts[-1].megabytes:.0f} MB")
    speed_queries.recall(mixed, queries)


def growing(small, large, queries):
    if not large.exists:
        large.grow_from(small)
    large.show_size()
    for each in (small, large):
        queries.warm(each.ranker)
    speed_queries.against_smaller(large.ranker, small.ranker, queries)
    speed_queries.against_match(large.ranker, queries)
    speed_queries.recall(large, queries)


def memory(data, scratch, *sizes):
    """`index` includes training, and writing the model to every document."""
    costs = []
    for size in sizes:
        drop((mixed := Mixed(data, size, None)).collection)
        costs.append(mixed.index(scratch))
    beside = f"{costs[1].megabytes:.0f} MB against {costs[0].megabytes:.0f}; it took {costs[1].seconds:.0f} s"
    show(
        f"Peak memory of `index` at {sizes[1]:,}, against {sizes[0]:,}",
        f"{costs[1].megabytes / costs[0].megabytes:.2f}x",
        beside,
    )


def run(arguments, scratch):
    data, quick, parts = arguments.data, arguments.quick, set(arguments.only or PARTS)
    small, large = (10_000, 30_000) if quick else (100_000, 1_000_000)
    mixer = Mixer(data)
    print(f"| {small:,} images unless stated, {os.cpu_count()} cores of {processor()} | psm-es | Measured |")
    print("|---|--:|---|")
    if {"encoding", "train"} & parts:
        seconds_an_image = speed_files.encoding(data, quick or "encoding" not in parts)
    if "camera" in parts:
        speed_files.camera_files(data, scratch, quick)
    if "first-run" in parts:
        speed_files.first_run(data, scratch, quick)
    if "jpeg" in parts:
        speed_files.preparing(data, quick)
    if "train" in parts:
        training(mixer, scratch, quick, seconds_an_image)
        speed_files.skimming(data, quick)
    if parts.isdisjoint(MIXED_PARTS):
        return

    urls = [arguments.elasticsearch] if arguments.elasticsearch else []
    for url in urls if arguments.no_local else [None, *urls]:
        queries = speed_queries.Queries(data, mixer, 15 if quick else 50)
        try:
            if "memory" in parts and not url:
                memory(data, scratch, small, large)
            if not (mixed := Mixed(data, small, url)).exists:
                mixed.index(scratch)
            if "queries" in parts:
                searching(mixed, mixer, queries)
            if "features" in parts:
                if not (tiny := Mixed(data, TINY, url)).exists:
                    tiny.index(scratch)
                speed_features.features(tiny, mixed, queries, scratch)
            if "writing" in parts:
                writing(mixed)
            if "load" in parts and not url:
                speed_queries.under_load(mixed.name, queries, 20 if quick else 120)
            if "large" in parts:
                growing(mixed, Mixed(data, large, url), queries)
        finally:
            for size in () if arguments.keep else (TINY, small, large):
                drop(Collection(connect(url), f"bench-{size}"))


def processor():
    text = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = re.search(r"model name\s*: (.*)", text)
    return f"{name[1]}, {'with' if 'vnni' in text else 'without'} VNNI" if name else platform.processor()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--elasticsearch", metavar="URL")
    parser.add_argument("--quick", action="store_true", help="small collections, in under ten minutes")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--no-local", action="store_true", help="leave out the local engine's rows")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the home and the collections, for more runs")
    arguments = parser.parse_args()
    os.environ.pop("PSM_ES_ENGINE", None)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = arguments.keep or Path(temporary)
        os.environ["PSM_ES_HOME"] = str(scratch / "home")
        try:
            run(arguments, scratch)
        finally:
            if not arguments.keep and local.stop():
                shutil.rmtree(local.folder())


if __name__ == "__main__":
    main()

"""The plugin in a shop: a hybrid beside each of its sides, and what a pass costs when nothing has changed.

    python benchmarks/plugin.py hybrid DATA/fashion
    python benchmarks/plugin.py idle 100000

`hybrid` attaches an index of the collection's rows, and runs the judged queries of queries.py. The shop's own query is
a `multi_match`, and each product has a random popularity from 1 to 1.5. PSM_ES_ENGINE chooses the engine.
"""

import argparse
import random
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from harness import drop, engine, psm
from psm_es import Ranker, paths
from psm_es.engine import bulk
from psm_es.store.collection import Collection
from psm_indexer.ingest.attached.attach import attach, catch_up
from psm_indexer.ingest.attached.planning import AttachOptions
from query_sets import given, ndcg

NAME = "bench-shop"
KEYWORD = {"type": "keyword", "fields": {"text": {"type": "text"}}}
FIELDS = {"title": {"type": "text"}, "tags": KEYWORD, "season": KEYWORD, "year": KEYWORD, "path": {"type": "keyword"}}
FIELDS |= {"popularity": {"type": "float"}, "updated": {"type": "date"}}
SEARCHED = ["title^2", "tags.text", "season.text", "year.text"]
COLOURS = ("red", "green", "blue", "yellow", "black", "white")
IDLE_PASSES = 9


@contextmanager
def shop(rows, *options):
    collection = Collection(engine(), NAME)
    engine().request("PUT", f"/{NAME}", {"mappings": {"dynamic": False, "properties": FIELDS}})
    try:
        bulk.write(engine(), (bulk.Action("index", {"_index": NAME, "_id": row["id"]}, row) for row in rows))
        summary = psm("attach", NAME, "--image-field", "path", "--tag-fields", "tags", *options)
        print(f"Attached {summary['count']:,} documents on {engine().dialect.name} in {summary['seconds']} s.")
        yield collection
    finally:
        engine().request("DELETE", f"/{NAME}")
        drop(collection)


def popular(query):
    return {"function_score": {"query": query, "field_value_factor": {"field": "popularity"}}}


def compare(queries):
    ranker, figures = Ranker(engine(), NAME), defaultdict(list)
    for query in (query for query in queries if query["relevant"]):
        asked = query["text"], query.get("like", ())
        theirs = {"multi_match": {"query": query["text"], "fields": SEARCHED, "type": "most_fields"}}
        both = ranker.hybrid(theirs, *asked)
        bodies = [{"query": each} for each in (theirs, ranker.query(*asked), both, popular(both))]
        bodies.append({"query": theirs, "rescore": ranker.rescore(*asked)})
        replies = (engine().search(NAME, body | {"_source": False})["hits"]["hits"] for body in bodies)
        figures[query["class"]].append([ndcg([hit["_id"] for hit in hits], set(query["relevant"])) for hits in replies])
    means = {kind: np.mean(values, axis=0) for kind, values in figures.items()}
    print(
        "| nDCG at 10 | `multi_match` | `query` | `hybrid` | With popularity | `rescore` |\n|---|--:|--:|--:|--:|--:|"
    )
    for kind, values in (means | {"mean": np.mean(list(means.values()), axis=0)}).items():
        print(f"| {kind} | " + " | ".join(f"{value:.3f}" for value in values) + " |", flush=True)


def hybrid(folder):
    _, rows, queries = given(folder, "report")
    rng = random.Random(0)
    rows = [row | {"popularity": rng.uniform(1, 1.5)} for row in rows]
    with shop(rows, "--image-root", folder, "--title-field", "title"):
        compare(queries)


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def idle(count):
    with tempfile.TemporaryDirectory() as folder:
        for colour in COLOURS:
            Image.new("RGB", (32, 32), colour).save(Path(folder, f"{colour}.png"))
        start = 1000 * int(time.time() - 2 * count - 3600)
        rows = (
            {"id": str(n), "path": f"{colour}.png", "tags": [colour], "updated": start + 1000 * n}
            for n in range(count)
            for colour in [COLOURS[n % len(COLOURS)]]
        )
        with shop(rows, "--image-root", folder, "--updated-field", "updated", "--encoder", "classic") as collection:
            passes = {
                "A full pass with nothing to write": (1, attach, NAME, AttachOptions(full=True)),
                "An idle pass of --watch": (IDLE_PASSES, catch_up),
                "An idle attach": (IDLE_PASSES, attach, NAME, AttachOptions()),
                "attach --ids, for one": (IDLE_PASSES, attach, NAME, AttachOptions(ids=["7"])),
            }
            for name, (times, run, *more) in passes.items():
                taken = [seconds(lambda run=run, more=more: run(collection, *more, paths.home())) for _ in range(times)]
                print(f"| {name} | {np.median(taken):.3f} s |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["hybrid", "idle"])
    parser.add_argument("of", help="a collection's folder, or a number of documents")
    arguments = parser.parse_args()
    hybrid(Path(arguments.of)) if arguments.what == "hybrid" else idle(int(arguments.of))

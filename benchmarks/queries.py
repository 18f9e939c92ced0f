"""Queries as people type them, at default settings through the HTTP API, beside BM25, vector search and their fusion.

    python benchmarks/queries.py DATA/fashion
    python benchmarks/queries.py DATA/corel5k

The folder has manifest.jsonl and answers.jsonl. If it has queries.jsonl, with `class`, `text`, perhaps `like`, and the
`relevant` ids, those are run. Otherwise they are made from the tags. With --development only training images are
used, a third of them without their words: choose settings that way. PSM_ES_ENGINE chooses the engine.
"""

import argparse
import random
import time
from collections import Counter, defaultdict
from pathlib import Path
from unittest import mock

import numpy as np

from harness import engine, indexed, rows_of, without_words
from judged import make_queries
from psm_es import Ranker
from psm_es.document.fields import GIVEN
from psm_es.document.schema import Document
from psm_es.encoders import PHOTO_OF, load_text_encoder
from psm_es.engine import bulk
from psm_es.query import context
from psm_es.vectors import unit

DEPTH = 1000
TEXT_WEIGHT = 3
FUSION_CONSTANT = 60


def collection_and_queries(folder, development):
    rows = [row | {"path": str(folder.resolve() / row["path"])} for row in rows_of(folder / "manifest.jsonl")]
    if development:
        rows, rng = [row for row in rows if row["split"] == "train"], random.Random(0)
        queries = make_queries(folder.name, {row["id"]: row["tags"] for row in rows}, seed=1)
        return [without_words(row) if rng.random() < 1 / 3 else row for row in rows], queries
    if (folder / "queries.jsonl").exists():
        return rows, rows_of(folder / "queries.jsonl")
    tags = {row["id"]: row["tags"] for row in [*rows, *rows_of(folder / "answers.jsonl")] if "tags" in row}
    return rows, make_queries(folder.name, tags)


class Peers:
    """BM25 over all of the owner's text, with fuzziness; exact search of the same embeddings; and rank fusion."""

    def __init__(self, collection, rows):
        pointer, self.index = collection.pointer(), f"{collection.prefix}.peer"
        self.space, self.texts = pointer.space, {}
        for row in rows:
            values = (value for name, value in row.items() if name not in ("id", "path", "split"))
            self.texts[row["id"]] = " ".join(" ".join(v) if isinstance(v, list) else str(v) for v in values)
        engine().request("PUT", f"/{self.index}", {"mappings": {"properties": {"text": {"type": "text"}}}})
        actions = (bulk.Action("index", {"_index": self.index, "_id": id}, {"text": t}) for id, t in self.texts.items())
        bulk.write(engine(), actions)
        engine().refresh(self.index)
        documents = [Document.of(hit) for hits in engine().scan(pointer.index, {"_source": GIVEN}) for hit in hits]
        self.ids = [document.id for document in documents]
        self.vectors = unit(
            np.concatenate([each.codes(pointer.suffix(self.space), self.space.dimensions) for each in documents])
        )

    def bm25(self, query):
        """An example stands for its own text."""
        text = f"{query['text']} {self.texts.get(query.get('like'), '')}"
        ways = [{"match": {"text": text}}, {"match": {"text": {"query": query["text"], "fuzziness": "AUTO"}}}]
        reply = engine().search(self.index, {"query": {"bool": {"should": ways}}, "size": DEPTH, "_source": False})
        return [hit["_id"] for hit in reply["hits"]["hits"] if hit["_id"] != query.get("like")]

    def vector(self, query):
        vector = self.vectors[self.ids.index(query["like"])] if query.get("like") else 0
        if query["text"]:
            vector = (
                vector + TEXT_WEIGHT * load_text_encoder(self.space).texts([PHOTO_OF.format(query["text"])], True)[0]
            )
        return [self.ids[row] for row in np.argsort(-self.vectors @ vector) if self.ids[row] != query.get("like")][
            :DEPTH
        ]


def fused(*rankings):
    points = Counter()
    for ranking in rankings:
        points.update({id: 1 / (FUSION_CONSTANT + rank) for rank, id in enumerate(ranking, 1)})
    return [id for id, _ in points.most_common(DEPTH)]


def ndcg(ranked, relevant):
    gains = 1 / np.log2(np.arange(2, 12))
    return sum(gain for gain, id in zip(gains, ranked, strict=False) if id in relevant) / gains[: len(relevant)].sum()


def f1(ranked, relevant):
    return 2 * len(relevant.intersection(ranked)) / (len(ranked) + len(relevant))


def needs_encoder(ranker, query):
    with mock.patch.object(context, "_encode", wraps=context._encode) as encode:
        ranker.query(query["text"], query.get("like", ()))
    return encode.called


def run(folder, development, verbose):
    rows, queries = collection_and_queries(folder, development)
    figures, silent, missed, times = defaultdict(list), [], [], defaultdict(list)
    with indexed(rows) as (api, collection):
        peers, ranker = Peers(collection, rows), Ranker(engine(), collection.name)
        api.ask("GET", "/api/search", fields={"q": "something to warm up with", "like": rows[0]["id"]})
        for query in queries:
            asked = {"q": query["text"], "like": query.get("like", "")}
            began = time.perf_counter()
            api.ask("GET", "/api/search", fields=asked)
            took = 1000 * (time.perf_counter() - began)
            times[needs_encoder(ranker, query)].append(took)
            reply = api.ask("GET", "/api/search", fields=asked | {"size": DEPTH})
            ours, relevant = [hit["id"] for hit in reply["hits"]], set(query["relevant"])
            (missed if relevant else silent).append(not ours)
            if relevant:
                others = [peers.bm25(query), peers.vector(query)]
                scores = [ndcg(ranked, relevant) for ranked in (ours, *others, fused(*others))]
                figures[query["class"]].append([*scores, f1(ours, relevant)])
            if verbose:
                quality = f"{ndcg(ours, relevant):.2f} {f1(ours, relevant):.2f}" if relevant else ""
                print(query["class"], repr(query["text"]), quality, len(ours), len(relevant), reply["read_as"])

    means = {kind: np.mean(values, axis=0) for kind, values in figures.items()}
    print(f"| nDCG at 10, {folder.name} on {engine().dialect.name} | psm-es | BM25 | Vector | Fusion | Our F1 |")
    print("|---|--:|--:|--:|--:|--:|")
    for kind, values in (means | {"mean": np.mean(list(means.values()), axis=0)}).items():
        print(f"| {kind} | " + " | ".join(f"{value:.2f}" for value in values) + " |")
    print(f"\nAbsent subjects without hits: {sum(silent)} of {len(silent)}.")
    print(f"Queries with answers and no hits: {sum(missed)} of {len(missed)}.")
    print(f"Without the encoder: {len(times[False]) / len(queries):.0%}, median {np.median(times[False]):.0f} ms.")
    print(f"With it: median {np.median(times[True]):.0f} ms. All: {np.median(times[False] + times[True]):.0f} ms.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--verbose", action="store_true", help="print each query's figures and reading")
    run(**vars(parser.parse_args()))
